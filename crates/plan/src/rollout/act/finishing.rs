//! `onNewRevision: Finish`: a run that has changed a cluster, and is going well, goes to its end before the next change starts.

use jiff::{SignedDuration, Timestamp};
use tranche_api::{OnNewRevision, State};

use super::binding;
use crate::rollout::{
    assess::assessment::Assessment,
    clusters::row::RowPhase,
    model::{facts::RolloutFacts, state::RolloutState},
    revision::change::{self, InputChange},
    spec::{selection::Selection, strategy::ResolvedStrategy},
};

/// The run as if its inputs had not changed, with the change queued behind it. `None` if the run gives way.
pub fn with_queued<'a>(
    facts: &RolloutFacts<'a>,
    selection: &Selection<'a>,
    change: &InputChange,
) -> Option<Assessment<'a>> {
    let is_new = matches!(change, InputChange::Revision(_) | InputChange::Settling { error: None, .. });
    let run = facts.run();
    let is_asked_to_end = run.superseded || run.lifted || run.forced.is_some() || has_been_recalled(facts);
    if facts.strategy().on_new_revision != OnNewRevision::Finish
        || !is_new
        || is_asked_to_end
        || facts.current().is_none()
    {
        return None;
    }
    let settled = ResolvedStrategy { settle: SignedDuration::ZERO, ..ResolvedStrategy::new(facts, selection) };
    let InputChange::Revision(new) = change::detect(facts, selection, &settled).0 else { return None };
    let mut assessment = Assessment::new(facts, selection, ResolvedStrategy::new(facts, selection), InputChange::None);
    let has_changed_one = assessment
        .table
        .with(RowPhase::Started)
        .filter_map(|row| row.target)
        .any(|target| target.touched() || target.state() == State::Compliant);
    let has_succeeded_before = run.finished_batches > 0 || facts.status.stable_revision == Some(facts.last_number());
    // A change that was queued before the failure is no fix for it, and must not take the place of its rollback.
    let was_queued = facts.same_run().and_then(|it| it.queued.as_ref()).is_some_and(|it| it.digest == new.head.digest);
    let goes_on = match &assessment.state {
        // A success is in the status, and so makes its revision stable, before the next revision is made.
        RolloutState::Progressing | RolloutState::Waiting(_) | RolloutState::Succeeded | RolloutState::Holding => {
            has_changed_one && !has_succeeded_before
        }
        RolloutState::Halted(_) | RolloutState::TimedOut => {
            was_queued && binding::on_failure(facts, &assessment).is_some()
        }
        RolloutState::RollingBack(_) => was_queued && assessment.rollback.is_under_way(&assessment.table),
        // Only its removals are settling.
        RolloutState::Settling { .. } => has_changed_one && !has_succeeded_before,
        RolloutState::RolledBack(_) | RolloutState::Invalid(_) | RolloutState::Deleting { .. } => false,
    };
    assessment.queued = Some(new);
    goes_on.then_some(assessment)
}

/// Whether the rollout of `promoteFrom` has gone back from its stable revision, which this run may be spreading.
fn has_been_recalled(facts: &RolloutFacts) -> bool {
    let name = facts.rollout.spec.promote_from.as_ref().map(|source| &*source.rollout);
    let source =
        facts.peers.iter().find(|peer| Some(peer.name()) == name).and_then(|peer| peer.rollout.status.as_ref());
    source.and_then(|status| status.run.as_ref()?.rollback.as_ref()).is_some_and(|rollback| rollback.all)
}

/// When to ask again, so that the queued change follows a run that has just ended.
pub fn due_at(facts: &RolloutFacts, assessment: &Assessment) -> Option<Timestamp> {
    (assessment.queued.is_some() && assessment.state.has_succeeded()).then_some(facts.now)
}
