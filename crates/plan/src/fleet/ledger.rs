//! What the rollouts of one fleet tell each other in memory: the turns that they are about to start, and who waits for a place.

use std::{collections::BTreeMap, sync::Arc};

use tranche_api::{ClusterGroupRollout, Disruption, DisruptionCause, FleetBudget, FleetCluster, RolloutTarget};

use super::{
    load::{self, Load, Occupant, Waiter},
    places::Places,
};

/// One fleet's resources at one moment.
pub struct FleetView<'a> {
    /// Its rollouts.
    pub rollouts: &'a [Arc<ClusterGroupRollout>],
    /// Its clusters.
    pub clusters: &'a [Arc<FleetCluster>],
    /// Every rollout's targets; or only those that [may disrupt](super::may_disrupt).
    pub targets: &'a [Arc<RolloutTarget>],
}

/// What one plan asks of the budgets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BudgetClaim {
    /// The clusters that it starts a turn on.
    pub(crate) starts: Vec<String>,
    /// Whether they start whatever the budgets say, as a rollback does.
    pub(crate) passes: bool,
    /// Present if it starts none, only for want of a place.
    pub(crate) waiter: Option<Waiter>,
}

/// A view must be read while no other rollout can release its claim, or a turn could be in neither.
#[derive(Debug, Default)]
pub struct BudgetLedger(BTreeMap<String, BudgetClaim>);

impl BudgetClaim {
    /// Whether the rollout is to be asked again when the load changes.
    pub fn is_waiting(&self) -> bool {
        self.waiter.is_some()
    }

    /// Whether it starts a turn.
    pub fn has_starts(&self) -> bool {
        !self.starts.is_empty()
    }
}

impl BudgetLedger {
    /// The load that the targets show, with the turns that are about to start.
    pub fn load(&self, view: &FleetView) -> Load {
        let mut occupants = load::occupants(view.rollouts, view.clusters, view.targets);
        for (rollout, claim) in self.0.iter().filter(|(_, claim)| claim.has_starts()) {
            let mut starts = claim.starts.clone();
            starts.sort();
            occupants.retain(|it| {
                it.disruption.rollout != *rollout || starts.binary_search(&it.disruption.cluster).is_err()
            });
            occupants.extend(starts.into_iter().map(|cluster| {
                let disruption = Disruption { cluster, rollout: rollout.clone(), why: DisruptionCause::InProgress };
                Occupant { disruption, locks: true, awaits: None }
            }));
        }
        let waiters = self.0.iter().filter_map(|(rollout, claim)| Some((rollout.clone(), claim.waiter.clone()?)));
        let mut waiters: Vec<_> = waiters.collect();
        waiters.sort_by_key(|(_, waiter)| waiter.since);
        let labels = view.rollouts.iter().filter_map(|it| it.metadata.name.clone().zip(it.metadata.labels.clone()));
        Load { occupants, waiters, labels: labels.collect() }
    }

    /// Enters a plan's claim, unless its turns no longer fit. The plan must then be made again.
    pub fn claim(
        &mut self,
        rollout: &str,
        claim: &BudgetClaim,
        budgets: &[Arc<FleetBudget>],
        view: &FleetView,
    ) -> bool {
        if claim.has_starts() && !claim.passes {
            let load = self.load(view);
            let mut places = Places::new(budgets, view.clusters, &load);
            if !claim.starts.iter().all(|cluster| places.take(rollout, cluster)) {
                return false;
            }
        }
        self.0.insert(rollout.to_owned(), claim.clone());
        true
    }

    /// Says that each pin of a rollout's claim is in the view, or was not written.
    pub fn release(&mut self, rollout: &str) {
        self.0.retain(|name, claim| name != rollout || claim.is_waiting());
    }

    /// Takes a rollout out of the queue. One that cannot write must keep no other waiting.
    pub fn stop_waiting(&mut self, rollout: &str) {
        self.0.retain(|name, claim| name != rollout || claim.has_starts());
    }

    /// Whether no rollout has a claim, or waits.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
