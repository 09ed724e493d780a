//! What a target remembers between looks at its member. A restart loses it, at the cost of some back-off and of detail.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{DriftOutcome, Failure, ObjectId, marks, seconds};

use super::{objects::ObjectState, step::Repair};

/// How many repairs in a row are made at once. A controller undoes each within seconds, and a person does not.
const ALLOWANCE: u32 = 5;
const KUBECTL_ALLOWANCE: u32 = 30;
/// After this long without a repair, the next is a new incident. It is longer than most controllers' resync.
const CALM: SignedDuration = SignedDuration::from_mins(15);
const LONGEST_TRUCE: SignedDuration = SignedDuration::from_mins(5);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_secs(30);

/// The objects that were last seen to be the rollout's, and the repairs that have been tried.
#[derive(Debug, Default)]
pub struct Memory {
    /// By [`ObjectId::short_hash`], since there is one for each object of each cluster.
    seen: HashMap<u64, Seen>,
    /// The UIDs of objects that a repair has deleted, and that the watch may still show.
    deleted: HashMap<ObjectId, String>,
    failures: HashMap<ObjectId, RepairFailure>,
    streaks: HashMap<(ObjectId, Option<String>), (u32, Timestamp)>,
}

#[derive(Debug)]
struct Seen {
    uid: String,
    digest: String,
    created: bool,
    /// Whether the rollout has asked to delete or release it. If the reply is lost, the watch goes on showing it a while.
    leaving: bool,
}

#[derive(Debug)]
struct RepairFailure {
    times: u32,
    at: Timestamp,
    refusal: Option<Failure>,
}

/// Why a repair is not simply made.
pub(super) struct Setback {
    pub outcome: DriftOutcome,
    pub message: Option<String>,
    pub until: Timestamp,
}

fn doubled(from: Timestamp, first_millis: i64, times: u32, most: SignedDuration) -> Timestamp {
    from.checked_add(SignedDuration::from_millis(first_millis << times.min(20)).min(most)).unwrap_or(Timestamp::MAX)
}

impl Memory {
    /// Takes note of the objects that are `owner`'s. One that has lost its marks, as by `kubectl replace`, is still one
    /// that tranche created.
    pub fn observe(&mut self, owner: &str, object_states: &mut HashMap<ObjectId, ObjectState>) {
        if !object_states.is_empty() {
            let listed: HashSet<_> = object_states.keys().map(ObjectId::short_hash).collect();
            self.seen.retain(|id, _| listed.contains(id));
        }
        for (id, object_state) in object_states {
            let ObjectState::Present(live) = object_state else { continue };
            if self.deleted.get(id) == Some(&live.uid) {
                Arc::make_mut(live).terminating = true;
            }
            let id = id.short_hash();
            match (live.owner.as_deref(), &live.digest, self.seen.get(&id)) {
                (None, _, Some(seen)) if seen.uid == live.uid && seen.created && !seen.leaving => {
                    Arc::make_mut(live).created = true
                }
                (Some(other), ..) if other != owner => drop(self.seen.remove(&id)),
                (_, Some(digest), Some(seen))
                    if (&seen.uid, &seen.digest, seen.created) == (&live.uid, digest, live.created) => {}
                // One that has only been sent to an agent has no UID yet, and may never exist.
                (Some(_), Some(digest), _) if !live.terminating && !live.uid.is_empty() => {
                    self.seen.insert(
                        id,
                        Seen { uid: live.uid.clone(), digest: digest.clone(), created: live.created, leaving: false },
                    );
                }
                _ => {}
            }
        }
    }

    /// Takes note that the rollout itself is deleting an object, or releasing it.
    pub fn forget(&mut self, id: &ObjectId) {
        self.seen.get_mut(&id.short_hash()).into_iter().for_each(|seen| seen.leaving = true);
    }

    pub(super) fn digest(&self, id: &ObjectId) -> Option<&String> {
        self.seen.get(&id.short_hash()).filter(|seen| !seen.leaving).map(|seen| &seen.digest)
    }

    /// Takes note of a repair that has been made.
    pub fn repaired(&mut self, Repair { id, digest, seen, manager }: &Repair, now: Timestamp) {
        self.deleted.extend(seen.as_ref().filter(|_| digest.is_none()).map(|seen| (id.clone(), seen.uid.clone())));
        self.failures.remove(id);
        // It may have been the Namespace that the others lacked.
        self.failures.values_mut().for_each(|failure| failure.times = 0);
        self.streaks.retain(|_, (_, last)| now.duration_since(*last) < CALM);
        let streak = self.streaks.entry((id.clone(), manager.clone())).or_insert((0, now));
        *streak = (streak.0.saturating_add(1), now);
    }

    /// Takes note of a repair that was refused, or that came too late for the object as it was seen.
    pub fn failed(&mut self, id: &ObjectId, refusal: Option<Failure>, now: Timestamp) {
        let before = self.failures.remove(id).filter(|failure| now.duration_since(failure.at) < 2 * LONGEST_RETRY);
        let (times, known) = before.map_or((0, None), |failure| (failure.times.saturating_add(1), failure.refusal));
        self.failures.insert(id.clone(), RepairFailure { times, at: now, refusal: refusal.or(known) });
    }

    pub(super) fn setback(&self, id: &ObjectId, manager: &Option<String>, now: Timestamp) -> Option<Setback> {
        if let Some(RepairFailure { times, at, refusal }) =
            self.failures.get(id).filter(|it| now.duration_since(it.at) < 2 * LONGEST_RETRY)
        {
            let outcome = if refusal.is_some() { DriftOutcome::RepairFailed } else { DriftOutcome::Repairing };
            let message = refusal.as_ref().map(|refusal| refusal.message.clone());
            // A controller that writes the status in answer to the drift often wins the first race.
            let until = if refusal.is_none() && *times < 2 { *at } else { doubled(*at, 50, *times, LONGEST_RETRY) };
            return Some(Setback { outcome, message, until });
        }
        let (count, last) =
            self.streaks.get(&(id.clone(), manager.clone())).filter(|(_, last)| now.duration_since(*last) < CALM)?;
        let is_person = manager.as_deref().is_none_or(marks::is_kubectl);
        let beyond = count.checked_sub(if is_person { KUBECTL_ALLOWANCE } else { ALLOWANCE })?;
        let until = doubled(*last, 2000, beyond, LONGEST_TRUCE);
        let message = format!(
            "{} has undone its repair {count} times, so the next waits until {}. To leave it the field, add that to the \
             policy's drift.retain",
            manager.as_deref().unwrap_or("something"),
            seconds(until).0,
        );
        Some(Setback { outcome: DriftOutcome::Contested, message: Some(message), until })
    }
}
