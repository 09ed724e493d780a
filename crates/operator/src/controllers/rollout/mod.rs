//! Decides who holds which revision, for one rollout. It never talks to a member.

mod charts;
mod executor;
mod pacing;
mod reading;
mod recording;
mod reporting;
pub mod state;
mod writing;

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until, timeout};
use tranche_api::{ClusterGroupRollout, Mode, State, names};
use tranche_plan::rollout::{self, RolloutPlan};

use self::{
    executor::HubExecutor,
    reading::Reading,
    state::{RolloutController, RolloutDeps, STATUS_INTERVAL},
};
use crate::{
    checks::preflight::Preflight,
    hub::{client::has_finalizer, error::HubError, queue},
    metrics::Loop,
    runtime::{
        key::Key,
        reconcile::{self, Reconciler},
        wake::{self, Waker},
    },
};

pub async fn run(deps: Arc<RolloutDeps>, key: Key) {
    queue::on_behalf_of(key.clone(), reconcile::run(&mut RolloutController::new(deps, key))).await;
}

impl Reconciler for RolloutController {
    type Error = HubError;

    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let metrics = self.deps.metrics.clone();
        metrics.controllers.pass(Loop::Rollout, self.pass()).await
    }

    async fn changed(&mut self) {
        self.waker.notified().await;
    }

    async fn failed(&mut self, error: &HubError) {
        self.report_failure(error);
        self.deps.ledgers.stop_waiting(&self.key);
        // A pass that fails halfway may wake itself.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

impl RolloutController {
    /// Reads, decides and writes, in that order.
    async fn pass(&mut self) -> Result<Option<Instant>, HubError> {
        let Some(rollout) = self.hub.rollouts.get_readable(&self.key, &self.waker) else { return Ok(None) };
        if !has_finalizer(&*rollout) {
            return match rollout.metadata.deletion_timestamp {
                Some(_) => Ok(None),
                None => self.hub.set_finalizer(&self.hub.rollouts, &rollout, true).await.map(|()| Some(Instant::now())),
            };
        }
        if self.account != rollout.spec.service_account {
            (self.account, self.preflight) = (rollout.spec.service_account.clone(), Preflight::new(0));
            // Whatever is under way has the old account's session.
            self.pre_caching.run(
                (&self.deps.checks, &self.key, &self.waker),
                (&rollout, None),
                &self.variables.renderer,
                Vec::new(),
            );
            self.hub.targets.touch(&self.key.sibling(names::target_prefix(&self.key.name)));
        }
        let mut reading = self.read(&rollout).await?;
        let charts_due = self.prepare_charts(&rollout, &mut reading).await?;
        let (began, now) = (Instant::now(), jiff::Timestamp::now());
        let mut pulls = std::mem::take(&mut self.pre_caching.log);
        self.with_facts(&rollout, &reading, |facts| pulls.follow(facts));
        self.pre_caching.log = pulls;
        let plan = self.with_facts(&rollout, &reading, rollout::next);
        // The time has moved on since the planner was asked what it misses, and it may have asked for more.
        if reading.has_charts && !self.variables.renderer.take_missing().is_empty() && !reading.lacks_renders {
            return Ok(Some(Instant::now()));
        }
        // Another rollout may have taken the places meanwhile.
        if !self.deps.ledgers.claim(&self.hub, (&self.key, &self.waker), &plan.claim, &reading.budgets, &reading.load) {
            return Ok(Some(Instant::now()));
        }
        let (planning, is_last) = (began.elapsed(), plan.finalize);
        let awaited = self.awaited(&rollout, &reading, &plan);
        let wake_at = {
            let is_urgent = plan.is_urgent(&self.status);
            let mut executor = HubExecutor::new(self, &rollout, &reading, now, is_last);
            queue::urgent_if(is_urgent, rollout::carry_out(plan, &mut executor)).await?;
            executor.wake_at
        };
        if !is_last {
            self.prune_renders(&reading).await?;
        }
        self.variables.renderer.cache.sweep();
        self.rest(began, planning, awaited).await;
        Ok(wake::earliest([wake_at, charts_due, self.records.retry_at.filter(|time| *time > Instant::now())]))
    }

    /// The turns that a large rollout's next batch waits for.
    fn awaited(&self, rollout: &ClusterGroupRollout, reading: &Reading, plan: &RolloutPlan) -> Vec<Key> {
        let status = plan.status.as_ref().unwrap_or(&self.status);
        if rollout.spec.strategy.mode != Mode::Batch || status.clusters_omitted <= Some(0) {
            return Vec::new();
        }
        let under_way = reading.targets.iter().filter(|target| target.state() == State::InProgress);
        let pinned = plan.pins.iter().map(|(cluster, _)| self.target_key(cluster));
        under_way.map(|target| Key::new(&**target)).chain(pinned).collect()
    }

    /// A pass costs as much as the fleet is large. Resting in proportion gathers many changes into the next.
    async fn rest(&self, began: Instant, planning: Duration, awaited: Vec<Key>) {
        if planning <= Duration::from_millis(1) {
            return;
        }
        match awaited.is_empty() {
            true => sleep_until(began + planning + (planning * 3).min(STATUS_INTERVAL)).await,
            false => drop(timeout((planning * 20).min(STATUS_INTERVAL * 2), self.until_ended(awaited)).await),
        }
    }

    /// Returns when these turns have all ended, or the one that is waited for has failed. No batch can start sooner.
    async fn until_ended(&self, targets: Vec<Key>) {
        let waker = Waker::default();
        for key in targets {
            loop {
                match self.hub.targets.get(&key, &waker).map(|target| target.state()) {
                    Some(State::InProgress) => waker.notified().await,
                    Some(state) if state.is_failure() => return,
                    _ => break,
                }
            }
        }
    }
}
