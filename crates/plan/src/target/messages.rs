//! The words of a cluster's status, by the file that decides to say them. Most follow an object's name, as in
//! "Deployment web/web: it is missing".

use std::fmt::Display;

use crate::fleet::load::HAND_OVER;

// applying.rs

pub fn listed_twice(object: &dyn Display, other: &dyn Display, policy: &dyn Display) -> String {
    format!("{object} is listed twice: in policy {other}, and in policy {policy}")
}

pub const BEING_REPAIRED: &str = "it is being put back";

pub fn job_not_run_again(cause: &dyn Display) -> String {
    format!("{cause}. It is not run again until its manifest changes")
}

pub const BEING_APPLIED: &str = "it is being applied";
pub const BEING_DELETED: &str = "it is being deleted";
pub const PATCH_TARGET_MISSING: &str = "it does not exist, and with tranche.dev/ownership: patch it is not created";

pub fn kind_not_served_in(kind: &dyn Display, name: &dyn Display, api_version: &dyn Display) -> String {
    format!("{kind} {name}: the member does not serve this kind in {api_version}")
}

pub fn check_kind(message: &dyn Display) -> String {
    format!("{message}. Check its apiVersion and kind, or install its CRD")
}

pub const MUST_NOT_EXIST: &str = "it exists, and must not";
pub const KIND_NOT_SERVED: &str = "the member does not serve this kind";
pub const DOES_NOT_EXIST: &str = "it does not exist";

// backup.rs

pub const BEING_SAVED: &str = "its objects are being saved";
pub const NOTHING_TO_SAVE: &str = "nothing to save";

pub fn saved(objects: &dyn Display) -> String {
    format!("{objects} saved")
}

// drift.rs

pub const SUSPENDED: &str = "the FleetCluster is suspended";
pub const PLATFORM_NOT_REPAIRED: &str = "a platform is never taken back";
pub const PATCH_TARGET_NOT_CREATED: &str = "with tranche.dev/ownership: patch it is not created";

// facts.rs

pub const UNTIL_REMOVED: &str = "until that is removed";

pub fn until(until: &dyn Display) -> String {
    format!("until {until}")
}

pub const PAUSE_MISSPELT: &str = " (its value is neither true nor a time)";

pub fn paused(annotation: &dyn Display, end: &dyn Display, odd: &dyn Display) -> String {
    format!("it is annotated {annotation}, {end}{odd}")
}

// left_behind.rs

pub fn cannot_go_back(others: &dyn Display, first: &dyn Display) -> String {
    format!("{others} cannot go back, and nor can {first}")
}

pub const NOT_AS_WANTED: &str = "it is not as its policy has it";

// mod.rs

pub const AWAITING_GATES: &str = "nothing is written to it until its gates have passed";
pub const ON_HOLD: &str = "nothing is written to it until the run reaches it again";

// ownership.rs

pub fn held_by_twin(twin: &dyn Display) -> String {
    format!("the rollout holds it as part of FleetCluster {twin}, which is the same member. Delete one of the two")
}

pub fn repairs_stopped(freeze: &dyn Display) -> String {
    format!("the FleetFreeze {freeze} has repairs: Stop")
}

pub fn awaiting_handover(other: &dyn Display) -> String {
    format!("waiting for the rollout {other}{HAND_OVER}, in this cluster's turn there")
}

pub fn wanted_by_both(other: &dyn Display) -> String {
    format!("it belongs to the rollout {other}. Take it out of one of the two")
}

pub fn owned_by_other(other: &dyn Display) -> String {
    format!(
        "it belongs to the rollout {other}. If that rollout is gone, remove the object's annotation tranche.dev/owner"
    )
}

pub const ABSENT_BUT_PROTECTED: &str = "it must be absent, but it is annotated tranche.dev/prune: \"false\"";
pub const SOMEONE_ELSE: &str = "someone else";

pub fn left_in_place(cluster: &str, objects: &str) -> String {
    format!(
        "{cluster}: left in place, and no longer managed: {objects}. An object is not deleted if it holds data, is marked to be \
         kept, or was made by someone else."
    )
}

pub fn of_other_release(other: &dyn Display, ours: &dyn Display) -> String {
    format!(
        "it belongs to the Helm release {other}, and the policy takes over {ours}. Set helm.releaseName to the release's name"
    )
}

pub fn existing_refused(manager: &dyn Display) -> String {
    format!("it is already there, managed by {manager}, and the policy has existing: Refuse")
}

// readiness.rs

pub const NO_LONGER_OWNED: &str = "it is no longer this rollout's";
pub const MISSING: &str = "it is missing";

// removal.rs

pub const INVENTORY_BEING_STORED: &str = "its inventory is being stored";
pub const BEING_REMOVED: &str = "it is being removed";

pub fn remove_first(holder: &dyn Display) -> String {
    format!(". If {holder} is in its way, list that under absent to remove it first")
}

// status.rs

pub const AWAITING_MEMBER: &str = "waiting for the member to answer";

// step.rs

pub fn also_installs(other: &dyn Display, annotation: &dyn Display) -> String {
    format!("it would also install {other}, which no {annotation} names")
}

pub fn does_not_install(csv: &dyn Display) -> String {
    format!("it does not install {csv}")
}

pub fn plan_not_approved(plan: &dyn Display, why: &dyn Display) -> String {
    format!("InstallPlan {plan} is not approved: {why}")
}

// trail.rs

pub fn value_kept(fields: &dyn Display) -> String {
    format!("the manifest does not set {fields}, and the member has kept the value")
}

// updates.rs

pub const NEVER_DELETED: &str = "it is never deleted";

pub fn no_downgrade(begun: &dyn Display, release: &dyn Display) -> String {
    format!("the cluster has gone on to {begun}, and is never taken back to {release}")
}

pub fn may_be_restarting(cause: &dyn Display) -> String {
    format!("{cause}. It may be restarting, and is waited for until its timeout")
}

pub fn plan_being_approved(plan: &dyn Display) -> String {
    format!("InstallPlan {plan} is being approved")
}

// pauses.rs

pub fn pause_has_no_end(
    cluster: &dyn Display,
    kind: &dyn Display,
    name: &dyn Display,
    annotation: &dyn Display,
) -> String {
    format!(
        "{cluster}: {kind} {name}: its annotation {annotation} is neither true nor a time such as 2026-03-02T06:00:00Z. It is paused until \
             that is removed."
    )
}

// undo.rs

pub const AWAITING_WITHDRAWAL: &str = "its agent holds an undo until it has made a new connection";
pub const LEAVING_UNDO: &str = "its agent is saving what undoes the turn";

pub fn cut_off(how: &tranche_api::tunnel::Reverted, hub_was_away: bool) -> String {
    let after = jiff::SignedDuration::from_millis(how.after_millis.try_into().unwrap_or(i64::MAX));
    let away = if hub_was_away { ". The hub itself was away meanwhile, so the change may be harmless" } else { "" };
    let left = how.left.first().map(|first| format!(". Not undone: {first}")).unwrap_or_default();
    format!(
        "its agent could not reach the hub for {}, and undid the change{away}. Only `tranche retry` applies it again{left}. The agent said: {}",
        tranche_api::Duration::from(after),
        how.cause
    )
}
