//! The one way past `dependsOn` without an approval. A cluster that this rollout has left unhealthy may fill the budget that its
//! dependency waits for, and then each would wait for the other for ever. So such a cluster has its turn first, and no other does.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tranche_api::{HoldKind, Phase, Readiness};

use crate::{
    fleet::places::Places,
    rollout::{
        clusters::{
            row::{ClusterRow, RowPhase},
            table::ClusterTable,
        },
        model::facts::RolloutFacts,
    },
};

/// Another rollout's failure can fill a budget too, and does not wake this one.
const LOOK_INTERVAL: SignedDuration = SignedDuration::from_secs(30);

pub fn needs_mending(row: &ClusterRow) -> bool {
    row.phase == RowPhase::Waiting
        && (row.readiness() == Readiness::NotReady || row.target.is_some_and(|target| target.state().is_failure()))
}

/// The budgets that this rollout's dependencies, and theirs, are paused for.
fn awaited_budgets<'a>(facts: &RolloutFacts<'a>) -> BTreeSet<&'a str> {
    let (mut next, mut seen, mut budgets) =
        (Vec::from_iter(&facts.rollout.spec.depends_on), BTreeSet::new(), BTreeSet::new());
    while let Some(name) = next.pop() {
        let Some(peer) = facts.peers.iter().find(|peer| peer.name() == name).filter(|_| seen.insert(name)) else {
            continue;
        };
        next.extend(&peer.rollout.spec.depends_on);
        let paused = peer.rollout.status.iter().filter(|status| status.phase == Some(Phase::Paused));
        budgets.extend(
            paused.flat_map(|it| &it.held_by).filter(|it| it.kind == HoldKind::FleetBudget).map(|it| &*it.name),
        );
    }
    budgets
}

/// Marks the clusters that may go early, in a rollout that waits for a dependency. Returns whether there are any.
pub fn mark(facts: &RolloutFacts, places: &Places, table: &mut ClusterTable) -> bool {
    let budgets = awaited_budgets(facts);
    for row in table.rows.iter_mut().filter(|row| needs_mending(row)) {
        row.is_early =
            budgets.iter().any(|budget| places.is_full_of_failures(budget, facts.name(), row.cluster.name()));
    }
    table.rows.iter().any(|row| row.is_early)
}

pub fn next_look(facts: &RolloutFacts, table: &ClusterTable) -> Option<Timestamp> {
    let could_clog = !facts.budgets.is_empty() && !facts.rollout.spec.depends_on.is_empty();
    (could_clog && table.rows.iter().any(needs_mending)).then(|| facts.after(LOOK_INTERVAL))
}
