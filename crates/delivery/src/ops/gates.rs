//! The calls that gates make on a member. Their objects are in no inventory, and have none of a managed object's marks.

use http::{Method, Request};
use serde_json::{Value, json};
use tranche_api::{Failure, GateObject, GateService, Reason, marks};

use crate::{
    Session,
    error::refusal::Subject,
    rest::{
        request::{CALL_DEADLINE, Reply},
        resource::escape,
    },
};

impl Session {
    /// The paths of an object's list and of the object; `None` if its kind is not served.
    async fn paths_of(&self, object: &GateObject) -> Result<Option<[String; 2]>, Failure> {
        let (id, version) = (object.id(), object.api_version.rsplit('/').next().unwrap_or_default());
        let resource = self.resolve(&id.group, version, &id.kind).await?;
        Ok(resource.map(|resource| [resource.collection(&id), resource.path(&id)]))
    }

    /// The whole object, if it is there.
    pub async fn get_gate_object(&self, object: &GateObject) -> Result<Option<Value>, Failure> {
        let Some([_, path]) = self.paths_of(object).await? else { return Ok(None) };
        match self.rest.call(Subject::object(&object.id(), false), Method::GET, &path, None).await? {
            Reply::Done(_, live) => Ok(Some(live)),
            Reply::Refused(refusal) if refusal.code == 404 => Ok(None),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }

    /// Creates an object. A misspelt field is refused.
    pub async fn create_gate_object(
        &self,
        object: &GateObject,
        manifest: &Value,
        sensitive: bool,
    ) -> Result<(), Failure> {
        let unserved = || Failure::permanent(Reason::Rejected, "the member does not serve its kind");
        let [list, _] = self.paths_of(object).await?.ok_or_else(unserved)?;
        let path = format!("{list}?fieldManager={}&fieldValidation=Strict", marks::FIELD_MANAGER);
        let (subject, body) = (Subject::object(&object.id(), sensitive), Some(("application/json", manifest)));
        match self.rest.call(subject, Method::POST, &path, body).await? {
            // An earlier try was made, though its answer was lost.
            Reply::Refused(refusal) if !refusal.already_exists => Err(refusal.failure),
            _ => Ok(()),
        }
    }

    /// Deletes the object that was read as `live`, and its pods.
    pub async fn delete_gate_object(&self, object: &GateObject, live: &Value) -> Result<(), Failure> {
        let Some([_, path]) = self.paths_of(object).await? else { return Ok(()) };
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": live["metadata"]["uid"]}});
        let subject = Subject::object(&object.id(), false);
        match self.rest.call(subject, Method::DELETE, &path, Some(("application/json", &options))).await? {
            Reply::Refused(refusal) if !matches!(refusal.code, 404 | 409) => Err(refusal.failure),
            _ => Ok(()),
        }
    }

    /// The pods of a gate's Job.
    pub async fn pods_of_gate_job(&self, job: &Value) -> Result<Vec<Value>, Failure> {
        let (metadata, text) = (&job["metadata"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        let selector = escape(&format!("{}={}", marks::GATE, text(&metadata["labels"][marks::GATE])));
        let path =
            format!("/api/v1/namespaces/{}/pods?labelSelector={selector}", escape(&text(&metadata["namespace"])));
        match self.rest.call(Subject::Plain, Method::GET, &path, None).await? {
            Reply::Done(_, list) => {
                let pods = list["items"].as_array().into_iter().flatten();
                Ok(pods
                    .filter(|pod| pod["metadata"]["ownerReferences"][0]["uid"] == metadata["uid"])
                    .cloned()
                    .collect())
            }
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }

    /// The status and the body of a GET to a Service, through the API server's proxy. `path` follows the Service's own.
    pub async fn get_from_service(&self, service: &GateService, path: &str) -> Result<(u16, Vec<u8>), Failure> {
        let (namespace, name) = (escape(&service.namespace), escape(&service.name));
        let prefix: String =
            service.path.split('/').filter(|step| !step.is_empty()).map(|step| format!("/{}", escape(step))).collect();
        let path = format!("/api/v1/namespaces/{namespace}/services/{name}:{}/proxy{prefix}{path}", service.port);
        let caller = self.rest.caller(CALL_DEADLINE);
        let (code, body) = caller.read_raw(caller.send(Request::get(path), Vec::new()).await?).await?;
        Ok((code.as_u16(), body))
    }
}
