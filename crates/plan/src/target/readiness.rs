//! How well a cluster serves: as well as the worst object that the rollout has on it, of whichever revision.

use std::{cmp::Reverse, collections::HashMap};

use tranche_api::{ObjectId, Readiness, Reason, Treatment, Trouble, TroubledObject, one_line};

use super::{Facts, Sight};
use crate::MESSAGE_BYTES;

const MOST_OBJECTS: usize = 20;
/// Each workload's pods cost a watch, and a few causes tell the story.
const MOST_POD_WATCHES: usize = 8;

pub struct Troubled {
    /// `None` if the rollout has nothing on the cluster.
    pub readiness: Option<Readiness>,
    objects: Vec<(ObjectId, TroubledObject, Option<String>)>,
}

pub fn of(facts: &Facts, passed: &[String]) -> Troubled {
    if facts.member.is_err() {
        return Troubled { readiness: Some(Readiness::Unknown), objects: Vec::new() };
    }
    // An object that has not been applied yet is not missing.
    let wanted =
        facts.wanted.unwrap_or_default().iter().flat_map(|policy| policy.objects.iter().map(move |it| (policy, it)));
    let wanted = wanted.filter(|(_, object)| object.treatment != Treatment::Absent);
    let expected = wanted.clone().filter(|(policy, _)| policy.inform || passed.contains(&policy.digest));
    let expected: HashMap<_, _> = expected.map(|(policy, object)| (&object.id, policy.inform)).collect();
    let recorded = facts.inventory.0.iter().filter(|entry| expected.get(&entry.id) != Some(&true));
    let recorded = recorded.map(|entry| (&entry.id, &entry.policy, entry.finished.as_ref().map(|_| &entry.failure)));
    let watched = wanted.filter(|(policy, _)| policy.inform).map(|(policy, object)| (&object.id, &policy.name, None));

    let (mut worst, mut objects) = (None, Vec::new());
    for (id, policy, finished) in recorded.chain(watched) {
        let (readiness, message, pods) = match facts.sight(id) {
            _ if finished == Some(&None) => (Readiness::Ready, None, None),
            _ if finished.is_some() => (Readiness::NotReady, finished.cloned().flatten(), None),
            Sight::Present(live) if facts.owns(live) || expected.get(id) == Some(&true) => {
                let verdict = &live.verdict;
                let unready = (!verdict.passes()).then(|| facts.explain(id, live));
                (verdict.readiness, live.differs.clone().or(unready), verdict.pods.clone())
            }
            Sight::Finished(_) => continue,
            _ if !expected.contains_key(id) => continue,
            Sight::Blind(trouble) => (Readiness::Unknown, Some(trouble.message.clone()), None),
            Sight::Present(_) => (Readiness::NotReady, Some("it is no longer this rollout's".to_owned()), None),
            _ => (Readiness::NotReady, Some("it is missing".to_owned()), None),
        };
        worst = worst.max(Some(readiness));
        if let Some(message) = message {
            let ObjectId { kind, namespace, name, .. } = id.clone();
            let (policy, message) = (policy.clone(), one_line(&message, MESSAGE_BYTES));
            objects.push((id.clone(), TroubledObject { kind, namespace, name, policy, readiness, message }, pods));
        }
    }
    objects.sort_by_key(|(_, object, _)| Reverse(object.readiness));
    objects.truncate(MOST_OBJECTS);
    Troubled { readiness: worst, objects }
}

impl Troubled {
    pub fn pods(&self) -> Vec<(ObjectId, String)> {
        let workloads = self.objects.iter().filter_map(|(id, _, pods)| Some((id.clone(), pods.clone()?)));
        workloads.take(MOST_POD_WATCHES).collect()
    }

    /// The worst object that does not serve in full.
    pub fn worst(&self) -> Option<Trouble> {
        let (id, object, _) = self.objects.first().filter(|(_, object, _)| object.readiness != Readiness::Ready)?;
        Some(Trouble::passing(Reason::NotReady, &object.message).about(id).in_policy(&object.policy))
    }

    pub fn into_objects(self) -> Vec<TroubledObject> {
        self.objects.into_iter().map(|(_, object, _)| object).collect()
    }
}
