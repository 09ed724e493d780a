//! Marks approvals as a revision's, and keeps the state of the others.
//!
//! An approval lets nothing through until its mark is on the hub, in a later pass. So an operator that is killed in between
//! cannot use one approval twice.

use std::collections::HashSet;

use tranche_api::{ApprovalStatus, REMOVAL_STAGE, RolloutApproval};

use super::decisions::{Decisions, Notice};
use crate::rollout::{
    assess::assessment::Assessment,
    clusters::row::RowPhase,
    model::{
        approvals::{ApprovalState, UNKNOWN_REVISION, idle_state, is_in_use, on_offer, serving, used},
        facts::RolloutFacts,
        plan::RolloutPlan,
        role::batch_in_run,
    },
};

/// Takes the approvals that the run has need of, and any bypass.
pub fn review<'a>(facts: &RolloutFacts<'a>, assessment: &Assessment<'a>, decisions: &mut Decisions<'a>) {
    if !assessment.inputs_are_current || facts.approvals.is_empty() {
        return;
    }
    let table = &assessment.table;
    let waiting = table.rows.iter().filter(|row| matches!(row.phase, RowPhase::Waiting | RowPhase::Deferred));
    let waiting: HashSet<_> = waiting.map(|row| row.cluster.name()).collect();
    // A second approval of the same stage must not be left over for a later revision.
    let is_needed = |stage: &str| {
        assessment.reached_stage.as_deref() == Some(stage) || serving(facts).any(|(other, _)| other.spec.stage == stage)
    };
    for approval in facts.approvals.iter().map(|approval| &**approval) {
        if decisions.approvals.iter().any(|(decided, _)| std::ptr::eq(*decided, approval)) {
            continue;
        }
        let (stage, is_bypass) = (&*approval.spec.stage, !approval.spec.bypass.is_empty());
        let is_due = is_bypass || (!stage.is_empty() && stage != REMOVAL_STAGE && is_needed(stage));
        let still_serves = |status: &&ApprovalStatus| match stage == REMOVAL_STAGE {
            true => status.clusters.iter().any(|name| waiting.contains(&**name)),
            false => table.has_work() && (!is_bypass || is_in_use(status)),
        };
        let state = idle_state(facts, approval);
        match used(approval).filter(|status| status.revision == Some(table.revision)).filter(still_serves) {
            Some(status) => {
                decisions.approvals.push((approval, ApprovalState::InUse { clusters: status.clusters.clone() }))
            }
            None if is_due && state == ApprovalState::Unused => take(approval, Vec::new(), decisions),
            None => decisions.approvals.push((approval, state)),
        }
    }
}

/// Takes an approval of removals for the clusters that wait for one, if there is one.
pub fn take_for_removals<'a>(facts: &RolloutFacts<'a>, assessment: &Assessment, decisions: &mut Decisions<'a>) {
    let clusters = assessment.removals.unapproved();
    if !clusters.is_empty()
        && let Some(approval) = on_offer(facts, REMOVAL_STAGE)
    {
        take(approval, clusters.to_vec(), decisions);
    }
}

fn take<'a>(approval: &'a RolloutApproval, clusters: Vec<String>, decisions: &mut Decisions<'a>) {
    decisions.notices.push(Notice::Approved { approval, clusters: clusters.clone() });
    decisions.approvals.push((approval, ApprovalState::InUse { clusters }));
}

/// Marks an unused approval of the stable revision's digest as that revision's, if there is one for this stage.
pub fn take_for_stable<'a>(facts: &RolloutFacts<'a>, stage: &str, decisions: &mut Decisions<'a>) {
    let Some(stable) = facts.stable().map(|stable| stable.head) else { return };
    let mut unused = facts.approvals.iter().map(|approval| &**approval).filter(|approval| used(approval).is_none());
    if let Some(approval) =
        unused.find(|approval| approval.spec.stage == stage && approval.spec.digest == stable.digest)
    {
        decisions.approvals.retain(|(decided, _)| !std::ptr::eq(*decided, approval));
        decisions.notices.push(Notice::Approved { approval, clusters: Vec::new() });
        decisions.approvals.push((approval, ApprovalState::Used { revision: stable.number }));
    }
}

/// Uses up the approvals that have lost their status in a restore, since any of them may have served already. An approval goes
/// on serving only if the pins show that the run has entered its stage.
pub fn after_restore<'a>(facts: &RolloutFacts<'a>) -> Option<Decisions<'a>> {
    let (number, digest) = (facts.last_number(), facts.current().map(|current| &current.head.digest));
    let slots = facts.targets.iter().filter_map(|target| batch_in_run(&target.spec.pin, number));
    let entered: HashSet<_> = slots.filter(|slot| !slot.canary).filter_map(|slot| slot.stage).collect();
    use_up(facts, |approval| {
        let is_lost = approval.status.as_ref().is_none_or(|status| status.conditions.is_empty());
        let serves = digest == Some(&approval.spec.digest) && entered.contains(&*approval.spec.stage);
        is_lost.then_some(if serves { number } else { UNKNOWN_REVISION })
    })
}

/// Uses up the approvals that a deleted rollout of this name has used. Its revisions' numbers are about to be used again.
pub fn of_a_predecessor<'a>(facts: &RolloutFacts<'a>) -> Option<Decisions<'a>> {
    use_up(facts, |approval| {
        let is_numbered = used(approval).is_some_and(|status| status.revision > Some(UNKNOWN_REVISION));
        (is_numbered && facts.last_number() == 0).then_some(UNKNOWN_REVISION)
    })
}

/// A pass that only marks approvals as used, each by the revision that `user` gives. `None` if there is none to mark.
fn use_up<'a>(facts: &RolloutFacts<'a>, user: impl Fn(&RolloutApproval) -> Option<u64>) -> Option<Decisions<'a>> {
    let approvals = facts
        .approvals
        .iter()
        .filter_map(|approval| Some((&**approval, ApprovalState::Used { revision: user(approval)? })));
    let plan = RolloutPlan { wake_at: Some(facts.now), ..RolloutPlan::default() };
    Some(Decisions { approvals: approvals.collect(), plan, ..Decisions::default() })
        .filter(|decisions| !decisions.approvals.is_empty())
}
