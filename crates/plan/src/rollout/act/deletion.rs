//! The end of a deleted rollout. Once each cluster has had its last turn, the targets and the revisions go, and then the
//! finalizer.

use tranche_api::GateObjects;

use super::{
    decisions::{Decisions, Notice},
    pulls,
};
use crate::rollout::{
    assess::assessment::Assessment,
    model::{blocker::TurnKind, facts::RolloutFacts, state::RolloutState},
    spec::strategy::RELEASE_TIMEOUT,
};

/// `None` while a cluster has yet to finish. Releasing ownership does not wait for a cluster that has timed out.
pub fn finish<'a>(facts: &RolloutFacts, Assessment { state, table, soak, .. }: &Assessment) -> Option<Decisions<'a>> {
    let RolloutState::Deleting { left, turn } = state else { return None };
    if !left.is_empty() && (*turn != TurnKind::Release || table.has_work()) {
        return None;
    }
    let (mut decisions, sweeps) = (Decisions::default(), Vec::from_iter(pulls::sweeps(facts)));
    let deleted_at = facts.rollout.metadata.deletion_timestamp.as_ref().map_or(facts.now, |time| time.0);
    let swept_by = deleted_at.max(facts.watching_since).checked_add(RELEASE_TIMEOUT).unwrap_or(facts.now);
    let gate_sweeps = soak.gates.sweeps(facts);
    if !(sweeps.is_empty() && gate_sweeps.is_empty()) && facts.now < swept_by {
        decisions.plan.wake_at = Some(swept_by);
    } else {
        // A suspended cluster is not swept, and so not waited for, but it is named.
        let unswept = Vec::from_iter(facts.pulls.unswept.iter().cloned());
        decisions.notices.extend((!unswept.is_empty()).then_some(Notice::NotSwept(unswept)));
        let with_jobs = facts.targets.iter().filter(|target| GateObjects::of(target).next().is_some());
        let with_jobs: Vec<_> = with_jobs.map(|target| target.spec.cluster.clone()).collect();
        decisions.notices.extend((!with_jobs.is_empty()).then_some(Notice::GatesNotSwept(with_jobs)));
        decisions
            .notices
            .extend((!left.is_empty() && !facts.targets.is_empty()).then(|| Notice::NotReleased(left.clone())));
        decisions.plan.dropped_targets = facts.targets.iter().map(|target| target.spec.cluster.clone()).collect();
        decisions.plan.dropped_revisions = facts.stored.iter().copied().collect();
        decisions.plan.finalize = true;
    }
    (decisions.plan.errands, decisions.plan.gate_sweeps) = (Some(sweeps), Some(gate_sweeps));
    Some(decisions)
}
