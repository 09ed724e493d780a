//! Reads, applies, dry-runs, deletes and releases one object on a member.

use std::sync::Arc;

use http::{Method, StatusCode};
use serde_json::{Value, json};
use tranche_api::{Failure, LiveObject, ObjectId, marks};

use crate::{
    Session,
    cache::watch::Listed,
    error::{
        network::not_served,
        refusal::{CallError, FieldFault, Subject},
    },
    object::{
        defaults,
        desired::{Desired, Origin, Retain, marked},
        managers,
    },
    rest::{request::Reply, resource::Resource},
};

const APPLY: &str = "application/apply-patch+yaml";
pub(crate) const MERGE: &str = "application/merge-patch+json";

/// What an apply sends.
pub(crate) struct Body {
    pub manifest: Value,
    /// Whether the manifest has stopped saying how many replicas there are. Left out, they would go back to one.
    pub keeps_replicas: bool,
}

/// An apply that the member has not taken.
pub(crate) struct Refused {
    pub error: CallError,
    pub faults: Vec<FieldFault>,
}

impl From<Failure> for Refused {
    fn from(failure: Failure) -> Self {
        Self { error: failure.into(), faults: Vec::new() }
    }
}

/// The sole right, among this member's rollouts, to write one object.
pub(crate) struct Claim<'a>(&'a Session, &'a ObjectId);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.writing.lock().remove(self.1);
    }
}

impl Session {
    /// The object, with or without tranche's label.
    pub async fn get(&self, resource: &Resource, id: &ObjectId) -> Result<Option<Arc<LiveObject>>, Failure> {
        Ok(self.get_whole(resource, id).await?.map(|object| Arc::new(self.reduce(resource, &object))))
    }

    pub(crate) async fn get_whole(&self, resource: &Resource, id: &ObjectId) -> Result<Option<Value>, Failure> {
        match self.rest.call(Subject::Secret, Method::GET, &resource.path(id), None).await? {
            Reply::Done(_, object) => Ok(Some(object)),
            Reply::Refused(refusal) if refusal.code == 404 => Ok(None),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }

    /// Applies an object over `seen`, or creates it if that is `None`.
    pub async fn apply(
        &self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        desired: &Desired<'_>,
        seen: Option<&LiveObject>,
    ) -> Result<(), CallError> {
        let _claim = self.claim(resource, id, seen)?;
        self.apply_claimed(resource, id, desired, seen).await
    }

    pub(crate) async fn apply_claimed(
        &self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        desired: &Desired<'_>,
        seen: Option<&LiveObject>,
    ) -> Result<(), CallError> {
        let is_current = !desired.writer.rules.is_first();
        let whole = seen.filter(|_| is_current && Origin::new(desired, seen) != Origin::Foreign);
        if let Some(refusal) = whole.and_then(|seen| defaults::stays_headless(id, desired.manifest, seen)) {
            return Err(desired.with_hint(refusal).into());
        }
        let adopted = seen.filter(|seen| desired.adopts() && !seen.created);
        if let Some(seen) = adopted {
            // Fields change hands only for an apply that will be taken.
            self.dry_run(resource, id, desired).await?;
            self.rewrite_metadata(resource, id, desired.subject(id), seen, |object| {
                let mut metadata = json!({"managedFields": managers::adopted(object)?});
                // The mark that has kept it is about to go with the old manager's other fields.
                if seen.kept && seen.prune.is_none() && !marks::is_kept(&desired.manifest["metadata"]) {
                    metadata["annotations"] = json!({marks::PRUNE: "false"});
                }
                Some(metadata)
            })
            .await?;
        }
        let (mut uid, mut origin) = (seen.map(|seen| seen.uid.clone()), Origin::new(desired, seen));
        let holds_replicas = seen.is_some_and(|seen| seen.holds_replicas || adopted.is_some());
        let keeps_replicas = holds_replicas && resource.has_scale && desired.manifest["spec"]["replicas"].is_null();
        loop {
            let mut body = Body { manifest: marked(id, desired, uid.as_deref(), origin), keeps_replicas };
            if is_current
                && origin != Origin::Foreign
                && seen.is_some_and(|it| !it.overrides_defaults || adopted.is_some())
            {
                defaults::derive_again(id, &mut body.manifest);
            }
            let (code, object) = match (self.send(resource, id, desired, &body, "").await, seen) {
                (Ok(applied), _) => applied,
                (Err(refused), Some(seen)) => {
                    Box::pin(self.resolve_conflicts((resource, id), (desired, &body), seen, refused)).await?
                }
                (Err(refused), None) => return Err(refused.error),
            };
            let live = self.reduce(resource, &object);
            if uid.is_none() && code != StatusCode::CREATED && !desired.adopts() {
                // Someone else made it since we looked, such as a new Namespace's account. It is not ours to delete.
                (uid, origin) = (Some(live.uid), Origin::Foreign);
                continue;
            }
            self.note_write(resource, id, live);
            return Ok(());
        }
    }

    /// Asks whether the member would take an object, and changes nothing.
    pub async fn dry_run(&self, resource: &Resource, id: &ObjectId, desired: &Desired<'_>) -> Result<(), CallError> {
        let body = Body { manifest: marked(id, desired, None, Origin::Foreign), keeps_replicas: false };
        let Err(Refused { error, faults }) = self.send(resource, id, desired, &body, "&dryRun=All").await else {
            return Ok(());
        };
        // A dry run merges with the fields that the apply would drop.
        let is_adoptable = desired.adopts() && !faults.is_empty() && !desired.writer.rules.is_first();
        let would_resolve = (is_adoptable && self.would_create(resource, id, desired).await)
            || self.leftovers((resource, id), desired, &faults).await?.is_some();
        if would_resolve { Ok(()) } else { Err(error) }
    }

    pub(crate) async fn send(
        &self,
        resource: &Resource,
        id: &ObjectId,
        desired: &Desired<'_>,
        body: &Body,
        query: &str,
    ) -> Result<(StatusCode, Value), Refused> {
        let path = format!("{}?fieldManager={}&force=true{query}", resource.path(id), marks::FIELD_MANAGER);
        let mut retained = None;
        if (desired.retain.is_some() || body.keeps_replicas)
            && let Some(live) = self.get_whole(resource, id).await?
        {
            retained = Some(with_live_values(body, desired.retain, &live));
        }
        let manifest = retained.as_ref().unwrap_or(&body.manifest);
        let answer = self.rest.call(desired.subject(id), Method::PATCH, &path, Some((APPLY, manifest))).await?;
        let faults = match &answer {
            Reply::Refused(refusal) if refusal.code == 422 => Some(refusal.faults.clone()),
            Reply::Refused(_) | Reply::Done(..) => None,
        };
        match (self.outcome(resource, answer), faults) {
            (Err(CallError::Trouble(mut failure)), Some(faults)) => {
                // A port that another object has is refused for a new object too, though no dry run shows that.
                let may_help = desired.replace && failure.hindrance.is_none();
                failure.immutable = failure.immutable || (may_help && self.would_create(resource, id, desired).await);
                Err(Refused { error: desired.with_hint(failure).into(), faults })
            }
            (outcome, _) => outcome.map_err(|error| Refused { error, faults: Vec::new() }),
        }
    }

    /// Whether the object is valid as a new one. An API server validates before it finds that the name is taken.
    pub(crate) async fn would_create(&self, resource: &Resource, id: &ObjectId, desired: &Desired<'_>) -> bool {
        let path = format!("{}?dryRun=All", resource.collection(id));
        let answer = self
            .rest
            .call(
                Subject::Secret,
                Method::POST,
                &path,
                Some(("application/json", &marked(id, desired, None, Origin::Foreign))),
            )
            .await;
        matches!(answer, Ok(Reply::Refused(refusal)) if refusal.already_exists)
    }

    /// Deletes an object, if it is still exactly as `seen`.
    pub async fn delete(&self, resource: &Arc<Resource>, id: &ObjectId, seen: &LiveObject) -> Result<(), CallError> {
        let _claim = self.claim(resource, id, Some(seen))?;
        // The resource version vouches for the owner. A Job would leave its pods behind by default.
        let options = json!({
            "preconditions": {"uid": seen.uid, "resourceVersion": seen.resource_version},
            "propagationPolicy": "Background",
        });
        match self
            .rest
            .call(Subject::Secret, Method::DELETE, &resource.path(id), Some(("application/json", &options)))
            .await?
        {
            Reply::Refused(refusal) if refusal.code == 404 => return Err(CallError::Changed),
            answer => self.outcome(resource, answer)?,
        };
        self.watch_of(resource, id).inspect(|watch| watch.deleted(id, &seen.uid));
        Ok(())
    }

    /// Clears an object's owner, if it is still as `seen`, and changes no value.
    pub async fn release(&self, resource: &Arc<Resource>, id: &ObjectId, seen: &LiveObject) -> Result<(), CallError> {
        let _claim = self.claim(resource, id, Some(seen))?;
        self.rewrite_metadata(resource, id, Subject::Secret, seen, |object| {
            let mut metadata = json!({"annotations": {marks::OWNER: null}});
            // Whoever takes over an object that we made takes all of it. Someone else's keeps what we set.
            if let Some(managed) = managers::released(object).filter(|_| !seen.created) {
                metadata["managedFields"] = managed;
            }
            Some(metadata)
        })
        .await
    }

    /// Merges into an object's metadata what `change` makes of it, unless it has been replaced or changed hands.
    pub(crate) async fn rewrite_metadata(
        &self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        subject: Subject,
        seen: &LiveObject,
        change: impl FnOnce(&Value) -> Option<Value>,
    ) -> Result<(), CallError> {
        let object = self.get_whole(resource, id).await?.ok_or(CallError::Changed)?;
        let now = self.reduce(resource, &object);
        if (&now.uid, &now.owner) != (&seen.uid, &seen.owner) {
            return Err(CallError::Changed);
        }
        let Some(mut metadata) = change(&object) else { return Ok(()) };
        metadata["resourceVersion"] = now.resource_version.into();
        let path = format!("{}?fieldManager={}", resource.path(id), marks::FIELD_MANAGER);
        let (_, object) =
            match self.rest.call(subject, Method::PATCH, &path, Some((MERGE, &json!({"metadata": metadata})))).await? {
                Reply::Refused(refusal) if refusal.code == 404 => return Err(CallError::Changed),
                answer => self.outcome(resource, answer)?,
            };
        self.note_write(resource, id, self.reduce(resource, &object));
        Ok(())
    }

    /// Claims an object, unless another rollout is writing it or has taken it since it was `seen`.
    pub(crate) fn claim<'a>(
        &'a self,
        resource: &Arc<Resource>,
        id: &'a ObjectId,
        seen: Option<&LiveObject>,
    ) -> Result<Claim<'a>, CallError> {
        if !self.writing.lock().insert(id.clone()) {
            return Err(CallError::Changed);
        }
        let claim = Claim(self, id);
        match self.watch_of(resource, id).and_then(|watch| watch.get(id).ok()?) {
            Some(Listed::Present(now)) if now.owner.as_ref() != seen.and_then(|seen| seen.owner.as_ref()) => {
                Err(CallError::Changed)
            }
            _ => Ok(claim),
        }
    }

    pub(crate) fn outcome(&self, resource: &Resource, answer: Reply) -> Result<(StatusCode, Value), CallError> {
        match answer {
            Reply::Done(code, object) => Ok((code, object)),
            Reply::Refused(refusal) if refusal.code == 409 || refusal.other_uid => Err(CallError::Changed),
            Reply::Refused(refusal) if refusal.kind_not_served => {
                self.discovery.forget(resource);
                Err(not_served().into())
            }
            Reply::Refused(refusal) => Err(refusal.failure.into()),
        }
    }

    fn note_write(&self, resource: &Arc<Resource>, id: &ObjectId, live: LiveObject) {
        // The watch would never say that an object without the label had gone.
        if let Some(watch) = self.watch_of(resource, id).filter(|_| live.labelled) {
            watch.written(id, live);
        }
    }
}

/// Leaving a field out would reset it. The version keeps us from writing back a value that has just changed.
fn with_live_values(body: &Body, retain: Option<Retain>, live: &Value) -> Value {
    let mut manifest =
        retain.map_or_else(|| body.manifest.clone(), |(paths, retain)| retain(&body.manifest, live, paths));
    let mut copy = |map: &str, field: &str| {
        let fields = manifest.get_mut(map).and_then(Value::as_object_mut);
        fields.zip(live[map].get(field)).map(|(fields, value)| fields.insert(field.into(), value.clone()));
    };
    copy("metadata", "resourceVersion");
    if body.keeps_replicas {
        copy("spec", "replicas");
    }
    manifest
}
