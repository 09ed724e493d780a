//! Which revision each cluster runs, and how many clusters run each. It answers "is it out everywhere?" while a run is under way
//! or has been stopped.

use std::collections::BTreeMap;

use tranche_api::{RevisionCount, State};

use crate::rollout::{
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::facts::{RevisionRef, RolloutFacts},
};

const MAX_REVISIONS: usize = 10;

/// The newest revision whose objects a cluster has been given. A revision that did not change it counts, once that one is
/// under way or stable.
pub fn revision(facts: &RolloutFacts, row: &ClusterRow) -> Option<u64> {
    if row.phase == RowPhase::Unaffected && !facts.is_rolled_back() {
        return facts.newest.as_ref().map(|newest| newest.head.number);
    }
    let (target, given) = (row.target?, row.status()?.revision?);
    let is_same = |stable: &&RevisionRef| {
        given != stable.head.number
            && target.state() == State::Compliant
            && (given < stable.head.number || facts.is_rolled_back())
            && (stable.render)(target.cluster_values()).digest == target.spec.pin.digest
    };
    Some(facts.stable().filter(is_same).map_or(given, |stable| stable.head.number))
}

pub fn counts(facts: &RolloutFacts, table: &ClusterTable) -> Vec<RevisionCount> {
    let mut counts = BTreeMap::<_, u32>::new();
    table.rows.iter().filter_map(|row| revision(facts, row)).for_each(|number| *counts.entry(number).or_default() += 1);
    counts
        .into_iter()
        .rev()
        .take(MAX_REVISIONS)
        .map(|(revision, clusters)| RevisionCount { revision, clusters })
        .collect()
}

pub fn column(counts: &[RevisionCount]) -> String {
    match counts {
        [] => "-".into(),
        [only] => only.revision.to_string(),
        _ => counts.iter().map(|it| format!("{}:{}", it.revision, it.clusters)).collect::<Vec<_>>().join(","),
    }
}
