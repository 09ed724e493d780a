//! The message in a RolloutApproval's status: what it lets through, or why it lets nothing through.

use tranche_api::{Bypass, REMOVAL_STAGE, RolloutApproval, count, some_names};

use crate::rollout::model::{
    approvals::{ApprovalState, UNKNOWN_REVISION, stage_names},
    facts::RolloutFacts,
};

pub fn message(facts: &RolloutFacts, approval: &RolloutApproval, state: &ApprovalState) -> String {
    match state {
        ApprovalState::Unused => "Nothing has needed it yet.".into(),
        ApprovalState::InUse { clusters } => format!("It {}.", effect(approval, clusters)),
        ApprovalState::Used { revision: UNKNOWN_REVISION } => {
            "It may have been used before the hub was restored, or the rollout made again. Approve again if need be."
                .into()
        }
        ApprovalState::Used { revision } => format!("Revision {revision} has used it."),
        ApprovalState::UnknownStage => {
            format!("The rollout has no stage {}. It has: {}.", approval.spec.stage, some_names(stage_names(facts)))
        }
        ApprovalState::OtherDigest => format!(
            "The rollout's digest is {}.",
            facts.current().map_or("not known yet", |current| &current.head.digest)
        ),
    }
}

/// What it lets through, to follow "It".
pub fn effect(approval: &RolloutApproval, clusters: &[String]) -> String {
    let stage = match &*approval.spec.stage {
        "" => None,
        REMOVAL_STAGE => {
            Some(format!("approves the removal from {}: {}", count(clusters.len(), "cluster"), some_names(clusters)))
        }
        stage => Some(format!("approves the stage {stage}")),
    };
    let waits = some_names(approval.spec.bypass.iter().map(Bypass::to_string));
    let bypass = (!waits.is_empty()).then(|| format!("bypasses {waits}"));
    stage.into_iter().chain(bypass).collect::<Vec<_>>().join(", and ")
}
