//! ManifestWorks as the store keeps them, and writing one.

use std::borrow::Cow;

use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource,
    api::{ApiResource, DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
    core::Request,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::marks;
use tranche_delivery::work::{Edit, Work};

use crate::{
    hub::{Hub, HubError},
    store::Key,
};

/// It has no manifest, and so no Secret's value.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct ManifestWork {
    metadata: ObjectMeta,
    /// `None` if it cannot be read.
    pub work: Option<Work>,
}

impl From<Value> for ManifestWork {
    fn from(whole: Value) -> Self {
        let metadata = ObjectMeta::deserialize(&whole["metadata"]).unwrap_or_default();
        Self { metadata: ObjectMeta { annotations: None, ..metadata }, work: Work::read(&whole, tranche_health::judge) }
    }
}

impl Resource for ManifestWork {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        "ManifestWork".into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        "work.open-cluster-management.io".into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        "manifestworks".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl Hub {
    /// Changes the work at `key`, if it is still as `known`.
    pub(super) async fn edit_work(&self, key: &Key, known: Option<&ManifestWork>, edit: Edit) -> Result<(), HubError> {
        let version = known.and_then(|known| known.metadata.resource_version.clone());
        let (manager, api) = (
            Some(marks::FIELD_MANAGER.to_owned()),
            Api::<ManifestWork>::namespaced(self.client.clone(), &key.namespace),
        );
        let written = match edit {
            Edit::Create(mut body) => {
                (body["apiVersion"], body["kind"]) =
                    (ManifestWork::api_version(&()).into(), ManifestWork::kind(&()).into());
                body["metadata"]["name"] = key.name.clone().into();
                let params = PostParams { field_manager: manager, ..PostParams::default() };
                let create = async {
                    let request = Request::new(api.resource_url()).create(&params, body.to_string().into_bytes());
                    self.client.request(request.map_err(kube::Error::BuildRequest)?).await
                };
                self.call::<ManifestWork, _>("create", key, create).await?
            }
            Edit::Patch(mut operations) => {
                operations.push(json!({"op": "add", "path": "/metadata/resourceVersion", "value": version}));
                let params = PatchParams { field_manager: manager, ..PatchParams::default() };
                let update = async {
                    let operations = serde_json::from_value(operations.into()).map_err(kube::Error::SerdeError)?;
                    api.patch(&key.name, &params, &Patch::<()>::Json(operations)).await
                };
                self.call::<ManifestWork, _>("apply", key, update).await?
            }
            Edit::Delete => {
                let params =
                    DeleteParams::default().preconditions(Preconditions { resource_version: version, uid: None });
                // The answer may be a Status, which must not reach the store. The watch tells.
                let api = Api::<DynamicObject>::namespaced_with(
                    self.client.clone(),
                    &key.namespace,
                    &ApiResource::erase::<ManifestWork>(&()),
                );
                return self.call::<ManifestWork, _>("delete", key, api.delete(&key.name, &params)).await.map(drop);
            }
        };
        self.ocm.works.answered(written);
        Ok(())
    }
}
