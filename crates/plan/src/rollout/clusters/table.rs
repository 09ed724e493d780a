//! The table of a run's clusters, with one row for each. It is worked out afresh from the targets in every pass, so the
//! operator keeps no list of its own that a restart could lose.

use std::{collections::HashMap, sync::Arc};

use tranche_api::{Action, RolloutTarget, State};

use super::row::{ClusterRow, RowPhase};
use crate::rollout::{
    model::{facts::RolloutFacts, gate_answers},
    spec::selection::{Selection, sort_by_name},
};

pub struct ClusterTable<'a> {
    /// The revision of the run; 0 before the first.
    pub revision: u64,
    pub rows: Vec<ClusterRow<'a>>,
}

impl<'a> ClusterTable<'a> {
    /// The selected clusters, each to be given the current revision; then those that are to be emptied.
    pub fn for_run(facts: &RolloutFacts<'a>, selection: &Selection<'a>) -> Self {
        let (revision, current) = (facts.last_number(), facts.current());
        let run = facts.run();
        let mut targets: HashMap<_, _> =
            facts.targets.iter().map(|target| (&*target.spec.cluster, &**target)).collect();
        let rows = selection.clusters.iter().map(|selected| {
            let holding =
                current.map(|current| (current.render)(facts.cluster_values(selected.cluster))).unwrap_or_default();
            let target = targets.remove(selected.cluster.name());
            let mut row = ClusterRow::new(selected.cluster, target, Action::Apply, holding, revision);
            row.stage = selected.stage;
            row.is_held = current.is_some_and(|current| current.head.hold.is_some());
            if row.phase != RowPhase::Started {
                row.canary = selected.canary;
            }
            if row.phase == RowPhase::Waiting && current.is_some() && row.needs_nothing() {
                row.phase = RowPhase::Unaffected;
            }
            row
        });
        let mut rows: Vec<_> = rows.collect();
        // A selection that is wrong deselects nobody.
        if !targets.is_empty() && selection.error.is_none() {
            let selected = rows.len();
            let deselected =
                facts.clusters.iter().filter_map(|cluster| Some((&**cluster, *targets.get(cluster.name())?)));
            let holding = deselected.filter(|(_, it)| {
                it.spec.pin.action != Action::Remove || it.state() != State::Compliant || it.holds_undo()
            });
            rows.extend(
                holding
                    .map(|(cluster, it)| ClusterRow::new(cluster, Some(it), Action::Remove, Arc::default(), revision)),
            );
            sort_by_name(&mut rows[selected..], |row| row.cluster.name());
        }
        for row in &mut rows {
            row.stage = row.stage.min(facts.strategy().stages.len());
            let Some(target) = row.target.filter(|_| row.phase != RowPhase::Suspended) else { continue };
            let pin = &target.spec.pin;
            if run.rollback.is_some() && pin.rolls_back.as_ref().is_some_and(|undone| undone.revision == revision) {
                row.phase = RowPhase::Returning;
            } else if row.phase == RowPhase::Started
                && target.state().is_failure()
                && (pin.retries < run.retries || gate_answers::is_stopped_by_a_former_gate(facts, target))
            {
                (row.phase, row.is_retry, row.batch, row.started_at) = (RowPhase::Waiting, true, None, None);
            } else if row.phase == RowPhase::Started && pin.soaking && run.rollback.is_none() {
                row.gate = gate_answers::soak_failure(facts, target);
            }
        }
        Self { revision, rows }
    }

    pub fn with(&self, phase: RowPhase) -> impl Iterator<Item = &ClusterRow<'a>> {
        self.rows.iter().filter(move |row| row.phase == phase)
    }

    /// Every cluster that has a target, selected or not, for a deleted rollout. A deleted FleetCluster cannot be reached, and
    /// keeps its objects.
    pub fn for_deletion(facts: &RolloutFacts<'a>, action: Action) -> Self {
        let fleet: HashMap<_, _> = facts.clusters.iter().map(|cluster| (cluster.name(), &**cluster)).collect();
        let revision = facts.last_number();
        let row = |target: &'a Arc<RolloutTarget>| {
            Some(ClusterRow::new(fleet.get(&*target.spec.cluster)?, Some(&**target), action, Arc::default(), revision))
        };
        let mut rows: Vec<_> = facts.targets.iter().filter_map(row).collect();
        sort_by_name(&mut rows, |row| row.cluster.name());
        Self { revision, rows }
    }

    /// The rows, each with its index.
    pub fn indexed(&self) -> impl Iterator<Item = (usize, &ClusterRow<'a>)> {
        self.rows.iter().enumerate()
    }

    /// Whether a batch has started since the run began, or last succeeded.
    pub fn has_begun(&self, facts: &RolloutFacts) -> bool {
        let (finished, reported) =
            (facts.run().finished_batches, facts.same_run().and_then(|status| status.batch.as_ref()));
        reported.is_some_and(|batch| batch.current > finished)
            || self.with(RowPhase::Started).any(|row| row.batch > Some(finished))
    }

    /// Whether a cluster is under way, soaking, or still to come.
    pub fn has_work(&self) -> bool {
        self.rows.iter().any(|row| row.state() == State::NotApplied || row.is_active())
    }
}
