//! Which clusters a rollout selects, in what order, which are its canaries, and which stage each is in. A selection that is
//! wrong, such as one that names a missing cluster, comes with an error.

use std::collections::{HashMap, HashSet};

use tranche_api::{Action, FleetCluster, Labels, RolloutTarget, Selector, Stage, StageApproval, Strategy};

use crate::rollout::model::{
    facts::RolloutFacts,
    spec_error::{SpecError, SpecFault},
};

pub struct Selection<'a> {
    /// Named canaries in their order, then those of `clusters` in theirs, then the rest by name.
    pub clusters: Vec<Selected<'a>>,
    pub error: Option<SpecError>,
}

pub struct Selected<'a> {
    pub cluster: &'a FleetCluster,
    pub canary: bool,
    /// The index of its stage. For a canary, and a cluster that no stage selects, it is one past the last.
    pub stage: usize,
}

impl<'a> Selection<'a> {
    pub fn new(facts: &RolloutFacts<'a>) -> Self {
        let (spec, strategy) = (&facts.rollout.spec, &facts.rollout.spec.strategy);
        let fleet: HashMap<&str, &FleetCluster> = facts.clusters.iter().map(|found| (found.name(), &**found)).collect();
        let selects = |selector: &Option<Selector>, cluster: &FleetCluster| {
            selector.as_ref().is_some_and(|selector| selector.matches(cluster.labels()))
        };
        let named = |names: &[String]| -> Vec<&FleetCluster> {
            names.iter().filter_map(|name| fleet.get(name.as_str()).copied()).collect()
        };

        let mut by_label: Vec<_> = fleet.values().copied().filter(|it| selects(&spec.cluster_selector, it)).collect();
        sort_by_name(&mut by_label, |cluster| cluster.name());
        let selected: Vec<_> = named(&spec.clusters).into_iter().chain(by_label).collect();
        let mut unplaced: HashSet<&str> = selected.iter().map(|cluster| cluster.name()).collect();
        let strays: Vec<_> =
            strategy.canaries.iter().filter(|name| !unplaced.contains(name.as_str())).cloned().collect();

        let former: HashMap<_, _> =
            facts.targets.iter().filter_map(|it| Some((&*it.spec.cluster, former_stage(strategy, it)?))).collect();
        let place = |cluster: &'a FleetCluster, canary: bool| {
            let is_named = strategy.canaries.iter().any(|name| name == cluster.name());
            // A mistyped label must not take a cluster out of its stage's approval.
            let former =
                former.get(cluster.name()).filter(|_| !is_named && guarded_stage(strategy, cluster.labels()).is_none());
            let canary = canary && former.is_none();
            let stage = strategy.stages.iter().position(|stage| !canary && stage.selects(cluster.labels()));
            Selected { cluster, canary, stage: former.copied().or(stage).unwrap_or(strategy.stages.len()) }
        };
        let canaries = named(&strategy.canaries).into_iter().map(|cluster| place(cluster, true));
        let others = selected.iter().map(|&cluster| place(cluster, selects(&strategy.canary_selector, cluster)));
        let clusters: Vec<_> = canaries.chain(others).filter(|it| unplaced.remove(it.cluster.name())).collect();

        let missing = |names: &'a [String], field| {
            let missing: Vec<_> = names.iter().filter(|name| !fleet.contains_key(name.as_str())).cloned().collect();
            (!missing.is_empty()).then_some(SpecFault::ClustersNotFound { names: missing, field })
        };
        let nothing_selected = || match &spec.cluster_selector {
            Some(selector) if !fleet.is_empty() => SpecFault::NoClusterMatches(selector.to_query()),
            Some(_) | None => SpecFault::EmptyFleet,
        };
        let fault = missing(&spec.clusters, "spec.clusters")
            .or_else(|| clusters.is_empty().then(nothing_selected))
            .or_else(|| missing(&strategy.canaries, "strategy.canaries"))
            .or_else(|| (!strays.is_empty()).then_some(SpecFault::CanaryNotSelected(strays)));
        Self { clusters, error: fault.map(SpecError::from) }
    }
}

/// The index of the stage that these labels put a cluster in, if it needs approval.
pub fn guarded_stage(strategy: &Strategy, labels: &Labels) -> Option<usize> {
    let index = strategy.stages.iter().position(|stage| stage.selects(labels));
    let is_canary = || strategy.canary_selector.as_ref().is_some_and(|selector| selector.matches(labels));
    index.filter(|index| strategy.stages[*index].approval == StageApproval::Required && !is_canary())
}

/// The same, for where a cluster has been since its last turn.
pub fn former_stage(strategy: &Strategy, target: &RolloutTarget) -> Option<usize> {
    let pin = Some(&target.spec.pin).filter(|pin| pin.action == Action::Apply)?;
    let is_it = |stage: &Stage| stage.approval == StageApproval::Required && pin.moved_to.as_ref() == Some(&stage.name);
    strategy.stages.iter().position(is_it).or_else(|| guarded_stage(strategy, &pin.labels))
}

/// Sorts as people do: edge-2 before edge-10.
pub fn sort_by_name<T>(items: &mut [T], name: impl Fn(&T) -> &str) {
    items.sort_by_cached_key(|item| {
        let name = name(item);
        let mut key = Vec::with_capacity(name.len() + 4);
        for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let digits = run.first().is_some_and(u8::is_ascii_digit);
            let zeros = run.iter().take_while(|byte| **byte == b'0').count();
            if digits {
                // A longer number is a larger one.
                key.extend([b'0', u8::try_from(run.len() - zeros).unwrap_or(u8::MAX)]);
            }
            key.extend(run.iter().skip(zeros));
        }
        // What ties, such as edge-2 and edge-02, goes by its bytes.
        key.push(0);
        key.extend(name.as_bytes());
        key
    });
}

/// Whether a rollout selects a cluster.
pub fn selects(spec: &tranche_api::RolloutSpec, cluster: &FleetCluster) -> bool {
    spec.selects(cluster)
}

/// Whether a rollout names a cluster that it selects as a canary.
pub fn is_canary(spec: &tranche_api::RolloutSpec, cluster: &FleetCluster) -> bool {
    spec.strategy.canaries.iter().any(|name| name == cluster.name())
        || spec.strategy.canary_selector.as_ref().is_some_and(|selector| selector.matches(cluster.labels()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["edge-10", "edge-2b", "edge-02", "core", "edge-2", "edge-1-9", "edge", "edge-1-10"];
        super::sort_by_name(&mut names, |name| name);
        assert_eq!(names, ["core", "edge", "edge-1-9", "edge-1-10", "edge-02", "edge-2", "edge-2b", "edge-10"]);
    }
}
