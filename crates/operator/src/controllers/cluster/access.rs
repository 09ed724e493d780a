//! How a member is reached at present: with a kubeconfig, with an identity, or through its agent.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tokio::time::Instant;
use tranche_api::{Failure, Identity, KubeconfigRef, MemberServer, Reason};
use tranche_delivery::{Backoff, ConnectError, Endpoint, Identities, Tunnel, identity_endpoint, member_endpoint};

use crate::{
    agents::registry::Agents,
    hub::client::Hub,
    member::registry::{FIRST_DEADLINE, MemberRegistry},
    runtime::{key::Key, reconcile::PassError, wake::Waker},
};

pub struct ClusterDeps {
    pub hub: Arc<Hub>,
    pub members: Arc<MemberRegistry>,
    pub agents: Arc<Agents>,
    pub identities: Identities,
    /// The programs that a member's kubeconfig may run.
    pub allow_exec: Vec<String>,
}

/// Why there is no session: the `Ready` condition's reason, and what the targets are told.
pub type Disconnected = (&'static str, Failure);

pub fn fault(failure: Failure) -> Disconnected {
    let reason = match failure.reason {
        _ if failure.stops_clock => "NoCredential",
        Reason::Forbidden => "Unauthorized",
        _ => "Unreachable",
    };
    (reason, failure)
}

/// All that an endpoint is made from. When it changes, the session ends.
#[derive(Clone, PartialEq)]
pub enum Access {
    /// With the version of the Secret.
    Kubeconfig(KubeconfigRef, Option<String>),
    Identity(Box<(MemberServer, Identity)>),
    Agent(Tunnel),
    AgentAway,
    AgentNotJoined,
    AgentsNotAccepted,
}

impl Access {
    /// `waker` is woken when it changes.
    pub fn new(deps: &ClusterDeps, key: &Key, waker: &Waker) -> Option<Self> {
        let cluster = deps.hub.clusters.get(key, waker)?;
        let spec = &cluster.spec;
        Some(if let Some(both) = spec.server.clone().zip(spec.identity.clone()) {
            Self::Identity(Box::new(both))
        } else if spec.agent.is_some() {
            match deps.agents.get(key, waker) {
                Some(agent) => Self::Agent(agent.tunnel),
                None if deps.agents.service.is_none() => Self::AgentsNotAccepted,
                None if cluster.agent_key().is_none() => Self::AgentNotJoined,
                None => Self::AgentAway,
            }
        } else {
            let secret = deps.hub.secrets.get(&key.sibling(&spec.kubeconfig_secret_ref.name), waker);
            Self::Kubeconfig(spec.kubeconfig_secret_ref.clone(), secret.and_then(|secret| secret.resource_version()))
        })
    }

    /// Whether trying again cannot help.
    pub fn awaits_a_change(&self) -> bool {
        matches!(self, Self::AgentAway | Self::AgentNotJoined | Self::AgentsNotAccepted)
    }

    pub async fn endpoint(&self, deps: &ClusterDeps, key: &Key) -> Result<Endpoint, Disconnected> {
        let unusable = |error: ConnectError| {
            (error.reason(), Failure::permanent(Reason::Unreachable, error.to_string()).blameless())
        };
        let away = |message: String| Failure::transient(Reason::Unreachable, message);
        match self {
            Self::Kubeconfig(reference, _) => {
                let secret = read_secret(&deps.hub, &key.sibling(&reference.name)).await?;
                member_endpoint(reference, secret.as_ref(), &deps.allow_exec).map_err(unusable)
            }
            Self::Identity(both) => {
                identity_endpoint(&deps.identities, &key.namespace, &both.0, &both.1).map_err(unusable)
            }
            Self::Agent(tunnel) => Endpoint::through(tunnel.clone()).map_err(|error| fault(away(error.to_string()))),
            Self::AgentAway => Err(fault(away("its agent is not connected".into()))),
            Self::AgentNotJoined => {
                let message =
                    "no agent has joined yet. On the member, apply what this prints: tranche join NAME --agent";
                Err(("AgentNotJoined", away(message.into()).blameless()))
            }
            Self::AgentsNotAccepted => {
                let message =
                    "the operator accepts no agents. Set the chart's value agents.url, or --agent-addr and --agent-url";
                Err(("AgentsNotAccepted", away(message.into()).blameless()))
            }
        }
    }
}

/// A hub's brief fault says nothing of the member. One that lasts is reported, since the member's rollouts wait until
/// it is known whether it answers.
async fn read_secret(hub: &Hub, key: &Key) -> Result<Option<Secret>, Disconnected> {
    let (gives_up_at, mut backoff) = (Instant::now() + FIRST_DEADLINE, Backoff::from_millis(250));
    loop {
        match hub.fetch(key).await {
            Ok(secret) => return Ok(secret),
            Err(error) if Instant::now() >= gives_up_at => {
                return Err(fault(Failure::transient(Reason::Unreachable, error.to_string()).blameless()));
            }
            Err(error) => error.log(),
        }
        tokio::time::sleep(backoff.wait()).await;
    }
}
