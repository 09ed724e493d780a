//! The reason and the message of a rollout's `Ready` condition, for each of its states. A message says where the rollout is, why,
//! and what to do next.

use tranche_api::{OnFailure, Reason, count, some_names};

use super::{
    fleet,
    phrases::{StatusParts, command, largest_cause},
    progress, revisions, rollback, spec_error, waiting,
};
use crate::rollout::{
    assess::assessment::Assessment,
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{
        blocker::TurnKind,
        facts::RolloutFacts,
        state::{HaltReason, REQUESTED, RolloutState},
    },
};

pub fn reason_and_message<'s>(
    facts: &'s RolloutFacts,
    assessment: &'s Assessment,
    parts: &StatusParts,
) -> (&'s str, String) {
    let (reason, message) = of_state(facts, assessment, parts);
    let held = assessment.held.as_ref().filter(|_| assessment.state.blocker().is_none());
    let notes = [
        held.map(|blocker| format!(" {}", waiting::blocker(facts, assessment, parts, blocker).1)),
        assessment.queued.as_ref().map(|new| {
            let now = command(facts, "supersede", "");
            format!(" Queued until this run has ended: {}. To start it now: {now}", revisions::cause(new))
        }),
        fleet::lost_source(facts),
    ];
    (
        reason,
        notes.into_iter().flatten().fold(message, |so_far, note| format!("{}.{note}", so_far.trim_end_matches('.'))),
    )
}

fn of_state<'s>(facts: &'s RolloutFacts, assessment: &'s Assessment, parts: &StatusParts) -> (&'s str, String) {
    let Assessment { table, strategy, .. } = assessment;
    match &assessment.state {
        RolloutState::Settling { error, .. } => {
            let so_far = error
                .as_ref()
                .map(|error| format!(" As they stand: {}.", spec_error::message(error)))
                .unwrap_or_default();
            ("Settling", format!("Waiting for the inputs to be quiet for {}.{so_far}", facts.strategy().settle))
        }
        RolloutState::Invalid(error) if error.is_pending() => (error.reason(), spec_error::message(error)),
        RolloutState::Invalid(error) => {
            (error.reason(), format!("Halted: {}.", spec_error::message(error).trim_end_matches('.')))
        }
        RolloutState::Waiting(blocker) => waiting::blocker(facts, assessment, parts, blocker),
        RolloutState::Progressing => progress::progressing(facts, assessment, parts),
        RolloutState::Halted(halt) => (halt.reason(), halted(facts, table, parts, halt)),
        RolloutState::TimedOut => ("TimedOut", timed_out(facts, parts)),
        RolloutState::Succeeded => progress::succeeded(facts, table, strategy, parts),
        RolloutState::Holding => {
            (facts.hold().map_or(REQUESTED, |hold| &hold.reason), rollback::holding(facts, table, strategy, parts))
        }
        RolloutState::RollingBack(progress) => {
            (&progress.rollback.reason, rollback::rolling_back(facts, table, progress))
        }
        RolloutState::RolledBack(progress) => {
            (&progress.rollback.reason, rollback::rolled_back(facts, table, progress))
        }
        RolloutState::Deleting { left, turn } => {
            ("Deleting", deleting(facts, table, left, *turn) + &largest_cause(parts.failures))
        }
    }
}

/// What has halted a run, as part of a sentence.
pub fn halt_cause(facts: &RolloutFacts, halt: &HaltReason) -> String {
    match halt {
        HaltReason::CanaryFailed(names) => format!("the canary {} failed", some_names(names)),
        HaltReason::PreflightFailed(number) => format!("preflight found that {} would fail", count(*number, "cluster")),
        HaltReason::PreCacheFailed(number) => format!("{} could not pull an image", count(*number, "cluster")),
        HaltReason::GateInconclusive(names) => format!("a check could not run on {}", some_names(names)),
        HaltReason::TooManyFailures(number) => {
            format!("{} failed, and maxFailures is {}", count(*number, "cluster"), facts.strategy().max_failures)
        }
    }
}

fn halted(facts: &RolloutFacts, table: &ClusterTable, parts: &StatusParts, halt: &HaltReason) -> String {
    let (at, what, cause) = (parts.at_batch(), halt_cause(facts, halt), largest_cause(parts.failures));
    let retry = command(facts, "retry", "");
    let is_final = |row: &ClusterRow| {
        let is_stored = row.gate.as_ref().is_some_and(|failure| failure.lasting);
        is_stored || (row.state().is_failure() && row.cause().reason.is_some_and(Reason::is_of_a_gate))
    };
    // Such a gate is not asked again by itself.
    let needs_retry = table.with(RowPhase::Started).any(is_final);
    let faulty = match parts.failures.first() {
        Some(group) if group.override_.is_some() => "override",
        Some(group) if group.reason == Reason::GateFailed => "policy, the cluster or the gate",
        Some(group) if group.reason == Reason::PreCacheFailed => "image, or what keeps it from being pulled",
        Some(_) | None => "policy or the cluster",
    };
    let advice = match halt {
        HaltReason::GateInconclusive(_) => {
            let advice = if needs_retry { format!("then run: {retry}") } else { "and the rollout goes on.".into() };
            return format!(
                "Halted{at}: {what}.{cause} Nothing is rolled back for this. Fix the gate or what it needs, {advice}"
            );
        }
        HaltReason::PreflightFailed(_) => ".".into(),
        HaltReason::CanaryFailed(_) | HaltReason::TooManyFailures(_) if needs_retry => {
            return format!(
                "Halted{at}: {what}.{cause} Fix the policy or the gate, and the rollout goes on. To ask again: {retry}"
            );
        }
        HaltReason::PreCacheFailed(_) => format!(". To try again at once: {retry}"),
        HaltReason::CanaryFailed(_) | HaltReason::TooManyFailures(_) => way_out(facts, table),
    };
    let joining = waiting::unapproved_joiners(facts, table);
    format!("Halted{at}: {what}.{cause}{joining} Fix the {faulty}, and the rollout goes on{advice}")
}

/// The end of a sentence on failed turns.
fn way_out(facts: &RolloutFacts, table: &ClusterTable) -> String {
    if facts.status.stable_revision.is_some_and(|stable| stable < table.revision) {
        format!(", or run: {}", command(facts, "rollback", ""))
    } else if facts.strategy().on_failure == OnFailure::Rollback {
        ": there is no earlier stable revision to roll back to.".into()
    } else if table.rows.iter().any(|row| row.state().is_failure()) {
        format!(", or run: {}", command(facts, "retry", ""))
    } else {
        ".".into()
    }
}

fn timed_out(facts: &RolloutFacts, parts: &StatusParts) -> String {
    let timeout = facts.strategy().timeout.as_ref().map(ToString::to_string).unwrap_or_default();
    let (at, not_started, cause) = (parts.at_batch(), parts.not_started(), largest_cause(parts.failures));
    let advice = format!("Raise strategy.timeout to go on, or run: {}", command(facts, "retry", ""));
    format!("Timed out{at} after {timeout}, with {not_started} not started.{cause} {advice}")
}

fn deleting(facts: &RolloutFacts, table: &ClusterTable, left: &[String], turn: TurnKind) -> String {
    let left = format!("{} ({})", count(left.len(), "cluster"), some_names(left));
    if turn == TurnKind::Release {
        format!("Letting go of the objects on {left}.")
    } else if facts.rollout.spec.suspend {
        format!("Objects are still to be removed from {left}. Set spec.suspend to false to go on.")
    } else if table.has_work() {
        format!("Removing the objects from {left}.")
    } else {
        format!("Objects could not be removed from {left}. To leave them there, set spec.deletionPolicy to Orphan.")
    }
}
