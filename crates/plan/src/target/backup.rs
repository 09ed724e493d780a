//! Whether a turn has to save the cluster's objects before it writes, and which.

use tranche_api::{Action, BackupHead, ObjectId, Reason, State, StepStatus, Trouble, count, one_line};

use super::{Facts, Step, WantedPolicy, applying::as_wanted, removal};
use crate::MESSAGE_BYTES;

/// What is known of a cluster's backups.
#[derive(Clone, Copy)]
pub struct Backups<'a> {
    /// The newest that is on the hub.
    pub newest: Option<&'a BackupHead>,
    /// Why the last try in this turn failed.
    pub failure: Option<&'a Trouble>,
}

/// The backup of this turn, or of the one that it carries on from.
fn taken<'a>(facts: &Facts<'a>, touched: bool) -> Option<&'a BackupHead> {
    let (newest, pin) = (facts.backups?.newest?, facts.pin);
    let is_of_turn = newest.time.as_microsecond() == pin.started_at.0.as_microsecond();
    (is_of_turn || (touched && newest.revision == pin.revision)).then_some(newest)
}

/// The step that has to come before a write. Nothing holds a rollback up, and letting go changes no value.
pub fn before_writing(facts: &Facts, pinned: &[WantedPolicy], touched: bool) -> Option<(Step, Trouble)> {
    let (backups, wanted) = (facts.backups?, facts.wanted.ok()?);
    let is_exempt = facts.pin.rolls_back.is_some() || facts.pin.action == Action::Release;
    if is_exempt || touched || facts.has_passed() || taken(facts, touched).is_some() {
        return None;
    }
    let objects = wanted.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    let changing = objects.filter(|object| as_wanted(facts, false, object).is_none()).map(|object| &object.id);
    let stays = removal::stays(facts, wanted, pinned);
    let going = facts.inventory.0.iter().filter(|entry| !stays(entry)).map(|entry| &entry.id);
    let mut ids: Vec<ObjectId> = changing.chain(going).cloned().collect();
    ids.sort_by(|one, other| (one.tier(), one).cmp(&(other.tier(), other)));
    ids.dedup();
    let saving = || Trouble::passing(Reason::NotReady, "its objects are being saved");
    Some((Step::Backup(ids), backups.failure.cloned().unwrap_or_else(saving)))
}

pub fn status(facts: &Facts, state: State, blocker: Option<&Trouble>, touched: bool) -> Option<StepStatus> {
    let (state, message) = match (taken(facts, touched), blocker) {
        (Some(BackupHead { objects: 0, .. }), _) => (State::Compliant, "nothing to save".to_owned()),
        (Some(head), _) => (State::Compliant, format!("{} saved", count(head.objects, "object"))),
        (None, Some(blocker)) if blocker.reason == Reason::BackupFailed => {
            (state, one_line(&blocker.message, MESSAGE_BYTES))
        }
        _ => return None,
    };
    Some(StepStatus { state, message: Some(message) })
}
