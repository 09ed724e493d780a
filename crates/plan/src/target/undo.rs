//! `revertIfCutOff`: when a turn leaves an undo with the member's agent, when it withdraws that, and what it says once the agent has
//! carried it out.

use tranche_api::{Action, Failure, ObjectId, Reason, State, TargetStatus, Treatment};

use super::{
    applying::as_wanted,
    facts::{TargetFacts, UndoState},
    messages,
    objects::WantedPolicy,
    removal,
    step::Step,
};

/// Why the turn has ended, if the agent has undone it. It stays the cause until another turn begins.
pub fn cut_off(facts: &TargetFacts) -> Option<Failure> {
    let known = facts.answer().filter(|status| status.reason == Some(Reason::CutOff));
    let message = match (known, facts.undo.and_then(|undo| undo.held)) {
        (Some(status), _) => status.message.clone().unwrap_or_default(),
        // A later turn that had nothing to write has passed on the objects of the turn that is undone.
        (None, Some(UndoState::Reverted { how, is_this_turn, hub_was_away }))
            if is_this_turn || (facts.has_passed() && facts.pin.rolls_back.is_none()) =>
        {
            messages::cut_off(how, hub_was_away)
        }
        (None, _) => return None,
    };
    Some(Failure::permanent(Reason::CutOff, message))
}

/// A turn that has failed tries its refused write for ever. Only a refusal that waiting does not fix lets its undo go.
fn is_stuck(facts: &TargetFacts) -> bool {
    facts.refusal.is_some_and(|(_, refusal)| refusal.lasting)
}

/// Whether the cluster still has a policy as the pin wants it, after an undo.
pub fn is_intact(facts: &TargetFacts, policy: &WantedPolicy) -> bool {
    facts.member.is_err() || policy.objects.iter().all(|object| as_wanted(facts, policy.inform, object).is_some())
}

/// The step that has to come before a write. A rollback leaves no undo, and releasing ownership changes no value.
pub fn before_writing(facts: &TargetFacts, pinned: &[WantedPolicy]) -> Option<(Step, Failure)> {
    // An undo would mark the released objects as the rollout's again, and leave those that it should delete.
    if facts.pin.action == Action::Release && facts.holds_undo() {
        return Some((Step::Rest, Failure::transient(Reason::NotReady, messages::AWAITING_WITHDRAWAL)));
    }
    let (undo, wanted) = (facts.undo.filter(|undo| undo.is_wanted)?, facts.wanted.ok()?);
    let is_exempt = facts.pin.rolls_back.is_some() || facts.pin.action == Action::Release;
    if is_exempt || is_stuck(facts) || facts.has_passed() || undo.held == Some(UndoState::OfThisTurn) {
        return None;
    }
    let goes_back = |policy: &String| !undo.irreversible.contains(policy);
    let objects = wanted.iter().filter(|policy| !policy.inform && goes_back(&policy.name)).flat_map(|it| &it.objects);
    let changing = objects.filter(|object| as_wanted(facts, false, object).is_none());
    let (absent, applied): (Vec<_>, Vec<_>) = changing.partition(|object| object.treatment == Treatment::Absent);
    let stays = removal::stays(facts, wanted, pinned);
    let going = facts.inventory.0.iter().filter(|entry| !stays(entry) && goes_back(&entry.policy));
    let listed = absent.into_iter().chain(applied).map(|object| (object.id.clone(), object.version.clone()));
    let objects: Vec<(ObjectId, String)> = going.map(|it| (it.id.clone(), it.version.clone())).chain(listed).collect();
    let waiting = || Failure::transient(Reason::NotReady, messages::LEAVING_UNDO);
    Some((Step::LeaveUndo(objects), undo.failure.cloned().unwrap_or_else(waiting)))
}

/// Whether to ask the agent to drop what it holds. The agent itself then waits for a new connection.
pub fn is_withdrawn(facts: &TargetFacts, step: &Step, status: &TargetStatus) -> bool {
    let is_idle = matches!(step, Step::Rest | Step::Retry) || (matches!(step, Step::Write(_)) && is_stuck(facts));
    let has_ended = match status.state {
        Some(State::Compliant) => {
            !facts.pin.soaking || facts.suspended || facts.pin.gates.iter().any(|gate| gate.failure().is_some())
        }
        Some(State::Failed | State::TimedOut | State::Skipped | State::NotApplied) => true,
        Some(State::InProgress) | None => facts.pin.action == Action::Release,
    };
    match facts.undo.and_then(|undo| undo.held) {
        Some(UndoState::OfThisTurn | UndoState::OfEarlierTurn) => is_idle && has_ended,
        Some(UndoState::Reverted { .. }) => true,
        None => false,
    }
}
