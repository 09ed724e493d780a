//! The judge's eyes: every change on the members, in the order of the etcd that they share with the hub.
//!
//! A broken watch is resumed at the last version seen, and never listed again, so it misses nothing or it fails.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::core::WatchEvent;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinSet;
use tranche_e2e::{Cluster, eventually, manifests::config_map};

use super::{
    judge::{Change, Entry},
    workload::{self, APP},
};

const KINDS: [&str; 2] = ["configmaps", "workloads"];
/// The name of the objects that show a watch to have caught up.
const LAST: &str = "last";

#[derive(Default)]
struct Seen {
    history: BTreeMap<u64, Entry>,
    caught_up: usize,
    gap: Option<String>,
}

pub struct Watches {
    seen: Arc<Mutex<Seen>>,
    _tasks: JoinSet<()>,
}

/// How the Workloads fare.
#[derive(Clone, Copy)]
pub struct Luck {
    pub seed: u64,
    /// The member on which a version fails, and that version.
    pub fails: (usize, u64),
}

fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

impl Watches {
    pub fn begin(members: &[Cluster], luck: Luck) -> Self {
        let (seen, mut tasks) = (Arc::<Mutex<Seen>>::default(), JoinSet::new());
        for (index, member) in members.iter().enumerate() {
            for kind in KINDS {
                let since = version_of(&call(member, "GET", kind, &Value::Null));
                let watch = follow((index, member.clone()), (kind, since), luck, seen.clone());
                tasks.spawn_on(watch, Cluster::runtime().handle());
            }
        }
        Self { seen, _tasks: tasks }
    }

    /// Puts an entry of the test's own in the history, at the place of a write that it makes now.
    pub fn note(&self, hub: &Cluster, entry: Entry) {
        let mark = config_map("mark", &fastrand::u64(..).to_string());
        let written = call(hub, "APPLY", "configmaps/mark?fieldManager=test", &mark);
        self.seen.lock().history.insert(version_of(&written), entry);
    }

    /// How long the history is so far.
    pub fn count(&self) -> usize {
        self.seen.lock().history.len()
    }

    /// The history, with every change that has been made by now.
    pub fn whole(&self, members: &[Cluster]) -> Vec<Entry> {
        for member in members {
            for (kind, last) in KINDS.into_iter().zip([config_map(LAST, ""), workload::named(LAST)]) {
                call(member, "APPLY", &format!("{kind}/{LAST}?fieldManager=test"), &last);
            }
        }
        eventually(|| {
            let seen = self.seen.lock();
            assert_eq!(seen.gap, None, "a watch of the judge's has missed changes");
            let is_whole = seen.caught_up == members.len() * KINDS.len();
            is_whole.then(|| seen.history.values().cloned().collect()).ok_or("the watches are behind".into())
        })
    }
}

async fn follow((index, member): (usize, Cluster), (kind, mut since): (&str, u64), luck: Luck, seen: Arc<Mutex<Seen>>) {
    let (mut starting, mut random) = (JoinSet::new(), fastrand::Rng::with_seed(luck.seed * 10 + index as u64));
    loop {
        let path = member.path(&format!("{kind}?watch=true&resourceVersion={since}"));
        let events = member.client().request_events::<Value>(http::Request::get(path).body(Vec::new()).unwrap()).await;
        let mut events = pin!(futures::stream::iter(events).flatten());
        while let Some(Ok(event)) = events.next().await {
            let (object, change) = match event {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => match it["spec"]["version"].as_u64() {
                    Some(version) => (it.clone(), Change::Runs(version, workload::works(&it))),
                    None => (it, Change::Written),
                },
                WatchEvent::Deleted(it) => (it, Change::Deleted),
                WatchEvent::Error(status) if status.code == 410 => return seen.lock().gap = Some(status.message),
                _ => break,
            };
            since = version_of(&object);
            let name = object["metadata"]["name"].as_str().unwrap().to_owned();
            if let (APP, Change::Runs(version, None)) = (&*name, change) {
                let time = Duration::from_millis(random.u64(40..250));
                starting.spawn(workload::start(member.clone(), version, (index, version) != luck.fails, time));
            }
            match &*name {
                LAST => seen.lock().caught_up += 1,
                _ => drop(seen.lock().history.insert(since, Entry::Member(index, name, change))),
            }
        }
        // The API server is restarting.
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

/// A request that must succeed, made again for as long as the API server is restarting.
#[track_caller]
pub fn call(cluster: &Cluster, verb: &str, what: &str, body: &Value) -> Value {
    eventually(|| {
        Some(cluster.try_call(verb, what, body)?).filter(|it| !it.is_null()).ok_or(format!("{what} is not found"))
    })
}
