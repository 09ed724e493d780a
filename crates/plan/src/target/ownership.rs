//! Who may write and delete an object.

use tranche_api::{Existing, Failure, LiveObject, ObjectId, Reason, Treatment};

use super::{
    messages,
    objects::{Others, Wanted},
    updates,
};

/// Why this rollout, `owner`, may not do to a live object what it wants.
pub fn conflict(owner: &str, others: &Others, object: &Wanted, live: &LiveObject) -> Option<Failure> {
    let permanent = |message: String| Some(Failure::permanent(Reason::Conflict, message).about(&object.id));
    if let Some(twin) = others.twin(live).filter(|_| live.owner.as_deref() == Some(owner)) {
        return permanent(messages::held_by_twin(&twin));
    }
    match (live.owner.as_deref().filter(|other| *other != owner), object.treatment) {
        (Some(other), _)
            if others.wanted.get(other).is_some_and(|all| !all.iter().any(|listed| object.id.is_listed_as(listed))) =>
        {
            let message = messages::awaiting_handover(&other);
            Some(Failure::transient(Reason::Conflict, message).about(&object.id))
        }
        (Some(other), _) if others.wanted.contains_key(other) => permanent(messages::wanted_by_both(&other)),
        (Some(other), _) => permanent(messages::owned_by_other(&other)),
        (None, Treatment::Absent) if live.prune == Some(false) => permanent(messages::ABSENT_BUT_PROTECTED.into()),
        (None, Treatment::Own(Existing::Refuse)) if live.owner.is_none() && !live.created => {
            let manager = live.manager.as_deref().unwrap_or(messages::SOMEONE_ELSE);
            permanent(messages::existing_refused(&manager))
        }
        _ => other_helm_release(&object.id, object.helm_release.as_deref(), live.helm_release.as_deref())
            .map_or_else(|| updates::refusal(object, live), permanent),
    }
}

/// Why a policy that takes over one Helm release may not have an object that belongs to another. That one's record would stay,
/// and its `helm uninstall` would delete the object. A namespace is often shared.
pub fn other_helm_release(id: &ObjectId, taken_over: Option<&str>, belongs_to: Option<&str>) -> Option<String> {
    let (ours, other) = taken_over.zip(belongs_to)?;
    (ours != other && !id.is("", "Namespace")).then(|| messages::of_other_release(&other, &ours))
}

pub fn may_delete(id: &ObjectId, live: &LiveObject) -> bool {
    live.created && live.prune.unwrap_or(!id.holds_data()) && !id.is_cluster_version()
}

/// Whether the object may be deleted to be made anew.
pub fn may_replace(object: &Wanted, live: &LiveObject) -> bool {
    // A Job cannot change in any other way.
    let is_kept = live.kept && live.prune != Some(true) && !object.id.is_job();
    object.replace && object.treatment != Treatment::Patch && may_delete(&object.id, live) && !is_kept
}
