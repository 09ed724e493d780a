//! Whose call to the hub goes next.
//!
//! Stops and rollbacks have a queue of their own, and the other calls make way for them. Within each queue the rollouts take
//! turns, so a small one never waits for all the calls of a large one. The Lease has its own connection, and waits for nothing.
//!
//! A controller says once whom it works for, with [`on_behalf_of`], and each call that it makes is counted to that rollout.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::oneshot, task::futures::TaskLocalFuture, time::Instant};

use crate::runtime::key::Key;

/// Enough calls at once to keep an API server busy. More would only queue there, where they run out their deadline.
pub const CALLS_AT_ONCE: usize = 32;
/// An urgent call shares the API server with those in flight. So while there are urgent calls, only this many others run.
const OTHERS_WHILE_URGENT: usize = 4;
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

/// Whoever ends a call admits the next. So a task that is busy when its turn comes holds one place, and not the queue.
#[derive(Default)]
pub struct CallQueue(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    usual: RoundRobin,
    urgent: RoundRobin,
    last_urgent_call: Option<Instant>,
}

#[derive(Default)]
struct RoundRobin {
    in_flight: usize,
    /// The rollouts in turn, each with its calls in order of arrival.
    waiting: VecDeque<(Option<Key>, VecDeque<oneshot::Sender<()>>)>,
}

/// A place in the queue, and then among the calls in flight, until it is dropped.
pub struct Permit<'a> {
    queue: &'a CallQueue,
    is_urgent: bool,
    /// `None` once it has been told of its turn.
    turn: Option<oneshot::Receiver<()>>,
}

impl CallQueue {
    /// Waits until the present task may make a call.
    pub async fn admit(&self) -> Permit<'_> {
        let (rollout, is_urgent) = (ROLLOUT.try_with(Key::clone).ok(), IS_URGENT.try_with(|it| *it).unwrap_or(false));
        let (call, turn) = oneshot::channel();
        self.change(is_urgent, |queue| match queue.waiting.iter_mut().find(|(other, _)| *other == rollout) {
            Some((_, calls)) => calls.push_back(call),
            None => queue.waiting.push_back((rollout, [call].into())),
        });
        let mut permit = Permit { queue: self, is_urgent, turn: None };
        let _ = permit.turn.insert(turn).await;
        permit.turn = None;
        permit
    }

    /// Changes one of the queues, and admits the calls that then have room.
    fn change(&self, is_urgent: bool, change: impl FnOnce(&mut RoundRobin)) {
        let Queues { usual, urgent, last_urgent_call } = &mut *self.0.lock();
        if is_urgent {
            *last_urgent_call = Some(Instant::now());
        }
        change(if is_urgent { urgent } else { usual });
        let makes_way = last_urgent_call.is_some_and(|time| time.elapsed() < URGENT_GAP);
        urgent.admit_up_to(CALLS_AT_ONCE);
        usual.admit_up_to(if makes_way { OTHERS_WHILE_URGENT } else { CALLS_AT_ONCE });
    }
}

impl RoundRobin {
    fn admit_up_to(&mut self, limit: usize) {
        while self.in_flight < limit
            && let Some((rollout, mut calls)) = self.waiting.pop_front()
        {
            // A call that was given up on while it waited takes no place.
            self.in_flight += usize::from(calls.pop_front().is_some_and(|call| call.send(()).is_ok()));
            if !calls.is_empty() {
                self.waiting.push_back((rollout, calls));
            }
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let was_admitted = self.turn.as_mut().is_none_or(|turn| {
            turn.close();
            turn.try_recv().is_ok()
        });
        if was_admitted {
            self.queue.change(self.is_urgent, |queue| queue.in_flight -= 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all};

    use super::*;

    const CALL: Duration = Duration::from_millis(10);

    /// Makes so many calls at once for a rollout, after a wait. Returns how many calls' time they took.
    async fn calls(queue: &CallQueue, rollout: &str, is_urgent: bool, count: usize, after: Duration) -> u128 {
        tokio::time::sleep(after).await;
        let call = |_| async {
            let _permit = queue.admit().await;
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

    #[tokio::test]
    async fn a_call_that_is_busy_or_given_up_on_holds_up_no_other() {
        let queue = CallQueue::default();
        let mut in_flight = join_all((0..CALLS_AT_ONCE).map(|_| queue.admit())).await;
        let [mut gone, mut busy, mut next] = [(); 3].map(|()| Box::pin(queue.admit()));
        assert!([&mut gone, &mut busy, &mut next].into_iter().all(|call| call.now_or_never().is_none()));
        drop(gone);
        in_flight.truncate(CALLS_AT_ONCE - 2);
        in_flight.push(next.now_or_never().unwrap());
        assert!(queue.admit().now_or_never().is_none());
        drop(busy);
        assert!(queue.admit().now_or_never().is_some());
    }
}
