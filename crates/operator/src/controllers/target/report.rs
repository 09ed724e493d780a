//! When a target's status is written. A turn that goes well costs one write: its result.
//!
//! Bad news is written at once, and good news once it has held for a second. So a workload that flaps shows as unready, at the
//! cost of about one write a second.

use std::{convert::Infallible, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;
use tranche_api::{Readiness, RolloutTarget, State, TargetStatus};
use tranche_plan::target::{self, StatusNews};

use super::{deps::TargetDeps, inputs::is_stable};
use crate::{
    hub::{client::Guard, error::HubError, queue},
    runtime::{key::Key, reconcile::PassError},
};

/// A turn is slow, and says what it waits for, after this long. Changes of wording are written no more often either.
const INTERVAL: Duration = Duration::from_secs(1);

pub struct Reporter<'a> {
    deps: &'a TargetDeps,
    key: &'a Key,
    /// The latest status, which may not be written yet.
    pub status: Mutex<TargetStatus>,
    written_at: Mutex<Option<Instant>>,
    /// When the status last got worse, whether or not that was news to the hub.
    worsened_at: Mutex<Option<Instant>>,
    /// A large batch's last pins are written seconds after it began, so a turn is timed from when it is seen.
    turn_seen_at: Mutex<Instant>,
    /// Held during a write.
    writing: tokio::sync::Mutex<()>,
}

impl<'a> Reporter<'a> {
    pub fn new(deps: &'a TargetDeps, key: &'a Key, target: &RolloutTarget) -> Self {
        let (status, turn_seen_at) =
            (Mutex::new(target.status.clone().unwrap_or_default()), Mutex::new(Instant::now()));
        Self {
            deps,
            key,
            status,
            written_at: Mutex::new(None),
            worsened_at: Mutex::new(None),
            turn_seen_at,
            writing: tokio::sync::Mutex::default(),
        }
    }

    pub fn begin_turn(&self) {
        *self.turn_seen_at.lock() = Instant::now();
    }

    pub fn update(&self, status: TargetStatus) {
        let mut latest = self.status.lock();
        if StatusNews::between(Some(&latest), &status) == StatusNews::Worse {
            *self.worsened_at.lock() = Some(Instant::now());
        }
        *latest = status;
    }

    /// When the status should be written; `None` if the hub has it.
    pub fn due(&self, target: &RolloutTarget) -> Option<Instant> {
        let status = self.status_for(target);
        if target.status.as_ref() == Some(&status) || status.turn != Some(target.spec.pin.turn) {
            return None;
        }
        let again = self.written_at.lock().map(|at| at + INTERVAL);
        let due = match StatusNews::between(target.status.as_ref(), &status) {
            StatusNews::Progress => Some(*self.turn_seen_at.lock() + INTERVAL).max(again),
            StatusNews::Outcome | StatusNews::Worse => None,
            StatusNews::Better if status.readiness == Some(Readiness::Ready) => {
                self.worsened_at.lock().map(|at| at + INTERVAL)
            }
            StatusNews::Better | StatusNews::Details => again,
        };
        Some(due.unwrap_or_else(Instant::now))
    }

    pub async fn write(&self, target: &RolloutTarget) -> Result<(), HubError> {
        let (_writing, status) = (self.writing.lock().await, self.status_for(target));
        // The version keeps a write that was given up on from landing after a later one.
        let write = self.deps.hub.set(&self.deps.hub.targets, target, Guard::Version, "/status", &status);
        let is_urgent = match StatusNews::between(target.status.as_ref(), &status) {
            // Once a run has succeeded, bad news stops nothing.
            StatusNews::Worse => {
                let rollout = self.deps.hub.rollouts.peek(&self.key.sibling(&target.spec.rollout));
                !rollout.is_some_and(|rollout| is_stable(&rollout, target))
            }
            StatusNews::Outcome => target.spec.pin.goes_back() || status.state.is_some_and(State::is_failure),
            StatusNews::Progress => target.spec.pin.goes_back(),
            StatusNews::Better | StatusNews::Details => false,
        };
        queue::urgent_if(is_urgent, write).await?;
        *self.written_at.lock() = Some(Instant::now());
        let TargetStatus { state: Some(state), readiness: Some(readiness), reason, message, .. } = status else {
            return Ok(());
        };
        if state == State::Compliant && target.state() != state {
            let took = Timestamp::now().duration_since(target.spec.pin.started_at.0).try_into().unwrap_or_default();
            self.deps.metrics.turn_passed(&self.key.sibling(&target.spec.rollout), took);
        }
        if target.answer().map(|before| (before.state, before.readiness)) != Some((Some(state), Some(readiness))) {
            let (cluster, revision, reason) =
                (&target.spec.cluster, target.spec.pin.revision, reason.map(|it| it.to_string()));
            tracing::info!(cluster, revision, %state, %readiness, reason, detail = message, "cluster changed");
        }
        Ok(())
    }

    /// Runs beside a pass, and reports for it if it takes longer than `patience`.
    pub async fn while_overdue(&self, patience: Duration) -> Infallible {
        let mut wait = patience;
        loop {
            tokio::time::sleep(wait).await;
            wait = INTERVAL;
            // A pass that waits for the hub is not helped by another call to it.
            let Some(target) = self.deps.hub.targets.peek(self.key).filter(|_| self.writing.try_lock().is_ok()) else {
                continue;
            };
            let status = target::overdue(&target.spec.pin, &self.status.lock(), Timestamp::now());
            *self.status.lock() = status;
            if self.due(&target).is_some() {
                self.write(&target).await.unwrap_or_else(|error| error.log());
            }
        }
    }

    fn status_for(&self, target: &RolloutTarget) -> TargetStatus {
        let mut status = self.status.lock().clone();
        status.drift.truncate(target::MAX_DRIFT_ENTRIES);
        TargetStatus { observed_generation: target.metadata.generation.unwrap_or_default(), ..status }
    }
}
