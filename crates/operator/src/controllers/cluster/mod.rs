//! Keeps a session open with one member, and says in the FleetCluster's status whether there is one.

pub mod access;
mod status;

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};
use tranche_api::Failure;
use tranche_delivery::{Backoff, Endpoint, Session};

use self::access::{Access, ClusterDeps, Disconnected, fault};
use crate::{
    hub::error::HubError,
    member::registry::{Agent, FIRST_DEADLINE, MemberLink, Reach},
    runtime::{
        key::Key,
        reconcile::PassError,
        wake::{self, Waker},
    },
};

/// How long an agent that was connected is waited for after the operator starts, before its cluster counts as unreachable. Agents
/// come back with jitter, and that short absence must fail nothing. If the last leader's node died silently, they take 55 s to notice,
/// of which the Lease has taken 15.
const FAILOVER_GRACE: Duration = Duration::from_secs(50);
/// The same after its connection has ended. An agent that can dial again does so at once.
const RECONNECT_GRACE: Duration = Duration::from_secs(5);
/// Later tries are more patient, so that a member behind a thin link does connect.
const LATER_DEADLINE: Duration = Duration::from_secs(20);

struct ClusterController {
    deps: Arc<ClusterDeps>,
    key: Key,
    waker: Waker,
    link: Arc<MemberLink>,
}

pub async fn run(deps: Arc<ClusterDeps>, key: Key) {
    let this = ClusterController { link: deps.members.get(&key), deps, key, waker: Waker::default() };
    let (mut backoff, mut deadline) = (Backoff::from_millis(250), FIRST_DEADLINE);
    let (mut known, mut grace_ends) = (None, Instant::now() + FAILOVER_GRACE);
    loop {
        if this.managed_cluster().is_some() {
            Box::pin(this.follow_managed_cluster()).await;
        }
        let Some(source) = this.source() else {
            wake::sleep(&this.waker, None).await;
            continue;
        };
        if this.awaits_agent(&source) && Instant::now() < grace_ends {
            wake::sleep(&this.waker, Some(grace_ends)).await;
            continue;
        }
        let began = Instant::now();
        match Box::pin(this.connect(&source, &mut known, deadline)).await {
            Ok(session) => {
                deadline = FIRST_DEADLINE;
                if let Some(failure) = this.hold(Arc::new(session), &source).await {
                    deadline = LATER_DEADLINE;
                    this.wait_out(&fault(failure), &source, Duration::ZERO).await;
                }
                grace_ends = Instant::now() + RECONNECT_GRACE;
                if began.elapsed() > LATER_DEADLINE {
                    backoff.reset();
                }
                // A member that drops each session at once must not make this loop spin.
                sleep_until(began + backoff.wait()).await;
            }
            Err(fault) => {
                deadline = LATER_DEADLINE;
                this.wait_out(&fault, &source, backoff.wait()).await;
                // An agent that has just joined dials again.
                if source == Access::AgentNotJoined {
                    grace_ends = Instant::now() + RECONNECT_GRACE;
                }
            }
        }
    }
}

impl ClusterController {
    fn managed_cluster(&self) -> Option<String> {
        Some(
            self.deps
                .hub
                .clusters
                .get(&self.key, &self.waker)?
                .spec
                .open_cluster_management
                .as_ref()?
                .cluster_name
                .clone(),
        )
    }

    /// Offers the member's agent while its ManagedCluster is available. Returns when the FleetCluster names none.
    async fn follow_managed_cluster(&self) {
        let (ocm, fleet) = (&self.deps.hub.ocm, &self.key.namespace);
        let (mut listed, mut backoff, mut last) = (ocm.listed.subscribe(), Backoff::from_millis(250), None);
        if ocm.serves(fleet) {
            let _ = tokio::time::timeout(LATER_DEADLINE, listed.wait_for(|listed| *listed)).await;
        }
        while let Some(name) = self.managed_cluster() {
            let outcome = ocm.reach(fleet, &name, &self.waker);
            let now = (name, outcome.as_ref().err().cloned());
            if last.as_ref() != Some(&now) {
                self.link.reach.send_replace(
                    now.1.clone().map_or_else(|| Reach::Relayed(Agent(now.0.as_str().into())), Reach::Down),
                );
                if last.replace(now.clone()).is_some_and(|(before, _)| before != now.0) {
                    ocm.review.notify_one();
                }
            }
            let failed = self.report(outcome.map_err(fault).as_deref()).await.inspect_err(HubError::log).is_err();
            tokio::select! {
                () = wake::sleep(&self.waker, failed.then(|| Instant::now() + backoff.wait())) => {}
                _ = listed.changed() => {}
            }
        }
        self.link.reach.send_replace(Reach::Connecting);
        ocm.review.notify_one();
    }

    fn source(&self) -> Option<Access> {
        Access::new(&self.deps, &self.key, &self.waker)
    }

    /// Whether its agent is away, though the status does not say so.
    fn awaits_agent(&self, access: &Access) -> bool {
        let cluster = self.deps.hub.clusters.peek(&self.key);
        let agent = cluster.as_ref().and_then(|cluster| cluster.status.as_ref()?.agent.as_ref());
        matches!(access, Access::AgentAway) && agent.is_none_or(|agent| agent.connected_since.is_some())
    }

    /// `known` keeps the endpoint for as long as its source is the same, and with it a plugin's credential and any wait
    /// that the member has asked for.
    async fn connect(
        &self,
        source: &Access,
        known: &mut Option<(Access, Endpoint)>,
        deadline: Duration,
    ) -> Result<Session, Disconnected> {
        let endpoint = match known.take() {
            Some((read_from, endpoint)) if read_from == *source => endpoint,
            _ => source.endpoint(&self.deps, &self.key).await?,
        };
        let (_, endpoint) = known.insert((source.clone(), endpoint));
        Session::connect_to(endpoint, tranche_health::judge, deadline).await.map_err(fault)
    }

    async fn report(&self, outcome: Result<&str, &Disconnected>) -> Result<(), HubError> {
        Box::pin(status::report(&self.deps, &self.key, outcome)).await
    }

    /// Offers a session until it is lost, or the way to reach the member changes. Returns the failure if a turn found it offline.
    async fn hold(&self, session: Arc<Session>, source: &Access) -> Option<Failure> {
        tracing::info!(version = session.version(), "connected");
        self.link.reach.send_replace(Reach::Up(session.clone()));
        tokio::select! {
            failure = session.given_up() => return Some(failure),
            () = session.lost() => {}
            () = self.report_until_changed(Ok(session.version()), source) => {}
        }
        self.link.reach.send_replace(Reach::Connecting);
        None
    }

    /// Reports a fault until it is time for another try.
    async fn wait_out(&self, fault: &Disconnected, source: &Access, wait: Duration) {
        let (reason, failure) = fault;
        let news = !matches!(&*self.link.reach.borrow(), Reach::Down(known) if known == failure);
        if news {
            tracing::warn!(reason, "{}", failure.message);
            self.link.reach.send_replace(Reach::Down(failure.clone()));
        }
        self.report(Err(fault)).await.unwrap_or_else(|error| error.log());
        let mut changed = pin!(self.report_until_changed(Err(fault), source));
        if *reason == "SecretNotFound" || source.awaits_a_change() {
            // Only a change on the hub, or an agent, can fix it.
            return changed.await;
        }
        tokio::select! {
            () = &mut changed => {}
            () = self.link.retry.notified() => {}
            () = tokio::time::sleep(wait) => {}
        }
    }

    async fn report_until_changed(&self, outcome: Result<&str, &Disconnected>, source: &Access) {
        let mut backoff = Backoff::from_millis(250);
        while self.source().as_ref() == Some(source) {
            let failed = self.report(outcome).await.inspect_err(HubError::log).is_err();
            wake::sleep(&self.waker, failed.then(|| Instant::now() + backoff.wait())).await;
        }
    }
}

impl Drop for ClusterController {
    fn drop(&mut self) {
        self.deps.members.close(&self.key);
        self.deps.agents.unfollow(&self.key);
        self.deps.hub.ocm.review.notify_one();
    }
}
