//! Removing the objects that are no longer wanted, once those that are wanted are ready.

use std::collections::HashSet;

use tranche_api::{
    Action, Failure, Inventory, InventoryEntry, LiveObject, ObjectId, Pin, Reason, Tier, Treatment, some_names,
};

use super::{
    facts::TargetFacts,
    inventory::is_informed,
    messages,
    objects::{ObjectState, Others, WantedPolicy},
    ownership,
    step::{Step, Write},
};
use crate::event::Event;

/// Tells the entries that stay: the wanted ones, and those of a policy that now only informs or is not rolled back.
pub fn stays<'a>(
    facts: &'a TargetFacts,
    wanted: &'a [WantedPolicy],
    pinned: &'a [WantedPolicy],
) -> impl Fn(&InventoryEntry) -> bool + 'a {
    let objects = pinned.iter().flat_map(|policy| &policy.objects);
    let ids: HashSet<_> =
        objects.filter(|object| object.treatment != Treatment::Absent).map(|object| &object.id).collect();
    move |entry| ids.contains(&entry.id) || is_informed(wanted, entry) || facts.pin.frozen.contains(&entry.policy)
}

/// Lets go of what another rollout now wants. It comes first in a turn: two rollouts that swap objects would otherwise
/// each wait for the other.
pub fn hand_over(facts: &TargetFacts, wanted: &[WantedPolicy]) -> Option<(Step, Failure)> {
    let applied = wanted.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    let moving = facts.inventory.0.iter().filter(|entry| {
        !facts.others.wanted.is_empty() && !applied.clone().any(|object| entry.id.is_listed_as(&object.id))
    });
    let writes = moving.filter(|it| facts.others.want(&it.id)).filter_map(|entry| {
        let ObjectState::Present(live) = facts.state_of(&entry.id) else { return None };
        facts.owns(live).then(|| Write::Release(entry.id.clone(), live.clone()))
    });
    let writes: Vec<_> = writes.collect();
    let failure = removing(facts, writes.first()?.id());
    Some((Step::Write(writes), failure))
}

/// The next step towards an inventory of wanted objects alone. An entry leaves only when its object is gone or let go.
pub fn next(
    facts: &TargetFacts,
    (wanted, pinned): (&[WantedPolicy], &[WantedPolicy]),
    mut inventory: Inventory,
    is_kept: impl Fn(&ObjectId) -> bool,
) -> (Step, Option<Failure>) {
    let stays = stays(facts, wanted, pinned);
    // An undo would bring a removed object back, and nothing may be on a member without being recorded.
    let may_return = facts.holds_undo();
    inventory.0.retain(|entry| may_return || stays(entry) || !is_dealt_with(facts, entry));
    let is_left = |entry: &&InventoryEntry| !stays(entry) && !is_dealt_with(facts, entry) && !is_kept(&entry.id);
    let left: Vec<_> = inventory.0.iter().rev().filter(is_left).collect();
    let group = next_group(&left);
    let (step, failure) = match group.first() {
        Some(last) => {
            let (step, failure) = remove(facts, &left, &group, last);
            (step, Some(failure.in_policy(&last.policy)))
        }
        None => (Step::Rest, None),
    };
    if matches!(step, Step::Rest | Step::Retry) && inventory != *facts.inventory {
        return (
            Step::Record(inventory),
            failure.or(Some(Failure::transient(Reason::NotReady, messages::INVENTORY_BEING_STORED))),
        );
    }
    (step, failure)
}

pub fn is_dealt_with(facts: &TargetFacts, entry: &InventoryEntry) -> bool {
    match facts.state_of(&entry.id) {
        ObjectState::Absent | ObjectState::Unserved => true,
        ObjectState::Present(live) => !facts.owns(live) || (live.terminating && facts.pin.action == Action::Release),
        ObjectState::Unlisted | ObjectState::Finished(_) | ObjectState::Blind(_) => false,
    }
}

fn removing(facts: &TargetFacts, id: &ObjectId) -> Failure {
    facts.refusal_of(id).unwrap_or_else(|| Failure::transient(Reason::NotReady, messages::BEING_REMOVED).about(id))
}

/// Whether an object that is no longer wanted is deleted, and not just let go.
pub fn deletes(facts: &TargetFacts, entry: &InventoryEntry, live: &LiveObject) -> bool {
    facts.pin.action != Action::Release
        && !entry.informed
        && ownership::may_delete(&entry.id, live)
        && (!live.kept || live.prune == Some(true))
        && !(live.inherited.is_some() && facts.pin.goes_back())
        && !facts.others.want(&entry.id)
}

/// The Event that names the objects which these writes leave on the member, though the rollout no longer wants them.
pub fn left_in_place(
    cluster: &str,
    pin: &Pin,
    inventory: &Inventory,
    others: &Others,
    writes: &[Write],
) -> Option<Event> {
    let is_informed = |id: &ObjectId| inventory.0.iter().any(|entry| entry.informed && entry.id == *id);
    let released = writes.iter().filter(|write| matches!(write, Write::Release(..))).map(Write::id);
    let left: Vec<_> = released.filter(|id| !others.want(id) && !is_informed(id)).map(ToString::to_string).collect();
    (pin.action != Action::Release && !left.is_empty())
        .then(|| Event::normal("LeftInPlace", messages::left_in_place(cluster, &some_names(left))))
}

/// The step that removes these objects together. `None` if there is nothing to do about them but wait.
pub fn writes(facts: &TargetFacts, entries: &[&InventoryEntry]) -> Option<(Step, Failure)> {
    let write = |entry: &&InventoryEntry| {
        let (id, ObjectState::Present(live)) = (&entry.id, facts.state_of(&entry.id)) else { return None };
        let delete = deletes(facts, entry, live);
        (!(live.terminating || (delete && facts.pause(live).is_some()))).then(|| {
            if delete { Write::Delete(id.clone(), live.clone()) } else { Write::Release(id.clone(), live.clone()) }
        })
    };
    look(facts, entries).or_else(|| {
        let writes: Vec<_> = entries.iter().filter_map(write).collect();
        let failure = removing(facts, writes.first()?.id());
        Some((Step::Write(writes), failure))
    })
}

fn look(facts: &TargetFacts, entries: &[&InventoryEntry]) -> Option<(Step, Failure)> {
    let unlisted = entries
        .iter()
        .filter(|entry| matches!(facts.state_of(&entry.id), ObjectState::Unlisted | ObjectState::Finished(_)));
    let unlisted: Vec<_> = unlisted.map(|entry| entry.id.clone()).collect();
    let failure = removing(facts, unlisted.first()?);
    Some((Step::Look(unlisted), failure))
}

/// The objects to remove next, of those that are `left` in the order of removal. They are gone before the next group is
/// begun, so that a controller outlives the objects whose finalizers it clears.
fn next_group<'a>(left: &[&'a InventoryEntry]) -> Vec<&'a InventoryEntry> {
    let Some(last) = left.first() else { return Vec::new() };
    let services: Vec<_> = left.iter().filter(|entry| entry.id.is_api_service()).collect();
    let order = |id: &ObjectId| match id.tier() {
        _ if services.iter().any(|service| service.id.defines(id)) => (Tier::Extensions, 1),
        Tier::Rest if id.may_run_a_controller() => (Tier::Rest, 1),
        Tier::Rest if id.rank() > 0 => (Tier::Rest, 2),
        tier @ (Tier::Definitions | Tier::Configuration | Tier::Rest | Tier::Extensions) => (tier, 0),
    };
    let wave = left.iter().copied().filter(|entry| (&entry.policy, entry.wave) == (&last.policy, last.wave));
    let first = wave.clone().map(|entry| order(&entry.id)).max();
    wave.filter(|entry| Some(order(&entry.id)) == first).collect()
}

/// A refusal, with what to do if an object that is still to be removed may be the cause.
pub fn with_hint(
    facts: &TargetFacts,
    (wanted, pinned): (&[WantedPolicy], &[WantedPolicy]),
    mut failure: Failure,
) -> Failure {
    let Some((refused, _)) = facts.refusal.filter(|_| failure.hindrance.is_some()) else { return failure };
    let stays = stays(facts, wanted, pinned);
    let is_there = |id| matches!(facts.state_of(id), ObjectState::Present(_));
    if let Some(holder) =
        facts.inventory.0.iter().find(|it| it.id.kind == refused.kind && !stays(it) && is_there(&it.id))
    {
        failure.message += &messages::remove_first(&holder.id);
    }
    failure
}

fn remove(
    facts: &TargetFacts,
    left: &[&InventoryEntry],
    group: &[&InventoryEntry],
    last: &InventoryEntry,
) -> (Step, Failure) {
    if let Some(next) = look(facts, left).or_else(|| writes(facts, group)) {
        return next;
    }
    let paused =
        left.iter().find_map(|entry| Some(facts.pause(facts.state_of(&entry.id).present()?)?.about(&entry.id)));
    if let Some(paused) = paused {
        return (Step::Retry, paused);
    }
    let failure = match facts.state_of(&last.id) {
        ObjectState::Blind(failure) => failure.clone().about(&last.id),
        ObjectState::Present(live) if !live.verdict.passes() => {
            Failure::transient(Reason::NotReady, &live.verdict.message).about(&last.id)
        }
        ObjectState::Present(_)
        | ObjectState::Finished(_)
        | ObjectState::Unlisted
        | ObjectState::Absent
        | ObjectState::Unserved => removing(facts, &last.id),
    };
    (Step::Retry, failure)
}
