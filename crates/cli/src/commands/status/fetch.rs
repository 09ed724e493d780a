//! Reading a rollout, and the clusters that its status has no room for.

use anyhow::{Context, Result};
use kube::{Api, Client, ResourceExt, api::ListParams};
use tranche_api::{ClusterGroupRollout, ClusterStatus, Reason, State};
use tranche_plan::rollout::{self, Problem};

use crate::{
    connection::call,
    fleet::{Fleet, Variables},
    forecast::{self, Forecast},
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
    let revision = async {
        let Some(number) = status.revision else { return Ok(None) };
        forecast::revision(hub, &name, number).await.map(Some).context("--all needs the current revision")
    };
    let (mut fleet, targets, revision) =
        tokio::try_join!(Fleet::clusters_of(hub), forecast::targets(hub, &name), revision)?;
    let mut variables = Variables::default();
    if let Some(revision) = &revision {
        fleet.fetch_variables(hub, &revision.content).await?;
        variables = fleet.variables(&revision.content);
    }
    let inputs = Err(Problem::invalid("the policies are not read for a listing"));
    let forecast = Forecast {
        fleet: &fleet,
        rollout,
        targets: &targets,
        variables: &variables,
        inputs,
        holdings: Default::default(),
    };
    let mut listed = forecast.ask(revision.as_ref(), rollout::every_cluster);
    // Only the operator knows which clusters preflight or a gate has found wanting.
    let is_wanting = |known: &&ClusterStatus| known.state == State::Failed || known.reason == Some(Reason::GateFailed);
    for known in status.clusters.iter().filter(is_wanting) {
        listed.iter_mut().filter(|cluster| cluster.name == known.name).for_each(|cluster| cluster.clone_from(known));
    }
    if let Some(status) = &mut rollout.status {
        (status.clusters, status.clusters_omitted) = (listed, Some(0));
    }
    Ok(())
}
