//! Which objects have drifted from the version that the cluster was given, and which to repair next. That version may be
//! an earlier pin's, and is never one that the cluster's turn has not reached.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use tranche_api::{
    Action, Departure, DriftChange, DriftMode, DriftOutcome, LiveObject, ObjectId, Tier, Treatment, marks, pointer,
};

use super::{
    facts::TargetFacts,
    hooks, messages,
    objects::{ObjectState, Wanted, WantedPolicy},
    ownership,
    step::{Repair, Step},
};

/// What a look for drift found.
#[derive(Default)]
pub struct DriftScan<'a> {
    pub cases: Vec<DriftCase<'a>>,
    /// The objects of which nothing can be said now.
    pub unknown: HashSet<&'a ObjectId>,
    /// What to do about it all, before anything else.
    pub step: Option<Step>,
    /// Whether a case rests on what no watch would report a change to.
    pub unwatched: bool,
    pub wake_at: Option<Timestamp>,
}

pub struct DriftCase<'a> {
    pub id: &'a ObjectId,
    pub policy: &'a WantedPolicy,
    pub change: DriftChange,
    /// At least one.
    pub departures: Vec<Departure>,
    pub outcome: DriftOutcome,
    pub message: Option<String>,
}

type Version<'a> = (&'a WantedPolicy, &'a Wanted);

/// `pinned` has all the pin's policies, and `passed` the digests of those that the cluster has passed with. A turn
/// `is_shut` if it has written nothing, and may write nothing.
pub fn scan<'a>(
    facts: &TargetFacts<'a>,
    pinned: &'a [WantedPolicy],
    passed: &[String],
    is_shut: bool,
) -> DriftScan<'a> {
    let (mut scan, mut unlisted) = (DriftScan::default(), Vec::new());
    if facts.pin.action != Action::Apply {
        return scan;
    }
    for (policy, object) in given(facts, pinned, passed, is_shut) {
        let (id, object_state) = (&object.id, facts.state_of(&object.id));
        let live = if let ObjectState::Present(live) = object_state { Some(live) } else { None };
        let (change, departures) = match (object_state, object.treatment) {
            (ObjectState::Blind(_) | ObjectState::Unserved, _) => {
                scan.unknown.insert(id);
                continue;
            }
            (ObjectState::Present(live), Treatment::Absent)
                if !live.terminating && ownership::conflict(facts.owner, facts.others, object, live).is_none() =>
            {
                (DriftChange::Created, vec![Departure { manager: live.manager.clone(), ..Departure::default() }])
            }
            (_, Treatment::Absent) => continue,
            (ObjectState::Present(live), _) if live.owner.is_some() && !facts.owns(live) => continue,
            (ObjectState::Present(live), _) if !live.terminating => (DriftChange::Modified, departures(object, live)),
            // A Job goes when it has finished, or to be tried again.
            _ if id.is_job() => continue,
            (ObjectState::Present(_) | ObjectState::Absent, _) => (DriftChange::Deleted, vec![Departure::default()]),
            (ObjectState::Unlisted | ObjectState::Finished(_), _) => {
                scan.unknown.insert(id);
                unlisted.push(id.clone());
                continue;
            }
        };
        let Some(manager) = departures.first().map(|first| first.manager.clone()) else { continue };
        let (outcome, message, from) = response(facts, (policy, object), live.map(|live| &**live), &manager);
        if from.is_some_and(|from| from <= facts.now) && scan.step.is_none() {
            let digest = Some(object.digest.clone()).filter(|_| change != DriftChange::Created);
            scan.step = Some(Step::Repair(Repair { id: id.clone(), digest, seen: live.cloned(), manager }));
        }
        scan.wake_at = scan.wake_at.into_iter().chain(from.filter(|from| *from > facts.now)).min();
        scan.unwatched |= change != DriftChange::Created
            && live.is_none_or(|live| !live.labelled)
            && policy.drift != DriftMode::Ignore;
        scan.cases.push(DriftCase { id, policy, change, departures, outcome, message });
    }
    // The removal of our label looks like a deletion on the watch.
    if !unlisted.is_empty() {
        scan.step = Some(Step::Look(unlisted));
    }
    scan
}

/// The version that the cluster was given of each object, in the order of applying.
fn given<'a>(
    facts: &TargetFacts<'a>,
    pinned: &'a [WantedPolicy],
    passed: &[String],
    is_shut: bool,
) -> Vec<Version<'a>> {
    let is_frozen = |policy: &WantedPolicy| facts.pin.frozen.contains(&policy.name);
    let under_way = pinned.iter().find(|policy| !passed.contains(&policy.digest) && !is_frozen(policy));
    let recorded: HashSet<_> =
        facts.inventory.0.iter().filter(|entry| !entry.informed).map(|entry| &entry.id).collect();
    // The newest version of each policy that the cluster has passed with, unless the turn is replacing it.
    let mut standing: HashMap<&str, &WantedPolicy> = HashMap::new();
    let earlier = facts.earlier.iter().filter(|it| it.passed).map(|it| &it.policy);
    let earlier = earlier.filter(|it| is_shut || is_frozen(it) || under_way.is_some_and(|now| now.name != it.name));
    for policy in pinned.iter().filter(|policy| passed.contains(&policy.digest)).chain(earlier) {
        standing.entry(&policy.name).or_insert(policy);
    }

    // An earlier pin's object that is gone may have been removed by a turn that did not get to report.
    let may_be_removed = |policy: &WantedPolicy, id: &ObjectId| {
        let mut objects = pinned.iter().flat_map(|policy| &policy.objects);
        (facts.pin.earlier.len() > 1 || facts.wanted.is_err())
            && !is_frozen(policy)
            && !objects.any(|object| object.id == *id)
    };
    let (mut taken, mut versions) = (HashSet::new(), Vec::new());
    let all = pinned.iter().map(|policy| (true, policy)).chain(facts.earlier.iter().map(|it| (false, &it.policy)));
    for (is_pinned, policy) in all.filter(|(_, policy)| !policy.inform) {
        let stands = standing.get(&*policy.name).is_some_and(|it| std::ptr::eq(*it, policy));
        // Once every policy has passed, what is left of the earlier ones is being removed.
        let is_kept = is_pinned || under_way.is_some() || is_shut || is_frozen(policy);
        for object in policy.objects.iter().filter(|object| is_kept && !hooks::is_occasional(object)) {
            let id = &object.id;
            let live = if let ObjectState::Present(live) = facts.state_of(id) { Some(live) } else { None };
            let marked =
                live.filter(|live| facts.owns(live) && !live.terminating).and_then(|live| live.digest.as_ref());
            // A repair must not bring back what an undo has taken away.
            let stands = stands && (is_pinned || !facts.is_undone());
            let is_it = match marked.or(facts.memory.digest(id)) {
                _ if object.treatment == Treatment::Absent => stands && !pinned_elsewhere(pinned, policy, id),
                _ if !is_pinned && !is_shut && goes_first(facts, pinned, id) => false,
                _ if !recorded.contains(id) || (!is_pinned && facts.others.want(id)) => false,
                Some(digest) => *digest == object.digest || (stands && is_pinned),
                // One that is there without an owner may have been handed over.
                None => stands && (is_pinned || (live.is_none() && !may_be_removed(policy, id))),
            };
            versions.extend((is_it && taken.insert(id)).then_some((policy, object)));
        }
    }
    versions.sort_by_key(|(_, object)| object.id.tier());
    versions
}

/// Whether the turn may remove an earlier pin's object before it has reached that object's policy.
fn goes_first(facts: &TargetFacts, pinned: &[WantedPolicy], id: &ObjectId) -> bool {
    let listed = || pinned.iter().flat_map(|policy| &policy.objects).find(|object| object.id == *id);
    !facts.pin.rules.is_first()
        && !matches!(facts.state_of(id), ObjectState::Present(live) if !live.terminating)
        && listed().map_or(id.tier() == Tier::Extensions, |object| object.treatment == Treatment::Absent)
}

/// Whether the pin wants an object that an earlier policy wanted absent.
fn pinned_elsewhere(pinned: &[WantedPolicy], policy: &WantedPolicy, id: &ObjectId) -> bool {
    let others = pinned.iter().filter(|other| !std::ptr::eq(*other, policy));
    others.flat_map(|other| &other.objects).any(|object| object.id == *id && object.treatment != Treatment::Absent)
}

fn departures(object: &Wanted, live: &LiveObject) -> Vec<Departure> {
    let mut departures = live.drift.clone();
    departures.iter_mut().filter(|_| !live.created).for_each(|departure| departure.added.clear());
    departures.retain(|departure| !departure.changed.is_empty() || !departure.added.is_empty());
    let lost = [
        (!live.labelled, "labels", marks::MANAGED),
        (live.owner.is_none(), "annotations", marks::OWNER),
        (live.digest.as_ref() != Some(&object.digest), "annotations", marks::DIGEST),
    ];
    for (_, map, key) in lost.into_iter().filter(|(is_lost, ..)| *is_lost) {
        if departures.last().is_none_or(|last| last.manager.is_some()) {
            departures.push(Departure::default());
        }
        departures
            .iter_mut()
            .rev()
            .take(1)
            .for_each(|last| last.changed.push(format!("/metadata/{map}/{}", pointer::escape(key))));
    }
    departures
}

/// What is done about a case, why, and from when it may be repaired.
fn response(
    facts: &TargetFacts,
    (policy, object): Version,
    live: Option<&LiveObject>,
    manager: &Option<String>,
) -> (DriftOutcome, Option<String>, Option<Timestamp>) {
    let unrepaired = |outcome, message: &str| (outcome, Some(message.to_owned()), None);
    if policy.drift != DriftMode::Correct {
        return (DriftOutcome::Reported, None, None);
    }
    if let Some(pause) = live.and_then(|live| facts.pause(live)) {
        return unrepaired(DriftOutcome::Paused, &pause.message);
    }
    if let Some(freeze) = &facts.freeze.stops_repairs {
        return unrepaired(DriftOutcome::Paused, &messages::repairs_stopped(freeze));
    }
    let conflict = live.and_then(|live| ownership::conflict(facts.owner, facts.others, object, live));
    match (live, conflict) {
        _ if facts.suspended => unrepaired(DriftOutcome::Paused, messages::SUSPENDED),
        // Whoever changed it may have begun another upgrade, which its status does not show yet.
        _ if object.id.is_cluster_version() => unrepaired(DriftOutcome::Reported, messages::PLATFORM_NOT_REPAIRED),
        (Some(live), _) if live.terminating => unrepaired(DriftOutcome::Repairing, &live.verdict.message),
        (_, Some(conflict)) => unrepaired(DriftOutcome::RepairFailed, &conflict.message),
        (None, _) if object.treatment == Treatment::Patch => {
            unrepaired(DriftOutcome::Reported, messages::PATCH_TARGET_NOT_CREATED)
        }
        _ => match facts.memory.setback(&object.id, manager, facts.now) {
            Some(setback) => (setback.outcome, setback.message, Some(setback.until)),
            None => (DriftOutcome::Repairing, None, Some(facts.now)),
        },
    }
}
