//! Deleting the pod or ReplicaSet that keeps a workload from its new template.

use http::Method;
use serde_json::{Value, json};
use tranche_api::{Failure, LiveObject, ObjectId};

use crate::{
    Session,
    error::refusal::Subject,
    rest::{
        request::Reply,
        resource::{Resource, escape},
    },
};

/// Given a workload and the pods or ReplicaSets that its selector matches, the one to delete.
pub type ChoosePod = for<'a> fn(&Value, &'a [Value]) -> Option<&'a Value>;

impl Session {
    /// Deletes the pod that `choose` gives, unless it or the set has changed meanwhile. Returns its name.
    pub async fn delete_stuck_pod(
        &self,
        (resource, id): (&Resource, &ObjectId),
        seen: &LiveObject,
        choose: ChoosePod,
    ) -> Result<Option<String>, Failure> {
        let set = self.get_whole(resource, id).await?;
        let is_as_seen = |set: &Value| {
            let now = self.reduce(resource, set);
            (&now.uid, &now.digest, &now.drift) == (&seen.uid, &seen.digest, &Vec::new())
        };
        let Some((set, selector)) = set.filter(is_as_seen).zip(seen.verdict.pods.as_ref()) else { return Ok(None) };
        let (group, children) = if id.kind == "Deployment" { ("apis/apps", "replicasets") } else { ("api", "pods") };
        let pods = format!("/{group}/v1/namespaces/{}/{children}", escape(&id.namespace));
        let list = match self
            .rest
            .call(Subject::Secret, Method::GET, &format!("{pods}?labelSelector={}", escape(selector)), None)
            .await?
        {
            Reply::Done(_, list) => list,
            Reply::Refused(refusal) => return Err(refusal.failure),
        };
        let Some(pod) = choose(&set, list["items"].as_array().map_or(&[], Vec::as_slice)) else { return Ok(None) };
        let (metadata, name) = (&pod["metadata"], pod["metadata"]["name"].as_str().unwrap_or_default());
        let options =
            json!({"preconditions": {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}});
        let path = format!("{pods}/{}", escape(name));
        match self.rest.call(Subject::Secret, Method::DELETE, &path, Some(("application/json", &options))).await? {
            Reply::Done(..) => Ok(Some(name.to_owned())),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }
}
