//! What a rollout's status says of freezes and budgets: which hold it, since when, and which clusters a freeze has left behind.

use std::collections::{BTreeSet, HashSet};

use tranche_api::{FrozenClusters, HeldBy, HoldKind, State, microseconds};

use crate::rollout::{
    assess::assessment::Assessment,
    clusters::row::{ClusterRow, FrozenBy, RowPhase},
    model::{blocker::Blocker, facts::RolloutFacts, frozen_record, state::RolloutState},
};

const MAX_HOLDS: usize = 10;

pub fn held_by(facts: &RolloutFacts, Assessment { state, table, held, .. }: &Assessment) -> Vec<HeldBy> {
    // A rollout that is edited often must not lose its place in the queue each time.
    if matches!(state, RolloutState::Settling { .. }) {
        return facts.status.held_by.clone();
    }
    let mut holds = BTreeSet::new();
    for blocker in state.blocker().into_iter().chain(held) {
        if let Blocker::Budget(refusal) = blocker {
            holds.insert((HoldKind::FleetBudget, &refusal.budget));
        } else if let Blocker::Frozen { freezes, .. } = blocker {
            holds.extend(freezes.iter().map(|name| (HoldKind::FleetFreeze, name)));
        }
    }
    for row in table.with(RowPhase::Frozen) {
        if let Some(FrozenBy::Freeze(freeze)) = row.frozen_by {
            holds.extend(freeze.metadata.name.iter().map(|name| (HoldKind::FleetFreeze, name)));
        }
    }
    let hold = |(kind, name): (HoldKind, &String)| {
        let before = facts.status.held_by.iter().find(|hold| hold.kind == kind);
        HeldBy { kind, name: name.clone(), since: before.map_or(microseconds(facts.now), |hold| hold.since.clone()) }
    };
    holds.into_iter().rev().take(MAX_HOLDS).map(hold).collect()
}

pub fn frozen(facts: &RolloutFacts, Assessment { state, table, .. }: &Assessment) -> Option<FrozenClusters> {
    let names = |is_one: fn(&ClusterRow) -> bool| -> HashSet<_> {
        table.rows.iter().filter(|row| is_one(row)).map(|row| row.cluster.name()).collect()
    };
    let was_catching_up = facts.status.frozen.as_ref().is_some_and(|record| record.catching_up.is_some());
    let catching_up = match state.has_succeeded() {
        true => Some(HashSet::new()),
        false => was_catching_up
            .then(|| names(|row| row.state() == State::NotApplied || row.state().is_failure() || row.is_active())),
    };
    frozen_record::record(facts, &names(|row| row.phase == RowPhase::Frozen), catching_up.as_ref())
}
