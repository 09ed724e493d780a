//! A FleetCluster's status.

use jiff::Timestamp;
use tranche_api::{AgentStatus, Condition, ConditionStatus, FleetCluster, FleetClusterStatus, one_line, seconds};

use super::access::{ClusterDeps, Disconnected};
use crate::{
    hub::{client::Guard, error::HubError},
    runtime::key::Key,
};

/// Writes the status, if it differs. `outcome` holds the member's version, or the fault.
pub async fn report(deps: &ClusterDeps, key: &Key, outcome: Result<&str, &Disconnected>) -> Result<(), HubError> {
    let Some(cluster) = deps.hub.clusters.peek(key) else { return Ok(()) };
    let (before, generation) = (cluster.status.as_ref(), cluster.metadata.generation.unwrap_or_default());
    let invitation =
        if awaits_joining(&cluster) { deps.agents.invitation(&deps.hub, &key.namespace).await } else { Ok(None) };
    let (status, reason, message) = match (outcome, &invitation) {
        (Ok(_), _) if cluster.spec.open_cluster_management.is_some() => {
            (ConditionStatus::True, "Connected", "its ManagedCluster is Available")
        }
        (Ok(_), _) => (ConditionStatus::True, "Connected", "the member answers"),
        (Err(_), Err(fault)) => (ConditionStatus::False, "AgentsNotAccepted", &**fault),
        (Err((reason, failure)), Ok(_)) => (ConditionStatus::False, *reason, &*failure.message),
    };
    let known = before.map_or(&[][..], |before| &before.conditions);
    let version = outcome.ok().map(|version| one_line(version, 64));
    let status = FleetClusterStatus {
        observed_generation: generation,
        kubernetes_version: version.or_else(|| before?.kubernetes_version.clone()),
        conditions: Condition::all(status, false, (reason, message), generation, known, Timestamp::now()),
        agent: cluster.spec.agent.as_ref().and_then(|_| agent(deps, key, &cluster)),
        invitation: invitation.clone().unwrap_or_default(),
    };
    if before != Some(&status) {
        deps.hub.set(&deps.hub.clusters, &cluster, Guard::Uid, "/status", status).await?;
    }
    invitation.map(drop).map_err(|fault| HubError::local("invite its agent", &fault))
}

/// Whether it has a join token that has not been used.
fn awaits_joining(cluster: &FleetCluster) -> bool {
    let token = cluster.join_token().filter(|_| cluster.spec.agent.is_some());
    token.is_some_and(|token| cluster.agent_key().is_none_or(|key| key.token != token.digest))
}

fn agent(deps: &ClusterDeps, key: &Key, cluster: &FleetCluster) -> Option<AgentStatus> {
    let admitted = cluster.agent_key().map(|key| key.to_string());
    Some(match deps.agents.peek(key) {
        Some(agent) => AgentStatus {
            version: agent.version,
            connected_since: Some(seconds(agent.since)),
            certificate_expires: seconds(agent.certificate_expires),
            key: admitted,
        },
        None => AgentStatus { connected_since: None, key: admitted, ..cluster.status.as_ref()?.agent.clone()? },
    })
}
