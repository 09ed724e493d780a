//! The controllers. Each reads facts, asks `tranche-plan`, and carries the answer out.
//!
//! ```text
//! hub watches ─► stores ─┬─► rollout loop ─► revisions, RolloutTarget.spec, the rollout's status
//!                        ├─► target loop  ─► the member's objects, RolloutTarget.status
//!                        ├─► input loop   ─► the status of a policy or an override
//!                        └─► cluster loop ─► the session with the member, FleetCluster.status
//! ```
//!
//! There is one task for each resource. All state is on the hub, so any task may be ended at any instruction.

mod blame;
mod cluster_loop;
mod events;
mod gates;
mod hub;
mod input_loop;
mod inputs;
mod links;
mod metrics;
mod preflight;
mod prometheus;
mod reports;
mod revisions;
mod rollout_loop;
mod server;
mod store;
mod supervisor;
mod target_loop;
mod vault;
mod wake;

use std::{net::SocketAddr, sync::Arc, time::Duration};

pub use cluster_loop::kubeconfig_in;
use futures::future::join_all;
pub use revisions::{Revision, RevisionError, read_revision};
use tokio_util::task::TaskTracker;

use crate::{
    hub::Hub,
    metrics::Metrics,
    prometheus::{Endpoint, Endpoints},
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

/// Why the operator could not start.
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
    /// The metrics address is taken, or not ours.
    #[error("cannot listen on {0}: {1}. Choose another address with --metrics-addr")]
    Listen(SocketAddr, std::io::Error),
}

/// Runs the controllers against the hub that `config` names, until `shutdown`.
pub async fn run(config: kube::Config, options: Options, shutdown: impl Future<Output = ()>) -> Result<(), StartError> {
    let metrics = Arc::new(Metrics::new().map_err(|error| StartError::Metrics(error.to_string()))?);
    let events = TaskTracker::new();
    let mut scopes: Vec<_> = options.namespaces.iter().cloned().map(Some).collect();
    scopes.sort();
    scopes.dedup();
    if scopes.is_empty() {
        scopes.push(None);
    }
    let mut endpoints = Endpoints::new();
    for (name, url) in &options.prometheus {
        let endpoint = Endpoint::new(url).map_err(|fault| StartError::Prometheus(name.clone(), fault))?;
        if endpoints.insert(name.clone(), endpoint).is_some() {
            return Err(StartError::Prometheus(name.clone(), "the name is given twice".into()));
        }
    }
    let (mut hubs, endpoints) = (Vec::new(), Arc::new(endpoints));
    for scope in scopes {
        let client = tranche_delivery::client(config.clone())
            .map_err(|error| StartError::Client(tranche_delivery::root_cause(&*error)))?;
        hubs.push(Arc::new(Hub::new(
            client,
            scope,
            options.allow_exec.clone(),
            endpoints.clone(),
            metrics.clone(),
            events.clone(),
        )));
    }
    let address = options.metrics_addr;
    let listener = tokio::net::TcpListener::bind(address).await.map_err(|error| StartError::Listen(address, error))?;
    let address = listener.local_addr().unwrap_or(address);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), metrics_addr = %address, "starting");

    tokio::select! {
        () = server::serve(listener, metrics, hubs.clone()) => {}
        _ = join_all(hubs.into_iter().map(supervisor::run)) => {}
        () = shutdown => {}
    }
    // Everything else that was under way is picked up from the hub by the next start. Events are not.
    events.close();
    let _ = tokio::time::timeout(Duration::from_secs(2), events.wait()).await;
    tracing::info!("stopped");
    Ok(())
}
