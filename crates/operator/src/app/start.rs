//! Starts the operator: checks its options, waits to lead, and runs the controllers until it is told to stop.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tranche_delivery::Peer;

use super::{
    options::{Installation, Options, StartError},
    server, supervisor,
    wiring::{SharedParts, Wiring},
};
use crate::{
    agents::{listener, registry::Agents},
    controllers::{cluster_source::ClusterSource, manifest_work},
    hub::{client::Hub, ocm::Ocm},
    metrics::Metrics,
    outbound::endpoint::GateEndpoints,
    rendering::helm_runs::HelmPool,
    runtime::{lease::Candidate, lease_thread::LeaseThread},
};

/// Runs the controllers against the hub that `config` names, until `shutdown`.
pub async fn run(config: kube::Config, options: Options, shutdown: impl Future<Output = ()>) -> Result<(), StartError> {
    run_in(Installation::default(), config, options, shutdown).await
}

/// The same, as a part of an installation.
pub async fn run_in(
    installation: Installation,
    config: kube::Config,
    options: Options,
    shutdown: impl Future<Output = ()>,
) -> Result<(), StartError> {
    let stop = CancellationToken::new();
    let mut running = start(installation, config, options, stop.clone());
    tokio::select! {
        ended = &mut running => return ended,
        () = shutdown => stop.cancel(),
    }
    running.await
}

/// Boxed, and not generic, so that the operator is compiled in this crate and not again in its caller's.
fn start(
    installation: Installation,
    config: kube::Config,
    options: Options,
    stop: CancellationToken,
) -> BoxFuture<'static, Result<(), StartError>> {
    Box::pin(operate(installation, config, options, stop))
}

async fn operate(
    Installation {
        lease,
        mut sources,
        mut cluster_sets,
        prometheus_token_files,
        prometheus_ca_files,
        mut prometheus,
        webhooks,
        allow_notify,
        fetcher,
        keep_records,
        agents,
        token_endpoints,
        identities,
    }: Installation,
    config: kube::Config,
    options: Options,
    stop: CancellationToken,
) -> Result<(), StartError> {
    let metrics = Arc::new(Metrics::new().map_err(|error| StartError::Metrics(error.to_string()))?);
    let events = TaskTracker::new();
    let mut scopes: Vec<_> = options.namespaces.iter().cloned().map(Some).collect();
    scopes.sort();
    scopes.dedup();
    if scopes.is_empty() {
        scopes.push(None);
    }
    for source in &mut sources {
        source.identity = identities.iter().rfind(|it| it.fleet == source.fleet).map(|it| it.hints.clone());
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
    prometheus.urls.extend(options.prometheus.iter().cloned());
    prometheus.token_files.extend(prometheus_token_files);
    prometheus.ca_files.extend(prometheus_ca_files);
    let endpoints = GateEndpoints {
        prometheus: prometheus.open(Peer::Prometheus).map_err(|(name, fault)| StartError::Prometheus(name, fault))?,
        webhooks: webhooks.open(Peer::Webhook).map_err(|(name, fault)| StartError::Webhook(name, fault))?,
    };
    cluster_sets.extend(sources.iter().filter_map(ClusterSource::cluster_set));
    let ocm = Arc::new(Ocm::new(cluster_sets));
    let (mut hubs, endpoints) = (Vec::new(), Arc::new(endpoints));
    for scope in scopes {
        hubs.push(Arc::new(Hub::new(client()?, scope, metrics.clone(), ocm.clone())));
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
        let helm = Arc::new(HelmPool::new(fetcher.programs.clone()));
        let agents = Arc::new(Agents::new(agents));
        let shared = SharedParts {
            metrics: metrics.clone(),
            sending: events.clone(),
            endpoints,
            allow_exec: options.allow_exec,
            allow_notify,
            fetcher,
            helm,
            agents: agents.clone(),
            token_endpoints,
        };
        let supervise = |hub: &Arc<Hub>| {
            let wiring = Wiring::new(hub, &shared);
            let sources = sources.iter().filter(|source| is_in(&hub.namespace, source)).cloned().collect();
            supervisor::run(wiring, sources, keep_records).boxed()
        };
        let lost = async {
            if let Some(lost) = lost { lost.await.unwrap_or_else(|error| error.to_string()) } else { pending().await }
        };
        tokio::select! {
            biased;
            why = lost => Err(StartError::LeaseLost(why)),
            (address, error) = listener::run(agents, hubs.clone(), candidate.is_some()).boxed() => {
                Err(StartError::ListenForAgents(address, error))
            }
            () = manifest_work::run(&hubs).boxed() => Ok(()),
            _ = join_all(hubs.iter().map(supervise)) => Ok(()),
        }
    };
    tokio::select! {
        () = server::serve(listener, metrics.clone(), hubs.clone(), standing_by.clone()) => {}
        ended = lead => ended?,
        () = stop.cancelled() => {}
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
