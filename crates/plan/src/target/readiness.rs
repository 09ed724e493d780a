//! How well a cluster serves: as well as the worst object that the rollout has on it, of whichever revision.

use std::{cmp::Reverse, collections::HashMap};

use tranche_api::{ObjectId, Readiness, TroubledObject, one_line};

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
    let passed = facts.wanted.unwrap_or_default().iter().filter(|policy| passed.contains(&policy.digest));
    let expected: HashMap<_, _> =
        passed.flat_map(|policy| &policy.objects).map(|object| (&object.id, object)).collect();

    let (mut worst, mut objects) = (None, Vec::new());
    for entry in &facts.inventory.0 {
        let id = &entry.id;
        let (readiness, message, pods) = match facts.sight(id) {
            _ if entry.finished.is_some() => (Readiness::Ready, None, None),
            Sight::Present(live) if facts.owns(live) => {
                let verdict = &live.verdict;
                (verdict.readiness, (!verdict.passes()).then(|| facts.explain(id, live)), verdict.pods.clone())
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
            let (policy, message) = (entry.policy.clone(), one_line(&message, MESSAGE_BYTES));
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

    pub fn into_objects(self) -> Vec<TroubledObject> {
        self.objects.into_iter().map(|(_, object, _)| object).collect()
    }
}
