//! Whose call to the hub goes next.
//!
//! Stops and rollbacks have a queue of their own, and the other calls make way for them. Within each queue the rollouts take
//! turns, so a small one never waits for all the calls of a large one. The Lease has its own connection, and waits for nothing.
//!
//! A controller says once whom it works for, with [`on_behalf_of`], and each call that it makes is counted to that rollout.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    task::futures::TaskLocalFuture,
    time::Instant,
};

use crate::runtime::key::Key;

/// Enough calls at once to keep an API server busy. More would only queue there, where they run out their deadline.
pub const CALLS_AT_ONCE: usize = 32;
/// An urgent call shares the API server with those in flight. So while there are urgent calls, each other counts as this many.
const WEIGHT_WHILE_URGENT: u32 = 8;
/// A rollback is several calls, one after another, with a member's answers between them.
const URGENT_GAP: Duration = Duration::from_millis(300);

tokio::task_local! {
    static ROLLOUT: Key;
    static IS_URGENT: bool;
}

/// Counts the calls that `work` makes to this rollout. Calls that are made for none take their turn together.
pub fn on_behalf_of<F: Future>(rollout: Key, work: F) -> TaskLocalFuture<Key, F> {
    ROLLOUT.scope(rollout, work)
}

/// Lets the calls that `work` makes go first, if it `is_urgent`.
pub fn urgent_if<F: Future>(is_urgent: bool, work: F) -> TaskLocalFuture<bool, F> {
    IS_URGENT.scope(is_urgent, work)
}

#[derive(Default)]
pub struct CallQueue {
    usual: RoundRobin,
    urgent: RoundRobin,
    last_urgent_call: Mutex<Option<Instant>>,
}

impl CallQueue {
    /// Waits until the present task may make a call.
    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        let rollout = ROLLOUT.try_with(Key::clone).ok();
        if IS_URGENT.try_with(|is_urgent| *is_urgent).unwrap_or(false) {
            *self.last_urgent_call.lock() = Some(Instant::now());
            return self.urgent.admit(rollout, || 1).await;
        }
        let makes_way = || self.last_urgent_call.lock().is_some_and(|time| time.elapsed() < URGENT_GAP);
        self.usual.admit(rollout, || if makes_way() { WEIGHT_WHILE_URGENT } else { 1 }).await
    }
}

/// `front` is reached in order of arrival. Each rollout has at most one call waiting for it, and the rest behind its gate.
struct RoundRobin {
    calls: Semaphore,
    front: Gate,
    gates: Mutex<HashMap<Option<Key>, Weak<Gate>>>,
}

type Gate = tokio::sync::Mutex<()>;

impl Default for RoundRobin {
    fn default() -> Self {
        Self { calls: Semaphore::new(CALLS_AT_ONCE), front: Gate::default(), gates: Mutex::default() }
    }
}

impl RoundRobin {
    async fn admit(&self, rollout: Option<Key>, weight: impl FnOnce() -> u32) -> Option<SemaphorePermit<'_>> {
        let gate = self.gate(rollout);
        let _first = gate.lock().await;
        // Weighed only at the front: a stop or a rollback may have begun, or ended, during the wait.
        let _front = self.front.lock().await;
        self.calls.acquire_many(weight()).await.ok()
    }

    fn gate(&self, rollout: Option<Key>) -> Arc<Gate> {
        let mut gates = self.gates.lock();
        gates.get(&rollout).and_then(Weak::upgrade).unwrap_or_else(|| {
            let gate = Arc::default();
            gates.retain(|_, other| other.strong_count() > 0);
            gates.insert(rollout, Arc::downgrade(&gate));
            gate
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    const CALL: Duration = Duration::from_millis(10);

    /// Makes so many calls at once for a rollout, after a wait. Returns how many calls' time they took.
    async fn calls(queue: &CallQueue, rollout: &str, is_urgent: bool, count: usize, after: Duration) -> u128 {
        tokio::time::sleep(after).await;
        let call = |_| async {
            let _permit = queue.admit().await.unwrap();
            tokio::time::sleep(CALL).await;
        };
        let (began, rollout) = (Instant::now(), Key { namespace: "fleet".into(), name: rollout.into() });
        on_behalf_of(rollout, urgent_if(is_urgent, join_all((0..count).map(call)))).await;
        began.elapsed().as_millis() / CALL.as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn a_small_rollout_does_not_wait_for_all_the_calls_of_a_large_one() {
        let queue = CallQueue::default();
        let (large, small) = tokio::join!(
            calls(&queue, "large", false, 3200, Duration::ZERO),
            calls(&queue, "small", false, 3, CALL * 5 / 2)
        );
        assert!((100..=102).contains(&large) && small <= 2, "{large} and {small}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_rollback_waits_for_nothing_and_the_others_make_way_but_go_on() {
        let (queue, names) = (CallQueue::default(), Vec::from_iter((0..100).map(|number| number.to_string())));
        let others = join_all(names.iter().map(|name| calls(&queue, name, false, 32, Duration::ZERO)));
        let (others, rollback) = tokio::join!(others, calls(&queue, "back", true, 3, CALL * 5 / 2));
        let last = others.into_iter().max().unwrap();
        assert!(rollback == 1 && (110..=135).contains(&last), "{rollback} and {last}");
    }
}
