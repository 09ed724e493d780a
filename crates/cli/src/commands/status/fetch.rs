//! Reading a rollout, and the clusters that its status has no room for.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt, api::ListParams};
use tranche_api::{ClusterGroupRollout, FleetCluster, Labels, RolloutTarget, marks};
use tranche_plan::rollout::{self, Facts, Problem};

use crate::connection::call;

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
    let (clusters, targets, secrets): (Api<FleetCluster>, Api<RolloutTarget>, Api<Secret>) = (
        Api::default_namespaced(hub.clone()),
        Api::default_namespaced(hub.clone()),
        Api::default_namespaced(hub.clone()),
    );
    let (every, own) = (ListParams::default(), ListParams::default().labels(&format!("{}={name}", marks::ROLLOUT)));
    let fetch = |secret: String| {
        let secrets = &secrets;
        async move { call("read the revision, which --all needs", secrets.get_opt(&secret)).await }
    };
    let revision = async {
        let Some(number) = status.revision else { return Ok(None) };
        Ok(Some(
            tranche_operator::read_revision(&name, number, fetch).await.map_err(|error| anyhow::anyhow!("{error}"))?,
        ))
    };
    let (clusters, targets, revision) = tokio::try_join!(
        call("list the clusters", clusters.list(&every)),
        call("list the targets", targets.list(&own)),
        revision
    )?;

    let render = revision.as_ref().map(|revision| (revision, |labels: &Labels| revision.content.holding(labels)));
    let listed = rollout::every_cluster(&Facts {
        now: Timestamp::now(),
        rollout,
        status,
        clusters: &clusters.into_iter().map(Arc::new).collect::<Vec<_>>(),
        targets: &targets.into_iter().map(Arc::new).collect::<Vec<_>>(),
        unverified: &BTreeSet::new(),
        inputs: Err(Problem::invalid("the policies are not read for a listing")),
        newest: render.as_ref().map(|(revision, render)| rollout::Revision { head: &revision.head, render }),
        stored: &BTreeSet::new(),
        settling: None,
    });
    if let Some(status) = &mut rollout.status {
        (status.clusters, status.clusters_omitted) = (listed, Some(0));
    }
    Ok(())
}
