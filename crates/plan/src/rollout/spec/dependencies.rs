//! Finds rollouts that wait for each other in a circle, through `dependsOn` or `promoteFrom`. None of them would ever start.

use petgraph::{algo::astar, graphmap::DiGraphMap};
use tranche_api::RolloutSpec;

use crate::rollout::model::{
    facts::RolloutFacts,
    spec_error::{SpecError, SpecFault},
};

fn awaited(spec: &RolloutSpec) -> impl Iterator<Item = &str> {
    spec.depends_on.iter().chain(spec.promote_from.as_ref().map(|source| &source.rollout)).map(String::as_str)
}

/// The cycle that leads from this rollout back to it, if there is one.
pub fn cycle(facts: &RolloutFacts) -> Option<SpecError> {
    let (name, own) = (facts.name(), Vec::from_iter(awaited(&facts.rollout.spec)));
    let peers = facts.peers.iter().filter(|peer| peer.name() != name && !own.is_empty());
    let edges = peers.flat_map(|peer| awaited(&peer.rollout.spec).map(move |other| (peer.name(), other)));
    let graph: DiGraphMap<&str, ()> = edges.collect();
    let ways_back = own.iter().filter_map(|first| astar(&graph, *first, |at| at == name, |_| 1, |_| 0));
    let (_, way) = ways_back.min()?;
    Some(SpecFault::DependencyCycle([name].into_iter().chain(way).map(str::to_owned).collect()).into())
}
