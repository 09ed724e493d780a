//! Removing the objects that are no longer wanted, once those that are wanted are ready.

use std::collections::HashSet;

use tranche_api::{Action, Inventory, InventoryEntry, ObjectId, Reason, Treatment, Trouble};

use super::{Facts, Sight, Step, WantedPolicy, Write, inventory::is_informed, ownership};

/// Tells the entries that stay: the wanted ones, and those of a policy that now only informs or is not rolled back.
pub fn stays<'a>(
    facts: &'a Facts,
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
pub fn hand_over(facts: &Facts, wanted: &[WantedPolicy]) -> Option<(Step, Trouble)> {
    let applied = wanted.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    let moving = facts.inventory.0.iter().filter(|entry| {
        !facts.others.wanted.is_empty() && !applied.clone().any(|object| entry.id.is_listed_as(&object.id))
    });
    let writes = moving.filter(|it| facts.others.want(&it.id)).filter_map(|entry| {
        let Sight::Present(live) = facts.sight(&entry.id) else { return None };
        facts.owns(live).then(|| Write::Release(entry.id.clone(), live.clone()))
    });
    let writes: Vec<_> = writes.collect();
    let trouble = removing(facts, writes.first()?.id());
    Some((Step::Write(writes), trouble))
}

/// The next step towards an inventory of wanted objects alone. An entry leaves only when its object is gone or let go.
pub fn next(
    facts: &Facts,
    (wanted, pinned): (&[WantedPolicy], &[WantedPolicy]),
    mut inventory: Inventory,
) -> (Step, Option<Trouble>) {
    let stays = stays(facts, wanted, pinned);
    inventory.0.retain(|entry| stays(entry) || !is_dealt_with(facts, entry));
    let left: Vec<_> = inventory.0.iter().rev().filter(|entry| !stays(entry)).collect();
    let (step, trouble) = match left.first() {
        Some(last) => {
            let (step, trouble) = remove(facts, &left, last);
            (step, Some(trouble.in_policy(&last.policy)))
        }
        None => (Step::Rest, None),
    };
    if matches!(step, Step::Rest | Step::Retry) && inventory != *facts.inventory {
        return (
            Step::Record(inventory),
            trouble.or(Some(Trouble::passing(Reason::NotReady, "its inventory is being stored"))),
        );
    }
    (step, trouble)
}

fn is_dealt_with(facts: &Facts, entry: &InventoryEntry) -> bool {
    match facts.sight(&entry.id) {
        Sight::Absent | Sight::Unserved => true,
        Sight::Present(live) => !facts.owns(live) || (live.terminating && facts.pin.action == Action::Release),
        Sight::Unlisted | Sight::Finished(_) | Sight::Blind(_) => false,
    }
}

fn removing(facts: &Facts, id: &ObjectId) -> Trouble {
    facts.refusal_of(id).unwrap_or_else(|| Trouble::passing(Reason::NotReady, "it is being removed").about(id))
}

fn remove(facts: &Facts, left: &[&InventoryEntry], last: &InventoryEntry) -> (Step, Trouble) {
    let unlisted = left.iter().filter(|entry| matches!(facts.sight(&entry.id), Sight::Unlisted | Sight::Finished(_)));
    let unlisted: Vec<_> = unlisted.map(|entry| entry.id.clone()).collect();
    if !unlisted.is_empty() {
        return (Step::Look(unlisted), removing(facts, &last.id));
    }
    // One tier of one wave at a time, so that a controller outlives the objects whose finalizers it clears.
    let group =
        left.iter().take_while(|it| (&it.policy, it.wave, it.id.tier()) == (&last.policy, last.wave, last.id.tier()));
    let write = |entry: &&InventoryEntry| {
        let (id, Sight::Present(live)) = (&entry.id, facts.sight(&entry.id)) else { return None };
        let delete = facts.pin.action != Action::Release
            && !entry.informed
            && ownership::may_delete(id, live)
            && !facts.others.want(id);
        (!(live.terminating || (delete && facts.pause(live).is_some()))).then(|| {
            if delete { Write::Delete(id.clone(), live.clone()) } else { Write::Release(id.clone(), live.clone()) }
        })
    };
    let writes: Vec<_> = group.filter_map(write).collect();
    if let Some(first) = writes.first() {
        let trouble = removing(facts, first.id());
        return (Step::Write(writes), trouble);
    }
    let paused = left.iter().find_map(|entry| match facts.sight(&entry.id) {
        Sight::Present(live) => Some(facts.pause(live)?.about(&entry.id)),
        _ => None,
    });
    if let Some(paused) = paused {
        return (Step::Retry, paused);
    }
    let trouble = match facts.sight(&last.id) {
        Sight::Blind(trouble) => trouble.clone().about(&last.id),
        Sight::Present(live) if !live.verdict.passes() => {
            Trouble::passing(Reason::NotReady, &live.verdict.message).about(&last.id)
        }
        _ => removing(facts, &last.id),
    };
    (Step::Retry, trouble)
}
