//! Keeps the status of one FleetBudget, and wakes the rollouts that wait for a place.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};
use tranche_plan::fleet::{budget_event, budget_status};

use super::fleet_deps::FleetDeps;
use crate::{
    hub::{client::Guard, error::HubError},
    runtime::{
        key::Key,
        reconcile::{self, Reconciler},
        wake::Waker,
    },
};

/// How soon a waiting rollout hears of a free place.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// The places change with every turn, and the status is written at most this often.
const STATUS_INTERVAL: Duration = Duration::from_secs(2);

struct BudgetController {
    deps: Arc<FleetDeps>,
    key: Key,
    waker: Waker,
    /// Woken by any target of the fleet.
    turns: Waker,
    status_due: Instant,
}

pub async fn run(deps: Arc<FleetDeps>, key: Key) {
    let (waker, turns) = Default::default();
    reconcile::run(&mut BudgetController { deps, key, waker, turns, status_due: Instant::now() }).await;
}

/// Wakes the waiting rollouts of every fleet when the places change. It is a loop of its own, so that a budget whose status cannot be
/// written holds nobody up.
pub async fn wake_waiters(FleetDeps { hub, ledgers, .. }: &FleetDeps) {
    loop {
        ledgers.newcomer.notified().await;
        while ledgers.wake_waiters(hub) {
            sleep(LOOK_INTERVAL).await;
        }
    }
}

impl Reconciler for BudgetController {
    type Error = HubError;

    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let (FleetDeps { hub, ledgers, events, metrics }, all) = (&*self.deps, self.key.sibling(""));
        let Some(budget) = hub.budgets.get_readable(&self.key, &self.waker) else { return Ok(None) };
        hub.targets.follow(&all, &self.turns);
        hub.rollouts.follow(&all, &self.turns);
        let clusters = hub.clusters.with_prefix(&all, &self.turns);
        let status = budget_status(&budget, &clusters, &ledgers.load(hub, &self.key), Timestamp::now());
        metrics.budget(&self.key, Some(status.clone()));
        self.status_due = Instant::now() + STATUS_INTERVAL;
        if budget.status.as_ref() != Some(&status) {
            hub.set(&hub.budgets, &budget, Guard::Uid, "/status", &status).await?;
            events.publish(&*budget, Vec::from_iter(budget_event(budget.status.as_ref(), &status)));
        }
        // The end of a claim, and a soak that a status has ended, wake nobody.
        Ok((status.disrupted > 0).then_some(self.status_due))
    }

    async fn changed(&mut self) {
        let turns = async {
            sleep_until(self.status_due).await;
            self.turns.notified().await;
        };
        tokio::select! {
            () = self.waker.notified() => {}
            () = turns => {}
        }
    }
}

impl Drop for BudgetController {
    fn drop(&mut self) {
        self.deps.metrics.budget(&self.key, None);
    }
}
