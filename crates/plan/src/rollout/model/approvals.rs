//! What a rollout's approvals allow.
//!
//! An approval is marked with the revision that takes it before it lets anything through, and then serves no other. Only
//! approvals that are marked on the hub count here. `act/approvals.rs` does the marking.

use tranche_api::{ApprovalStatus, Bypass, REMOVAL_STAGE, RolloutApproval, StageApproval};

use super::facts::RolloutFacts;

/// In place of a revision's number: no revision of the rollout as it now is may use the approval.
pub const UNKNOWN_REVISION: u64 = 0;
const IN_USE: &str = "InUse";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApprovalState {
    /// It is for the current digest, and nothing has needed it yet.
    Unused,
    /// The current revision has it. An approval of removals is for these clusters alone.
    InUse {
        clusters: Vec<String>,
    },
    Used {
        revision: u64,
    },
    UnknownStage,
    OtherDigest,
}

impl ApprovalState {
    /// The reason of its `Ready` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unused => "Unused",
            Self::InUse { .. } => IN_USE,
            Self::Used { .. } => "Used",
            Self::UnknownStage => "UnknownStage",
            Self::OtherDigest => "OtherDigest",
        }
    }
}

/// Its status, if it has been used as it now stands. Editing it makes it a new approval.
pub fn used(approval: &RolloutApproval) -> Option<&ApprovalStatus> {
    let status = approval.status.as_ref()?;
    (status.revision.is_some() && Some(status.observed_generation) == approval.metadata.generation).then_some(status)
}

/// The approvals that the current revision has taken.
pub fn serving<'a>(
    facts: &RolloutFacts<'a>,
) -> impl Iterator<Item = (&'a RolloutApproval, &'a ApprovalStatus)> + use<'a> {
    let revision = facts.newest.as_ref().map(|newest| newest.head.number);
    let used = facts.approvals.iter().filter_map(|approval| Some((&**approval, used(approval)?)));
    used.filter(move |(_, status)| status.revision == revision)
}

pub fn bypasses(facts: &RolloutFacts, wait: Bypass) -> bool {
    serving(facts).any(|(approval, status)| approval.spec.bypass.contains(&wait) && is_in_use(status))
}

/// An emergency ends with its run, and does not begin again for a cluster that joins later.
pub fn is_in_use(status: &ApprovalStatus) -> bool {
    status.conditions.first().is_some_and(|ready| ready.reason == IN_USE)
}

/// The name of the stage with this index, if it needs an approval and this revision has had none for it.
pub fn lacking<'a>(facts: &'a RolloutFacts, revision: u64, stage: usize) -> Option<&'a str> {
    let stage = facts.strategy().stages.get(stage).filter(|stage| stage.approval == StageApproval::Required)?;
    let mut of_stage = facts.approvals.iter().filter(|approval| approval.spec.stage == stage.name);
    let has_had_one = of_stage.any(|approval| used(approval).is_some_and(|status| status.revision == Some(revision)));
    (!has_had_one).then_some(&stage.name)
}

/// An approval of this stage that the current revision could take.
pub fn on_offer<'a>(facts: &RolloutFacts<'a>, stage: &str) -> Option<&'a RolloutApproval> {
    let mut all = facts.approvals.iter().map(|approval| &**approval);
    all.find(|approval| approval.spec.stage == stage && idle_state(facts, approval) == ApprovalState::Unused)
}

/// The names that an approval's `stage` may have.
pub fn stage_names<'a>(facts: &'a RolloutFacts) -> impl Iterator<Item = &'a str> {
    facts.strategy().stages.iter().map(|stage| &*stage.name).chain([REMOVAL_STAGE])
}

/// The state of an approval that is not in use.
pub fn idle_state(facts: &RolloutFacts, approval: &RolloutApproval) -> ApprovalState {
    let (stage, digest) = (&*approval.spec.stage, facts.current().map(|current| &current.head.digest));
    match used(approval) {
        Some(status) => ApprovalState::Used { revision: status.revision.unwrap_or_default() },
        None if !stage.is_empty() && stage_names(facts).all(|known| known != stage) => ApprovalState::UnknownStage,
        None if digest == Some(&approval.spec.digest) => ApprovalState::Unused,
        None => ApprovalState::OtherDigest,
    }
}
