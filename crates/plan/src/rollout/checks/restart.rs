//! After the operator starts, no turn rests on a status that an earlier operator wrote. A canary may have failed while the
//! operator was down, and a restored hub has no statuses at all.

use tranche_api::RolloutTarget;

use crate::rollout::{
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{blocker::Blocker, facts::RolloutFacts},
};

pub fn check(facts: &RolloutFacts, table: &ClusterTable) -> Option<Blocker> {
    let is_relied_on = |row: &ClusterRow| match row.target.and_then(RolloutTarget::answer) {
        None => row.target.is_some(),
        Some(status) => row.phase == RowPhase::Started && status.unreachable_since.is_none(),
    };
    table
        .rows
        .iter()
        .any(|row| facts.unverified.contains(row.cluster.name()) && is_relied_on(row))
        .then_some(Blocker::Unverified)
}
