//! What the target planner answers.

use jiff::Timestamp;
use tranche_api::{ObjectId, TargetStatus};

use super::{held::Held, step::Step, trail::DriftNews};

/// One step, and how things stand before it.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetPlan {
    /// What to do.
    pub step: Step,
    /// Whether the hub must have a status of this turn with `reached` before the step is taken.
    pub report_first: bool,
    /// Whether to ask the agent to drop its undo. If the agent has carried it out, the hub must have the status first.
    pub withdraws_undo: bool,
    /// The target's status.
    pub status: TargetStatus,
    /// What that status says of drift that the last did not.
    pub news: Vec<DriftNews>,
    /// The workloads whose pods may know a cause, each with their label selector.
    pub pods: Vec<(ObjectId, String)>,
    /// The workloads whose update may be held up by pods of the template that has been replaced.
    pub updating: Vec<ObjectId>,
    /// What the cluster holds; `None` if it cannot be seen.
    pub held: Option<Held>,
    /// When to ask again if nothing changes.
    pub wake_at: Option<Timestamp>,
}
