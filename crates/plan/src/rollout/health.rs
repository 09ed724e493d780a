//! Which clusters are failures of a run, and whether they stop it.

use jiff::{SignedDuration, Timestamp};
use tranche_api::{Readiness, Reason, State};

use super::{
    RolloutFacts,
    rules::ResolvedStrategy,
    table::{ClusterRow, ClusterTable, RowPhase},
};

/// How long a cluster may be out of sight before it counts as unhealthy: longer than a restart of its API server.
const UNKNOWN_GRACE: SignedDuration = SignedDuration::from_mins(1);

pub struct Health {
    pub stop: Option<HaltReason>,
    /// Whether the clusters that were written to would stop the run on their own: the change itself is bad.
    pub stopped_by_the_change: bool,
    /// Whether they would stop it without those whose trouble says nothing of the change.
    pub calls_for_rollback: bool,
    /// When the passing of time alone makes a cluster unhealthy.
    pub changes_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HaltReason {
    CanaryFailed(Vec<String>),
    TooManyFailures(usize),
    PreflightFailed(usize),
    PreCacheFailed(usize),
}

impl Health {
    pub fn new(facts: &RolloutFacts, table: &ClusterTable, rules: &ResolvedStrategy) -> Self {
        // Once a run has succeeded its clusters only alert: one dead site must not keep out every cluster that joins.
        let finished = facts.run().finished_batches;
        let started =
            table.with(RowPhase::Started).filter(|row| row.batch > Some(finished) && is_unhealthy(row, facts.now));
        let is_excused =
            |row: &ClusterRow| row.target.is_some_and(|it| it.spec.pin.was_behind && it.state().is_failure());
        let failures: Vec<&ClusterRow> =
            started.filter(|row| !is_excused(row)).chain(table.with(RowPhase::Refused)).collect();
        let touched = failures
            .iter()
            .copied()
            .filter(|row| row.place == RowPhase::Started && row.answer().is_some_and(|status| status.touched));
        let blamed: Vec<_> =
            failures.iter().copied().filter(|row| !row.answer().is_some_and(|status| status.blameless)).collect();
        Self {
            calls_for_rollback: stop(&blamed, rules).is_some(),
            stop: stop(&failures, rules),
            stopped_by_the_change: stop(&touched.collect::<Vec<_>>(), rules).is_some(),
            changes_at: table.rows.iter().filter_map(lost_at).filter(|time| *time > facts.now).min(),
        }
    }
}

fn stop(failures: &[&ClusterRow], rules: &ResolvedStrategy) -> Option<HaltReason> {
    let canaries: Vec<_> = failures.iter().filter(|row| row.canary).map(|row| row.cluster.name().to_owned()).collect();
    match failures.len() {
        number if canaries.is_empty() && number <= rules.max_failures => None,
        number if failures.iter().all(|row| row.cause().reason == Some(Reason::PreCacheFailed)) => {
            Some(HaltReason::PreCacheFailed(number))
        }
        number if failures.iter().all(|row| row.place == RowPhase::Refused) => {
            Some(HaltReason::PreflightFailed(number))
        }
        number if canaries.is_empty() => Some(HaltReason::TooManyFailures(number)),
        _ => Some(HaltReason::CanaryFailed(canaries)),
    }
}

/// Whether the cluster failed its turn or a gate, or has been given the revision and does not serve.
pub fn is_unhealthy(row: &ClusterRow, now: Timestamp) -> bool {
    let is_lost = || lost_at(row).is_some_and(|time| time <= now);
    match row.state() {
        State::Compliant => row.readiness() == Readiness::NotReady || row.gate.is_some() || is_lost(),
        // The change may be what cut it off. One that is meant to restart it has until its timeout.
        State::InProgress => row.answer().is_some_and(|status| status.touched && !status.rebooting) && is_lost(),
        state => state.is_failure(),
    }
}

fn lost_at(row: &ClusterRow) -> Option<Timestamp> {
    row.status()?.unreachable_since.as_ref()?.0.checked_add(UNKNOWN_GRACE).ok()
}
