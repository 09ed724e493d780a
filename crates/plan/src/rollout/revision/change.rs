//! Compares a rollout's policies and overrides, as they are now, with its current revision. A difference makes a new revision
//! once it has been quiet for `strategy.settle`, so that one commit of several files makes one revision.

use std::sync::Arc;

use jiff::Timestamp;
use tranche_api::{Action, Phase, Reason, RevisionHead, RolloutTarget, digest};

use super::{
    draft::{Draft, relabelled},
    head::{self, NewRevision},
    hold::{self, HoldDecision},
};
use crate::rollout::{
    clusters::{rollback::RollbackQueue, table::ClusterTable},
    model::{
        facts::{Inputs, RolloutFacts},
        spec_error::{SpecError, SpecFault},
    },
    spec::{labels, selection::Selection, strategy::ResolvedStrategy},
};

/// How the inputs stand to the current revision.
pub enum InputChange {
    /// They are what it was made from.
    None,
    /// They have changed, or gone wrong, too lately to act on: the rest of a commit may be on its way.
    Settling { until: Timestamp, error: Option<SpecError> },
    /// They are wrong.
    Invalid(SpecError),
    /// They make this revision.
    Revision(Box<NewRevision>),
}

/// With the change comes what is settling: a fingerprint of the inputs, and since when they have had it.
pub fn detect(
    facts: &RolloutFacts,
    selection: &Selection,
    strategy: &ResolvedStrategy,
) -> (InputChange, Option<(String, Timestamp)>) {
    let inputs = usable_inputs(facts, selection, strategy);
    if let Some(error) = inputs.as_ref().ok().and_then(|inputs| render_changed(facts, inputs)) {
        return (InputChange::Invalid(error), None);
    }
    let Some(wanted) = inputs.and_then(|inputs| draft(facts, selection, inputs)).transpose() else {
        return (InputChange::None, None);
    };
    let fingerprint = match &wanted {
        Err(error) => digest(&format!("{error:?}")),
        Ok(draft) if facts.current().is_some() => digest(&(draft.digest, &draft.relabelled, draft.hold.is_some())),
        // Clusters that arrive with a new rollout should be in time for its first batch.
        Ok(draft) => digest(&(draft.digest, selection.clusters.len())),
    };
    let since = facts.settling.inputs.as_ref().filter(|(known, _)| *known == fingerprint).map_or(facts.now, |it| it.1);
    let until = since.checked_add(strategy.settle).unwrap_or(Timestamp::MAX);
    let change = match wanted {
        Err(error) if facts.now >= until || error.is_pending() || is_halted_by(facts, &error) => {
            InputChange::Invalid(error)
        }
        Ok(draft) if facts.now >= until => InputChange::Revision(Box::new(head::next(facts, draft))),
        Ok(_) | Err(_) => InputChange::Settling { until, error: wanted.err() },
    };
    (change, Some((fingerprint, since)))
}

/// `None` if the current revision will do.
fn draft<'a>(
    facts: &'a RolloutFacts,
    selection: &Selection,
    inputs: &Inputs<'a>,
) -> Result<Option<Draft<'a>>, SpecError> {
    let of_inputs = |cause| {
        let relabelled = relabelled(facts, selection, inputs.render, |cluster| facts.own_values(cluster));
        Draft { digest: inputs.digest, parts: inputs.parts, relabelled, cause, hold: None }
    };
    Ok(match hold::decide(facts, selection, inputs)? {
        HoldDecision::Free => {
            Some(of_inputs(None)).filter(|draft| !facts.current().is_some_and(|it| covers(it.head, draft)))
        }
        HoldDecision::Ended(cause) => Some(of_inputs(cause)),
        HoldDecision::Stands => None,
        HoldDecision::Needs(draft) => Some(*draft),
    })
}

fn usable_inputs<'a>(
    facts: &'a RolloutFacts,
    selection: &Selection,
    strategy: &ResolvedStrategy,
) -> Result<&'a Inputs<'a>, SpecError> {
    if let Some(error) = &strategy.error {
        return Err(error.clone());
    }
    let inputs = facts.inputs.as_ref().map_err(SpecError::clone)?;
    if let Some(error) = &selection.error {
        return Err(error.clone());
    }
    if selection.clusters.iter().all(|selected| (inputs.render)(facts.own_values(selected.cluster)).policies.is_empty())
    {
        return Err(SpecFault::NoPolicyMatches.into());
    }
    labels::validate(facts, selection, inputs).map_or(Ok(inputs), Err)
}

/// The error if the inputs have not changed, and yet their revision no longer gives a cluster what an earlier operator
/// pinned it to. Any turn would then spread a change that nobody made.
fn render_changed(facts: &RolloutFacts, inputs: &Inputs) -> Option<SpecError> {
    let current = facts.current().filter(|current| current.head.digest == inputs.digest)?;
    let differs = |target: &&Arc<RolloutTarget>| {
        let pin = &target.spec.pin;
        (pin.revision, pin.action) == (current.head.number, Action::Apply)
            && pin.started_at.0 < facts.watching_since
            // It was given nothing, and a retry may have had its chart rendered anew.
            && target.answer().is_none_or(|status| status.reason != Some(Reason::RenderFailed) || !target.state().is_failure())
            && {
                let summary = (current.render)(target.cluster_values());
                summary.trouble.is_none() && summary.digest != pin.digest
            }
    };
    let clusters: Vec<_> = facts.targets.iter().filter(differs).map(|target| target.spec.cluster.clone()).collect();
    (!clusters.is_empty()).then(|| SpecFault::RenderChanged { revision: current.head.number, clusters }.into())
}

/// Whether the status already reports this kind of error. A restart must not make it look fixed for a while.
fn is_halted_by(facts: &RolloutFacts, error: &SpecError) -> bool {
    facts.status.phase == Some(Phase::Halted)
        && facts.status.ready().is_some_and(|ready| ready.reason == error.reason())
}

fn covers(head: &RevisionHead, draft: &Draft) -> bool {
    head.digest == draft.digest
        && draft.relabelled.iter().all(|(name, digest)| head.relabelled.get(name) == Some(digest))
}

/// Whether a new revision only reverts a change in Git that is still being rolled back. It must wait, or the rest of that
/// rollback would be put behind windows and approvals.
pub fn waits_for_rollback(facts: &RolloutFacts, selection: &Selection, NewRevision { head, .. }: &NewRevision) -> bool {
    head.hold.is_none()
        && facts.stable().is_some_and(|stable| stable.head.digest == head.digest)
        && facts.is_rolled_back()
        && RollbackQueue::new(facts, &ClusterTable::for_run(facts, selection)).left() > 0
}
