//! Asking the members which objects `existing: Adopt` would take over. Only they know.

use anyhow::Result;
use kube::Client;
use tranche_api::{FleetCluster, ObjectId, ServiceAccountRef};
use tranche_render::Object;

use crate::member::{MemberAccess, said};

/// Those of `objects` that are on the member and not tranche's yet, each with its manager.
pub async fn on(
    hub: &Client,
    access: &MemberAccess,
    (cluster, account): (&FleetCluster, Option<&ServiceAccountRef>),
    objects: &[std::sync::Arc<Object>],
) -> Result<Vec<(ObjectId, String)>> {
    let session = access.connect(hub, cluster, account).await?;
    let mut adopted = Vec::new();
    for object in objects {
        let Some(resource) = session.resolve(&object.id.group, &object.version, &object.id.kind).await.map_err(said)?
        else {
            continue;
        };
        let id = resource.identify(&object.id);
        if let Some(live) = session.get(&resource, &id).await.map_err(said)?.filter(|live| !live.created) {
            adopted.push((id, live.manager.clone().unwrap_or("someone else".into())));
        }
    }
    Ok(adopted)
}
