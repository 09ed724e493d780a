//! Applying the policies one after another, and waiting for each.

use std::collections::{HashMap, HashSet};

use tranche_api::{Inventory, LiveObject, ObjectId, Reason, Trouble};

use super::{Facts, Sight, Step, Wanted, WantedPolicy, Write, inventory, outcome::Blocker};

/// Two policies that both give the cluster one object would overwrite each other for ever.
pub fn listed_twice(wanted: &[WantedPolicy]) -> Option<Blocker> {
    let mut first = HashMap::new();
    wanted.iter().flat_map(|policy| policy.objects.iter().map(move |object| (policy, object))).find_map(
        |(policy, object)| {
            let other = first.insert(&object.id, &policy.name)?;
            let message = format!("{} is listed twice: in policy {other}, and in policy {}", object.id, policy.name);
            Some(Blocker::in_policy(&policy.name, Trouble::lasting(Reason::RenderFailed, message)))
        },
    )
}

/// The next step towards every object being applied and ready, and what is in the way. `None` once they all are.
pub fn next(
    facts: &Facts,
    wanted: &[WantedPolicy],
    inventory: &Inventory,
    passed: &mut Vec<String>,
) -> Option<(Step, Blocker)> {
    let finished = inventory::finished(inventory);
    let mut unready = None;
    for policy in wanted {
        let objects: Vec<_> = policy.objects.iter().filter(|object| !is_done(facts, object, &finished)).collect();
        if let Some((step, trouble)) = apply(facts, wanted, &objects) {
            return Some((step, Blocker::in_policy(&policy.name, trouble)));
        }
        let passed_before = passed.contains(&policy.digest);
        match worst(facts, &objects).map(|trouble| (Step::Rest, Blocker::in_policy(&policy.name, trouble))) {
            None if !passed_before => passed.push(policy.digest.clone()),
            None => {}
            // An unchanged policy that has passed holds up no later one, which may carry the fix for it.
            found if passed_before => unready = unready.or(found),
            found => return found,
        }
    }
    unready
}

fn is_done(facts: &Facts, object: &Wanted, finished: &HashSet<&ObjectId>) -> bool {
    match facts.sight(&object.id) {
        Sight::Present(live) if is_applied(facts, object, live) && live.verdict.passes() => true,
        _ => finished.contains(&object.id),
    }
}

fn is_applied(facts: &Facts, object: &Wanted, live: &LiveObject) -> bool {
    facts.owns(live) && live.digest.as_ref() == Some(&object.digest)
}

/// The step that gets these objects applied. `None` if they all are.
fn apply(facts: &Facts, wanted: &[WantedPolicy], objects: &[&Wanted]) -> Option<(Step, Trouble)> {
    let applying = |id: &ObjectId| Trouble::passing(Reason::NotReady, format!("{id}: it is being applied"));
    let unlisted = objects.iter().filter(|it| matches!(facts.sight(&it.id), Sight::Unlisted | Sight::Finished(_)));
    let unlisted: Vec<_> = unlisted.map(|object| object.id.clone()).collect();
    if let Some(first) = unlisted.first() {
        let trouble = unlisted.iter().find_map(|id| facts.refusal_of(id)).unwrap_or_else(|| applying(first));
        return Some((Step::Look(unlisted), trouble));
    }
    // Half a policy is worse than none, so a conflict is found before any of it is written.
    if let Some(conflict) = objects.iter().find_map(|object| conflict(facts, object)) {
        return Some((Step::Rest, conflict));
    }

    let (mut writes, mut obstacle) = (Vec::new(), None);
    for object in objects {
        let id = &object.id;
        match facts.sight(id) {
            Sight::Present(live) if is_applied(facts, object, live) => {}
            Sight::Present(live) if live.terminating => {
                obstacle = Some(Trouble::passing(Reason::NotReady, &live.verdict.message).about(id));
            }
            // A Job's template cannot change, so a changed Job is a new one.
            Sight::Present(live)
                if id.is("batch", "Job") && live.created && live.digest.as_ref() != Some(&object.digest) =>
            {
                writes.push(Write::Delete(id.clone(), live.clone()));
                break;
            }
            Sight::Present(live) => writes.push(Write::Apply(id.clone(), Some(live.clone()))),
            Sight::Absent | Sight::Unlisted | Sight::Finished(_) => writes.push(Write::Apply(id.clone(), None)),
            Sight::Unserved => obstacle = Some(unserved(wanted, object)),
            Sight::Blind(trouble) => obstacle = Some(trouble.clone().about(id)),
        }
        if obstacle.is_some() {
            break;
        }
    }
    match writes.first().map(Write::id) {
        Some(first) => {
            let trouble = facts.refusal_of(first).unwrap_or_else(|| applying(first));
            Some((Step::Write(writes), trouble))
        }
        None => obstacle.map(|trouble| (Step::Retry, trouble)),
    }
}

fn conflict(facts: &Facts, object: &Wanted) -> Option<Trouble> {
    let Sight::Present(live) = facts.sight(&object.id) else { return None };
    let other = live.owner.as_ref().filter(|_| !facts.owns(live))?;
    let message = format!(
        "it belongs to the rollout {other}. Take it out of one of the two; if that rollout is gone, remove the \
         object's annotation tranche.dev/owner"
    );
    Some(Trouble::lasting(Reason::Conflict, message).about(&object.id))
}

fn unserved(wanted: &[WantedPolicy], object: &Wanted) -> Trouble {
    let ObjectId { group, kind, name, .. } = &object.id;
    let api_version = format!("{group}/{}", object.version);
    let message =
        format!("{kind} {name}: the member does not serve this kind in {}", api_version.trim_start_matches('/'));
    // Both CRDs and APIServices are named SOMETHING.GROUP, and take a moment to be served.
    let defined_here = wanted.iter().flat_map(|policy| &policy.objects).any(|other| {
        matches!(&*other.id.kind, "CustomResourceDefinition" | "APIService")
            && other.id.name.split_once('.').is_some_and(|(_, defined)| defined == group)
    });
    match defined_here {
        true => Trouble::passing(Reason::NotReady, format!("{message} yet")),
        false => {
            Trouble::lasting(Reason::Rejected, format!("{message}. Check its apiVersion and kind, or install its CRD"))
        }
    }
}

/// The most telling trouble among objects that are applied and not ready: a failure, else one with a known cause.
fn worst(facts: &Facts, objects: &[&Wanted]) -> Option<Trouble> {
    let live = objects.iter().filter_map(|object| match facts.sight(&object.id) {
        Sight::Present(live) => Some((&object.id, live)),
        _ => None,
    });
    let (id, live) = live.min_by_key(|(id, live)| (!live.verdict.failed, !facts.pod_causes.contains_key(*id)))?;
    Some(Trouble { reason: Reason::NotReady, message: facts.explain(id, live), lasting: live.verdict.failed }.about(id))
}
