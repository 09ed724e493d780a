//! `approval: Required`: a cluster of such a stage gets a revision only once a RolloutApproval of that stage is marked on the
//! hub as that revision's.

use crate::rollout::{
    clusters::row::ClusterRow,
    model::{
        approvals,
        blocker::{Blocker, ProposedTurn},
        facts::RolloutFacts,
    },
};

pub fn check(facts: &RolloutFacts, row: &ClusterRow, turn: ProposedTurn) -> Option<Blocker> {
    approvals::lacking(facts, turn.revision, row.stage).map(|stage| Blocker::Approval { stage: stage.to_owned() })
}
