//! Keeps a session open with one member, and says in the FleetCluster's status whether there is one.

use std::{pin::pin, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tokio::time::{Instant, sleep_until};
use tranche_api::{Condition, ConditionStatus, Failure, FleetClusterStatus, KubeconfigRef, Reason, one_line};
use tranche_delivery::{Backoff, Endpoint, Peer, Session, trusted_config};

use crate::{
    hub::{Guard, Hub, HubError, can_exist},
    links::{MemberLink, Reach},
    ocm::Agent,
    store::Key,
    wake::{self, Waker},
};

/// The keys tried when none is named: ours, Cluster API's and Flux's.
const DEFAULT_KEYS: [&str; 3] = ["kubeconfig", "value", "value.yaml"];
/// A member that takes longer than this is offline, as far as its turn is concerned.
pub const FIRST_DEADLINE: Duration = Duration::from_secs(5);
/// Later tries are more patient, so that a member behind a thin link does connect.
const LATER_DEADLINE: Duration = Duration::from_secs(20);

struct ClusterLoop {
    hub: Arc<Hub>,
    key: Key,
    waker: Waker,
    link: Arc<MemberLink>,
}

/// Where the kubeconfig is, and the version of the Secret there.
type Source = (KubeconfigRef, Option<String>);

/// Why there is no session: the `Ready` condition's reason, and what the targets are told.
type Fault = (&'static str, Failure);

pub async fn run(hub: Arc<Hub>, key: Key) {
    let this = ClusterLoop { link: hub.links.get(&key), hub, key, waker: Waker::default() };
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

impl ClusterLoop {
    fn managed_cluster(&self) -> Option<String> {
        Some(self.hub.clusters.get(&self.key, &self.waker)?.spec.open_cluster_management.as_ref()?.cluster_name.clone())
    }

    /// Offers the member's agent while its ManagedCluster is available. Returns when the FleetCluster names none.
    async fn follow_managed_cluster(&self) {
        let (ocm, fleet) = (&self.hub.ocm, &self.key.namespace);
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

    fn source(&self) -> Option<Source> {
        let reference = self.hub.clusters.get(&self.key, &self.waker)?.spec.kubeconfig_secret_ref.clone();
        let secret = self.hub.secrets.get(&self.key.sibling(&reference.name), &self.waker);
        Some((reference, secret.and_then(|secret| secret.resource_version())))
    }

    /// `known` keeps the endpoint for as long as its source is the same, and with it a plugin's credential and any wait
    /// that the member has asked for.
    async fn connect(
        &self,
        source: &Source,
        known: &mut Option<(Source, Endpoint)>,
        deadline: Duration,
    ) -> Result<Session, Fault> {
        let endpoint = match known.take() {
            Some((read_from, endpoint)) if read_from == *source => endpoint,
            _ => {
                let (reference, _) = source;
                endpoint(reference, self.read_secret(&reference.name).await?, &self.hub.allow_exec).map_err(
                    |(reason, message)| (reason, Failure::permanent(Reason::Unreachable, message).blameless()),
                )?
            }
        };
        let (_, endpoint) = known.insert((source.clone(), endpoint));
        Session::connect_to(endpoint, tranche_health::judge, deadline).await.map_err(fault)
    }

    /// A hub's brief fault says nothing of the member. One that lasts is reported, since the member's rollouts wait until
    /// it is known whether it answers.
    async fn read_secret(&self, name: &str) -> Result<Option<Secret>, Fault> {
        let (key, mut backoff) = (self.key.sibling(name), Backoff::from_millis(250));
        let gives_up_at = Instant::now() + FIRST_DEADLINE;
        loop {
            match self.hub.fetch(&key).await {
                Ok(secret) => return Ok(secret),
                Err(error) if Instant::now() >= gives_up_at => {
                    return Err(fault(Failure::transient(Reason::Unreachable, error.to_string()).blameless()));
                }
                Err(error) => error.log(),
            }
            tokio::time::sleep(backoff.wait()).await;
        }
    }

    /// Offers a session until it is lost, or its kubeconfig changes. Returns the trouble if a turn found it offline.
    async fn hold(&self, session: Arc<Session>, source: &Source) -> Option<Failure> {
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
    async fn wait_out(&self, fault: &Fault, source: &Source, wait: Duration) {
        let (reason, failure) = fault;
        let news = !matches!(&*self.link.reach.borrow(), Reach::Down(known) if known == failure);
        if news {
            tracing::warn!(reason, "{}", failure.message);
            self.link.reach.send_replace(Reach::Down(failure.clone()));
        }
        self.report(Err(fault)).await.unwrap_or_else(|error| error.log());
        let mut changed = pin!(self.report_until_changed(Err(fault), source));
        if *reason == "SecretNotFound" {
            // Only a change on the hub can mend it.
            return changed.await;
        }
        tokio::select! {
            () = &mut changed => {}
            () = self.link.retry.notified() => {}
            () = tokio::time::sleep(wait) => {}
        }
    }

    async fn report_until_changed(&self, outcome: Result<&str, &Fault>, source: &Source) {
        let mut backoff = Backoff::from_millis(250);
        while self.source().as_ref() == Some(source) {
            let failed = self.report(outcome).await.inspect_err(HubError::log).is_err();
            wake::sleep(&self.waker, failed.then(|| Instant::now() + backoff.wait())).await;
        }
    }

    /// Writes the status, if it differs. `outcome` holds the member's version, or the fault.
    async fn report(&self, outcome: Result<&str, &Fault>) -> Result<(), HubError> {
        let Some(cluster) = self.hub.clusters.peek(&self.key) else { return Ok(()) };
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
        Box::pin(self.hub.set(&self.hub.clusters, &cluster, Guard::Uid, "/status", status)).await
    }
}

impl Drop for ClusterLoop {
    fn drop(&mut self) {
        self.hub.links.close(&self.key);
        self.hub.ocm.review.notify_one();
    }
}

fn fault(failure: Failure) -> Fault {
    (if failure.reason == Reason::Forbidden { "Unauthorized" } else { "Unreachable" }, failure)
}

fn endpoint(
    reference: &KubeconfigRef,
    secret: Option<Secret>,
    allowed: &[String],
) -> Result<Endpoint, (&'static str, String)> {
    let name = &reference.name;
    if !can_exist(name) {
        let message = format!(
            "kubeconfigSecretRef.name is {name:?}, which no Secret can be named. Give only the name of a Secret in this namespace"
        );
        return Err(("SecretNotFound", message));
    }
    let secret =
        secret.ok_or_else(|| ("SecretNotFound", format!("Secret {name}, for the kubeconfig, is not found")))?;
    let (key, kubeconfig) = kubeconfig_in(reference, &secret).ok_or_else(|| {
        (
            "SecretNotFound",
            format!("Secret {name} has no key {}", reference.key.clone().unwrap_or(DEFAULT_KEYS.join(" or "))),
        )
    })?;
    let invalid = |why: String| ("InvalidKubeconfig", format!("Secret {name}, key {key}: {why}"));
    let config = trusted_config(kubeconfig, allowed).map_err(|error| invalid(error.to_string()))?;
    Endpoint::new(Peer::Member, config).map_err(|error| invalid(format!("the kubeconfig cannot be used: {error}")))
}

/// The key that a FleetCluster's kubeconfig is under in its Secret, and the kubeconfig.
pub fn kubeconfig_in<'a>(reference: &KubeconfigRef, secret: &'a Secret) -> Option<(&'a str, &'a [u8])> {
    let keys = reference.key.as_deref().map_or(DEFAULT_KEYS.to_vec(), |key| vec![key]);
    let (key, kubeconfig) = keys.iter().find_map(|key| secret.data.as_ref()?.get_key_value(*key))?;
    Some((key, &kubeconfig.0))
}
