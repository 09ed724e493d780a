//! Taking a copy of a whole object, and putting it back.

use http::Method;
use serde_json::{Value, json};
use tranche_api::{Failure, ObjectId, marks};

use super::apply::MERGE;
use crate::{
    Session,
    error::refusal::{CallError, Subject},
    rest::resource::Resource,
};

/// What the server makes anew.
const SERVER_SET: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"];
const FIELD_MANAGER: &str = "tranche-restore";

impl Session {
    /// The object with its field managers, but without its status or what the server sets.
    pub async fn copy(&self, resource: &Resource, id: &ObjectId) -> Result<Option<Value>, Failure> {
        let Some(Value::Object(mut object)) = self.get_whole(resource, id).await? else { return Ok(None) };
        object.remove("status");
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.retain(|key, _| !SERVER_SET.contains(&key.as_str()));
        }
        Ok(Some(object.into()))
    }

    /// Makes an object be as in a copy, whatever it is now, and pauses it in the same write.
    pub async fn put_back(
        &self,
        resource: &Resource,
        id: &ObjectId,
        copy: &Value,
        sensitive: bool,
    ) -> Result<(), CallError> {
        let mut metadata = copy["metadata"].as_object().cloned().unwrap_or_default();
        let mut annotations = copy["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.insert(marks::PAUSE_REPAIR.into(), "true".into());
        metadata.insert("annotations".into(), annotations.into());
        let mut paused = copy.as_object().cloned().unwrap_or_default();
        paused.insert("metadata".into(), metadata.into());
        self.revert(resource, id, &paused.into(), sensitive).await
    }

    /// Makes an object be as in a copy, whatever it is now.
    pub async fn revert(
        &self,
        resource: &Resource,
        id: &ObjectId,
        copy: &Value,
        sensitive: bool,
    ) -> Result<(), CallError> {
        let mut metadata = copy["metadata"].as_object().cloned().unwrap_or_default();
        let managers = metadata.remove("managedFields");
        let (method, path) = match self.get_whole(resource, id).await? {
            Some(live) => {
                metadata.insert("resourceVersion".into(), live["metadata"]["resourceVersion"].clone());
                (Method::PUT, resource.path(id))
            }
            None => (Method::POST, resource.collection(id)),
        };
        let mut body = copy.as_object().cloned().unwrap_or_default();
        body.insert("metadata".into(), metadata.into());
        let path = format!("{path}?fieldManager={FIELD_MANAGER}");
        let answer = self
            .rest
            .call(Subject::object(id, sensitive), method, &path, Some(("application/json", &body.into())))
            .await?;
        self.outcome(resource, answer)?;
        // Each field goes back to its manager, or no later apply could drop it.
        match managers {
            Some(managers) => self.merge_metadata(resource, id, json!({"managedFields": managers}), sensitive).await,
            None => Ok(()),
        }
    }

    /// Takes the pause off an object.
    pub async fn unpause(&self, resource: &Resource, id: &ObjectId, sensitive: bool) -> Result<(), CallError> {
        self.merge_metadata(resource, id, json!({"annotations": {marks::PAUSE_REPAIR: null}}), sensitive).await
    }

    async fn merge_metadata(
        &self,
        resource: &Resource,
        id: &ObjectId,
        metadata: Value,
        sensitive: bool,
    ) -> Result<(), CallError> {
        let path = format!("{}?fieldManager={FIELD_MANAGER}", resource.path(id));
        let answer = self
            .rest
            .call(Subject::object(id, sensitive), Method::PATCH, &path, Some((MERGE, &json!({"metadata": metadata}))))
            .await?;
        self.outcome(resource, answer).map(drop)
    }
}
