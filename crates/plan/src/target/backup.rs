//! Whether a turn has to save the cluster's objects before it writes, and which.

use tranche_api::{Action, BackupHead, Failure, ObjectId, Reason, State, StepStatus, count, one_line};

use super::{applying::as_wanted, facts::TargetFacts, messages, objects::WantedPolicy, removal, step::Step};
use crate::limits::MESSAGE_BYTES;

/// The backup of this turn, or of the one that it carries on from.
fn taken<'a>(facts: &TargetFacts<'a>, touched: bool) -> Option<&'a BackupHead> {
    let (newest, pin) = (facts.backups?.newest?, facts.pin);
    let is_of_turn = newest.time.as_microsecond() == pin.started_at.0.as_microsecond();
    (is_of_turn || (touched && newest.revision == pin.revision)).then_some(newest)
}

/// The step that has to come before a write. Nothing holds a rollback up, and letting go changes no value.
pub fn before_writing(facts: &TargetFacts, pinned: &[WantedPolicy], touched: bool) -> Option<(Step, Failure)> {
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
    let saving = || Failure::transient(Reason::NotReady, messages::BEING_SAVED);
    Some((Step::Backup(ids), backups.failure.cloned().unwrap_or_else(saving)))
}

pub fn status(facts: &TargetFacts, state: State, blocker: Option<&Failure>, touched: bool) -> Option<StepStatus> {
    let (state, message) = match (taken(facts, touched), blocker) {
        (Some(BackupHead { objects: 0, .. }), _) => (State::Compliant, messages::NOTHING_TO_SAVE.to_owned()),
        (Some(head), _) => (State::Compliant, messages::saved(&count(head.objects, "object"))),
        (None, Some(blocker)) if blocker.reason == Reason::BackupFailed => {
            (state, one_line(&blocker.message, MESSAGE_BYTES))
        }
        _ => return None,
    };
    Some(StepStatus { state, message: Some(message) })
}

/// Those of a cluster's backups, given oldest first, that stay: the first and the last of each of the newest `keep`
/// revisions. Failed revisions never push out the one that was taken while the cluster was last well.
pub fn backups_kept(all: &[BackupHead], keep: usize, stable: Option<u64>) -> Vec<&BackupHead> {
    let revisions = all.chunk_by(|one, next| one.revision == next.revision).rev().take(keep);
    let last_well = stable.and_then(|stable| all.iter().find(|head| head.revision > stable));
    revisions.flat_map(|tries| [tries.first(), tries.last()]).chain([last_well]).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_and_failed_revisions_do_not_push_out_the_backups_that_matter() {
        let kept = |revisions: &[u64], keep, stable| {
            let head = |(objects, &revision)| {
                let (rollout, cluster, time) = Default::default();
                BackupHead { rollout, cluster, time, revision, objects }
            };
            let all: Vec<_> = revisions.iter().enumerate().map(head).collect();
            let kept = backups_kept(&all, keep, stable);
            all.iter().filter(|it| kept.contains(it)).map(|it| it.objects).collect::<Vec<_>>()
        };
        assert_eq!(kept(&[1, 2, 3, 4], 2, Some(3)), [2, 3]);
        assert_eq!(kept(&[1, 2, 3, 3, 3], 3, Some(2)), [0, 1, 2, 4]);
        assert_eq!(kept(&[1, 2, 3, 4], 1, Some(1)), [1, 3]);
    }
}
