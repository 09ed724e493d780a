//! What a member is to be given: a manifest, and the marks that say whose it is and which version.

use serde_json::{Value, json};
use tranche_api::{Existing, Failure, LiveObject, ObjectId, RulesVersion, Treatment, marks};

use crate::error::refusal::Subject;

/// An object as a rollout wants it.
#[derive(Clone, Copy)]
pub struct Desired<'a> {
    /// Its manifest.
    pub manifest: &'a Value,
    /// The manifest's digest.
    pub digest: &'a str,
    /// Whether it holds secret values.
    pub sensitive: bool,
    /// Whose it is.
    pub treatment: Treatment,
    /// Whether it may be made anew, so that it is worth finding out whether that would help.
    pub replace: bool,
    /// The fields that are left to the member once the object exists.
    pub retain: Option<Retain<'a>>,
    /// Who wants it.
    pub writer: Writer<'a>,
}

impl Desired<'_> {
    pub(crate) fn adopts(&self) -> bool {
        self.treatment == Treatment::Own(Existing::Adopt)
    }

    pub(crate) fn subject(&self, id: &ObjectId) -> Subject {
        Subject::object(id, self.sensitive)
    }

    /// A refusal, with what to do if it is only of the change.
    pub(crate) fn with_hint(&self, mut refusal: Failure) -> Failure {
        if refusal.immutable && !self.replace {
            refusal.message += &format!(". To have it made anew, annotate it {}: \"true\"", marks::REPLACE);
        }
        refusal
    }
}

/// Some paths, and what makes a manifest (the first value) have a live object's values at them.
pub type Retain<'a> = (&'a [String], fn(&Value, &Value, &[String]) -> Value);

/// The turn that writes an object.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    /// The rollout, as `NAMESPACE/ROLLOUT`.
    pub owner: &'a str,
    /// The FleetCluster's name.
    pub cluster: &'a str,
    /// The revision.
    pub revision: u64,
    /// The rules that it is carried out by.
    pub rules: RulesVersion,
}

/// How an object has come to a rollout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin<'a> {
    /// It is someone else's, and is never deleted.
    Foreign,
    /// The rollout made it.
    Created,
    /// The rollout adopted it, or another handed it over. This is the value of its mark.
    Inherited(&'a str),
}

impl<'a> Origin<'a> {
    pub fn new(desired: &Desired, seen: Option<&'a LiveObject>) -> Self {
        match seen {
            _ if desired.treatment == Treatment::Patch => Self::Foreign,
            None => Self::Created,
            Some(seen) if !seen.created && !desired.adopts() => Self::Foreign,
            Some(seen)
                if seen.created && seen.inherited.is_none() && seen.owner.as_deref() == Some(desired.writer.owner) =>
            {
                Self::Created
            }
            Some(seen) => Self::Inherited(seen.inherited.as_deref().or(seen.digest.as_deref()).unwrap_or("true")),
        }
    }
}

/// The manifest with tranche's marks. With a `uid`, the apply fails rather than create the object anew.
pub(crate) fn marked(id: &ObjectId, desired: &Desired, uid: Option<&str>, origin: Origin) -> Value {
    let mut body = desired.manifest.clone();
    // A release is asked for as a whole. The last one's `image` would win over a new version, and its `force` skip checks.
    if let Some(Value::Object(update)) = body.pointer_mut("/spec/desiredUpdate").filter(|_| id.is_cluster_version()) {
        for (field, unset) in [("version", json!("")), ("image", json!("")), ("force", json!(false))] {
            update.entry(field).or_insert(unset);
        }
    }
    let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else { return body };
    match id.namespace.as_str() {
        "" => metadata.remove("namespace"),
        namespace => metadata.insert("namespace".into(), namespace.into()),
    };
    metadata.extend(uid.map(|uid| ("uid".into(), uid.into())));
    let mut mark = |field: &str, key: &str, value: Option<&str>| {
        if let Value::Object(map) = metadata.entry(field).or_insert(json!({})) {
            map.remove(key);
            map.extend(value.map(|value| (key.into(), value.into())));
        }
    };
    mark("labels", marks::MANAGED, Some("true"));
    mark("annotations", marks::OWNER, Some(desired.writer.owner));
    mark("annotations", marks::CLUSTER, Some(desired.writer.cluster));
    mark("annotations", marks::DIGEST, Some(desired.digest));
    mark("annotations", marks::REVISION, Some(&desired.writer.revision.to_string()));
    mark("annotations", marks::CREATED, (origin != Origin::Foreign).then_some("true"));
    mark("annotations", marks::INHERITED, if let Origin::Inherited(then) = origin { Some(then) } else { None });
    body
}
