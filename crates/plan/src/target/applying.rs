//! Applying the policies one after another, wave by wave, and waiting for each.

use std::collections::HashMap;

use tranche_api::{DriftMode, DriftOutcome, Existing, Failure, Inventory, LiveObject, ObjectId, Reason, Treatment};

use super::{
    drift::DriftCase,
    facts::TargetFacts,
    inventory, messages,
    objects::{ObjectState, Wanted, WantedPolicy},
    ownership,
    step::{Step, Write},
    updates,
};

/// Two policies that both give the cluster one object would overwrite each other for ever.
pub fn listed_twice(wanted: &[WantedPolicy]) -> Option<Failure> {
    let mut first = HashMap::new();
    wanted.iter().flat_map(|policy| policy.objects.iter().map(move |object| (policy, object))).find_map(
        |(policy, object)| {
            let other = first.insert(&object.id, &policy.name)?;
            let message = messages::listed_twice(&object.id, &other, &policy.name);
            Some(Failure::permanent(Reason::RenderFailed, message).in_policy(&policy.name))
        },
    )
}

/// The next step towards every object being as wanted and ready, and what is in the way. `None` once they all are.
pub fn next(
    facts: &TargetFacts,
    wanted: &[WantedPolicy],
    inventory: &Inventory,
    drifted: &[DriftCase],
    is_left_behind: impl Fn(&ObjectId) -> bool,
    passed: &mut Vec<String>,
) -> Option<(Step, Failure)> {
    let finished = inventory::finished(inventory);
    let mut unready = None;
    for policy in wanted {
        let passed_before = passed.contains(&policy.digest);
        let is_done =
            |it: &&Wanted| as_wanted(facts, policy.inform, it) == Some(true) || finished.get(&it.id) == Some(&None);
        let mut objects: Vec<_> = policy.objects.iter().filter(|object| !is_done(object)).collect();
        let is_whole = objects.iter().all(|object| !is_left_behind(&object.id));
        objects.retain(|object| !is_left_behind(&object.id));
        // What becomes of an object once its policy has passed is a matter of drift.
        let is_astray = |object: &&Wanted| passed_before && as_wanted(facts, policy.inform, object).is_none();
        let astray = objects
            .iter()
            .copied()
            .filter(is_astray)
            .filter_map(|object| drifted.iter().find(|case| *case.id == object.id));
        let astray: Vec<_> = astray.collect();
        objects.retain(|object| astray.iter().all(|case| *case.id != object.id));
        if let Some(case) = astray.first().filter(|_| policy.drift == DriftMode::Correct) {
            let reason = if case.outcome == DriftOutcome::Paused { Reason::RepairPaused } else { Reason::NotReady };
            let message = case.message.as_deref().unwrap_or(messages::BEING_REPAIRED);
            unready = unready
                .or(Some((Step::Rest, Failure::transient(reason, message).about(case.id).in_policy(&policy.name))));
        }
        if let Some((id, cause)) = objects.iter().find_map(|object| Some((&object.id, (*finished.get(&object.id)?)?))) {
            let message = messages::job_not_run_again(&cause);
            return Some((Step::Rest, Failure::permanent(Reason::NotReady, message).about(id).in_policy(&policy.name)));
        }
        // Waves order a change. Once it is through, a missing object is put back whatever else is unready.
        let wave = objects.first().map(|object| object.wave);
        let mut due: Vec<_> = objects.iter().copied().filter(|object| goes_first(facts, object)).collect();
        if due.is_empty() || policy.inform || passed_before {
            due = objects.iter().copied().filter(|object| passed_before || Some(object.wave) == wave).collect();
        }
        let in_policy = |(step, failure): (Step, Failure)| (step, failure.in_policy(&policy.name));
        let waiting = if policy.inform {
            inform(facts, &due)
        } else if let Some(found) = scan(facts, &objects).or_else(|| apply(facts, wanted, &due)) {
            return Some(in_policy(found));
        } else if let Some(found) = updates::approval(facts, wanted, &due) {
            return Some(in_policy(found));
        } else {
            worst(facts, &due).map(|failure| (Step::Rest, failure))
        };
        match waiting.map(in_policy) {
            None if !passed_before && is_whole => passed.push(policy.digest.clone()),
            None => {}
            // An unchanged policy that has passed holds up no later one, which may carry the fix for it.
            found if passed_before => unready = unready.or(found),
            found => return found,
        }
    }
    unready
}

/// Whether an object that must be absent goes before the others are applied. Listing one of the rollout's own there is how a
/// user says so. Anyone else's does once the member has refused an object of its kind for some other's sake.
fn goes_first(facts: &TargetFacts, object: &Wanted) -> bool {
    let is_in_the_way = || facts.refusals().any(|(id, it)| id.kind == object.id.kind && it.hindrance.is_some());
    object.treatment == Treatment::Absent
        && !facts.pin.rules.is_first()
        && matches!(facts.state_of(&object.id), ObjectState::Present(live) if facts.owns(live) || is_in_the_way())
}

/// The StatefulSets and Deployments that have been given their template, and have yet to become ready with it.
pub fn updating(facts: &TargetFacts) -> Vec<ObjectId> {
    let is_live = !facts.pin.rules.is_first() && !facts.has_passed();
    let policies = facts.wanted.unwrap_or_default().iter().filter(|policy| is_live && !policy.inform);
    let sets = policies
        .flat_map(|policy| &policy.objects)
        .filter(|object| object.id.is("apps", "StatefulSet") || object.id.is("apps", "Deployment"));
    let is_free = |id| matches!(facts.state_of(id), ObjectState::Present(live) if facts.pause(live).is_none());
    sets.filter(|set| as_wanted(facts, false, set) == Some(false) && is_free(&set.id))
        .map(|set| set.id.clone())
        .collect()
}

/// `None` if the object is not as it is wanted; otherwise, whether it is also ready and settled.
pub fn as_wanted(facts: &TargetFacts, inform: bool, object: &Wanted) -> Option<bool> {
    match (facts.state_of(&object.id), object.treatment) {
        (object_state, Treatment::Absent) => {
            matches!(object_state, ObjectState::Absent | ObjectState::Unserved).then_some(true)
        }
        (ObjectState::Present(live), _) if inform => live.differs.is_none().then(|| live.verdict.passes()),
        (ObjectState::Present(live), _) if updates::is_withdrawn(object, live) => None,
        (ObjectState::Present(live), treatment) => {
            let adopted = live.created || treatment != Treatment::Own(Existing::Adopt);
            // Without its label it is on no watch, and nobody would learn how it fares.
            (facts.owns(live) && live.digest.as_ref() == Some(&object.digest) && adopted && live.labelled)
                .then(|| live.verdict.passes())
        }
        (
            ObjectState::Finished(_)
            | ObjectState::Unlisted
            | ObjectState::Absent
            | ObjectState::Unserved
            | ObjectState::Blind(_),
            _,
        ) => None,
    }
}

fn applying(facts: &TargetFacts, id: &ObjectId) -> Failure {
    facts.refusal_of(id).unwrap_or_else(|| Failure::transient(Reason::NotReady, messages::BEING_APPLIED).about(id))
}

/// Half a policy is worse than none, so all of it is looked at, and any conflict found, before any of it is written.
fn scan(facts: &TargetFacts, objects: &[&Wanted]) -> Option<(Step, Failure)> {
    let unlisted =
        objects.iter().filter(|it| matches!(facts.state_of(&it.id), ObjectState::Unlisted | ObjectState::Finished(_)));
    let unlisted: Vec<_> = unlisted.map(|object| object.id.clone()).collect();
    if let Some(first) = unlisted.iter().find(|id| facts.refusal_of(id).is_some()).or(unlisted.first()) {
        let failure = applying(facts, first);
        return Some((Step::Look(unlisted), failure));
    }
    let conflicts = objects.iter().filter_map(|object| {
        ownership::conflict(facts.owner, facts.others, object, facts.state_of(&object.id).present()?)
    });
    // An object without our label is on no watch.
    conflicts.min_by_key(|failure| !failure.lasting).map(|failure| (Step::Retry, failure))
}

/// The step that gets these objects applied. `None` if they all are.
pub fn apply(facts: &TargetFacts, wanted: &[WantedPolicy], objects: &[&Wanted]) -> Option<(Step, Failure)> {
    let (mut writes, mut obstacle) = (Vec::new(), None);
    for object in objects.iter().filter(|object| as_wanted(facts, false, object).is_none()) {
        let id = &object.id;
        match (facts.state_of(id), object.treatment) {
            (ObjectState::Present(live), _) if live.terminating => {
                let message = if live.verdict.passes() { messages::BEING_DELETED } else { &live.verdict.message };
                obstacle = Some(Failure::transient(Reason::NotReady, message).about(id));
            }
            (ObjectState::Present(live), _) if facts.pause(live).is_some() => {
                obstacle = facts.pause(live).map(|it| it.about(id))
            }
            (ObjectState::Present(live), Treatment::Absent) => writes.push(Write::Delete(id.clone(), live.clone())),
            (ObjectState::Present(live), _) if must_be_replaced(facts, object, live) => {
                writes.push(Write::Delete(id.clone(), live.clone()));
                break;
            }
            (ObjectState::Present(live), _) => writes.push(Write::Apply(id.clone(), Some(live.clone()))),
            (ObjectState::Unserved, _) => obstacle = Some(unserved(wanted, object)),
            (ObjectState::Blind(failure), _) => obstacle = Some(failure.clone().about(id)),
            (_, Treatment::Patch) => {
                let message = messages::PATCH_TARGET_MISSING;
                obstacle = Some(Failure::transient(Reason::NotReady, message).about(id));
            }
            (ObjectState::Finished(_) | ObjectState::Unlisted | ObjectState::Absent, _) => {
                writes.push(Write::Apply(id.clone(), None))
            }
        }
        if obstacle.is_some() {
            break;
        }
    }
    match writes.first().map(|first| applying(facts, first.id())) {
        // A refusal that is being dealt with is no failure.
        Some(failure) if failure.immutable && matches!(writes.first(), Some(Write::Delete(..))) => {
            Some((Step::Write(writes), Failure { lasting: false, ..failure }))
        }
        Some(failure) => Some((Step::Write(writes), failure)),
        None => obstacle.map(|failure| (Step::Retry, failure)),
    }
}

pub fn must_be_replaced(facts: &TargetFacts, object: &Wanted, live: &LiveObject) -> bool {
    // A Job has run, so a changed Job is a new one.
    let changed_job = object.id.is_job() && live.digest.as_ref() != Some(&object.digest);
    let immutable = facts.refusal_of(&object.id).is_some_and(|refusal| refusal.immutable);
    (changed_job || immutable) && ownership::may_replace(object, live)
}

pub fn unserved(wanted: &[WantedPolicy], object: &Wanted) -> Failure {
    let ObjectId { group, kind, name, .. } = &object.id;
    let api_version = format!("{group}/{}", object.version);
    let message = messages::kind_not_served_in(&kind, &name, &api_version.trim_start_matches('/'));
    // A new CRD or APIService takes a moment to be served.
    let mut all = wanted.iter().flat_map(|policy| &policy.objects);
    match all.any(|other| !other.id.group.is_empty() && other.id.defines(&object.id)) {
        true => Failure::transient(Reason::NotReady, format!("{message} yet")),
        false => Failure::permanent(Reason::Rejected, messages::check_kind(&message)),
    }
}

/// What keeps objects that are only looked at from being compliant.
fn inform(facts: &TargetFacts, objects: &[&Wanted]) -> Option<(Step, Failure)> {
    let Some(object) = objects.iter().find(|object| as_wanted(facts, true, object).is_none()) else {
        return worst(facts, objects).map(|failure| (Step::Rest, failure));
    };
    let differs = |message: &str| Failure::transient(Reason::NonCompliant, message);
    let (step, failure) = match facts.state_of(&object.id) {
        ObjectState::Present(_) if object.treatment == Treatment::Absent => {
            (Step::Rest, differs(messages::MUST_NOT_EXIST))
        }
        ObjectState::Present(live) => (Step::Rest, differs(live.differs.as_deref().unwrap_or_default())),
        ObjectState::Blind(failure) => (Step::Retry, failure.clone()),
        ObjectState::Unserved => (Step::Retry, differs(messages::KIND_NOT_SERVED)),
        ObjectState::Finished(_) | ObjectState::Unlisted | ObjectState::Absent => {
            (Step::Rest, differs(messages::DOES_NOT_EXIST))
        }
    };
    Some((step, failure.about(&object.id)))
}

/// The most telling cause among objects that are applied and not ready: a permanent failure, else one with a known cause.
fn worst(facts: &TargetFacts, objects: &[&Wanted]) -> Option<Failure> {
    let live = objects.iter().filter_map(|object| Some((&object.id, facts.state_of(&object.id).present()?)));
    let (id, live) = live.min_by_key(|(id, live)| (!live.verdict.failed, !facts.pod_causes.contains_key(*id)))?;
    Some(
        Failure { lasting: live.verdict.failed, ..Failure::transient(Reason::NotReady, facts.explain(id, live)) }
            .about(id),
    )
}
