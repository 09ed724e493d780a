//! What an apply would make of an object, found by dry runs.

use http::Method;
use serde_json::Value;
use tranche_api::{ObjectId, marks};

use super::apply::Body;
use crate::{
    Session,
    error::refusal::CallError,
    object::{
        adoption::without_deployers_fields,
        desired::{Desired, Origin, marked},
    },
    rest::{request::Reply, resource::Resource},
};

impl Session {
    /// The object as it is, and as it would be once applied; `None` if it would not be written. Null stands for no object.
    pub async fn preview(
        &self,
        resource: &Resource,
        id: &ObjectId,
        desired: &Desired<'_>,
    ) -> Result<Option<[Value; 2]>, CallError> {
        let manifest = marked(id, desired, None, Origin::Foreign);
        let Some(live) = self.get_whole(resource, id).await? else { return Ok(Some([Value::Null, manifest])) };
        let seen = self.reduce(resource, &live);
        let is_adopted = desired.adopts() && !seen.created;
        if seen.digest.as_deref() == Some(desired.digest) && !is_adopted {
            return Ok(None);
        }
        let keeps_replicas = resource.has_scale && desired.manifest["spec"]["replicas"].is_null();
        let body = Body { manifest, keeps_replicas };
        let merged = match self.send(resource, id, desired, &body, "&dryRun=All").await {
            Ok((_, merged)) => merged,
            // An apply drops the fields that clash, or makes the object anew. What is left is the manifest.
            Err(_) if desired.replace => return Ok(Some([live, body.manifest])),
            Err(_) => return self.dry_run(resource, id, desired).await.map(|()| Some([live, body.manifest])),
        };
        if !is_adopted {
            return Ok(Some([live, merged]));
        }
        // An update has the server put its defaults back in place of what is dropped.
        let dropped = without_deployers_fields(merged);
        let path = format!("{}?dryRun=All&fieldManager={}", resource.path(id), marks::FIELD_MANAGER);
        match self.rest.call(desired.subject(id), Method::PUT, &path, Some(("application/json", &dropped))).await? {
            Reply::Done(_, defaulted) => Ok(Some([live, defaulted])),
            Reply::Refused(_) => Ok(Some([live, dropped])),
        }
    }
}
