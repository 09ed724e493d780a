//! What the rollout planner answers.

use jiff::Timestamp;
use tranche_api::{ApprovalStatus, Pin, RevisionHead, RolloutStatus};

use super::{Settling, Trials};

/// The writes to make, in the order of the fields. It is safe to stop after any of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Store the inputs as this revision, and ask again.
    pub new_revision: Option<RevisionHead>,
    /// Give each of these approvals this status.
    pub approvals: Vec<(String, ApprovalStatus)>,
    /// Give each of these clusters' targets this pin, creating the target if need be.
    pub pins: Vec<(String, Pin)>,
    /// Delete these clusters' targets.
    pub dropped_targets: Vec<String>,
    /// Delete these revisions.
    pub dropped_revisions: Vec<u64>,
    /// Nothing is left of a deleted rollout: remove its finalizer.
    pub finalize: bool,
    /// The rollout's status once that is done.
    pub status: Option<RolloutStatus>,
    /// What to tell people.
    pub events: Vec<Event>,
    /// To be handed back with the next facts.
    pub settling: Settling,
    /// The clusters to dry-run the current revision on.
    pub trials: Trials,
    /// When to ask again if nothing changes.
    pub wake_at: Option<Timestamp>,
}

/// An Event on the rollout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Whether it is trouble.
    pub warning: bool,
    /// What happened, in one word.
    pub reason: String,
    /// What happened, in a sentence.
    pub message: String,
}
