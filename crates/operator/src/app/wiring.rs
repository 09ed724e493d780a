//! Makes what the controllers of one hub share, and hands each controller what it uses.

use std::sync::Arc;

use tokio_util::task::TaskTracker;
use tranche_delivery::{Identities, TokenEndpoint};
use tranche_source::{AllowedSources, Fetcher};

use crate::{
    agents::registry::Agents,
    checks::deps::CheckDeps,
    controllers::{
        cluster::access::ClusterDeps, fleet_deps::FleetDeps, input::InputDeps, ledgers::Ledgers,
        notifier::NotifierDeps, reports::Reports, rollout::state::RolloutDeps, target::deps::TargetDeps,
        unreadable::UnreadableDeps,
    },
    hub::client::Hub,
    member::registry::MemberRegistry,
    metrics::Metrics,
    notify::events::EventRecorder,
    outbound::endpoint::GateEndpoints,
    rendering::{helm_runs::HelmPool, queue::RenderQueue},
    sources::resolver::InputResolver,
    storage::revisions::RevisionStore,
};

pub struct Wiring {
    pub cluster: Arc<ClusterDeps>,
    pub rollout: Arc<RolloutDeps>,
    pub target: Arc<TargetDeps>,
    pub input: Arc<InputDeps>,
    pub fleet: Arc<FleetDeps>,
    pub notifier: Arc<NotifierDeps>,
    pub unreadable: Arc<UnreadableDeps>,
}

/// What the controllers of every namespace share.
pub struct SharedParts {
    pub metrics: Arc<Metrics>,
    /// The Events that are being sent.
    pub sending: TaskTracker,
    pub endpoints: Arc<GateEndpoints>,
    pub allow_exec: Vec<String>,
    pub allow_notify: AllowedSources,
    pub fetcher: Fetcher,
    pub helm: Arc<HelmPool>,
    pub agents: Arc<Agents>,
    pub token_endpoints: Vec<TokenEndpoint>,
}

impl Wiring {
    pub fn new(hub: &Arc<Hub>, shared: &SharedParts) -> Self {
        let SharedParts { metrics, sending, endpoints, allow_exec, allow_notify, fetcher, helm, agents, .. } = shared;
        let events = EventRecorder { hub: hub.clone(), sending: sending.clone() };
        let (members, reports, render_queue): (Arc<MemberRegistry>, Arc<Reports>, Arc<RenderQueue>) =
            Default::default();
        let ledgers = Arc::<Ledgers>::default();
        let revisions = Arc::new(RevisionStore::new(hub.clone()));
        let inputs = Arc::new(InputResolver::new(
            hub.clone(),
            revisions.clone(),
            render_queue.clone(),
            Arc::new(fetcher.clone()),
        ));
        let checks = Arc::new(CheckDeps {
            hub: hub.clone(),
            revisions: revisions.clone(),
            inputs: inputs.clone(),
            render_queue,
            members: members.clone(),
            endpoints: endpoints.clone(),
        });
        Self {
            cluster: Arc::new(ClusterDeps {
                hub: hub.clone(),
                members: members.clone(),
                agents: agents.clone(),
                identities: Identities::new(hub.client.clone(), shared.token_endpoints.clone()),
                allow_exec: allow_exec.to_vec(),
            }),
            rollout: Arc::new(RolloutDeps {
                hub: hub.clone(),
                revisions,
                inputs: inputs.clone(),
                helm: helm.clone(),
                checks,
                ledgers: ledgers.clone(),
                reports: reports.clone(),
                events: events.clone(),
                metrics: metrics.clone(),
            }),
            target: Arc::new(TargetDeps {
                hub: hub.clone(),
                inputs,
                members,
                agents: agents.clone(),
                first_lists: Default::default(),
                leftovers: Default::default(),
                reports: reports.clone(),
                events: events.clone(),
                metrics: metrics.clone(),
            }),
            input: Arc::new(InputDeps { hub: hub.clone(), reports, events: events.clone(), metrics: metrics.clone() }),
            fleet: Arc::new(FleetDeps { hub: hub.clone(), ledgers, events: events.clone(), metrics: metrics.clone() }),
            notifier: Arc::new(NotifierDeps {
                hub: hub.clone(),
                allowed: allow_notify.clone(),
                events: events.clone(),
                metrics: metrics.clone(),
            }),
            unreadable: Arc::new(UnreadableDeps { hub: hub.clone(), events, metrics: metrics.clone() }),
        }
    }
}
