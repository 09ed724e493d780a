//! Makes a plan of a pass's decisions, by giving each approval its status and each notice its Event.

use jiff::Timestamp;
use tranche_api::{ApprovalStatus, Condition, ConditionStatus, RevisionHead, RolloutApproval, RolloutStatus};

use super::messages::{approvals, events, revisions};
use crate::rollout::{
    act::decisions::Decisions,
    model::{
        approvals::{ApprovalState, used},
        facts::RolloutFacts,
        plan::RolloutPlan,
    },
    revision::head::NewRevision,
};

pub fn from_decisions(facts: &RolloutFacts, Decisions { plan, pins, approvals, notices }: Decisions) -> RolloutPlan {
    let write = |(approval, state): (&RolloutApproval, ApprovalState)| {
        let status =
            approval_status(approval, (state.reason(), &approvals::message(facts, approval, &state)), facts.now);
        let status = match state {
            ApprovalState::InUse { clusters } => {
                ApprovalStatus { revision: Some(facts.last_number()), clusters, ..status }
            }
            ApprovalState::Used { revision } => ApprovalStatus { revision: Some(revision), ..status },
            ApprovalState::Unused | ApprovalState::UnknownStage | ApprovalState::OtherDigest => status,
        };
        (approval.status.as_ref() != Some(&status))
            .then(|| (approval.metadata.name.clone().unwrap_or_default(), status))
    };
    RolloutPlan {
        approvals: approvals.into_iter().filter_map(write).collect(),
        events: notices.into_iter().map(events::of_notice).collect(),
        pins: pins.into_writes(),
        ..plan
    }
}

/// A plan with this status added, and the Events for what is new in it.
pub fn with_status(facts: &RolloutFacts, mut plan: RolloutPlan, status: RolloutStatus) -> RolloutPlan {
    plan.events.extend(events::of_change(facts.status, &status));
    RolloutPlan { status: Some(status), ..plan }
}

/// A plan that only stores a new revision.
pub fn create_revision(new: NewRevision) -> RolloutPlan {
    let head = revisions::with_cause(new);
    RolloutPlan { events: vec![events::revision_created(&head)], new_revision: Some(head), ..RolloutPlan::default() }
}

/// A plan that only stores a revision again.
pub fn restore_revision(head: RevisionHead) -> RolloutPlan {
    RolloutPlan { events: vec![events::revision_restored(&head)], new_revision: Some(head), ..RolloutPlan::default() }
}

/// The status of an approval that is in no use, for this reason.
pub fn approval_status(approval: &RolloutApproval, why: (&str, &str), now: Timestamp) -> ApprovalStatus {
    let generation = approval.metadata.generation.unwrap_or_default();
    let before = approval.status.as_ref().map_or(&[][..], |status| &status.conditions);
    ApprovalStatus {
        observed_generation: generation,
        revision: used(approval).and_then(|status| status.revision),
        clusters: Vec::new(),
        conditions: Condition::all(ConditionStatus::True, false, why, generation, before, now),
    }
}
