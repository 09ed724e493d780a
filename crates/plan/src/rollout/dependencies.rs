//! `dependsOn`: waiting for other rollouts.

use std::{collections::HashSet, sync::Arc};

use petgraph::{algo::astar, graphmap::DiGraphMap};
use tranche_api::{Bypass, ClusterGroupRollout, FleetCluster, Phase};

use super::{
    RolloutFacts, SpecError, approvals, selects,
    standing::Blocker,
    table::{ClusterRow, ClusterTable, RowPhase},
};

/// Another rollout of the fleet.
#[derive(Clone, Debug)]
pub struct PeerRollout {
    /// The rollout, with its status.
    pub rollout: Arc<ClusterGroupRollout>,
    /// The digest of its inputs as they are now. It is needed only of a rollout that is depended on.
    pub digest: Option<String>,
    /// The clusters that it has skipped as offline. The same goes for these.
    pub offline: HashSet<String>,
}

impl PeerRollout {
    fn name(&self) -> &str {
        self.rollout.metadata.name.as_deref().unwrap_or_default()
    }

    /// What it is doing, unless it has succeeded with its present inputs on its present clusters.
    fn unfinished(&self, fleet: &[Arc<FleetCluster>], ours: &ClusterTable) -> Option<String> {
        let rollout = &*self.rollout;
        let Some((status, phase)) = rollout.status.as_ref().and_then(|status| Some((status, status.phase?))) else {
            return Some("has not begun".into());
        };
        // Its status may not show yet a cluster that has joined, been resumed or come back, which ours has noticed.
        let selected: Vec<_> = fleet.iter().filter(|cluster| selects(&rollout.spec, cluster)).collect();
        let away =
            selected.iter().filter(|cluster| cluster.spec.suspend || self.offline.contains(cluster.name())).count();
        let is_back = |row: &ClusterRow| {
            row.status().is_some() && !row.is_unreachable() && self.offline.contains(row.cluster.name())
        };
        let is_current = Some(status.observed_generation) == rollout.metadata.generation
            && status.digest == self.digest
            && status
                .summary
                .as_ref()
                .is_some_and(|it| it.total as usize >= selected.len() && it.skipped as usize <= away)
            && !ours.with(RowPhase::Waiting).any(is_back);
        match phase {
            Phase::Succeeded if is_current => None,
            Phase::Succeeded => Some("has a change still to roll out".into()),
            phase => Some(format!("is {phase}")),
        }
    }
}

/// The cycle that leads from this rollout back to it, if there is one.
pub fn cycle(facts: &RolloutFacts) -> Option<SpecError> {
    let (name, own) = (facts.name(), &facts.rollout.spec.depends_on);
    let peers = facts.peers.iter().filter(|peer| peer.name() != name && !own.is_empty());
    let edges = peers.flat_map(|peer| peer.rollout.spec.depends_on.iter().map(move |other| (peer.name(), &**other)));
    let graph: DiGraphMap<&str, ()> = edges.collect();
    let ways_back = own.iter().filter_map(|first| astar(&graph, &**first, |at| at == name, |_| 1, |_| 0));
    let (_, way) = ways_back.min()?;
    Some(SpecError::cycle(&[&[name], &way[..]].concat()))
}

/// The first dependency that keeps the first batch from starting. Clusters that join after a success have one too.
pub fn wait(facts: &RolloutFacts, table: &ClusterTable) -> Option<Blocker> {
    let finished = facts.run().finished_batches;
    let has_begun = table.with(RowPhase::Started).any(|row| row.batch > Some(finished));
    if has_begun || table.with(RowPhase::Waiting).next().is_none() || approvals::bypasses(facts, Bypass::Dependency) {
        return None;
    }
    unmet(facts, table)
}

pub fn unmet(facts: &RolloutFacts, table: &ClusterTable) -> Option<Blocker> {
    facts.rollout.spec.depends_on.iter().find_map(|name| {
        let peer = facts.peers.iter().find(|peer| peer.name() == name);
        let state = peer.map_or(Some("does not exist".into()), |peer| peer.unfinished(facts.clusters, table))?;
        Some(Blocker::Dependency { name: name.clone(), state })
    })
}
