//! What a dry run on one cluster tries, and which refusals count.

use tranche_api::{Failure, Hindrance, ObjectId, Tier, Treatment};

use super::{
    applying, hooks,
    objects::{ObjectState, Others, Wanted, WantedPolicy},
    ownership,
};

/// What preflight does about one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DryRunChoice {
    /// Nothing: it would not be written, or cannot be judged before other objects are.
    Skip,
    /// Apply it as a dry run.
    DryRun,
    /// Its turn would fail, and no dry run is needed to tell.
    Refused(Failure),
}

/// The trial for an object that is applied. `sight` gives what the member has said of each wanted object by name.
pub fn choose<'a>(
    owner: &str,
    others: &Others,
    wanted: &[WantedPolicy],
    object: &Wanted,
    object_state: impl Fn(&ObjectId) -> &'a ObjectState,
) -> DryRunChoice {
    let is_current = |it: &Wanted| matches!(object_state(&it.id), ObjectState::Present(live) if live.digest.as_ref() == Some(&it.digest));
    // A Namespace that is there can be tried in, whatever else changes about it. A CRD's new schema cannot.
    let arrives = |other: &Wanted| match other.id.is("", "Namespace") {
        true => !matches!(object_state(&other.id), ObjectState::Present(_)),
        false => !is_current(other),
    };
    let mut enforced = wanted.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    if enforced.any(|other| other.treatment != Treatment::Absent && other.id.defines(&object.id) && arrives(other)) {
        return DryRunChoice::Skip;
    }
    let failure = match (object_state(&object.id), object.treatment) {
        (ObjectState::Present(_), _) if hooks::is_occasional(object) => None,
        (ObjectState::Present(live), treatment) => match ownership::conflict(owner, others, object, live) {
            None if treatment == Treatment::Absent || is_current(object) => return DryRunChoice::Skip,
            None => return DryRunChoice::DryRun,
            conflict => conflict,
        },
        (ObjectState::Blind(failure), _) => Some(failure.clone().about(&object.id)),
        (_, Treatment::Absent | Treatment::Patch) => None,
        (ObjectState::Unserved, _) => Some(applying::unserved(wanted, object)),
        _ => return DryRunChoice::DryRun,
    };
    failure.filter(|failure| failure.lasting).map_or(DryRunChoice::Skip, DryRunChoice::Refused)
}

/// Whether the refusal of a dry run means that the cluster's turn would fail.
pub fn counts(object: &Wanted, object_state: &ObjectState, refusal: &Failure) -> bool {
    let replaced =
        refusal.immutable && matches!(object_state, ObjectState::Present(live) if ownership::may_replace(object, live));
    refusal.lasting && !replaced
}

/// Whether the turn itself may take away the cause of a refusal before it gets to that object. `recorded` has the objects
/// that the rollout has on the cluster now.
pub fn may_be_resolved<'a>(
    (wanted, recorded): (&[WantedPolicy], &[ObjectId]),
    object: &Wanted,
    refusal: &Failure,
    object_state: impl Fn(&ObjectId) -> &'a ObjectState,
) -> bool {
    let Some(hindrance) = refusal.hindrance else { return false };
    let enforced = || wanted.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    let mends = |other: &Wanted| match (object_state(&other.id), other.treatment) {
        (ObjectState::Present(_), Treatment::Absent) => {
            other.id.kind == object.id.kind || other.id.tier() == Tier::Extensions
        }
        (_, Treatment::Absent) => false,
        (ObjectState::Present(live), _) if live.digest.as_ref() == Some(&other.digest) => false,
        (object_state, _) => match (hindrance, matches!(object_state, ObjectState::Present(_))) {
            (Hindrance::Lack, is_there) => !is_there && refusal.message.contains(&other.id.name),
            (Hindrance::Limit, is_there) => {
                is_there && (other.id.is("", "ResourceQuota") || other.id.is("", "LimitRange"))
            }
            (Hindrance::Admission, is_there) => {
                is_there && (other.id.tier() == Tier::Extensions || other.id.defines(&object.id))
            }
            (Hindrance::Taken, is_there) => is_there && other.id.kind == object.id.kind,
        },
    };
    let is_dropped = |id: &ObjectId| id.tier() == Tier::Extensions && enforced().all(|other| other.id != *id);
    enforced().any(|other| other.id != object.id && mends(other))
        || (hindrance == Hindrance::Admission && recorded.iter().any(is_dropped))
}
