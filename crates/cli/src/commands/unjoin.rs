//! `tranche unjoin`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::{core::v1::Secret, rbac::v1::ClusterRoleBinding};
use kube::{Api, Client, ResourceExt, api::DeleteParams};
use tranche_api::{ClusterGroupRollout, FleetCluster, marks};

use super::join::{KUBECONFIG_KEY, account, is_ours};
use crate::{
    connection::{self, Connection, call},
    names::Kind,
    output::{remark, say},
};

#[derive(clap::Args)]
pub struct UnjoinArguments {
    /// The FleetCluster, as NAME, cluster/NAME or cluster NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
    /// A kubeconfig for the member, if the stored one does not reach it from here
    #[arg(long, value_name = "FILE")]
    member_kubeconfig: Option<PathBuf>,
    /// The context to use in that kubeconfig
    #[arg(long, value_name = "NAME", requires = "member_kubeconfig")]
    member_context: Option<String>,
}

pub async fn run(arguments: UnjoinArguments, connection: &Connection) -> Result<ExitCode> {
    let hub = connection.client().await?;
    let (name, fleet) = (&Kind::Cluster.name(&arguments.name)?, hub.default_namespace());
    let given = match &arguments.member_kubeconfig {
        Some(path) => Some(Connection::to(path, arguments.member_context).client().await?),
        None => None,
    };
    let (clusters, secrets): (Api<FleetCluster>, Api<Secret>) =
        (Api::default_namespaced(hub.clone()), Api::default_namespaced(hub.clone()));
    let cluster = call("read the FleetCluster", clusters.get_opt(name)).await?;
    let secret = call("read its Secret", secrets.get_opt(&format!("{name}-kubeconfig"))).await?;
    let secret = secret.filter(|secret| is_ours(secret, name));
    if cluster.is_none() && secret.is_none() {
        bail!("there is no FleetCluster {name} in the namespace {fleet}");
    }

    if let Some(origin) = cluster.as_ref().and_then(|cluster| cluster.annotations().get(marks::ORIGIN)) {
        bail!("{name} is made from {origin}, and would be made again. Take it out there, or set its spec.suspend");
    }

    // First, so that no rollout sees the member refuse its credentials and takes that for a failure.
    if cluster.is_some() {
        call("delete the FleetCluster", clusters.delete(name, &DeleteParams::default())).await?;
    }
    say(format_args!("{name} has left the fleet {fleet}. What was rolled out to it stays there."))?;
    warn_of_rollouts(&hub, name).await;
    let Some(secret) = secret else { return Ok(ExitCode::SUCCESS) };

    let account = account(fleet, name);
    revoke(given, &secret, &account).await.with_context(|| {
        format!(
            "its ServiceAccount is not revoked yet. Run this again when the member answers, or with an administrator's \
             --member-kubeconfig. \
             If the member is gone for good, run: kubectl -n {fleet} delete secret {}",
            secret.name_any()
        )
    })?;
    call("delete its Secret", secrets.delete(&secret.name_any(), &DeleteParams::default())).await?;
    say(format_args!("Its ServiceAccount {account} is revoked."))?;
    Ok(ExitCode::SUCCESS)
}

/// Deletes the account's binding. The member's garbage collector takes the account and its token.
async fn revoke(given: Option<Client>, secret: &Secret, account: &str) -> Result<()> {
    let stored = || {
        let kubeconfig =
            secret.data.as_ref().and_then(|data| data.get(KUBECONFIG_KEY)).context("its Secret is empty")?;
        connection::client(tranche_delivery::trusted_config(&kubeconfig.0, &[])?)
    };
    let bindings: Api<ClusterRoleBinding> = Api::all(given.map_or_else(stored, Ok)?);
    let delete = async {
        match bindings.delete(account, &DeleteParams::background()).await {
            // A token that is refused has been revoked already.
            Err(kube::Error::Api(status)) if matches!(status.code, 401 | 404) => Ok(()),
            deleted => deleted.map(drop),
        }
    };
    call("delete its ClusterRoleBinding", delete).await
}

async fn warn_of_rollouts(hub: &Client, cluster: &String) {
    let rollouts: Api<ClusterGroupRollout> = Api::default_namespaced(hub.clone());
    for rollout in call("list the rollouts", rollouts.list(&Default::default())).await.into_iter().flatten() {
        if rollout.spec.clusters.contains(cluster) || rollout.spec.strategy.canaries.contains(cluster) {
            remark(format_args!(
                "warning: the rollout {} names {cluster}, and is halted until it no longer does",
                rollout.name_any()
            ));
        }
    }
}
