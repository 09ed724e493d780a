//! How the operator is configured, and why it may refuse to start.

use std::{net::SocketAddr, path::PathBuf};

use crate::{
    agents::registry::AgentService,
    controllers::cluster_source::{ClusterSource, FleetIdentity},
    hub::ocm::ClusterSet,
    outbound::endpoint::EndpointSettings,
    runtime::lease::LeaseName,
};

/// How the operator is run.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where `/metrics`, `/healthz` and `/readyz` are served.
    pub metrics_addr: SocketAddr,
    /// The programs that a member's kubeconfig may run.
    pub allow_exec: Vec<String>,
    /// The fleets to look after; all of them if empty.
    pub namespaces: Vec<String>,
    /// The endpoints that gates can ask: each one's name and URL.
    pub prometheus: Vec<(String, String)>,
}

/// How it fits into what else runs on the hub.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Installation {
    /// The Lease that it must hold to act. With none, it must be the only operator of its fleets.
    pub lease: Option<LeaseName>,
    /// The inventories that it makes FleetClusters from.
    pub sources: Vec<ClusterSource>,
    /// The ManagedClusters that each fleet may deliver to, besides those of its inventories.
    pub cluster_sets: Vec<ClusterSet>,
    /// Files with bearer tokens, each after the name of its Prometheus. A file is read again for each query.
    pub prometheus_token_files: Vec<(String, PathBuf)>,
    /// Files with the certificate authorities to trust in place of the system's, each after the name of its Prometheus.
    pub prometheus_ca_files: Vec<(String, PathBuf)>,
    /// More endpoints for queries, and more settings for those that are named above.
    pub prometheus: EndpointSettings,
    /// The webhooks that gates can ask.
    pub webhooks: EndpointSettings,
    /// Where notifiers may send.
    pub allow_notify: tranche_source::AllowedSources,
    /// Where charts and artifacts may be fetched from, and the programs that render them.
    pub fetcher: tranche_source::Fetcher,
    /// How long a RolloutRecord is kept after its run has ended. With none, only their number is limited.
    pub keep_records: Option<std::time::Duration>,
    /// Where it accepts agents. With none, it accepts none.
    pub agents: Option<AgentService>,
    /// The token services to ask in place of the clouds' public ones.
    pub token_endpoints: Vec<tranche_delivery::TokenEndpoint>,
    /// The identities that clusters from an inventory get in place of a cloud's program.
    pub identities: Vec<FleetIdentity>,
}

/// Why the operator could not start, or go on.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// No client could be made for the hub.
    #[error("the hub's kubeconfig cannot be used: {0}")]
    Client(String),
    /// The metrics could not be set up.
    #[error("cannot set up the metrics: {0}")]
    Metrics(String),
    /// An endpoint for gates cannot be used.
    #[error("--prometheus {0}: {1}")]
    Prometheus(String, String),
    /// A webhook for gates cannot be used.
    #[error("--webhook {0}: {1}")]
    Webhook(String, String),
    /// The metrics address is taken, or not ours.
    #[error("cannot listen on {0}: {1}. Choose another address with --metrics-addr")]
    Listen(SocketAddr, std::io::Error),
    /// The address for agents is taken, or not ours.
    #[error("cannot listen on {0}: {1}. Choose another address with --agent-addr")]
    ListenForAgents(SocketAddr, std::io::Error),
    /// An inventory is for a fleet that it does not look after.
    #[error("--clusters-from {0} is for the fleet {1}, which is not watched. Add --watch-namespace {1}")]
    UnwatchedFleet(String, String),
    /// Another operator may be leading.
    #[error("the Lease is lost: {0}. Start again to stand by")]
    LeaseLost(String),
}
