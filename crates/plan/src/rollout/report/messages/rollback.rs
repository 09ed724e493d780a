//! The words for a rollback: how far it has got, what it has left, and whether it has reached every cluster.

use tranche_api::{ConditionStatus, count, one_line, some_names};

use super::{
    clusters,
    phrases::{StatusParts, command, largest_cause, names},
    progress::{succeeded, under_way},
    waiting::unapproved_joiners,
};
use crate::rollout::{
    assess::completeness::{Completeness, Shortfall},
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{
        facts::{RevisionRef, RolloutFacts},
        state::RollbackProgress,
    },
    revision::hold,
    spec::strategy::ResolvedStrategy,
};

fn from_and_to(
    facts: &RolloutFacts,
    table: &ClusterTable,
    RollbackProgress { rollback, .. }: &RollbackProgress,
) -> String {
    let to = facts.status.stable_revision.unwrap_or_default();
    let failures: Vec<_> = rollback.failures.iter().map(|group| clusters::as_it_stands(group.clone(), table)).collect();
    format!("from revision {} to {to}: {}.{}", table.revision, rollback.cause, largest_cause(&failures))
}

pub fn rolling_back(facts: &RolloutFacts, table: &ClusterTable, progress: &RollbackProgress) -> String {
    let left = count(progress.left.saturating_sub(table.with(RowPhase::Starting).count()), "cluster");
    let next = match under_way(facts, table) {
        Some(_) | None if facts.rollout.spec.suspend => {
            format!("It is suspended, with {left} to go. To go on: {}", command(facts, "resume", ""))
        }
        Some(under_way) => format!("With {left} to go, waiting for {under_way}"),
        None if progress.left == 0 => {
            let other = command(facts, "rollback", " --to N");
            format!(
                "Waiting to read that revision, for {}. If it is gone, name another: {other}",
                some_names(&progress.stranded)
            )
        }
        None => format!("Waiting for a place for {left}."),
    };
    format!("Rolling back {} {next}", from_and_to(facts, table, progress))
}

pub fn rolled_back(facts: &RolloutFacts, table: &ClusterTable, progress: &RollbackProgress) -> String {
    let mut message = format!("Rolled back {}", from_and_to(facts, table, progress));
    let failed = names(table.with(RowPhase::Returning).filter(|row| row.state().is_failure()));
    if !failed.is_empty() {
        message += &format!(" The rollback itself has not succeeded on {failed}, and is still being tried.");
    }
    if !progress.away.is_empty() {
        message += &format!(" Suspended or offline, and rolled back on their return: {}.", some_names(&progress.away));
    }
    let mut pins = table.with(RowPhase::Returning).filter_map(|row| row.target).map(|target| &target.spec.pin);
    if let Some(pin) = pins.find(|pin| !pin.frozen.is_empty()) {
        message += &format!(" Left as it was, by rollback: Never: {}.", some_names(&pin.frozen));
    }
    message += &withheld(facts, facts.stable());
    message += &unapproved_joiners(facts, table);
    format!("{message} Change a policy, or run: {}", command(facts, "retry", ""))
}

pub fn holding(facts: &RolloutFacts, table: &ClusterTable, strategy: &ResolvedStrategy, parts: &StatusParts) -> String {
    let hold = facts.hold();
    let what = hold.map(|hold| match hold.forced {
        true => {
            format!("Revision {} has been rolled back by force, to the policies of {}.", hold.revision, hold.content_of)
        }
        false => {
            format!(
                "Revision {} stays rolled back, and later changes of labels or variables have been applied.",
                hold.revision
            )
        }
    });
    let (_, how_far) = succeeded(facts, table, strategy, parts);
    let (what, withheld) = (what.unwrap_or_default(), withheld(facts, facts.current()));
    format!("{what} {how_far}{withheld} Change a policy, or run: {}", command(facts, "retry", ""))
}

/// A sentence on the labels and variables that were rolled back, with a space before it.
fn withheld(facts: &RolloutFacts, base: Option<&RevisionRef>) -> String {
    let names = some_names(base.map(|base| hold::withheld_from(facts, base)).unwrap_or_default());
    if names.is_empty() { names } else { format!(" The new labels or variables of {names} were rolled back too.") }
}

/// How many clusters have their cause given.
const MAX_CAUSES: usize = 3;

/// The status, reason and message of the `RollbackComplete` condition.
pub fn completeness(completeness: &Completeness) -> (ConditionStatus, &'static str, String) {
    let behind = match completeness {
        Completeness::UnderWay => {
            return (ConditionStatus::Unknown, "RollingBack", "Clusters are still to go back.".into());
        }
        Completeness::Ended(behind) if behind.is_empty() => {
            return (ConditionStatus::True, "Complete", "Every cluster has gone back.".into());
        }
        Completeness::Ended(behind) => behind,
    };
    let cause = |(row, why): &(&ClusterRow, Shortfall)| {
        format!(" {}: {}.", row.cluster.name(), one_line(&shortfall(row, *why), 280))
    };
    let causes: String = behind.iter().take(MAX_CAUSES).map(cause).collect();
    let (how_many, names) = (count(behind.len(), "cluster"), names(behind.iter().map(|(row, _)| *row)));
    (ConditionStatus::False, "Incomplete", format!("The rollback is incomplete on {how_many} ({names}).{causes}"))
}

fn shortfall(row: &ClusterRow, shortfall: Shortfall) -> String {
    match shortfall {
        Shortfall::Turn => {
            clusters::explanation(row).unwrap_or("it waits for its turn").trim_end_matches('.').to_owned()
        }
        Shortfall::LeftChanged => {
            let names = some_names(row.status().into_iter().flat_map(|status| &status.left_changed));
            let advice =
                "it was there before the rollout took it, so its earlier values are not known. Put them into a policy";
            format!("{names} stays as it was changed: {advice}")
        }
        Shortfall::Stranded => "the revision to go back to cannot be read".to_owned(),
    }
}
