//! What a dry run on one cluster tries, and which refusals count.

use tranche_api::{Hindrance, ObjectId, Tier, Treatment, Trouble};

use super::{Others, Sight, Wanted, WantedPolicy, applying, hooks, ownership};

/// What preflight does about one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trial {
    /// Nothing: it would not be written, or cannot be judged before other objects are.
    Skip,
    /// Apply it as a dry run.
    DryRun,
    /// Its turn would fail, and no dry run is needed to tell.
    Refused(Trouble),
}

/// The trial for an object that is applied. `sight` gives what the member has said of each wanted object by name.
pub fn trial<'a>(
    owner: &str,
    others: &Others,
    wanted: &[WantedPolicy],
    object: &Wanted,
    sight: impl Fn(&ObjectId) -> &'a Sight,
) -> Trial {
    let is_current =
        |it: &Wanted| matches!(sight(&it.id), Sight::Present(live) if live.digest.as_ref() == Some(&it.digest));
    // A Namespace that is there can be tried in, whatever else changes about it. A CRD's new schema cannot.
    let arrives = |other: &Wanted| match other.id.is("", "Namespace") {
        true => !matches!(sight(&other.id), Sight::Present(_)),
        false => !is_current(other),
    };
    let mut enforced = wanted.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    if enforced.any(|other| other.treatment != Treatment::Absent && other.id.defines(&object.id) && arrives(other)) {
        return Trial::Skip;
    }
    let trouble = match (sight(&object.id), object.treatment) {
        (Sight::Present(_), _) if hooks::is_occasional(object) => None,
        (Sight::Present(live), treatment) => match ownership::conflict(owner, others, object, live) {
            None if treatment == Treatment::Absent || is_current(object) => return Trial::Skip,
            None => return Trial::DryRun,
            conflict => conflict,
        },
        (Sight::Blind(trouble), _) => Some(trouble.clone().about(&object.id)),
        (_, Treatment::Absent | Treatment::Patch) => None,
        (Sight::Unserved, _) => Some(applying::unserved(wanted, object)),
        _ => return Trial::DryRun,
    };
    trouble.filter(|trouble| trouble.lasting).map_or(Trial::Skip, Trial::Refused)
}

/// Whether the refusal of a dry run means that the cluster's turn would fail.
pub fn counts(object: &Wanted, sight: &Sight, refusal: &Trouble) -> bool {
    let replaced = refusal.immutable && matches!(sight, Sight::Present(live) if ownership::may_replace(object, live));
    refusal.lasting && !replaced
}

/// Whether the turn itself may take away the cause of a refusal before it gets to that object. `recorded` has the objects
/// that the rollout has on the cluster now.
pub fn may_be_mended<'a>(
    (wanted, recorded): (&[WantedPolicy], &[ObjectId]),
    object: &Wanted,
    refusal: &Trouble,
    sight: impl Fn(&ObjectId) -> &'a Sight,
) -> bool {
    let Some(hindrance) = refusal.hindrance else { return false };
    let enforced = || wanted.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    let mends = |other: &Wanted| match (sight(&other.id), other.treatment) {
        (Sight::Present(_), Treatment::Absent) => {
            other.id.kind == object.id.kind || other.id.tier() == Tier::Extensions
        }
        (_, Treatment::Absent) => false,
        (Sight::Present(live), _) if live.digest.as_ref() == Some(&other.digest) => false,
        (sight, _) => match (hindrance, matches!(sight, Sight::Present(_))) {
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
