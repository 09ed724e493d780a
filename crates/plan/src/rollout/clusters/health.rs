//! Which clusters count as failures of a run, and whether they halt it or call for a rollback. One failed canary halts a run,
//! and so do more failures than `maxFailures`.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use tranche_api::{FailureGroup, Readiness, Reason, one_line};

use super::{
    row::{ClusterRow, RowPhase},
    table::ClusterTable,
};
use crate::{
    limits::MESSAGE_BYTES,
    rollout::{
        model::{facts::RolloutFacts, state::HaltReason},
        spec::strategy::ResolvedStrategy,
    },
};

#[derive(Default)]
pub struct Health {
    pub halt: Option<HaltReason>,
    /// Whether the clusters that were written to would stop the run on their own: the change itself is bad.
    pub is_halted_by_the_change: bool,
    /// Whether they would stop it without those whose failure says nothing of the change.
    pub calls_for_rollback: bool,
    /// When the passing of time alone makes a cluster unhealthy.
    pub changes_at: Option<Timestamp>,
}

impl Health {
    pub fn new(facts: &RolloutFacts, table: &ClusterTable, strategy: &ResolvedStrategy) -> Self {
        // Once a run has succeeded its clusters only alert: one dead site must not keep out every cluster that joins.
        let finished = facts.run().finished_batches;
        let started =
            table.with(RowPhase::Started).filter(|row| row.batch > Some(finished) && row.is_unhealthy(facts.now));
        let is_excused = |row: &ClusterRow| {
            row.target.is_some_and(|it| it.spec.pin.was_behind && it.state().is_failure())
                && !is_only_unchecked(row, facts.now)
        };
        let failures = started.filter(|row| !is_excused(row)).chain(table.with(RowPhase::Refused));
        // A check that cannot run says nothing of the change, and `maxFailures` is no leave to go on without it.
        let (unchecked, failures): (Vec<_>, Vec<_>) = failures.partition(|row| is_only_unchecked(row, facts.now));
        let unchecked: Vec<_> = unchecked.iter().map(|row| row.cluster.name().to_owned()).collect();
        let touched = failures
            .iter()
            .copied()
            .filter(|row| row.phase == RowPhase::Started && row.answer().is_some_and(|status| status.touched));
        let blamed: Vec<_> =
            failures.iter().copied().filter(|row| !row.answer().is_some_and(|status| status.blameless)).collect();
        Self {
            calls_for_rollback: halt_reason(&blamed, strategy).is_some(),
            halt: halt_reason(&failures, strategy)
                .or((!unchecked.is_empty()).then_some(HaltReason::GateInconclusive(unchecked))),
            is_halted_by_the_change: halt_reason(&touched.collect::<Vec<_>>(), strategy).is_some(),
            changes_at: table.rows.iter().filter_map(ClusterRow::lost_at).filter(|time| *time > facts.now).min(),
        }
    }
}

/// Whether all that is wrong with a cluster is that a gate could not run.
fn is_only_unchecked(row: &ClusterRow, now: Timestamp) -> bool {
    let is_down = row.readiness() == Readiness::NotReady || row.lost_at().is_some_and(|time| time <= now);
    row.cause().reason == Some(Reason::GateInconclusive) && !(row.gate.is_some() && is_down)
}

fn halt_reason(failures: &[&ClusterRow], strategy: &ResolvedStrategy) -> Option<HaltReason> {
    let canaries: Vec<_> = failures.iter().filter(|row| row.canary).map(|row| row.cluster.name().to_owned()).collect();
    match failures.len() {
        number if canaries.is_empty() && number <= strategy.max_failures => None,
        number if failures.iter().all(|row| row.cause().reason == Some(Reason::PreCacheFailed)) => {
            Some(HaltReason::PreCacheFailed(number))
        }
        number if failures.iter().all(|row| row.phase == RowPhase::Refused) => {
            Some(HaltReason::PreflightFailed(number))
        }
        number if canaries.is_empty() => Some(HaltReason::TooManyFailures(number)),
        _ => Some(HaltReason::CanaryFailed(canaries)),
    }
}

pub const MAX_GROUPS: usize = 10;
const MAX_NAMES: usize = 10;

/// The failing clusters, grouped by cause, the largest group first.
pub fn failure_groups(failing: &[&ClusterRow]) -> Vec<FailureGroup> {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    failing.iter().for_each(|row| groups.entry(row.cause()).or_default().push(row.cluster.name()));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, clusters)| Reverse(clusters.len()));
    (groups.into_iter().take(MAX_GROUPS))
        .map(|(cause, clusters)| FailureGroup {
            reason: cause.reason.unwrap_or(Reason::NotReady),
            message: one_line(cause.message.unwrap_or_default(), MESSAGE_BYTES),
            policy: cause.policy.map(str::to_owned),
            override_: cause.override_.map(str::to_owned),
            count: clusters.len() as u32,
            clusters: clusters.into_iter().take(MAX_NAMES).map(str::to_owned).collect(),
        })
        .collect()
}

/// Whether more clusters are unhealthy than `maxFailures` allows. After a run has succeeded, that only alerts.
pub fn is_past_budget(facts: &RolloutFacts, table: &ClusterTable, strategy: &ResolvedStrategy) -> bool {
    table.rows.iter().filter(|row| row.is_unhealthy(facts.now)).count() > strategy.max_failures
}
