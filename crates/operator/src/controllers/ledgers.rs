//! Each fleet's [`BudgetLedger`], behind the one lock that makes "see the places, and take one" a single step.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tranche_api::FleetBudget;
use tranche_plan::fleet::{BudgetClaim, BudgetLedger, FleetView, Load};

use crate::{
    hub::client::Hub,
    runtime::{key::Key, wake::Waker},
};

#[derive(Default)]
pub struct Ledgers {
    /// By namespace. A fleet in which nothing starts and nobody waits has no entry.
    fleets: Mutex<HashMap<String, FleetLedger>>,
    /// Woken when a rollout begins to wait.
    pub newcomer: Waker,
}

#[derive(Default)]
struct FleetLedger {
    ledger: BudgetLedger,
    /// The rollouts that wait, each with the fingerprint of the load that it last planned with.
    waiting: HashMap<String, (u64, Waker)>,
}

/// Asks about the fleet of the resource with this key.
pub fn with_view<T>(hub: &Hub, key: &Key, ask: impl FnOnce(&FleetView) -> T) -> T {
    let all = key.sibling("");
    let (targets, rollouts, clusters) =
        (hub.targets.notable(&all), hub.rollouts.peek_prefix(&all), hub.clusters.peek_prefix(&all));
    ask(&FleetView { rollouts: &rollouts, clusters: &clusters, targets: &targets })
}

impl Ledgers {
    fn with<T>(&self, key: &Key, change: impl FnOnce(&mut FleetLedger) -> T) -> T {
        let mut all = self.fleets.lock();
        let fleet = all.entry(key.namespace.clone()).or_default();
        let answer = change(fleet);
        if fleet.ledger.is_empty() {
            all.remove(&key.namespace);
        }
        answer
    }

    pub fn load(&self, hub: &Hub, key: &Key) -> Load {
        self.with(key, |fleet| with_view(hub, key, |view| fleet.ledger.load(view)))
    }

    /// Wakes each waiting rollout that has not seen the present load. Returns whether any waits.
    pub fn wake_waiters(&self, hub: &Hub) -> bool {
        let all = self.fleets.lock();
        let waited_in: Vec<_> = all.iter().filter(|(_, fleet)| !fleet.waiting.is_empty()).collect();
        for (namespace, fleet) in &waited_in {
            let key = Key { namespace: (*namespace).clone(), name: String::new() };
            let fingerprint = with_view(hub, &key, |view| fleet.ledger.load(view)).fingerprint();
            fleet.waiting.values().filter(|(seen, _)| *seen != fingerprint).for_each(|(_, waker)| waker.notify_one());
        }
        !waited_in.is_empty()
    }

    /// Whether a plan that was made with `seen` may be carried out.
    pub fn claim(
        &self,
        hub: &Hub,
        (rollout, waker): (&Key, &Waker),
        claim: &BudgetClaim,
        budgets: &[Arc<FleetBudget>],
        seen: &Load,
    ) -> bool {
        if budgets.is_empty() || *claim == BudgetClaim::default() {
            self.forget(rollout);
            return true;
        }
        self.with(rollout, |fleet| {
            let waited = match claim.is_waiting() {
                true => fleet.waiting.insert(rollout.name.clone(), (seen.fingerprint(), waker.clone())),
                false => fleet.waiting.remove(&rollout.name),
            };
            if waited.is_none() && claim.is_waiting() {
                self.newcomer.notify_one();
            }
            with_view(hub, rollout, |view| fleet.ledger.claim(&rollout.name, claim, budgets, view))
        })
    }

    pub fn release(&self, rollout: &Key) {
        self.with(rollout, |fleet| fleet.ledger.release(&rollout.name));
    }

    pub fn stop_waiting(&self, rollout: &Key) {
        self.with(rollout, |fleet| {
            fleet.ledger.stop_waiting(&rollout.name);
            fleet.waiting.remove(&rollout.name);
        });
    }

    pub fn forget(&self, rollout: &Key) {
        self.stop_waiting(rollout);
        self.release(rollout);
    }
}
