//! What the inventory should say.

use std::collections::{HashMap, HashSet};

use tranche_api::{Inventory, InventoryEntry, ObjectId};

use super::{Facts, Sight, Wanted, WantedPolicy};

/// The wanted objects, then the recorded ones that are no longer wanted. Nothing leaves it here.
pub fn with_wanted(facts: &Facts, wanted: &[WantedPolicy]) -> Inventory {
    let mut recorded: HashMap<_, _> = facts.inventory.0.iter().map(|entry| (&entry.id, entry)).collect();
    let mut entries = Vec::new();
    for policy in wanted {
        for object in policy.objects.iter().filter(|object| object.resolved) {
            let finished_before = recorded.remove(&object.id).and_then(|entry| entry.finished.as_ref());
            let finished = finished_before == Some(&object.digest) || has_just_finished(facts, object);
            entries.push(InventoryEntry {
                id: object.id.clone(),
                version: object.version.clone(),
                policy: policy.name.clone(),
                finished: finished.then(|| object.digest.clone()),
            });
        }
    }
    entries.extend(facts.inventory.0.iter().filter(|entry| recorded.contains_key(&entry.id)).cloned());
    Inventory(entries)
}

fn has_just_finished(facts: &Facts, object: &Wanted) -> bool {
    let live = match facts.sight(&object.id) {
        Sight::Present(live) if live.verdict.passes() => live,
        // What an earlier revision ran, removed and now wants again must run again.
        Sight::Finished(live) if live.revision == Some(facts.pin.revision) => live,
        _ => return false,
    };
    object.id.is("batch", "Job") && facts.owns(live) && live.digest.as_ref() == Some(&object.digest)
}

/// The Jobs that have run to their end as they are wanted now.
pub fn finished(inventory: &Inventory) -> HashSet<&ObjectId> {
    inventory.0.iter().filter(|entry| entry.finished.is_some()).map(|entry| &entry.id).collect()
}
