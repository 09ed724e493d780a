//! The clusters that have joined a stopped rollout and hold nothing of it. They get the stable revision, rather than stay empty
//! until someone has fixed the current one.

use tranche_api::{Action, RolloutTarget, Snapshot, State};

use super::{row::ClusterRow, table::ClusterTable};
use crate::rollout::model::{
    facts::{RevisionRef, RolloutFacts},
    role::PinRole,
};

/// The stable revision, if it is older than the run's.
pub fn stable_revision<'f>(facts: &'f RolloutFacts, table: &ClusterTable) -> Option<&'f RevisionRef<'f>> {
    facts.stable().filter(|stable| stable.head.number < table.revision)
}

/// The index of each such cluster's row, with what that revision gives it.
pub fn waiting(facts: &RolloutFacts, table: &ClusterTable) -> Vec<(usize, Snapshot)> {
    let Some(stable) = stable_revision(facts, table) else { return Vec::new() };
    let snapshots = table.indexed().filter(|(_, row)| holds_nothing(row)).map(|(index, row)| {
        let values = facts.cluster_values(row.cluster);
        (index, Snapshot::new(stable.head.number, values, &(stable.render)(values)))
    });
    snapshots.filter(|(_, snapshot)| !snapshot.policies.is_empty()).collect()
}

/// How many clusters have failed such a turn.
pub fn failed(table: &ClusterTable) -> usize {
    let targets = table.rows.iter().filter_map(|row| row.target);
    targets
        .filter(|target| matches!(PinRole::new(&target.spec.pin), PinRole::Join) && target.state().is_failure())
        .count()
}

fn holds_nothing(row: &ClusterRow) -> bool {
    let is_emptied = |target: &RolloutTarget| match target.state() {
        State::Compliant => target.spec.pin.action == Action::Remove,
        State::NotApplied | State::Skipped => target.spec.inventory.is_empty() && !row.is_unreachable(),
        State::InProgress | State::Failed | State::TimedOut => false,
    };
    row.action == Action::Apply && !row.cluster.spec.suspend && row.target.is_none_or(is_emptied)
}
