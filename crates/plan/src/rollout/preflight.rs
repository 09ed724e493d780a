//! Trying a revision on the waiting clusters before any is changed. The verdicts are not stored: after a restart they
//! are asked for again.

use tranche_api::{Action, Failure};

use super::{
    RolloutFacts,
    table::{ClusterTable, RowPhase},
};

/// What one cluster said to a dry run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DryRunResult {
    /// The digest of what was tried.
    pub digest: String,
    /// Its refusal. `None` if it took everything, or did not answer.
    pub refusal: Option<Failure>,
}

/// The clusters to try.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DryRuns {
    /// Those with no verdict. No cluster starts until they have one.
    pub due: Vec<String>,
    /// Those that refused, to be asked again after a while.
    pub refused: Vec<String>,
}

/// Takes the clusters that refuse out of the queue, and says which are to be tried.
pub fn judge(facts: &RolloutFacts, table: &mut ClusterTable) -> DryRuns {
    let mut trials = DryRuns::default();
    let on = facts.rollout.spec.preflight && facts.current().is_some() && !facts.is_rolled_back();
    for row in table.rows.iter_mut().filter(|row| on && row.place == RowPhase::Waiting && row.action == Action::Apply) {
        let name = row.cluster.name();
        match (&row.holding.trouble, facts.preflight.get(name).filter(|verdict| verdict.digest == row.holding.digest)) {
            (Some(failure), _) => row.refusal = Some(failure.clone()),
            (None, Some(verdict)) => {
                row.refusal.clone_from(&verdict.refusal);
                trials.refused.extend(verdict.refusal.as_ref().map(|_| name.to_owned()));
            }
            (None, None) => trials.due.push(name.to_owned()),
        }
        if row.refusal.is_some() {
            row.place = RowPhase::Refused;
        }
    }
    trials
}
