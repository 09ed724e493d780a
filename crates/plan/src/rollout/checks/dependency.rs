//! `dependsOn`: a rollout starts only when the rollouts that it names have succeeded, with their present inputs and on their
//! present clusters.

use std::collections::HashSet;

use tranche_api::{Bypass, FleetCluster, Phase, Summary};

use crate::rollout::{
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{
        approvals,
        blocker::{Blocker, DependencyState},
        facts::{PeerRollout, RolloutFacts},
        frozen_record,
    },
    spec::selection::selects,
};

/// The first dependency that keeps the first batch from starting. Clusters that join after a success have a first batch too.
pub fn check(facts: &RolloutFacts, table: &ClusterTable) -> Option<Blocker> {
    if table.with(RowPhase::Waiting).next().is_none() || approvals::bypasses(facts, Bypass::Dependency) {
        return None;
    }
    if has_begun(facts, table) { unreadable(facts) } else { unmet(facts, table) }
}

pub fn has_begun(facts: &RolloutFacts, table: &ClusterTable) -> bool {
    let finished = facts.run().finished_batches;
    table
        .with(RowPhase::Started)
        .any(|row| row.batch > Some(finished) && row.target.is_none_or(|it| !it.spec.pin.early))
}

/// The first dependency of which it is not known, for a moment, where a freeze has left it behind.
fn unreadable(facts: &RolloutFacts) -> Option<Blocker> {
    let mut peers = facts.peers.iter().filter(|peer| facts.rollout.spec.depends_on.iter().any(|it| it == peer.name()));
    let peer = peers.find(|peer| frozen(facts, peer).is_none())?;
    Some(Blocker::Dependency { name: peer.name().to_owned(), state: DependencyState::Outdated })
}

fn frozen<'a>(facts: &RolloutFacts<'a>, peer: &PeerRollout) -> Option<HashSet<&'a str>> {
    let record = peer.rollout.status.as_ref().and_then(|status| status.frozen.as_ref());
    record.map_or(Some(HashSet::new()), |record| frozen_record::behind(facts, record))
}

/// The first dependency that has not succeeded, however far this rollout has got.
pub fn unmet(facts: &RolloutFacts, table: &ClusterTable) -> Option<Blocker> {
    facts.rollout.spec.depends_on.iter().find_map(|name| {
        let peer = facts.peers.iter().find(|peer| peer.name() == name);
        let state = peer.map_or(Some(DependencyState::Missing), |peer| unfinished(facts, peer, table))?;
        Some(Blocker::Dependency { name: name.clone(), state })
    })
}

/// `None` if the peer has succeeded.
fn unfinished(facts: &RolloutFacts, peer: &PeerRollout, ours: &ClusterTable) -> Option<DependencyState> {
    let rollout = &*peer.rollout;
    let Some((status, phase)) = rollout.status.as_ref().and_then(|status| Some((status, status.phase?))) else {
        return Some(DependencyState::NotBegun);
    };
    if phase != Phase::Succeeded {
        return Some(DependencyState::InPhase(phase));
    }
    // Its status may not show yet a cluster that has joined, been resumed or come back, which ours has noticed.
    let selected: Vec<_> = facts.clusters.iter().filter(|cluster| selects(&rollout.spec, cluster)).collect();
    let Some(frozen) = frozen(facts, peer) else { return Some(DependencyState::Outdated) };
    let is_away = |it: &FleetCluster| it.spec.suspend || peer.offline.contains(it.name()) || frozen.contains(it.name());
    let away = selected.iter().filter(|cluster| is_away(cluster)).count();
    let is_back =
        |row: &ClusterRow| row.status().is_some() && !row.is_unreachable() && peer.offline.contains(row.cluster.name());
    let counts_all = |summary: &Summary| summary.total as usize >= selected.len() && summary.skipped as usize <= away;
    let is_current = Some(status.observed_generation) == rollout.metadata.generation
        && status.digest == peer.digest
        && status.summary.as_ref().is_some_and(counts_all)
        && !ours.with(RowPhase::Waiting).any(is_back);
    (!is_current).then_some(DependencyState::Outdated)
}
