//! `windows`: a cluster starts only if its whole turn fits into a maintenance window. If a window closes during a cluster's
//! turn, that turn still finishes.

use crate::rollout::{
    clusters::row::ClusterRow,
    model::{
        blocker::{Blocker, ProposedTurn},
        facts::RolloutFacts,
    },
    spec::{strategy::ResolvedStrategy, windows::Fit},
};

pub fn check(
    facts: &RolloutFacts,
    strategy: &ResolvedStrategy,
    row: &ClusterRow,
    turn: ProposedTurn,
) -> Option<Blocker> {
    match strategy.windows.fit(row.cluster, facts.now, turn.length) {
        Fit::Now => None,
        Fit::Later(opens) => Some(Blocker::Window { opens }),
    }
}
