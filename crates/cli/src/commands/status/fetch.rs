//! Reading a rollout, and the clusters that its status has no room for.

use std::sync::Arc;

use anyhow::{Context, Result};
use kube::{Api, Client, ResourceExt, api::ListParams};
use tranche_api::{ClusterGroupRollout, ClusterStatus, RolloutTarget};
use tranche_plan::rollout;

use crate::{
    connection::call,
    fleet::Fleet,
    forecast::{self, Forecast, StoredRollout},
};

pub async fn rollout(hub: &Client, name: &str) -> Result<ClusterGroupRollout> {
    let rollouts: Api<ClusterGroupRollout> = Api::default_namespaced(hub.clone());
    // A list tells a missing CRD from a missing rollout.
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let found = call("read the rollout", rollouts.list(&named)).await?.items.pop();
    found.with_context(|| {
        format!(
            "there is no rollout {name} in the namespace {}. To list them: kubectl get cgr -A",
            hub.default_namespace()
        )
    })
}

/// Makes a rollout fit to be shown: with `all`, the planner works out the clusters that its status leaves out.
pub async fn complete(hub: &Client, rollout: &mut ClusterGroupRollout, all: bool) -> Result<()> {
    rollout.metadata.managed_fields = None;
    let Some(status) = rollout.status.as_ref().filter(|status| all && status.clusters_omitted > Some(0)) else {
        return Ok(());
    };
    let name = rollout.name_any();
    let (mut fleet, targets) = tokio::try_join!(Fleet::clusters_of(hub), forecast::targets(hub, &name))?;
    let listed = match rendered(hub, rollout, &mut fleet, &targets).await {
        Some(mut listed) => {
            rollout::amend(&mut listed, status);
            listed
        }
        None => rollout::listing(rollout, &fleet.all_clusters(), &targets, jiff::Timestamp::now()),
    };
    if let Some(status) = &mut rollout.status {
        (status.clusters, status.clusters_omitted, status.unaffected) = (listed, Some(0), None);
        status.pre_cached = None;
    }
    Ok(())
}

/// The clusters with the policies of those that wait too, for a user who may read the Secrets that this takes.
async fn rendered(
    hub: &Client,
    rollout: &ClusterGroupRollout,
    fleet: &mut Fleet,
    targets: &[Arc<RolloutTarget>],
) -> Option<Vec<ClusterStatus>> {
    let revision = forecast::revision(hub, &rollout.name_any(), rollout.status.as_ref()?.revision?).await.ok()?;
    let mut stored =
        StoredRollout { targets: targets.to_vec(), revisions: [(revision.head.number, Arc::new(revision))].into() };
    stored.add(hub, &rollout.name_any(), rollout.status.as_ref()?.stable_revision).await;
    let variables = stored.variables(hub, (fleet, rollout), None).await.ok()?;
    Some(Forecast::new(fleet, rollout, &stored, &variables).ask(stored.newest(), rollout::every_cluster))
}
