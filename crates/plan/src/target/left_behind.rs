//! A rollback goes on past what it cannot undo. Such an object is named and left, and its write is tried again whenever
//! the turn has nothing else to do.

use tranche_api::{Failure, Inventory, ObjectId, Reason, Tier, some_names};

use super::{
    applying,
    facts::TargetFacts,
    inventory, messages,
    objects::{ObjectState, Wanted, WantedPolicy},
    ownership, removal,
    step::{Step, Write},
};

const MAX_LEFT_CHANGED: usize = 5;

/// The objects that a rollback does not wait for, each with why. Empty for any other turn.
#[derive(Default)]
pub struct LeftBehind<'a>(Vec<(&'a ObjectId, Failure)>);

impl<'a> LeftBehind<'a> {
    pub fn new(
        facts: &TargetFacts<'a>,
        (wanted, pinned): (&'a [WantedPolicy], &[WantedPolicy]),
        inventory: &Inventory,
    ) -> Self {
        if !facts.pin.goes_back() || facts.pin.rules.is_first() || facts.has_passed() {
            return Self::default();
        }
        let finished = inventory::finished(inventory);
        let objects = wanted.iter().flat_map(|policy| policy.objects.iter().map(move |object| (policy, object)));
        let unreturned = objects.filter_map(|(policy, object)| {
            let failure = match finished.get(&object.id) {
                Some(cause) => Failure::permanent(Reason::NotReady, (*cause)?).about(&object.id),
                None => obstacle(facts, wanted, policy, object)?,
            };
            Some((&object.id, failure.in_policy(&policy.name)))
        });
        let stays = removal::stays(facts, wanted, pinned);
        let going = facts.inventory.0.iter().filter(|entry| !stays(entry) && !removal::is_dealt_with(facts, entry));
        let unremoved = going.filter_map(|entry| {
            let ObjectState::Present(live) = facts.state_of(&entry.id) else { return None };
            let paused = facts.pause(live).filter(|_| removal::deletes(facts, entry, live));
            let paused = paused.map(|pause| Failure { lasting: true, ..pause }.about(&entry.id));
            Some((&entry.id, paused.or_else(|| refusal(facts, &entry.id))?.in_policy(&entry.policy)))
        });
        Self(unreturned.chain(unremoved).collect())
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.0.iter().any(|(left, _)| *left == id)
    }

    /// Whether an object is not to be removed: it is left itself, or a workload that is may still use it.
    pub fn keeps(&self, id: &ObjectId) -> bool {
        self.has(id) || (id.tier() < Tier::Rest && self.0.iter().any(|(left, _)| left.may_run_a_controller()))
    }

    /// What to do and say, given that for the other objects.
    pub fn after(
        &self,
        facts: &TargetFacts,
        wanted: &[WantedPolicy],
        (step, blocker): (Step, Option<Failure>),
    ) -> (Step, Option<Failure>) {
        let Some((_, first)) = self.0.iter().min_by_key(|(_, failure)| !failure.lasting) else {
            return (step, blocker);
        };
        if !matches!(step, Step::Rest | Step::Retry) {
            return (step, blocker);
        }
        let others = self.0.iter().filter(|(_, failure)| !std::ptr::eq(failure, first)).map(|(id, _)| id.to_string());
        let message = match some_names(others) {
            none if none.is_empty() => first.message.clone(),
            others => messages::cannot_go_back(&others, &first.message),
        };
        let oldest = facts.refusals().map(|(id, _)| id).find(|id| self.has(id));
        let again = oldest.and_then(|id| {
            match wanted.iter().flat_map(|policy| &policy.objects).find(|object| object.id == *id) {
                Some(object) => applying::apply(facts, wanted, &[object]),
                None => removal::writes(facts, &[facts.inventory.0.iter().find(|entry| entry.id == *id)?]),
            }
        });
        (again.map_or(Step::Retry, |(step, _)| step), blocker.or(Some(Failure { message, ..first.clone() })))
    }
}

/// The objects that a rollback releases with the values of the revision that it undoes: nobody has their earlier manifest.
pub fn left_changed(facts: &TargetFacts, step: &Step) -> Vec<String> {
    if !facts.pin.goes_back() || facts.pin.rules.is_first() {
        return Vec::new();
    }
    let mut names = facts.status.left_changed.clone();
    for write in if let Step::Write(writes) = step { &writes[..] } else { &[] } {
        let Write::Release(id, live) = write else { continue };
        let is_changed =
            !live.created || live.inherited.as_ref().is_some_and(|then| Some(then) != live.digest.as_ref());
        let matters = !id.is("", "Namespace") && !facts.others.want(id) && names.len() < MAX_LEFT_CHANGED;
        if is_changed && matters && !names.contains(&id.to_string()) {
            names.push(id.to_string());
        }
    }
    names
}

/// A refusal by the member itself, as against a failure to reach it.
fn refusal(facts: &TargetFacts, id: &ObjectId) -> Option<Failure> {
    facts.refusal_of(id).filter(|failure| failure.reason != Reason::Unreachable && !failure.blameless)
}

fn obstacle(facts: &TargetFacts, wanted: &[WantedPolicy], policy: &WantedPolicy, object: &Wanted) -> Option<Failure> {
    let (id, is_late) = (&object.id, facts.now >= facts.pin.deadline.0);
    let late = |message: &str| is_late.then(|| Failure::transient(Reason::NotReady, message).about(id));
    match (applying::as_wanted(facts, policy.inform, object), facts.state_of(id)) {
        (Some(true), _) => None,
        (Some(false), ObjectState::Present(live)) if live.verdict.failed => {
            Some(Failure::permanent(Reason::NotReady, facts.explain(id, live)).about(id))
        }
        (Some(false), ObjectState::Present(live)) => late(&facts.explain(id, live)),
        _ if policy.inform => late(messages::NOT_AS_WANTED),
        (_, ObjectState::Present(live)) if live.terminating => late(&live.verdict.message),
        (_, ObjectState::Present(live)) => (facts
            .pause(live)
            .map(|pause| Failure { lasting: true, ..pause }.about(id)))
        .or_else(|| ownership::conflict(facts.owner, facts.others, object, live).filter(|it| it.lasting || is_late))
        .or_else(|| refusal(facts, id).filter(|_| !applying::must_be_replaced(facts, object, live))),
        (_, ObjectState::Unserved) => Some(applying::unserved(wanted, object)).filter(|it| it.lasting || is_late),
        (_, ObjectState::Blind(failure)) => (failure.lasting || is_late).then(|| failure.clone().about(id)),
        (_, ObjectState::Absent | ObjectState::Unlisted | ObjectState::Finished(_)) => refusal(facts, id),
    }
}
