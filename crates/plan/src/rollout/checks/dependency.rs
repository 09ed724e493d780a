//! `dependsOn`: a rollout starts only when the rollouts that it names have succeeded, with their present inputs and on their
//! present clusters.

use std::sync::Arc;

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
    },
    spec::selection::selects,
};

/// The first dependency that keeps the first batch from starting. Clusters that join after a success have a first batch too.
pub fn check(facts: &RolloutFacts, table: &ClusterTable) -> Option<Blocker> {
    let finished = facts.run().finished_batches;
    let has_begun = table.with(RowPhase::Started).any(|row| row.batch > Some(finished));
    if has_begun || table.with(RowPhase::Waiting).next().is_none() || approvals::bypasses(facts, Bypass::Dependency) {
        return None;
    }
    unmet(facts, table)
}

/// The first dependency that has not succeeded, however far this rollout has got.
pub fn unmet(facts: &RolloutFacts, table: &ClusterTable) -> Option<Blocker> {
    facts.rollout.spec.depends_on.iter().find_map(|name| {
        let peer = facts.peers.iter().find(|peer| peer.name() == name);
        let state = peer.map_or(Some(DependencyState::Missing), |peer| unfinished(peer, facts.clusters, table))?;
        Some(Blocker::Dependency { name: name.clone(), state })
    })
}

/// `None` if the peer has succeeded.
fn unfinished(peer: &PeerRollout, fleet: &[Arc<FleetCluster>], ours: &ClusterTable) -> Option<DependencyState> {
    let rollout = &*peer.rollout;
    let Some((status, phase)) = rollout.status.as_ref().and_then(|status| Some((status, status.phase?))) else {
        return Some(DependencyState::NotBegun);
    };
    if phase != Phase::Succeeded {
        return Some(DependencyState::InPhase(phase));
    }
    // Its status may not show yet a cluster that has joined, been resumed or come back, which ours has noticed.
    let selected: Vec<_> = fleet.iter().filter(|cluster| selects(&rollout.spec, cluster)).collect();
    let away = selected.iter().filter(|cluster| cluster.spec.suspend || peer.offline.contains(cluster.name())).count();
    let is_back =
        |row: &ClusterRow| row.status().is_some() && !row.is_unreachable() && peer.offline.contains(row.cluster.name());
    let counts_all = |summary: &Summary| summary.total as usize >= selected.len() && summary.skipped as usize <= away;
    let is_current = Some(status.observed_generation) == rollout.metadata.generation
        && status.digest == peer.digest
        && status.summary.as_ref().is_some_and(counts_all)
        && !ours.with(RowPhase::Waiting).any(is_back);
    (!is_current).then_some(DependencyState::Outdated)
}
