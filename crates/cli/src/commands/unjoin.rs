//! `tranche unjoin`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::{
    core::v1::{Namespace, Secret},
    rbac::v1::ClusterRoleBinding,
};
use kube::{Api, Client, ResourceExt, api::DeleteParams};
use tranche_api::{ClusterGroupRollout, FleetCluster, marks, names};

use super::join::{KUBECONFIG_KEY, account, is_ours, kubeconfig_secret};
use crate::{
    connection::{self, Connection, call},
    member::agent_of,
    names::Kind,
    output::{remark, say},
};

#[derive(clap::Args)]
pub struct UnjoinArguments {
    /// The FleetCluster, as NAME, cluster/NAME or cluster NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
    /// A kubeconfig for the member: to remove its agent, or if the stored kubeconfig does not reach it from here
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
    let secret = call("read its Secret", secrets.get_opt(&kubeconfig_secret(name))).await?;
    let secret = secret.filter(|secret| is_ours(secret, name));
    let has_agent = cluster.as_ref().is_some_and(|cluster| cluster.spec.agent.is_some());
    let agent_is_there = match &given {
        Some(member) if has_agent || (cluster.is_none() && secret.is_none()) => {
            agent_of(member, fleet).await?.as_ref() == Some(name)
        }
        Some(_) | None => false,
    };
    ensure!(
        agent_is_there || !has_agent || given.is_none(),
        "the member in --member-kubeconfig has no agent for {name}, so nothing is changed"
    );
    if cluster.is_none() && secret.is_none() && !agent_is_there {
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
    if has_agent || agent_is_there {
        remove_agent(given.as_ref(), fleet).await?;
    }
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

/// The hub no longer accepts the agent, and cannot reach the member.
async fn remove_agent(member: Option<&Client>, fleet: &str) -> Result<()> {
    let name = names::agent_namespace(fleet);
    let command = format!("kubectl delete namespace/{name} clusterrolebinding/{name}");
    let Some(member) = member else {
        return say(format_args!(
            "Its agent's certificate is revoked. To remove the agent, run on the member: {command}"
        ));
    };
    let remove = async {
        let background = DeleteParams::background();
        call("delete its binding", Api::<ClusterRoleBinding>::all(member.clone()).delete(&name, &background)).await?;
        call("delete its namespace", Api::<Namespace>::all(member.clone()).delete(&name, &background)).await
    };
    remove.await.context("its agent is not removed yet, so run this command again")?;
    say(format_args!("Its agent is removed."))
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
