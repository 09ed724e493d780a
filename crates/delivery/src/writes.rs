//! Reading and writing one object on a member.

use std::sync::Arc;

use http::{Method, StatusCode};
use serde_json::{Value, json};
use tranche_api::{LiveObject, ObjectId, Trouble, marks};

use crate::{CallError, Listed, Resource, Session, discovery::not_served, live, refusal, session::Answer};

/// An object as a rollout wants it.
pub struct Desired<'a> {
    /// Its manifest.
    pub manifest: &'a Value,
    /// The manifest's digest.
    pub digest: &'a str,
    /// The rollout, as `NAMESPACE/ROLLOUT`.
    pub owner: &'a str,
    /// The revision that it is from.
    pub revision: u64,
    /// Whether it holds secret values.
    pub sensitive: bool,
}

/// The sole right, among this member's rollouts, to write one object.
struct Claim<'a>(&'a Session, &'a ObjectId);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.writing.lock().remove(self.1);
    }
}

impl Session {
    /// The object, with or without tranche's label.
    pub async fn get(&self, resource: &Resource, id: &ObjectId) -> Result<Option<Arc<LiveObject>>, Trouble> {
        match self.call(Method::GET, &resource.path(id), None).await? {
            Answer::Done(_, object) => Ok(Some(Arc::new(live::reduce(resource, &object, self.judge)))),
            Answer::Refused(status) if status.code == 404 => Ok(None),
            Answer::Refused(status) => Err(refusal::trouble(&status, false)),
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
        let path = format!("{}?fieldManager={}&force=true", resource.path(id), marks::FIELD_MANAGER);
        let (mut uid, mut created) = (seen.map(|seen| seen.uid.clone()), seen.is_none_or(|seen| seen.created));
        loop {
            let body = marked(id, desired, uid.as_deref(), created);
            let answer = self.call(Method::PATCH, &path, Some(("application/apply-patch+yaml", &body))).await?;
            let (code, object) = self.outcome(resource, answer, desired.sensitive)?;
            let live = live::reduce(resource, &object, self.judge);
            if uid.is_none() && code != StatusCode::CREATED {
                // Someone else made it since we looked, such as a new Namespace's account. It is not ours to delete.
                (uid, created) = (Some(live.uid), false);
                continue;
            }
            self.note_write(resource, id, &object, live);
            return Ok(());
        }
    }

    /// Deletes an object, if it is still exactly as `seen`.
    pub async fn delete(&self, resource: &Arc<Resource>, id: &ObjectId, seen: &LiveObject) -> Result<(), CallError> {
        let _claim = self.claim(resource, id, Some(seen))?;
        // The resource version vouches for the owner. A Job would leave its pods behind by default.
        let options = json!({
            "preconditions": {"uid": seen.uid, "resourceVersion": seen.resource_version},
            "propagationPolicy": "Background",
        });
        match self.call(Method::DELETE, &resource.path(id), Some(("application/json", &options))).await? {
            Answer::Refused(status) if status.code == 404 => return Err(CallError::Changed),
            answer => self.outcome(resource, answer, id.is("", "Secret"))?,
        };
        self.watch_of(resource, id).inspect(|watch| watch.deleted(id, &seen.uid));
        Ok(())
    }

    /// Clears an object's owner, if it is still exactly as `seen`, and changes nothing else.
    pub async fn release(&self, resource: &Arc<Resource>, id: &ObjectId, seen: &LiveObject) -> Result<(), CallError> {
        let _claim = self.claim(resource, id, Some(seen))?;
        let path = format!("{}?fieldManager={}", resource.path(id), marks::FIELD_MANAGER);
        let patch =
            json!({"metadata": {"resourceVersion": seen.resource_version, "annotations": {marks::OWNER: null}}});
        let (_, object) = match self.call(Method::PATCH, &path, Some(("application/merge-patch+json", &patch))).await? {
            Answer::Refused(status) if status.code == 404 => return Err(CallError::Changed),
            answer => self.outcome(resource, answer, id.is("", "Secret"))?,
        };
        self.note_write(resource, id, &object, live::reduce(resource, &object, self.judge));
        Ok(())
    }

    /// Claims an object, unless another rollout is writing it or has taken it since it was `seen`.
    fn claim<'a>(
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

    fn outcome(&self, resource: &Resource, answer: Answer, sensitive: bool) -> Result<(StatusCode, Value), CallError> {
        let status = match answer {
            Answer::Done(code, object) => return Ok((code, object)),
            Answer::Refused(status) => status,
        };
        let details = status.details.as_ref();
        let other_uid = details.is_some_and(|details| details.causes.iter().any(|cause| cause.field == "metadata.uid"));
        if status.code == 409 || other_uid {
            return Err(CallError::Changed);
        }
        if status.code == 404 && details.is_none_or(|details| details.kind.is_empty()) {
            self.discovery.forget(resource);
            return Err(not_served().into());
        }
        Err(refusal::trouble(&status, sensitive).into())
    }

    fn note_write(&self, resource: &Arc<Resource>, id: &ObjectId, object: &Value, live: LiveObject) {
        // The watch would never say that an object without the label had gone.
        if object["metadata"]["labels"][marks::MANAGED] == "true" {
            self.watch_of(resource, id).inspect(|watch| watch.written(id, live));
        }
    }
}

/// The manifest with tranche's marks. With a `uid`, the apply fails rather than create the object anew.
fn marked(id: &ObjectId, desired: &Desired, uid: Option<&str>, created: bool) -> Value {
    let mut body = desired.manifest.clone();
    let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else { return body };
    match id.namespace.as_str() {
        "" => metadata.remove("namespace"),
        namespace => metadata.insert("namespace".into(), namespace.into()),
    };
    metadata.extend(uid.map(|uid| ("uid".into(), uid.into())));
    let mut mark = |field: &str, key: &str, value: &str| {
        if let Value::Object(map) = metadata.entry(field).or_insert(json!({})) {
            map.insert(key.into(), value.into());
        }
    };
    mark("labels", marks::MANAGED, "true");
    mark("annotations", marks::OWNER, desired.owner);
    mark("annotations", marks::DIGEST, desired.digest);
    mark("annotations", marks::REVISION, &desired.revision.to_string());
    if created {
        mark("annotations", marks::CREATED, "true");
    }
    body
}
