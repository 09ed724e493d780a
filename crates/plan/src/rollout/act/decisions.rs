//! What the steps of one pass have decided. It holds no words: the report adds those, and makes a plan of it.

use tranche_api::{Action, RolloutApproval};

use super::pins::PinWrites;
use crate::rollout::model::{approvals::ApprovalState, plan::RolloutPlan};

#[derive(Default)]
pub struct Decisions<'a> {
    /// The parts of the plan that need no words.
    pub plan: RolloutPlan,
    pub pins: PinWrites,
    /// The state that each of these approvals is to have.
    pub approvals: Vec<(&'a RolloutApproval, ApprovalState)>,
    pub notices: Vec<Notice<'a>>,
}

/// Something that people are to be told of, in an Event.
pub enum Notice<'a> {
    /// An approval of removals is for these clusters.
    Approved {
        approval: &'a RolloutApproval,
        clusters: Vec<String>,
    },
    BatchStarted {
        revision: u64,
        number: u32,
        total: u32,
        clusters: Vec<BatchMember<'a>>,
    },
    /// These clusters are offline, and are skipped.
    Skipped(Vec<&'a str>),
    /// These clusters are no longer selected, and begin to lose objects.
    Removing(Vec<&'a str>),
    /// A deleted rollout has had to leave its marks on these clusters.
    NotReleased(Vec<String>),
    /// A deleted rollout has had to leave pre-caching's pods on these clusters.
    NotSwept(Vec<String>),
    /// The same for a gate's objects.
    GatesNotSwept(Vec<String>),
}

pub struct BatchMember<'a> {
    pub name: &'a str,
    pub action: Action,
    pub canary: bool,
}
