//! Which clusters are failures of a run, and whether they stop it.

use jiff::{SignedDuration, Timestamp};
use tranche_api::{Readiness, Reason, State};

use super::{
    Facts,
    roster::{Place, Roster, Row},
    rules::Rules,
};

/// How long a cluster may be out of sight before it counts as unhealthy: longer than a restart of its API server.
const UNKNOWN_GRACE: SignedDuration = SignedDuration::from_mins(1);

pub struct Health {
    pub stop: Option<Stop>,
    /// Whether the clusters that were written to would stop the run on their own: the change itself is bad.
    pub stopped_by_the_change: bool,
    /// Whether they would stop it without those whose trouble says nothing of the change.
    pub calls_for_rollback: bool,
    /// When the passing of time alone makes a cluster unhealthy.
    pub changes_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    CanaryFailed(Vec<String>),
    TooManyFailures(usize),
    PreflightFailed(usize),
    PreCacheFailed(usize),
}

impl Health {
    pub fn of(facts: &Facts, roster: &Roster, rules: &Rules) -> Self {
        // Once a run has succeeded its clusters only alert: one dead site must not keep out every cluster that joins.
        let finished = facts.run().finished_batches;
        let started =
            roster.with(Place::Started).filter(|row| row.batch > Some(finished) && is_unhealthy(row, facts.now));
        let is_excused = |row: &Row| row.target.is_some_and(|it| it.spec.pin.was_behind && it.state().is_failure());
        let failures: Vec<&Row> = started.filter(|row| !is_excused(row)).chain(roster.with(Place::Refused)).collect();
        let touched = failures
            .iter()
            .copied()
            .filter(|row| row.place == Place::Started && row.answer().is_some_and(|status| status.touched));
        let blamed: Vec<_> =
            failures.iter().copied().filter(|row| !row.answer().is_some_and(|status| status.blameless)).collect();
        Self {
            calls_for_rollback: stop(&blamed, rules).is_some(),
            stop: stop(&failures, rules),
            stopped_by_the_change: stop(&touched.collect::<Vec<_>>(), rules).is_some(),
            changes_at: roster.rows.iter().filter_map(lost_at).filter(|time| *time > facts.now).min(),
        }
    }
}

fn stop(failures: &[&Row], rules: &Rules) -> Option<Stop> {
    let canaries: Vec<_> = failures.iter().filter(|row| row.canary).map(|row| row.cluster.name().to_owned()).collect();
    match failures.len() {
        number if canaries.is_empty() && number <= rules.max_failures => None,
        number if failures.iter().all(|row| row.cause().reason == Some(Reason::PreCacheFailed)) => {
            Some(Stop::PreCacheFailed(number))
        }
        number if failures.iter().all(|row| row.place == Place::Refused) => Some(Stop::PreflightFailed(number)),
        number if canaries.is_empty() => Some(Stop::TooManyFailures(number)),
        _ => Some(Stop::CanaryFailed(canaries)),
    }
}

/// Whether the cluster failed its turn or a gate, or has been given the revision and does not serve.
pub fn is_unhealthy(row: &Row, now: Timestamp) -> bool {
    let is_lost = || lost_at(row).is_some_and(|time| time <= now);
    match row.state() {
        State::Compliant => row.readiness() == Readiness::NotReady || row.gate.is_some() || is_lost(),
        // The change may be what cut it off. One that is meant to restart it has until its timeout.
        State::InProgress => row.answer().is_some_and(|status| status.touched && !status.rebooting) && is_lost(),
        state => state.is_failure(),
    }
}

fn lost_at(row: &Row) -> Option<Timestamp> {
    row.status()?.unreachable_since.as_ref()?.0.checked_add(UNKNOWN_GRACE).ok()
}
