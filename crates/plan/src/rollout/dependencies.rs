//! `dependsOn`: waiting for other rollouts.

use std::sync::Arc;

use petgraph::{algo::astar, graphmap::DiGraphMap};
use tranche_api::{Bypass, ClusterGroupRollout, FleetCluster, Phase};

use super::{
    Facts, Problem, approvals,
    roster::{Place, Roster},
    selects,
    standing::Wait,
};

/// Another rollout of the fleet.
#[derive(Clone, Debug)]
pub struct Peer {
    /// The rollout, with its status.
    pub rollout: Arc<ClusterGroupRollout>,
    /// The digest of its inputs as they are now. It is needed only of a rollout that is depended on.
    pub digest: Option<String>,
}

impl Peer {
    fn name(&self) -> &str {
        self.rollout.metadata.name.as_deref().unwrap_or_default()
    }

    /// What it is doing, unless it has succeeded with its present inputs on its present clusters.
    fn unfinished(&self, fleet: &[Arc<FleetCluster>]) -> Option<String> {
        let rollout = &*self.rollout;
        let Some((status, phase)) = rollout.status.as_ref().and_then(|status| Some((status, status.phase?))) else {
            return Some("has not begun".into());
        };
        let selected = fleet.iter().filter(|cluster| selects(&rollout.spec, cluster)).count();
        let is_current = Some(status.observed_generation) == rollout.metadata.generation
            && status.digest == self.digest
            && status.summary.as_ref().is_some_and(|summary| summary.total as usize >= selected);
        match phase {
            Phase::Succeeded if is_current => None,
            Phase::Succeeded => Some("has a change still to roll out".into()),
            phase => Some(format!("is {phase}")),
        }
    }
}

/// The cycle that leads from this rollout back to it, if there is one.
pub fn cycle(facts: &Facts) -> Option<Problem> {
    let (name, own) = (facts.name(), &facts.rollout.spec.depends_on);
    let peers = facts.peers.iter().filter(|peer| peer.name() != name && !own.is_empty());
    let edges = peers.flat_map(|peer| peer.rollout.spec.depends_on.iter().map(move |other| (peer.name(), &**other)));
    let graph: DiGraphMap<&str, ()> = edges.collect();
    let ways_back = own.iter().filter_map(|first| astar(&graph, &**first, |at| at == name, |_| 1, |_| 0));
    let (_, way) = ways_back.min()?;
    Some(Problem::cycle(&[&[name], &way[..]].concat()))
}

/// The first dependency that keeps the first batch from starting. Clusters that join after a success have one too.
pub fn wait(facts: &Facts, roster: &Roster) -> Option<Wait> {
    let finished = facts.run().finished_batches;
    let has_begun = roster.with(Place::Started).any(|row| row.batch > Some(finished));
    if has_begun || roster.with(Place::Waiting).next().is_none() || approvals::bypasses(facts, Bypass::Dependency) {
        return None;
    }
    facts.rollout.spec.depends_on.iter().find_map(|name| {
        let peer = facts.peers.iter().find(|peer| peer.name() == name);
        let state = peer.map_or(Some("does not exist".into()), |peer| peer.unfinished(facts.clusters))?;
        Some(Wait::Dependency { name: name.clone(), state })
    })
}
