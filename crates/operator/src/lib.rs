//! The controllers. Each reads facts, asks `tranche-plan`, and carries the answer out.
//!
//! ```text
//! hub watches ─► stores ─┬─► rollout loop ─► revisions, RolloutTarget.spec, the rollout's status
//!                        ├─► target loop  ─► the member's objects, RolloutTarget.status
//!                        ├─► input loop   ─► the status of a policy or an override
//!                        ├─► source loop  ─► FleetClusters, from another tool's inventory
//!                        └─► cluster loop ─► the session with the member, FleetCluster.status
//! ```
//!
//! There is one task for each resource. All state is on the hub, so any task may be ended at any instruction.

mod backups;
mod blame;
mod cluster_loop;
mod compat;
mod events;
mod gates;
mod hub;
mod input_loop;
mod inputs;
mod lease;
mod lease_thread;
mod links;
mod metrics;
mod ocm;
mod parts;
mod precache;
mod preflight;
mod prometheus;
mod rendering;
mod reports;
mod revisions;
mod rollout_loop;
mod server;
mod source_loop;
mod store;
mod supervisor;
mod target_loop;
mod unreadable;
mod variables;
mod visiting;
mod wake;
mod watching;

use std::{
    future::pending,
    net::SocketAddr,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::join_all;
use tokio_util::task::TaskTracker;

use crate::{hub::Hub, lease::Candidate, lease_thread::LeaseThread, metrics::Metrics, ocm::Ocm};
pub use backups::{Backup, BackupError, read_backup};
pub use cluster_loop::kubeconfig_in;
#[doc(hidden)]
pub use compat::*;
pub use hub::can_exist;
pub use lease::LeaseName;
pub use ocm::ClusterSet;
pub use revisions::{Revision, RevisionError, read_revision};
pub use source_loop::ClusterSource;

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
    /// The metrics address is taken, or not ours.
    #[error("cannot listen on {0}: {1}. Choose another address with --metrics-addr")]
    Listen(SocketAddr, std::io::Error),
    /// An inventory is for a fleet that it does not look after.
    #[error("--clusters-from {0} is for the fleet {1}, which is not watched. Add --watch-namespace {1}")]
    UnwatchedFleet(String, String),
    /// Another operator may be leading.
    #[error("the Lease is lost: {0}. Start again to stand by")]
    LeaseLost(String),
}

/// Runs the controllers against the hub that `config` names, until `shutdown`.
pub async fn run(config: kube::Config, options: Options, shutdown: impl Future<Output = ()>) -> Result<(), StartError> {
    run_in(Installation::default(), config, options, shutdown).await
}

/// The same, as a part of an installation.
pub async fn run_in(
    Installation { lease, mut sources, mut cluster_sets, prometheus_token_files, prometheus_ca_files }: Installation,
    config: kube::Config,
    options: Options,
    shutdown: impl Future<Output = ()>,
) -> Result<(), StartError> {
    let metrics = Arc::new(Metrics::new().map_err(|error| StartError::Metrics(error.to_string()))?);
    let events = TaskTracker::new();
    let mut scopes: Vec<_> = options.namespaces.iter().cloned().map(Some).collect();
    scopes.sort();
    scopes.dedup();
    if scopes.is_empty() {
        scopes.push(None);
    }
    sources.sort();
    sources.dedup();
    let is_in =
        |scope: &Option<String>, source: &ClusterSource| scope.as_ref().is_none_or(|fleet| *fleet == source.fleet);
    if let Some(source) = sources.iter().find(|source| !scopes.iter().any(|scope| is_in(scope, source))) {
        return Err(StartError::UnwatchedFleet(source.to_string(), source.fleet.clone()));
    }
    let client = || {
        tranche_delivery::client(config.clone())
            .map_err(|error| StartError::Client(tranche_delivery::root_cause(&*error)))
    };
    let endpoints = prometheus::endpoints(&options.prometheus, &prometheus_token_files, &prometheus_ca_files)
        .map_err(|(name, fault)| StartError::Prometheus(name, fault))?;
    cluster_sets.extend(sources.iter().filter_map(ClusterSource::cluster_set));
    let ocm = Arc::new(Ocm::new(cluster_sets));
    let (mut hubs, endpoints) = (Vec::new(), Arc::new(endpoints));
    for scope in scopes {
        hubs.push(Arc::new(Hub::new(
            client()?,
            scope,
            options.allow_exec.clone(),
            endpoints.clone(),
            metrics.clone(),
            events.clone(),
            ocm.clone(),
        )));
    }
    let address = options.metrics_addr;
    let listener = tokio::net::TcpListener::bind(address).await.map_err(|error| StartError::Listen(address, error))?;
    let address = listener.local_addr().unwrap_or(address);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), metrics_addr = %address, "starting");

    // With a connection of its own, so that a renewal never queues behind a batch.
    let candidate = |lease| {
        let thread = LeaseThread::start().map_err(|error| StartError::Client(error.to_string()))?;
        Ok((Candidate::new(thread.make(client)?, &lease), thread))
    };
    let candidate = lease.map(candidate).transpose()?;
    let standing_by = Arc::new(AtomicBool::new(false));
    let lead = async {
        let mut lost = None;
        if let Some((candidate, thread)) = &candidate {
            let (waiting, standing_by) = (candidate.clone(), standing_by.clone());
            let acquire = async move { waiting.acquire(|| standing_by.store(true, Ordering::Relaxed)).await };
            let lease = thread.spawn(acquire).await.map_err(|error| StartError::LeaseLost(error.to_string()))?;
            lost = Some(thread.spawn(candidate.clone().keep(lease)));
        }
        standing_by.store(false, Ordering::Relaxed);
        metrics.controllers.lead();
        let supervise = |hub: &Arc<Hub>| {
            supervisor::run(
                hub.clone(),
                sources.iter().filter(|source| is_in(&hub.namespace, source)).cloned().collect(),
            )
        };
        let lost = async {
            if let Some(lost) = lost { lost.await.unwrap_or_else(|error| error.to_string()) } else { pending().await }
        };
        tokio::select! {
            biased;
            why = lost => Err(StartError::LeaseLost(why)),
            () = ocm::run(&hubs) => Ok(()),
            _ = join_all(hubs.iter().map(supervise)) => Ok(()),
        }
    };
    tokio::select! {
        () = server::serve(listener, metrics.clone(), hubs.clone(), standing_by.clone()) => {}
        ended = lead => ended?,
        () = shutdown => {}
    }
    // Everything else that was under way is picked up from the hub by the next start. Events are not.
    events.close();
    let _ = tokio::time::timeout(Duration::from_secs(2), events.wait()).await;
    if let Some((candidate, _)) = &candidate {
        candidate.release().await;
    }
    tracing::info!("stopped");
    Ok(())
}
