//! Watches on the members, as a judge that does not rely on the operator's own account.
//!
//! The members share one etcd, so their resource versions put all their changes in one true order.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use futures::StreamExt;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher::{Config, Event, watcher},
};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{Scenario, cluster::RUNTIME, eventually};

/// By resource version: the member's number, and whether its Deployment was then under way.
type Changes = BTreeMap<u64, (usize, bool)>;

/// Sees every change to the Deployments of a scenario's namespace.
pub struct Witness {
    changes: Arc<Mutex<Changes>>,
    _watches: JoinSet<()>,
}

impl Witness {
    /// Returns once every member is being watched.
    pub fn begin(scenario: &Scenario) -> Self {
        let (changes, mut watches) = (Arc::<Mutex<Changes>>::default(), JoinSet::new());
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", "Deployment"));
        let (listed, lists) = std::sync::mpsc::channel();
        for (number, member) in (1..).zip(&scenario.members) {
            let api = Api::<DynamicObject>::namespaced_with(member.client.clone(), scenario.name, &kind);
            let (changes, listed) = (changes.clone(), listed.clone());
            let watch = async move {
                let mut events = pin!(watcher(api, Config::default()));
                while let Some(event) = events.next().await {
                    match event.unwrap() {
                        Event::InitDone => listed.send(()).unwrap(),
                        Event::Apply(it) => {
                            changes
                                .lock()
                                .insert(it.resource_version().unwrap().parse().unwrap(), (number, is_under_way(&it)));
                        }
                        _ => {}
                    }
                }
            };
            watches.spawn_on(watch, RUNTIME.handle());
        }
        lists.iter().take(scenario.members.len()).for_each(drop);
        Self { changes, _watches: watches }
    }

    /// Once this many members have changed and come to rest: the most that were under way at once, and the members in
    /// the order in which they began.
    pub fn verdict(&self, members: usize) -> (usize, Vec<usize>) {
        eventually(|| {
            let (mut under_way, mut most, mut order) = (BTreeMap::new(), 0, Vec::new());
            for &(number, busy) in self.changes.lock().values() {
                order.extend(under_way.insert(number, busy).is_none().then_some(number));
                most = most.max(under_way.values().filter(|busy| **busy).count());
            }
            let at_rest = order.len() == members && under_way.values().all(|busy| !busy);
            if at_rest { Ok((most, order)) } else { Err(format!("the witness has seen {under_way:?}")) }
        })
    }
}

fn is_under_way(deployment: &DynamicObject) -> bool {
    let (status, wanted) = (&deployment.data["status"], &deployment.data["spec"]["replicas"]);
    status["observedGeneration"].as_i64() != deployment.metadata.generation
        || ["replicas", "updatedReplicas", "availableReplicas"].iter().any(|count| status[count] != *wanted)
}
