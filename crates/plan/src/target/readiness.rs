//! How well a cluster serves: as well as the worst object that the rollout has on it, of whichever revision.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use tranche_api::{Failure, ObjectId, Readiness, Reason, State, Treatment, UnreadyObject, one_line};

use super::{
    applying::as_wanted,
    facts::TargetFacts,
    inventory, messages,
    objects::{ObjectState, Wanted},
};
use crate::limits::MESSAGE_BYTES;

const MAX_OBJECTS: usize = 20;
/// Each workload's pods cost a watch, and a few causes tell the story.
const MAX_POD_WATCHES: usize = 8;

pub struct UnreadyObjects {
    /// `None` if the rollout has nothing on the cluster.
    pub readiness: Option<Readiness>,
    objects: Vec<(ObjectId, UnreadyObject, Option<String>)>,
}

pub fn assess(
    facts: &TargetFacts,
    passed: &[String],
    blocker: Option<&Failure>,
    dormant: &[&Wanted],
) -> UnreadyObjects {
    if facts.member.is_err() {
        return UnreadyObjects { readiness: Some(Readiness::Unknown), objects: Vec::new() };
    }
    // An object that has not been applied yet is not missing.
    let wanted =
        facts.wanted.unwrap_or_default().iter().flat_map(|policy| policy.objects.iter().map(move |it| (policy, it)));
    let wanted = wanted.filter(|(_, object)| object.treatment != Treatment::Absent);
    let expected = wanted.clone().filter(|(policy, _)| policy.inform || passed.contains(&policy.digest));
    let mut expected: HashMap<_, _> = expected.map(|(policy, object)| (&object.id, policy.inform)).collect();
    let overdue = overdue(facts, passed, blocker);
    expected.extend(overdue.iter().map(|&(id, _)| (id, false)));
    let is_overdue: HashSet<_> = overdue.iter().map(|&(id, _)| id).collect();
    let recorded = facts.inventory.0.iter().filter(|entry| dormant.iter().all(|hook| hook.id != entry.id));
    let recorded = recorded.filter(|entry| expected.get(&entry.id) != Some(&true) && !is_overdue.contains(&entry.id));
    let overdue = overdue.into_iter().map(|(id, policy)| (id, policy, None));
    let recorded = recorded.map(|entry| (&entry.id, &entry.policy, entry.finished.as_ref().map(|_| &entry.failure)));
    let watched = wanted.filter(|(policy, _)| policy.inform).map(|(policy, object)| (&object.id, &policy.name, None));

    let (mut worst, mut objects) = (None, Vec::new());
    for (id, policy, finished) in overdue.chain(recorded).chain(watched) {
        let (readiness, message, pods) = match facts.state_of(id) {
            _ if finished == Some(&None) => (Readiness::Ready, None, None),
            _ if finished.is_some() => (Readiness::NotReady, finished.cloned().flatten(), None),
            ObjectState::Present(live) if facts.owns(live) || expected.get(id) == Some(&true) => {
                let verdict = &live.verdict;
                let unready = (!verdict.passes()).then(|| facts.explain(id, live));
                // A controller that tries again has not fixed anything yet.
                let before = (verdict.silent && !verdict.settled).then(|| last_readiness(facts, id)).flatten();
                let readiness = before.map_or(verdict.readiness, |before| before.max(verdict.readiness));
                (readiness, live.differs.clone().or(unready), verdict.pods.clone())
            }
            ObjectState::Finished(_) => continue,
            _ if !expected.contains_key(id) => continue,
            ObjectState::Blind(failure) => (Readiness::Unknown, Some(failure.message.clone()), None),
            ObjectState::Present(_) => (Readiness::NotReady, Some(messages::NO_LONGER_OWNED.to_owned()), None),
            ObjectState::Unlisted | ObjectState::Absent | ObjectState::Unserved => {
                (Readiness::NotReady, Some(messages::MISSING.to_owned()), None)
            }
        };
        worst = worst.max(Some(readiness));
        if let Some(message) = message {
            let ObjectId { kind, namespace, name, .. } = id.clone();
            let (policy, message) = (policy.clone(), one_line(&message, MESSAGE_BYTES));
            objects.push((id.clone(), UnreadyObject { kind, namespace, name, policy, readiness, message }, pods));
        }
    }
    objects.sort_by_key(|(_, object, _)| Reverse(object.readiness));
    objects.truncate(MAX_OBJECTS);
    UnreadyObjects { readiness: worst, objects }
}

/// The objects that the turn has got to and has not been able to create, each with its policy.
fn overdue<'a>(
    facts: &TargetFacts<'a>,
    passed: &[String],
    blocker: Option<&Failure>,
) -> Vec<(&'a ObjectId, &'a String)> {
    let is_stuck = facts.refusal.is_some()
        || facts.answer().and_then(|status| status.state).is_some_and(State::is_failure)
        || blocker.is_some_and(|blocker| blocker.lasting || facts.now >= facts.pin.deadline.0);
    let under_way = facts.wanted.unwrap_or_default().iter().find(|policy| !passed.contains(&policy.digest));
    let is_stuck = is_stuck && blocker.is_none_or(|blocker| blocker.reason != Reason::CutOff);
    let Some(policy) = under_way.filter(|policy| is_stuck && !policy.inform) else { return Vec::new() };
    let finished = inventory::finished(facts.inventory);
    let unfinished = policy.objects.iter().filter(|object| !finished.contains_key(&object.id));
    let unfinished: Vec<_> = unfinished.filter(|object| as_wanted(facts, false, object) != Some(true)).collect();
    let wave = unfinished.first().map(|first| first.wave);
    let due =
        unfinished.into_iter().filter(|object| Some(object.wave) == wave && object.treatment != Treatment::Absent);
    let missing =
        due.filter(|object| matches!(facts.state_of(&object.id), ObjectState::Absent | ObjectState::Unserved));
    missing.map(|object| (&object.id, &policy.name)).collect()
}

/// How well an object served when it was last reported, if it was failing then.
fn last_readiness(facts: &TargetFacts, id: &ObjectId) -> Option<Readiness> {
    let is_it =
        |known: &&UnreadyObject| (&known.kind, &known.namespace, &known.name) == (&id.kind, &id.namespace, &id.name);
    let known = facts.status.objects.iter().find(is_it)?;
    (known.readiness != Readiness::Unknown).then_some(known.readiness)
}

impl UnreadyObjects {
    pub fn pods(&self) -> Vec<(ObjectId, String)> {
        let workloads = self.objects.iter().filter_map(|(id, _, pods)| Some((id.clone(), pods.clone()?)));
        workloads.take(MAX_POD_WATCHES).collect()
    }

    /// The worst object that does not serve in full.
    pub fn worst(&self) -> Option<Failure> {
        let (id, object, _) = self.objects.first().filter(|(_, object, _)| object.readiness != Readiness::Ready)?;
        Some(Failure::transient(Reason::NotReady, &object.message).about(id).in_policy(&object.policy))
    }

    pub fn objects(&self) -> Vec<UnreadyObject> {
        self.objects.iter().map(|(_, object, _)| object.clone()).collect()
    }
}
