//! The part of pre-caching's log that a rollout's status keeps, as three bits for each cluster. With it, a restarted operator
//! pulls nothing twice and leaves no pod behind.

use std::collections::BTreeSet;

use tranche_api::{ClusterGroupRollout, FleetCluster, PreCacheRecord, digest};

use super::{
    bits,
    facts::RolloutFacts,
    precache_log::{PreCacheEvent, PullEntry},
};

/// Beyond this many clusters, the bits would crowd the failures out of a status.
pub const MAX_BITS: usize = 12_000;

/// What a run's pulls depend on. Another pace or timeout leaves them as they are.
pub fn run_of(rollout: &ClusterGroupRollout, revision: u64) -> String {
    let asked = |it: &tranche_api::PreCache| {
        digest(&(revision, &it.images, &it.additional_images, &it.namespace, &it.pull_secrets))
    };
    rollout.spec.pre_cache.as_ref().map(asked).unwrap_or_default()
}

/// The fleet's names, oldest first, so that a cluster which joins moves no other's bit.
pub fn oldest_first<'a>(facts: &RolloutFacts<'a>) -> Vec<&'a str> {
    let age = |it: &'a FleetCluster| (it.metadata.creation_timestamp.as_ref().map(|time| time.0), it.name());
    let mut clusters: Vec<_> = facts.clusters.iter().map(|cluster| age(cluster)).collect();
    clusters.sort_unstable();
    clusters.into_iter().map(|(_, name)| name).collect()
}

/// The names that a record's bits stand for, unless one of those clusters has since gone.
pub fn names_in<'a, 'b>(record: &PreCacheRecord, fleet: &'b [&'a str]) -> Option<&'b [&'a str]> {
    fleet.get(..record.clusters as usize).filter(|names| digest(names) == record.names)
}

/// The log as a status keeps it. The `admitted` clusters are about to be written to.
pub fn record<'a>(facts: &RolloutFacts, admitted: impl Iterator<Item = &'a str>) -> Option<PreCacheRecord> {
    let log = facts.pulls;
    if log.entries.is_empty() && log.unswept.is_empty() {
        return None;
    }
    let (mut names, admitted): (_, BTreeSet<_>) = (oldest_first(facts), admitted.collect());
    names.truncate(MAX_BITS);
    let failed_or = |is: fn(&PreCacheEvent) -> bool| {
        let is_set = |entry: &PullEntry| entry.failure.is_some() || entry.news.as_ref().is_some_and(is);
        bits::encode(names.iter().map(|name| log.entries.get(*name).is_some_and(is_set)))
    };
    let record = PreCacheRecord {
        of: log.run.clone().unwrap_or_default(),
        clusters: names.len() as u32,
        names: digest(&names),
        ended: failed_or(|news| matches!(news, PreCacheEvent::Done(_))),
        lacking: failed_or(|news| *news == PreCacheEvent::Offline),
        unswept: bits::encode(names.iter().map(|name| log.unswept.contains(*name) || admitted.contains(name))),
    };
    // One with no bit set tells a restarted operator nothing, unless it stands for the clusters that have no bits.
    let has_bits = [&record.ended, &record.lacking, &record.unswept].iter().any(|bits| !bits.is_empty());
    (has_bits || facts.clusters.len() > MAX_BITS).then_some(record)
}

/// The clusters that an operator would sweep if it started now, going by the status that is on the hub.
pub fn stored_as_unswept<'a>(facts: &RolloutFacts<'a>) -> BTreeSet<&'a str> {
    let Some(record) = facts.rollout.status.as_ref().and_then(|status| status.pre_cached.as_ref()) else {
        return BTreeSet::new();
    };
    let fleet = oldest_first(facts);
    let is_read = names_in(record, &fleet).is_some();
    let is_stored = |index| is_read && (index >= MAX_BITS || bits::is_set(&record.unswept, index));
    fleet.iter().enumerate().filter(|&(index, _)| is_stored(index)).map(|(_, name)| *name).collect()
}
