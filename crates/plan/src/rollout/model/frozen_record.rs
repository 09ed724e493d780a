//! The clusters that a freeze has left behind, as a rollout's status keeps them. The rollouts that depend on it skip those too.

use std::collections::HashSet;

use tranche_api::{FrozenClusters, digest};

use super::{bits, facts::RolloutFacts, precache_record::oldest_first};

/// `catching_up` is `None` until a run has succeeded without some cluster.
pub fn record(
    facts: &RolloutFacts,
    skipped: &HashSet<&str>,
    catching_up: Option<&HashSet<&str>>,
) -> Option<FrozenClusters> {
    if skipped.is_empty() && catching_up.is_none_or(HashSet::is_empty) {
        return None;
    }
    let names = oldest_first(facts);
    let encode = |set: &HashSet<&str>| bits::encode(names.iter().map(|name| set.contains(name)));
    let (clusters, skipped, catching_up) = (names.len() as u32, encode(skipped), catching_up.map(encode));
    Some(FrozenClusters { clusters, names: digest(&names), skipped, catching_up })
}

/// The clusters whose bit is set in any of these parts of a record. `None` if a cluster has left the fleet since it was made.
pub fn read<'a>(facts: &RolloutFacts<'a>, record: &FrozenClusters, parts: &[&str]) -> Option<HashSet<&'a str>> {
    let fleet = oldest_first(facts);
    let names = fleet.get(..record.clusters as usize).filter(|names| digest(names) == record.names)?;
    let is_set = |index: usize| parts.iter().any(|digits| bits::is_set(digits, index));
    Some(names.iter().enumerate().filter(|(index, _)| is_set(*index)).map(|(_, name)| *name).collect())
}

/// The clusters that a rollout has skipped, or has not caught up on.
pub fn behind<'a>(facts: &RolloutFacts<'a>, record: &FrozenClusters) -> Option<HashSet<&'a str>> {
    read(facts, record, &[&record.skipped, record.catching_up.as_deref().unwrap_or_default()])
}
