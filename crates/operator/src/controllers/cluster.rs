//! Keeps a session open with one member, and says in the FleetCluster's status whether there is one.

use std::{pin::pin, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tokio::time::{Instant, sleep_until};
use tranche_api::{Condition, ConditionStatus, Failure, FleetClusterStatus, KubeconfigRef, Reason, one_line};
use tranche_delivery::{Backoff, Endpoint, Session, member_endpoint};

use crate::{
    hub::{
        client::{Guard, Hub},
        error::HubError,
    },
    member::registry::{Agent, FIRST_DEADLINE, MemberLink, MemberRegistry, Reach},
    runtime::{
        key::Key,
        reconcile::PassError,
        wake::{self, Waker},
    },
};

/// Later tries are more patient, so that a member behind a thin link does connect.
const LATER_DEADLINE: Duration = Duration::from_secs(20);

pub struct ClusterDeps {
    pub hub: Arc<Hub>,
    pub members: Arc<MemberRegistry>,
    /// The programs that a member's kubeconfig may run.
    pub allow_exec: Vec<String>,
}

struct ClusterController {
    deps: Arc<ClusterDeps>,
    key: Key,
    waker: Waker,
    link: Arc<MemberLink>,
}

/// Where the kubeconfig is, and the version of the Secret there.
type KubeconfigSource = (KubeconfigRef, Option<String>);

/// Why there is no session: the `Ready` condition's reason, and what the targets are told.
type Disconnected = (&'static str, Failure);

pub async fn run(deps: Arc<ClusterDeps>, key: Key) {
    let this = ClusterController { link: deps.members.get(&key), deps, key, waker: Waker::default() };
    let (mut backoff, mut deadline) = (Backoff::from_millis(250), FIRST_DEADLINE);
    let mut known = None;
    loop {
        if this.managed_cluster().is_some() {
            Box::pin(this.follow_managed_cluster()).await;
        }
        let Some(source) = this.source() else {
            wake::sleep(&this.waker, None).await;
            continue;
        };
        let began = Instant::now();
        match Box::pin(this.connect(&source, &mut known, deadline)).await {
            Ok(session) => {
                deadline = FIRST_DEADLINE;
                if let Some(failure) = this.hold(Arc::new(session), &source).await {
                    deadline = LATER_DEADLINE;
                    this.wait_out(&fault(failure), &source, Duration::ZERO).await;
                }
                if began.elapsed() > LATER_DEADLINE {
                    backoff.reset();
                }
                // A member that drops each session at once must not make this loop spin.
                sleep_until(began + backoff.wait()).await;
            }
            Err(fault) => {
                deadline = LATER_DEADLINE;
                this.wait_out(&fault, &source, backoff.wait()).await;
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

    fn source(&self) -> Option<KubeconfigSource> {
        let reference = self.deps.hub.clusters.get(&self.key, &self.waker)?.spec.kubeconfig_secret_ref.clone();
        let secret = self.deps.hub.secrets.get(&self.key.sibling(&reference.name), &self.waker);
        Some((reference, secret.and_then(|secret| secret.resource_version())))
    }

    /// `known` keeps the endpoint for as long as its source is the same, and with it a plugin's credential and any wait
    /// that the member has asked for.
    async fn connect(
        &self,
        source: &KubeconfigSource,
        known: &mut Option<(KubeconfigSource, Endpoint)>,
        deadline: Duration,
    ) -> Result<Session, Disconnected> {
        let endpoint = match known.take() {
            Some((read_from, endpoint)) if read_from == *source => endpoint,
            _ => {
                let (reference, _) = source;
                let secret = self.read_secret(&reference.name).await?;
                member_endpoint(reference, secret.as_ref(), &self.deps.allow_exec).map_err(|error| {
                    (error.reason(), Failure::permanent(Reason::Unreachable, error.to_string()).blameless())
                })?
            }
        };
        let (_, endpoint) = known.insert((source.clone(), endpoint));
        Session::connect_to(endpoint, tranche_health::judge, deadline).await.map_err(fault)
    }

    /// A hub's brief fault says nothing of the member. One that lasts is reported, since the member's rollouts wait until
    /// it is known whether it answers.
    async fn read_secret(&self, name: &str) -> Result<Option<Secret>, Disconnected> {
        let (key, mut backoff) = (self.key.sibling(name), Backoff::from_millis(250));
        let gives_up_at = Instant::now() + FIRST_DEADLINE;
        loop {
            match self.deps.hub.fetch(&key).await {
                Ok(secret) => return Ok(secret),
                Err(error) if Instant::now() >= gives_up_at => {
                    return Err(fault(Failure::transient(Reason::Unreachable, error.to_string()).blameless()));
                }
                Err(error) => error.log(),
            }
            tokio::time::sleep(backoff.wait()).await;
        }
    }

    /// Offers a session until it is lost, or its kubeconfig changes. Returns the failure if a turn found it offline.
    async fn hold(&self, session: Arc<Session>, source: &KubeconfigSource) -> Option<Failure> {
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
    async fn wait_out(&self, fault: &Disconnected, source: &KubeconfigSource, wait: Duration) {
        let (reason, failure) = fault;
        let news = !matches!(&*self.link.reach.borrow(), Reach::Down(known) if known == failure);
        if news {
            tracing::warn!(reason, "{}", failure.message);
            self.link.reach.send_replace(Reach::Down(failure.clone()));
        }
        self.report(Err(fault)).await.unwrap_or_else(|error| error.log());
        let mut changed = pin!(self.report_until_changed(Err(fault), source));
        if *reason == "SecretNotFound" {
            // Only a change on the hub can fix it.
            return changed.await;
        }
        tokio::select! {
            () = &mut changed => {}
            () = self.link.retry.notified() => {}
            () = tokio::time::sleep(wait) => {}
        }
    }

    async fn report_until_changed(&self, outcome: Result<&str, &Disconnected>, source: &KubeconfigSource) {
        let mut backoff = Backoff::from_millis(250);
        while self.source().as_ref() == Some(source) {
            let failed = self.report(outcome).await.inspect_err(HubError::log).is_err();
            wake::sleep(&self.waker, failed.then(|| Instant::now() + backoff.wait())).await;
        }
    }

    /// Writes the status, if it differs. `outcome` holds the member's version, or the fault.
    async fn report(&self, outcome: Result<&str, &Disconnected>) -> Result<(), HubError> {
        let Some(cluster) = self.deps.hub.clusters.peek(&self.key) else { return Ok(()) };
        let (before, generation) = (cluster.status.as_ref(), cluster.metadata.generation.unwrap_or_default());
        let (status, reason, message) = match outcome {
            Ok(_) if cluster.spec.open_cluster_management.is_some() => {
                (ConditionStatus::True, "Connected", "its ManagedCluster is Available")
            }
            Ok(_) => (ConditionStatus::True, "Connected", "the member answers"),
            Err((reason, failure)) => (ConditionStatus::False, *reason, &*failure.message),
        };
        let known = before.map_or(&[][..], |before| &before.conditions);
        let version = outcome.ok().map(|version| one_line(version, 64));
        let status = FleetClusterStatus {
            observed_generation: generation,
            kubernetes_version: version.or_else(|| before?.kubernetes_version.clone()),
            conditions: Condition::all(status, false, (reason, message), generation, known, Timestamp::now()),
        };
        if before == Some(&status) {
            return Ok(());
        }
        Box::pin(self.deps.hub.set(&self.deps.hub.clusters, &cluster, Guard::Uid, "/status", status)).await
    }
}

impl Drop for ClusterController {
    fn drop(&mut self) {
        self.deps.members.close(&self.key);
        self.deps.hub.ocm.review.notify_one();
    }
}

fn fault(failure: Failure) -> Disconnected {
    (if failure.reason == Reason::Forbidden { "Unauthorized" } else { "Unreachable" }, failure)
}
