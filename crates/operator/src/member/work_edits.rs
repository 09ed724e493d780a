//! Writes a change to a ManifestWork on the hub.

use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, Preconditions},
};
use serde_json::json;
use tranche_delivery::manifest_work::Edit;

use crate::{
    hub::{
        call::{Call, JSON_PATCH},
        client::Hub,
        error::HubError,
        manifest_work::ManifestWork,
    },
    runtime::key::Key,
};

/// Changes the work at `key`, if it is still as `known`.
pub async fn edit_work(hub: &Hub, key: &Key, known: Option<&ManifestWork>, edit: Edit) -> Result<(), HubError> {
    let version = known.and_then(ResourceExt::resource_version);
    let call = match edit {
        Edit::Create(mut body) => {
            (body["apiVersion"], body["kind"]) =
                (ManifestWork::api_version(&()).into(), ManifestWork::kind(&()).into());
            body["metadata"]["name"] = key.name.clone().into();
            Call::create::<ManifestWork>(key, body.to_string().into_bytes())
        }
        Edit::Patch(mut operations) => {
            operations.push(json!({"op": "add", "path": "/metadata/resourceVersion", "value": version}));
            Call::patch::<ManifestWork>("apply", key, false, JSON_PATCH, operations.into())
        }
        Edit::Delete => {
            let params = DeleteParams::default().preconditions(Preconditions { resource_version: version, uid: None });
            // The answer may be a Status, which must not reach the store. The watch tells.
            return hub
                .send(Call::new::<ManifestWork>("delete", key, |at| at.delete(&key.name, &params)))
                .await
                .map(drop);
        }
    };
    hub.ocm.works.answered(hub.call(call).await?);
    Ok(())
}
