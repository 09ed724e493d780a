//! What the inventory should say.

use std::collections::HashMap;

use tranche_api::{Inventory, InventoryEntry, ObjectId, Treatment, one_line};

use super::{
    facts::TargetFacts,
    objects::{ObjectState, Wanted, WantedPolicy},
};
use crate::limits::MESSAGE_BYTES;

/// The wanted objects, then the recorded ones that are no longer wanted. Nothing leaves it here.
pub fn with_wanted(facts: &TargetFacts, wanted: &[WantedPolicy]) -> Inventory {
    let mut recorded: HashMap<_, _> = facts.inventory.0.iter().map(|entry| (&entry.id, entry)).collect();
    let mut entries = Vec::new();
    for policy in wanted.iter().filter(|policy| !policy.inform) {
        for object in policy.objects.iter().filter(|object| object.resolved && object.treatment != Treatment::Absent) {
            let before = recorded.remove(&object.id).filter(|entry| entry.finished.as_ref() == Some(&object.digest));
            let ending = before.map(|entry| entry.failure.clone()).or_else(|| ending(facts, object));
            entries.push(InventoryEntry {
                id: object.id.clone(),
                version: object.version.clone(),
                policy: policy.name.clone(),
                wave: object.wave,
                informed: false,
                finished: ending.is_some().then(|| object.digest.clone()),
                failure: ending.flatten(),
            });
        }
    }
    let left = facts.inventory.0.iter().filter(|entry| recorded.contains_key(&entry.id));
    entries.extend(
        left.map(|entry| InventoryEntry { informed: entry.informed || is_informed(wanted, entry), ..entry.clone() }),
    );
    Inventory(entries)
}

/// Whether a recorded object is now only looked at, or was in a policy that now only looks.
pub fn is_informed(wanted: &[WantedPolicy], entry: &InventoryEntry) -> bool {
    let mut informing = wanted.iter().filter(|policy| policy.inform);
    informing.any(|policy| policy.name == entry.policy || policy.objects.iter().any(|object| object.id == entry.id))
}

/// For a Job that has just run to its end: why it failed, if it did.
///
/// A failure is remembered only of a Job that expires. Any other goes because someone wants it tried again.
fn ending(facts: &TargetFacts, object: &Wanted) -> Option<Option<String>> {
    let live = match facts.state_of(&object.id) {
        ObjectState::Present(live) => live,
        // What an earlier revision ran, removed and now wants again must run again.
        ObjectState::Finished(live) if live.revision == Some(facts.pin.revision) => live,
        ObjectState::Finished(_)
        | ObjectState::Unlisted
        | ObjectState::Absent
        | ObjectState::Unserved
        | ObjectState::Blind(_) => return None,
    };
    let is_ours =
        object.id.is_job() && !object.idle && facts.owns(live) && live.digest.as_ref() == Some(&object.digest);
    let failure = (live.verdict.failed && object.expires).then(|| one_line(&live.verdict.message, MESSAGE_BYTES));
    (is_ours && (live.verdict.passes() || failure.is_some())).then_some(failure)
}

/// The Jobs that have run to their end as they are wanted now, each with its failure.
pub fn finished(inventory: &Inventory) -> HashMap<&ObjectId, Option<&String>> {
    let finished = inventory.0.iter().filter(|entry| entry.finished.is_some());
    finished.map(|entry| (&entry.id, entry.failure.as_ref())).collect()
}
