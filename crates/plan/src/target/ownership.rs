//! Who may write and delete an object.

use tranche_api::{Existing, Failure, LiveObject, ObjectId, Reason, Treatment};

use super::{
    objects::{Others, Wanted},
    updates,
};

/// Why this rollout, `owner`, may not do to a live object what it wants.
pub fn conflict(owner: &str, others: &Others, object: &Wanted, live: &LiveObject) -> Option<Failure> {
    let lasting = |message: String| Some(Failure::permanent(Reason::Conflict, message).about(&object.id));
    if let Some(twin) = others.twin(live).filter(|_| live.owner.as_deref() == Some(owner)) {
        return lasting(format!(
            "the rollout holds it as part of FleetCluster {twin}, which is the same member. Delete one of the two"
        ));
    }
    match (live.owner.as_deref().filter(|other| *other != owner), object.treatment) {
        (Some(other), _)
            if others.wanted.get(other).is_some_and(|all| !all.iter().any(|listed| object.id.is_listed_as(listed))) =>
        {
            let message = format!("waiting for the rollout {other} to hand it over, in this cluster's turn there");
            Some(Failure::transient(Reason::Conflict, message).about(&object.id))
        }
        (Some(other), _) if others.wanted.contains_key(other) => {
            lasting(format!("it belongs to the rollout {other}. Take it out of one of the two"))
        }
        (Some(other), _) => lasting(format!(
            "it belongs to the rollout {other}. If that rollout is gone, remove the object's annotation tranche.dev/owner"
        )),
        (None, Treatment::Absent) if live.prune == Some(false) => {
            lasting("it must be absent, but it is annotated tranche.dev/prune: \"false\"".into())
        }
        (None, Treatment::Own(Existing::Refuse)) if live.owner.is_none() && !live.created => {
            let manager = live.manager.as_deref().unwrap_or("someone else");
            lasting(format!("it is already there, managed by {manager}, and the policy has existing: Refuse"))
        }
        _ => updates::refusal(object, live),
    }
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
