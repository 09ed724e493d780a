//! Sends one FleetNotifier's messages, one at a time. A message is sent only from the queue that the hub has, and the next only
//! once the hub knows that it went. So after a crash, at most the last message is sent again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use jiff::Timestamp;
use kube::ResourceExt;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tranche_api::{ConditionStatus, FleetNotifier, LastTest, NotifierStatus, marks, one_line};
use tranche_delivery::Backoff;
use tranche_plan::notifier::{self, Delivered, NotifierFacts};
use tranche_render::SourceKind;
use tranche_source::AllowedSources;

use crate::{
    hub::{
        client::{Guard, Hub},
        error::HubError,
    },
    metrics::Metrics,
    notify::events::EventRecorder,
    outbound::receiver::{Receiver, Undelivered},
    runtime::{
        key::Key,
        reconcile::{self, Reconciler},
        wake::Waker,
    },
    sources::source,
};

const DELIVERY_FAILED: &str = "DeliveryFailed";
/// How often a queue that cannot be sent is looked through for messages that have expired.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(600);

pub struct NotifierDeps {
    pub hub: Arc<Hub>,
    pub allowed: AllowedSources,
    pub events: EventRecorder,
    pub metrics: Arc<Metrics>,
}

/// A reason, and a sentence.
type NotifierFault = (&'static str, String);

/// The notifier's generation and its Secret's version, and the receiver that they give.
type Configured = ((Option<i64>, Option<String>), Result<Arc<Receiver>, NotifierFault>);

/// A message's id and its rollout, and what became of it.
type Sent = (String, String, Result<String, Undelivered>);

struct NotifierController {
    deps: Arc<NotifierDeps>,
    key: Key,
    waker: Waker,
    configured: Option<Configured>,
    sending: Option<AbortOnDropHandle<Sent>>,
    testing: Option<AbortOnDropHandle<LastTest>>,
    /// What the hub has yet to be told.
    delivered: Option<Delivered>,
    tested: Option<LastTest>,
    /// By the rollout whose message was refused. The empty name is for a receiver that takes nothing.
    delays: HashMap<String, Delay>,
}

struct Delay {
    backoff: Backoff,
    until: Instant,
    cause: String,
}

pub async fn run(deps: Arc<NotifierDeps>, key: Key) {
    let (waker, configured, sending, testing, delivered, tested, delays) = Default::default();
    reconcile::run(&mut NotifierController {
        deps,
        key,
        waker,
        configured,
        sending,
        testing,
        delivered,
        tested,
        delays,
    })
    .await;
}

impl Reconciler for NotifierController {
    type Error = HubError;

    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let deps = self.deps.clone();
        let NotifierDeps { hub, events, metrics, .. } = &*deps;
        let Some(notifier) = hub.notifiers.get_readable(&self.key, &self.waker) else { return Ok(None) };
        let receiver = self.receiver(&notifier).await?;
        let queued = notifier.status.iter().flat_map(|status| &status.queue);
        self.delays.retain(|rollout, _| rollout.is_empty() || queued.clone().any(|it| it.rollout == *rollout));
        let refusal =
            self.delays.iter().min_by_key(|(rollout, _)| *rollout).map(|(_, delay)| (DELIVERY_FAILED, &*delay.cause));
        let (status, news) = notifier::next(&NotifierFacts {
            now: Timestamp::now(),
            notifier: &notifier,
            rollouts: &hub.rollouts.with_prefix(&self.key.sibling(""), &self.waker),
            delivered: self.delivered.as_ref(),
            tested: self.tested.as_ref(),
            fault: receiver.as_ref().err().map(|(reason, message)| (*reason, &**message)).or(refusal),
        });
        if notifier.status.as_ref() != Some(&status) {
            hub.set(&hub.notifiers, &notifier, Guard::Version, "/status", &status).await?;
            events.publish(&*notifier, news);
        }
        (self.delivered, self.tested) = (None, None);
        metrics.notifier(&self.key, Some(&status));
        self.test(&notifier, &status, &receiver);
        let retry_at = receiver.ok().and_then(|receiver| self.send_next(&notifier, &status, receiver));
        Ok(retry_at.or((status.pending > 0).then(|| Instant::now() + EXPIRY_INTERVAL)))
    }

    async fn changed(&mut self) {
        tokio::select! {
            () = self.waker.notified() => {}
            Some(sent) = OptionFuture::from(self.sending.as_mut()) => {
                self.sending = None;
                sent.into_iter().for_each(|sent| self.take_outcome(sent));
            }
            Some(tested) = OptionFuture::from(self.testing.as_mut()) => {
                (self.testing, self.tested) = (None, tested.ok());
                if self.tested.as_ref().is_some_and(|test| test.delivered) {
                    self.delays.remove("");
                }
            }
        }
    }
}

impl NotifierController {
    /// The receiver as the Secret has it now. A change of either ends every wait.
    async fn receiver(&mut self, notifier: &FleetNotifier) -> Result<Result<Arc<Receiver>, NotifierFault>, HubError> {
        let (hub, name, secrets) =
            (&self.deps.hub, &notifier.spec.secret_ref.name, source::for_kind(SourceKind::Secret));
        let version = (notifier.metadata.generation, secrets.version(hub, &self.key.sibling(name), &self.waker));
        if let Some((_, receiver)) = self.configured.as_ref().filter(|(known, _)| *known == version) {
            return Ok(receiver.clone());
        }
        let receiver = match secrets.fetch(hub, &self.key.sibling(name)).await? {
            Some(secret) => Receiver::new(notifier.spec.type_, &secret, &self.deps.allowed).map(Arc::new),
            None => Err(("SecretNotFound", "is not in this namespace".into())),
        };
        let receiver = receiver.map_err(|(reason, words)| (reason, format!("The Secret {name} {words}.")));
        self.delays.clear();
        // A restart is no news of the receiver.
        let ready = notifier
            .status
            .iter()
            .filter(|it| it.pending > 0 && self.configured.is_none())
            .flat_map(|it| &it.conditions)
            .next();
        if let Some(ready) = ready.filter(|it| it.status == ConditionStatus::False && it.reason == DELIVERY_FAILED) {
            let delay = Delay { backoff: first_backoff(), until: Instant::now(), cause: ready.message.clone() };
            self.delays.insert(String::new(), delay);
        }
        self.configured = Some((version, receiver.clone()));
        Ok(receiver)
    }

    /// Starts to send the oldest message that may go now, or returns when one may.
    fn send_next(
        &mut self,
        notifier: &FleetNotifier,
        status: &NotifierStatus,
        receiver: Arc<Receiver>,
    ) -> Option<Instant> {
        let (now, until) = (Instant::now(), |name: &str| self.delays.get(name).map(|delay| delay.until));
        let due =
            notifier::next_to_send(status).map(|it| (until("").max(until(&it.rollout)).unwrap_or(now).max(now), it));
        let (due, notification) = due.min_by_key(|(due, _)| *due).filter(|_| self.sending.is_none())?;
        if due > now {
            return Some(due);
        }
        let (request, rollout) =
            (notifier::request(notifier, &receiver.keys, notification), notification.rollout.clone());
        let send = async move { (request.id.clone(), rollout, receiver.send(request).await) };
        self.sending = Some(AbortOnDropHandle::new(tokio::spawn(send)));
        None
    }

    fn take_outcome(&mut self, (id, rollout, outcome): Sent) {
        let Err((error, asked)) = outcome else {
            self.delivered = Some((id, Timestamp::now()));
            return self.delays.retain(|name, _| !name.is_empty() && *name != rollout);
        };
        let cause = format!("{}. A message is tried for a day.", error.message.trim_end_matches('.'));
        let scope = if error.is_of_the_message { rollout } else { String::new() };
        let (mut backoff, before) =
            self.delays.remove(&scope).map_or((first_backoff(), String::new()), |it| (it.backoff, it.cause));
        if before != cause {
            tracing::warn!(id, "{cause}");
        }
        let until = Instant::now() + backoff.wait().max(asked.unwrap_or_default());
        self.delays.insert(scope, Delay { backoff, until, cause });
    }

    /// Sends a trial message if the annotation asks for a new one. It is tried once, and waits in no queue.
    fn test(
        &mut self,
        notifier: &FleetNotifier,
        status: &NotifierStatus,
        receiver: &Result<Arc<Receiver>, NotifierFault>,
    ) {
        let id = notifier.annotations().get(marks::TEST).map(|id| one_line(id, 256));
        let is_new =
            |id: &String| self.testing.is_none() && status.last_test.as_ref().is_none_or(|last| last.id != *id);
        let Some(id) = id.filter(is_new) else { return };
        let (notifier, receiver) = (notifier.clone(), receiver.clone());
        let trial = async move {
            let send_all = async {
                let (receiver, mut answer) = (receiver.map_err(|(_, message)| message)?, String::new());
                for request in notifier::trial(&notifier, &receiver.keys, &id, Timestamp::now()) {
                    answer = receiver.send(request).await.map_err(|(error, _)| error.message)?;
                }
                Ok(answer)
            };
            let outcome: Result<String, String> = send_all.await;
            LastTest { id, delivered: outcome.is_ok(), message: outcome.unwrap_or_else(|message| message) }
        };
        self.testing = Some(AbortOnDropHandle::new(tokio::spawn(trial)));
    }
}

fn first_backoff() -> Backoff {
    Backoff::from_millis(500)
}

impl Drop for NotifierController {
    fn drop(&mut self) {
        self.deps.metrics.notifier(&self.key, None);
    }
}
