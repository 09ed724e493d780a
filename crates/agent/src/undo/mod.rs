//! `revertIfCutOff` on the member: the undos that the hub has left, and the clock that runs while no new connection succeeds.

mod objects;
mod storage;

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, timeout},
};
use tranche_api::tunnel::{HeldUndo, Reverted, UndoOrder};
use tranche_delivery::Endpoint;

use self::storage::{UndoHead, UndoOutcome, UndoStorage};
use crate::secrets::AgentSecrets;

/// How long the hub's request to withdraw waits for the new connection. The hub asks again, and its pass must not hang meanwhile.
const WITHDRAWAL_WAIT: Duration = Duration::from_secs(1);

struct KeptUndo {
    head: UndoHead,
    /// When the hub asked for it to be dropped. Only a connection that began after that counts.
    withdrawn_at: Option<Instant>,
    /// Whether the Secret has this head.
    is_stored: bool,
}

impl KeptUndo {
    fn new(head: UndoHead) -> Self {
        Self { head, withdrawn_at: None, is_stored: true }
    }

    /// A failure stops nothing: the change to undo may be a webhook that refuses every Secret.
    async fn store(&mut self, storage: &UndoStorage) {
        if !self.is_stored {
            self.is_stored = storage.update(&self.head).await.inspect_err(|error| tracing::warn!("{error}")).is_ok();
        }
    }
}

pub struct Undos {
    endpoint: Endpoint,
    storage: UndoStorage,
    /// By rollout. It is locked for the whole of each change.
    kept: Mutex<BTreeMap<String, KeptUndo>>,
    /// It is time to try a new connection.
    pub probe_now: Notify,
    dropped: Notify,
}

impl Undos {
    pub async fn load(endpoint: Endpoint, secrets: AgentSecrets) -> Result<Self, String> {
        let storage = UndoStorage(secrets);
        let heads = storage.heads().await?.into_iter();
        let kept = heads.map(|head| (head.turn.rollout.clone(), KeptUndo::new(head))).collect();
        Ok(Self { endpoint, storage, kept: Mutex::new(kept), probe_now: Notify::new(), dropped: Notify::new() })
    }

    pub async fn held(&self) -> Vec<HeldUndo> {
        let held = |KeptUndo { head, .. }: &KeptUndo| HeldUndo {
            turn: head.turn.clone(),
            reverted: head.outcome.as_ref().map(|UndoOutcome { cause, left }| Reverted {
                cut_off_millis_ago: head.failing_for().as_millis().try_into().unwrap_or_default(),
                after_millis: head.after_millis,
                cause: cause.clone(),
                left: left.clone(),
            }),
        };
        self.kept.lock().await.values().map(held).collect()
    }

    /// The shortest time after which an undo would be carried out; `None` if there is none to carry out.
    pub async fn shortest_wait(&self) -> Option<Duration> {
        let kept = self.kept.lock().await;
        let waiting = kept.values().filter(|kept| kept.head.outcome.is_none());
        waiting.map(|kept| Duration::from_millis(kept.head.after_millis)).min()
    }

    /// Saves the objects of an order. What an earlier turn's undo has saved stays, since nothing has shown that turn to be harmless.
    pub async fn leave(&self, fleet: &str, order: UndoOrder) -> Result<(), String> {
        let mut kept = self.kept.lock().await;
        let earlier = kept.get(&order.turn.rollout).map(|kept| &kept.head);
        let waiting = earlier.filter(|head| head.outcome.is_none());
        let saved = if let Some(head) = waiting { self.storage.objects(head).await? } else { Vec::new() };
        let saved = objects::save(&self.endpoint, &order, saved).await?;
        let head = UndoHead::new(fleet, order, waiting.and_then(|head| head.failing_since));
        let head = self.storage.replace(head, &saved).await?;
        tracing::info!(rollout = head.turn.rollout, objects = saved.len(), "holding an undo");
        kept.insert(head.turn.rollout.clone(), KeptUndo::new(head));
        self.probe_now.notify_one();
        Ok(())
    }

    /// Drops a rollout's undo: at once if it has been carried out, and otherwise when a new connection has succeeded.
    pub async fn withdraw(&self, rollout: &str) -> Result<(), String> {
        let mut kept = self.kept.lock().await;
        let Some(undo) = kept.get_mut(rollout) else { return Ok(()) };
        if undo.head.outcome.is_some() {
            self.storage.delete(rollout).await?;
            kept.remove(rollout);
            return Ok(());
        }
        undo.withdrawn_at.get_or_insert_with(Instant::now);
        let dropped = self.dropped.notified();
        drop(kept);
        self.probe_now.notify_one();
        let _ = timeout(WITHDRAWAL_WAIT, dropped).await;
        Ok(())
    }

    /// Drops every undo. A hub that has refused the agent will never withdraw them.
    pub async fn forget(&self) -> Result<(), String> {
        let mut kept = self.kept.lock().await;
        for rollout in Vec::from_iter(kept.keys().cloned()) {
            self.storage.delete(&rollout).await?;
            kept.remove(&rollout);
        }
        Ok(())
    }

    /// Takes note of a new connection, which was begun at this time.
    pub async fn connected(&self, began: Instant) -> Result<(), String> {
        let (mut kept, mut withdrawn) = (self.kept.lock().await, Vec::new());
        for (rollout, undo) in kept.iter_mut() {
            if undo.head.outcome.is_none() {
                withdrawn.extend(undo.withdrawn_at.is_some_and(|at| at <= began).then(|| rollout.clone()));
                undo.is_stored &= undo.head.failing_since.take().is_none();
            }
            undo.store(&self.storage).await;
        }
        for rollout in withdrawn {
            self.storage.delete(&rollout).await?;
            kept.remove(&rollout);
            tracing::info!(rollout, "the undo is withdrawn");
            self.dropped.notify_waiters();
        }
        Ok(())
    }

    /// Takes note of a new connection that has failed. Returns whether an undo is due.
    pub async fn failed(&self, began: Instant) -> bool {
        let since = Timestamp::now().checked_sub(began.elapsed()).unwrap_or(Timestamp::MIN);
        let mut kept = self.kept.lock().await;
        for undo in kept.values_mut().filter(|undo| undo.head.failing_since.is_none()) {
            // It is stored so that an agent which restarts again and again still gets to the end of the wait.
            (undo.head.failing_since, undo.is_stored) = (Some(since), false);
            undo.store(&self.storage).await;
        }
        kept.values().any(|undo| undo.head.outcome.is_none() && is_due(&undo.head))
    }

    /// Carries out each undo that is due for this `cause`, and tries again what is left of earlier ones. No connection to the hub may
    /// be open.
    pub async fn carry_out(&self, cause: Option<&str>) {
        let mut kept = self.kept.lock().await;
        // The turn that came last is undone first.
        let mut all: Vec<_> = kept.values_mut().collect();
        all.sort_by_key(|undo| Reverse(undo.head.turn.started_at));
        for undo in all {
            let cause = match (&undo.head.outcome, cause) {
                (Some(outcome), _) if !outcome.left.is_empty() => outcome.cause.clone(),
                (None, Some(cause)) if is_due(&undo.head) => {
                    tracing::warn!(
                        rollout = undo.head.turn.rollout,
                        cause,
                        "the hub cannot be reached, so the turn is undone"
                    );
                    // First, so that the hub learns of an undo that a restart has interrupted.
                    let begun = UndoOutcome { cause: cause.into(), left: vec!["the undo was interrupted".into()] };
                    (undo.head.outcome, undo.is_stored) = (Some(begun), false);
                    undo.store(&self.storage).await;
                    cause.to_owned()
                }
                _ => continue,
            };
            let left = objects::revert(&self.endpoint, &undo.head, self.storage.objects(&undo.head).await).await;
            let outcome = Some(UndoOutcome { cause, left });
            if outcome != undo.head.outcome {
                outcome.iter().flat_map(|it| &it.left).for_each(|left| tracing::warn!("not undone: {left}"));
                (undo.head.outcome, undo.is_stored) = (outcome, false);
            }
            undo.store(&self.storage).await;
        }
    }
}

fn is_due(head: &UndoHead) -> bool {
    head.failing_since.is_some()
        && head.failing_for() >= SignedDuration::from_millis(head.after_millis.try_into().unwrap_or(i64::MAX))
}
