//! Removing the objects that are no longer wanted, once those that are wanted are ready.

use std::collections::HashSet;

use tranche_api::{Action, Inventory, InventoryEntry, LiveObject, ObjectId, Reason, Trouble};

use super::{Facts, Sight, Step, WantedPolicy, Write, outcome::Blocker};

/// The next step towards an inventory of wanted objects alone. An entry leaves only when its object is gone or let go.
pub fn next(facts: &Facts, wanted: &[WantedPolicy], mut inventory: Inventory) -> (Step, Option<Blocker>) {
    let wanted: HashSet<_> = wanted.iter().flat_map(|policy| &policy.objects).map(|object| &object.id).collect();
    inventory.0.retain(|entry| wanted.contains(&entry.id) || !is_dealt_with(facts, entry));
    let left: Vec<_> = inventory.0.iter().rev().filter(|entry| !wanted.contains(&entry.id)).collect();
    let (step, blocker) = match left.first() {
        Some(last) => {
            let (step, trouble) = remove(facts, &left, last);
            (step, Some(Blocker::in_policy(&last.policy, trouble)))
        }
        None => (Step::Rest, None),
    };
    if matches!(step, Step::Rest | Step::Retry) && inventory != *facts.inventory {
        let recording = Trouble::passing(Reason::NotReady, "its inventory is being stored");
        return (Step::Record(inventory), blocker.or(Some(Blocker { trouble: recording, policy: None })));
    }
    (step, blocker)
}

fn is_dealt_with(facts: &Facts, entry: &InventoryEntry) -> bool {
    match facts.sight(&entry.id) {
        Sight::Absent | Sight::Unserved => true,
        Sight::Present(live) => !facts.owns(live) || (live.terminating && facts.pin.action == Action::Release),
        Sight::Unlisted | Sight::Finished(_) | Sight::Blind(_) => false,
    }
}

fn remove(facts: &Facts, left: &[&InventoryEntry], last: &InventoryEntry) -> (Step, Trouble) {
    let removing = |id: &ObjectId| {
        facts.refusal_of(id).unwrap_or_else(|| Trouble::passing(Reason::NotReady, "it is being removed").about(id))
    };
    let unlisted = left.iter().filter(|entry| matches!(facts.sight(&entry.id), Sight::Unlisted | Sight::Finished(_)));
    let unlisted: Vec<_> = unlisted.map(|entry| entry.id.clone()).collect();
    if !unlisted.is_empty() {
        return (Step::Look(unlisted), removing(&last.id));
    }
    // One tier of one policy at a time, so that a controller outlives the objects whose finalizers it clears.
    let group = left.iter().take_while(|entry| entry.policy == last.policy && entry.id.tier() == last.id.tier());
    let writes: Vec<_> = group
        .filter_map(|entry| match facts.sight(&entry.id) {
            Sight::Present(live) if live.terminating => None,
            Sight::Present(live) if may_delete(facts, &entry.id, live) => {
                Some(Write::Delete(entry.id.clone(), live.clone()))
            }
            Sight::Present(live) => Some(Write::Release(entry.id.clone(), live.clone())),
            _ => None,
        })
        .collect();
    if let Some(first) = writes.first() {
        let trouble = removing(first.id());
        return (Step::Write(writes), trouble);
    }
    let trouble = match facts.sight(&last.id) {
        Sight::Blind(trouble) => trouble.clone().about(&last.id),
        Sight::Present(live) if !live.verdict.passes() => {
            Trouble::passing(Reason::NotReady, &live.verdict.message).about(&last.id)
        }
        _ => removing(&last.id),
    };
    (Step::Retry, trouble)
}

fn may_delete(facts: &Facts, id: &ObjectId, live: &LiveObject) -> bool {
    facts.pin.action != Action::Release && live.created && live.prune.unwrap_or(!id.holds_data())
}
