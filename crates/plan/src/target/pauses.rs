//! One site's hot fix must not halt a release. A turn that would change a paused object is skipped, and given again later.

use tranche_api::{Failure, Pin, TargetStatus, marks};

use super::{
    applying::as_wanted,
    facts::TargetFacts,
    messages,
    objects::{ObjectState, WantedPolicy},
    removal,
};
use crate::event::Event;

/// A rollback is not skipped: it returns what it can.
pub fn skips_pauses(pin: &Pin) -> bool {
    pin.rolls_back.is_none() && !pin.rules.is_first()
}

/// The first paused object that the turn would change. It is looked for before any write: half a change is worse than none.
pub fn ahead(
    facts: &TargetFacts,
    wanted: &[WantedPolicy],
    pinned: &[WantedPolicy],
    passed: &[String],
) -> Option<Failure> {
    if !skips_pauses(facts.pin) || facts.has_passed() || facts.pauses().next().is_none() {
        return None;
    }
    let live = |id| if let ObjectState::Present(live) = facts.state_of(id) { Some(live) } else { None };
    let changing =
        wanted.iter().filter(|policy| !policy.inform && !passed.contains(&policy.digest)).flat_map(|policy| {
            policy.objects.iter().filter(|it| as_wanted(facts, false, it).is_none()).map(|it| (&it.id, &policy.name))
        });
    let stays = removal::stays(facts, wanted, pinned);
    let going = facts.inventory.0.iter().filter(|entry| {
        !stays(entry) && live(&entry.id).is_some_and(|live| facts.owns(live) && removal::deletes(facts, entry, live))
    });
    let mut written = changing.chain(going.map(|entry| (&entry.id, &entry.policy)));
    written.find_map(|(id, policy)| Some(facts.pause(live(id)?)?.about(id).in_policy(policy)))
}

/// A Warning for each object that has just been paused by a value which is neither `true` nor a time.
pub fn misspelt_pauses(cluster: &str, before: &TargetStatus, after: &TargetStatus) -> Vec<Event> {
    let new = after.paused.iter().filter(|object| object.misspelt && !before.paused.contains(object));
    let warning = |object: &tranche_api::PausedObject| Event {
        warning: true,
        reason: "PauseHasNoEnd".into(),
        message: messages::pause_has_no_end(
            &cluster,
            &object.kind,
            &format!("{}/{}", object.namespace, object.name).trim_start_matches('/'),
            &marks::PAUSE_REPAIR,
        ),
    };
    new.map(warning).collect()
}
