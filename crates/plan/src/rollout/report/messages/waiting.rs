//! The `Ready` reason and message for each [`Blocker`]: what the rollout waits for, until when, and the command that would move
//! it.

use std::collections::BTreeMap;

use tranche_api::{REMOVAL_STAGE, RevisionHead, count, some_names};

use super::{
    clusters, fleet,
    phrases::{StatusParts, command, emergency, names},
};
use crate::rollout::{
    assess::assessment::Assessment,
    clusters::{joiners, row::RowPhase, table::ClusterTable},
    model::{
        approvals::{ApprovalState, idle_state, lacking},
        blocker::{Blocker, DependencyState},
        facts::RolloutFacts,
    },
};

pub fn blocker(
    facts: &RolloutFacts,
    assessment: &Assessment,
    parts: &StatusParts,
    blocker: &Blocker,
) -> (&'static str, String) {
    let (table, not_started) = (&assessment.table, parts.not_started());
    match blocker {
        Blocker::Suspended => (
            "Suspended",
            format!(
                "Suspended{}, with {not_started} to go. To go on: {}",
                parts.at_batch(),
                command(facts, "resume", "")
            ),
        ),
        Blocker::Preflight => ("Preflight", format!("Trying the revision on {not_started}, as a dry run.")),
        Blocker::Dependency { name, state } => {
            let state = match state {
                DependencyState::Missing => "does not exist".into(),
                DependencyState::NotBegun => "has not begun".into(),
                DependencyState::Outdated => "has a change still to roll out".into(),
                DependencyState::InPhase(phase) => format!("is {phase}"),
            };
            (
                WAITING_FOR_DEPENDENCY,
                format!("Waiting for the rollout {name} to succeed: it {state}. {}", emergency(facts)),
            )
        }
        Blocker::PreCache => ("PreCaching", pre_caching(table)),
        Blocker::Unverified => ("Progressing", "Checking the clusters again after the operator's start.".into()),
        Blocker::Frozen { freezes, .. } => ("Frozen", fleet::frozen(facts, assessment.state.turn_kind(), freezes)),
        Blocker::Budget(refusal) => (WAITING_FOR_BUDGET, fleet::no_place(facts, assessment, refusal)),
        Blocker::Approval { stage } => {
            ("WaitingForApproval", format!("The stage {stage} needs an approval.{}", how_to_approve(facts, stage)))
        }
        Blocker::Window { opens } => {
            let batch = assessment.schedule.next(table).map(|(batch, _)| batch.number);
            let clusters = names(table.with(RowPhase::Waiting).filter(|row| row.batch == batch));
            let when =
                opens.map_or("None in sight is long enough".into(), |opens| format!("The next opens at {opens}"));
            ("WaitingForWindow", format!("Waiting for a window for {clusters}. {when}. {}", emergency(facts)))
        }
        Blocker::Images => (
            "Progressing",
            format!("{}: the next clusters lack their images. {}", parts.batch_title(), pre_caching(table)),
        ),
        Blocker::RemovalApproval { clusters, too_many } => {
            let why = match too_many {
                true => format!("maxRemovals is {}", facts.strategy().max_removals),
                false => "their stage needs approval".to_owned(),
            };
            let message = format!(
                "Objects would be removed from {} ({}), and {why}. If that is a mistake, select them again.{}",
                count(clusters.len(), "deselected cluster"),
                some_names(clusters),
                how_to_approve(facts, REMOVAL_STAGE),
            );
            ("WaitingForApproval", message)
        }
        Blocker::RemovalsSettling { .. } => ("Settling", "Waiting for the selection to be quiet.".into()),
    }
}

pub const WAITING_FOR_BUDGET: &str = "WaitingForBudget";
pub const WAITING_FOR_DEPENDENCY: &str = "WaitingForDependency";

/// With a space before it.
fn how_to_approve(facts: &RolloutFacts, stage: &str) -> String {
    let mut of_stage = facts.approvals.iter().filter(|approval| approval.spec.stage == stage);
    let other = of_stage.find(|approval| idle_state(facts, approval) == ApprovalState::OtherDigest).map(|approval| {
        let name = approval.metadata.name.as_deref().unwrap_or_default();
        format!(" RolloutApproval {name} is for another digest, {}.", approval.spec.digest)
    });
    let digest = facts.current().map_or("", |current| &current.head.digest);
    let spec = format!("{{rollout: {}, digest: \"{digest}\", stage: {stage}}}", facts.name());
    let run = command(facts, "approve", &format!(" --stage {stage}"));
    format!("{} Create a RolloutApproval with spec: {spec}, or run: {run}", other.unwrap_or_default())
}

/// A sentence on the clusters that cannot have the stable revision without an approval, with a space before it.
pub fn unapproved_joiners(facts: &RolloutFacts, table: &ClusterTable) -> String {
    let Some(RevisionHead { number, digest, .. }) = facts.stable().map(|stable| stable.head) else {
        return String::new();
    };
    let mut by_stage = BTreeMap::<_, Vec<_>>::new();
    for row in joiners::waiting(facts, table).into_iter().map(|(index, _)| &table.rows[index]) {
        lacking(facts, *number, row.stage).inspect(|stage| by_stage.entry(*stage).or_default().push(row));
    }
    let Some((stage, rows)) = by_stage.pop_first() else { return String::new() };
    format!(
        " To give revision {number} to {} meanwhile, create a RolloutApproval with spec: {{rollout: {}, digest: \"{digest}\", \
         stage: {stage}}}.",
        names(rows),
        facts.name(),
    )
}

fn pre_caching(table: &ClusterTable) -> String {
    let left = count(table.rows.iter().filter(|row| row.awaits_images()).count(), "cluster");
    let pulling = || table.rows.iter().filter(|row| row.is_pulling());
    let detail = pulling().find_map(|row| Some((row.cluster.name(), clusters::pull(row.pre_cache.as_ref()?).message?)));
    match detail {
        Some((name, message)) => {
            format!("Pulling images on {}, with {left} to go. {name}: {message}.", names(pulling()))
        }
        None => format!("Pulling images, with {left} to go."),
    }
}
