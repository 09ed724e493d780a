//! `preflight`: a revision is applied to each waiting cluster as a dry run, before any cluster is changed. The results are
//! kept in memory only, and after a restart the dry runs are made again.

use tranche_api::{Action, Failure};

use crate::rollout::{
    clusters::{row::RowPhase, table::ClusterTable},
    model::{
        blocker::Blocker,
        facts::{DryRunResult, RolloutFacts},
        plan::DryRuns,
    },
};

#[derive(Default)]
pub struct PreflightReport {
    pub dry_runs: DryRuns,
    /// The rows whose turn would fail, each with why.
    refused: Vec<(usize, Failure)>,
}

pub fn check(facts: &RolloutFacts, table: &ClusterTable) -> PreflightReport {
    let mut report = PreflightReport::default();
    if !facts.rollout.spec.preflight || facts.current().is_none() || facts.is_rolled_back() {
        return report;
    }
    for (index, row) in table.indexed().filter(|(_, row)| row.phase == RowPhase::Waiting && row.action == Action::Apply)
    {
        let name = row.cluster.name();
        match (&row.rendered.trouble, facts.preflight.get(name).filter(|result| result.digest == row.rendered.digest)) {
            (Some(failure), _) => report.refused.push((index, failure.clone())),
            (None, Some(DryRunResult { refusal: Some(refusal), .. })) => {
                report.refused.push((index, refusal.clone()));
                report.dry_runs.refused.push(name.to_owned());
            }
            (None, Some(DryRunResult { refusal: None, .. })) => {}
            (None, None) => report.dry_runs.due.push(name.to_owned()),
        }
    }
    report
}

impl PreflightReport {
    /// Takes the clusters that would fail out of the queue.
    pub fn mark(&self, table: &mut ClusterTable) {
        for (index, refusal) in &self.refused {
            (table.rows[*index].phase, table.rows[*index].refusal) = (RowPhase::Refused, Some(refusal.clone()));
        }
    }

    pub fn blocker(&self) -> Option<Blocker> {
        (!self.dry_runs.due.is_empty()).then_some(Blocker::Preflight)
    }
}
