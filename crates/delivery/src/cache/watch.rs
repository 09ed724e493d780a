//! One watch on a member, with a cache of what it has shown. It is kept for as long as a target holds it.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tranche_api::{Failure, LiveObject, ObjectId, marks};

use crate::{
    error::network::silent,
    object::{
        inspectors::{Inspect, Inspectors},
        live::{self, Judge, is_newer},
    },
    rest::{
        listing::{self, WatchEvent},
        request::{CALL_DEADLINE, Caller},
        resource::{Resource, escape},
        rest_client::Signals,
        subscription::Topic,
    },
    transport::{backoff::Backoff, service::Transport},
};

/// What a watch knows of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listed {
    /// It is there.
    Present(Arc<LiveObject>),
    /// It is a Job that had finished when it was deleted. One with no time to live is gone before anyone else can look.
    Finished(Arc<LiveObject>),
}

/// The objects of one kind that match a label selector.
pub struct Watch {
    pub(super) cache: Arc<WatchCache>,
    pub(super) connection: usize,
    pub(super) _task: AbortOnDropHandle<()>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct WatchScope {
    pub resource: Arc<Resource>,
    pub namespace: Option<String>,
    pub selector: WatchSelector,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum WatchSelector {
    /// The objects that have tranche's label.
    Managed,
    /// A workload's label selector.
    Pods(String),
    /// An object's name, and the digest of what it is inspected for.
    Name(String, String),
}

#[derive(Clone, PartialEq)]
pub enum SyncState {
    Listing,
    Current,
    Failed { code: u16, failure: Failure },
}

pub(super) struct WatchCache {
    pub sync: watch::Sender<SyncState>,
    pub objects: Mutex<Objects>,
    pub signals: Arc<Signals>,
}

#[derive(Default)]
pub(super) struct Objects {
    by_name: HashMap<(String, String), Listed>,
    /// The resource version of the last event.
    seen: String,
}

pub fn own_objects(resource: &Arc<Resource>, namespace: Option<&str>) -> WatchScope {
    WatchScope { resource: resource.clone(), namespace: namespace.map(str::to_owned), selector: WatchSelector::Managed }
}

impl Watch {
    /// What it knows of this object, or why it is not current.
    pub fn get(&self, id: &ObjectId) -> Result<Option<Listed>, Failure> {
        match &*self.cache.sync.borrow() {
            SyncState::Current => {
                Ok(self.cache.objects.lock().by_name.get(&(id.namespace.clone(), id.name.clone())).cloned())
            }
            SyncState::Listing => Err(silent()),
            SyncState::Failed { failure, .. } => Err(failure.clone()),
        }
    }

    /// Every object that is there.
    pub fn present(&self) -> Vec<Arc<LiveObject>> {
        let objects = self.cache.objects.lock();
        let present = objects.by_name.values().filter_map(|listed| match listed {
            Listed::Present(live) => Some(live.clone()),
            Listed::Finished(_) => None,
        });
        present.collect()
    }

    /// Waits for its first list, for as long as that makes progress.
    pub(crate) async fn listed(&self) -> SyncState {
        let mut sync = self.cache.sync.subscribe();
        let listed = pin!(async { sync.wait_for(|sync| *sync != SyncState::Listing).await.is_ok() });
        let _ = self.cache.signals.traffic.unless_stalled(CALL_DEADLINE, listed).await;
        self.cache.sync.borrow().clone()
    }

    /// Waits for those of these watches that are listing again. One may expire while another's list is waited for, and that is
    /// no reason to doubt its objects.
    pub async fn all_listed(watches: &[Arc<Self>]) {
        for _ in watches {
            let Some(watch) = watches.iter().find(|watch| *watch.cache.sync.borrow() == SyncState::Listing) else {
                return;
            };
            if watch.listed().await == SyncState::Listing {
                return;
            }
        }
    }

    /// Takes in the answer to our own write, unless the watch is already past it. A decision that read a cache from
    /// before the write would take the old version's health for the new one's.
    pub(crate) fn written(&self, id: &ObjectId, live: LiveObject) {
        let mut objects = self.cache.objects.lock();
        if is_newer(&live.resource_version, &objects.seen) {
            objects.by_name.insert((id.namespace.clone(), id.name.clone()), Listed::Present(Arc::new(live)));
        }
    }

    /// Takes in what an inspector has made of the version that it holds.
    pub(crate) fn inspected(&self, id: &ObjectId, live: &Arc<LiveObject>) {
        if let Some(Listed::Present(known)) =
            self.cache.objects.lock().by_name.get_mut(&(id.namespace.clone(), id.name.clone()))
            && known.resource_version == live.resource_version
        {
            known.clone_from(live);
        }
    }

    /// Takes in our own deletion.
    pub(crate) fn deleted(&self, id: &ObjectId, uid: &str) {
        let mut objects = self.cache.objects.lock();
        if let Some(Listed::Present(live)) = objects.by_name.get_mut(&(id.namespace.clone(), id.name.clone()))
            && live.uid == uid
        {
            Arc::make_mut(live).terminating = true;
        }
    }
}

/// Keeps a cache current. After any error it lists again, so that `Current` never stands for a broken watch.
pub(super) async fn follow(
    cache: Arc<WatchCache>,
    client: Transport,
    WatchScope { resource, namespace, selector }: WatchScope,
    (judge, inspectors): (Judge, Arc<Inspectors>),
    inspect: Option<Inspect>,
) {
    let reduce = |mut whole: serde_json::Value| {
        let name = ["namespace", "name"].map(|field| whole["metadata"][field].as_str().unwrap_or_default().to_owned());
        // The items of a list of a built-in kind do not say what they are.
        (whole["apiVersion"], whole["kind"]) = (resource.api_version().into(), resource.kind.clone().into());
        let mut live = live::reduce(&resource, &whole, judge);
        match &inspect {
            Some(inspect) => inspect(&whole, &mut live),
            None => inspectors.run(&resource, &whole, &mut live),
        }
        (name.into(), live)
    };
    // A workload's target follows its pods together.
    let pods = match &selector {
        WatchSelector::Pods(labels) => Some(Topic::pods(namespace.as_deref().unwrap_or_default(), labels)),
        WatchSelector::Managed | WatchSelector::Name(..) => None,
    };
    let topic = pods.unwrap_or_else(|| Topic::kind(&resource.kind));
    let change = |object, change: &dyn Fn(&mut Objects, Named) -> bool| {
        let object: Named = reduce(object);
        let topic = pods.unwrap_or_else(|| Topic::object(&resource.kind, &object.0.0, &object.0.1));
        if change(&mut cache.objects.lock(), object) {
            cache.signals.subscribers.publish(topic);
        }
    };
    let labelled = |labels: &str| format!("{}?labelSelector={}", resource.list(namespace.as_deref()), escape(labels));
    let path = match selector {
        WatchSelector::Managed => labelled(&format!("{}=true", marks::MANAGED)),
        WatchSelector::Pods(labels) => labelled(&labels),
        WatchSelector::Name(name, _) => {
            let name = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
            format!(
                "{}?fieldSelector={}",
                resource.list(namespace.as_deref()),
                escape(&format!("metadata.name={name}"))
            )
        }
    };
    let is_job = resource.group == "batch" && resource.kind == "Job";
    // Bookmarks cost a link about 15 KiB an hour for each kind. They are asked for once a watch has broken: its version may
    // have expired among other objects' changes, or a proxy may cut what is quiet. Jobs have them from the start, since a new list
    // does not show a Job that has finished and gone.
    let (mut backoff, mut failing, mut bookmarks) = (Backoff::from_millis(100), false, is_job);
    loop {
        let (mut listed, mut current_since) = (Objects::default(), None);
        let take_in = |event| {
            *cache.signals.heard.lock() = tokio::time::Instant::now();
            match event {
                WatchEvent::Listed(object) => drop(listed.update(reduce(object))),
                WatchEvent::Current => {
                    *cache.objects.lock() = std::mem::take(&mut listed);
                    current_since = Some(tokio::time::Instant::now());
                    cache.set(topic, SyncState::Current);
                }
                WatchEvent::Changed(object) => change(object, &Objects::update),
                WatchEvent::Deleted(object) => change(object, &|objects, last| objects.remove(last, is_job)),
                WatchEvent::Quiet => {}
            }
        };
        let caller = Caller { transport: &client, traffic: &cache.signals.traffic, patience: CALL_DEADLINE };
        let Err((code, failure)) = listing::follow(caller, &path, bookmarks, take_in).await;
        bookmarks |= current_since.is_some();
        cache.signals.doubt.notify_one();
        if current_since.is_some_and(|since| since.elapsed() > Duration::from_secs(1)) {
            backoff.reset();
            failing = false;
        }
        // One error is usually a dropped connection or an expired version. The second in a row is a fault.
        cache.set(
            topic,
            if failing || matches!(code, 400..=409) { SyncState::Failed { code, failure } } else { SyncState::Listing },
        );
        failing = true;
        tokio::time::sleep(backoff.wait()).await;
    }
}

type Named = ((String, String), LiveObject);

impl WatchCache {
    fn set(&self, topic: Topic, sync: SyncState) {
        if self.sync.send_replace(sync.clone()) != sync {
            self.signals.subscribers.publish(topic);
        }
    }
}

impl Objects {
    /// Takes note of an event, and says whether it is from before one of our own writes.
    fn is_behind(&mut self, (name, live): &Named) -> bool {
        if is_newer(&live.resource_version, &self.seen) {
            self.seen.clone_from(&live.resource_version);
        }
        matches!(self.by_name.get(name), Some(Listed::Present(known))
            if known.resource_version != live.resource_version && !is_newer(&live.resource_version, &known.resource_version))
    }

    /// Returns whether anything that a decision rests on has changed.
    fn update(&mut self, object: Named) -> bool {
        if self.is_behind(&object) {
            return false;
        }
        let (name, live) = (object.0, Arc::new(object.1));
        let same =
            |old: &LiveObject| LiveObject { resource_version: live.resource_version.clone(), ..old.clone() } == *live;
        !matches!(self.by_name.insert(name, Listed::Present(live.clone())), Some(Listed::Present(old)) if same(&old))
    }

    fn remove(&mut self, object: Named, is_job: bool) -> bool {
        if self.is_behind(&object) {
            return false;
        }
        let (name, last) = object;
        self.by_name.remove(&name);
        if is_job && last.verdict.settled && last.labelled {
            self.by_name.insert(name, Listed::Finished(Arc::new(last)));
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use http::{Request, Response};
    use http_body_util::{BodyExt, Full};
    use kube::client::Body;
    use tokio::sync::{Notify, mpsc};
    use tranche_api::Verdict;

    use super::*;

    fn listing_cache() -> Arc<WatchCache> {
        let signals = Arc::new(Signals {
            subscribers: Default::default(),
            traffic: Default::default(),
            doubt: Notify::new(),
            heard: Mutex::new(tokio::time::Instant::now()),
        });
        Arc::new(WatchCache { sync: watch::Sender::new(SyncState::Listing), objects: Mutex::default(), signals })
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_expires_while_another_is_listing_is_waited_for_too() {
        let watches = [(); 2].map(|()| {
            Arc::new(Watch {
                cache: listing_cache(),
                connection: 0,
                _task: AbortOnDropHandle::new(tokio::spawn(async {})),
            })
        });
        let set = |index: usize, state| drop(watches[index].cache.sync.send_replace(state));
        let mut all = pin!(Watch::all_listed(&watches));
        set(0, SyncState::Current);
        assert!(all.as_mut().now_or_never().is_none());
        set(0, SyncState::Listing);
        set(1, SyncState::Current);
        assert!(all.as_mut().now_or_never().is_none());
        set(0, SyncState::Current);
        assert!(all.now_or_never().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_asks_for_bookmarks_only_once_it_has_broken() {
        let (asked, mut watches) = mpsc::unbounded_channel();
        let mut answers = ["", r#"{"type": "ERROR", "object": {"code": 410}}"#].into_iter().cycle();
        let next_answer = Arc::new(Mutex::new(move || answers.next().unwrap()));
        // A stand-in for a member, on which one watch runs its time and the next finds its version expired.
        let member = tower::service_fn(move |request: Request<Body>| {
            let query = request.uri().query().unwrap();
            let body = match query.contains("watch=true").then(|| next_answer.lock()()) {
                None => r#"{"items": [], "metadata": {"resourceVersion": "1"}}"#.to_owned(),
                Some(answer) => {
                    asked.send(query.contains("allowWatchBookmarks=true")).unwrap();
                    answer.lines().map(|line| format!("{line}\n")).collect()
                }
            };
            std::future::ready(Ok(Response::new(Full::from(body).map_err(Into::into).boxed_unsync())))
        });
        let (scope, judge): (_, Judge) =
            (own_objects(&Arc::new(Resource::core("Pod", "pods")), None), |_, _, _| Verdict::READY);
        tokio::spawn(follow(listing_cache(), Transport::new(member), scope, (judge, Arc::default()), None));
        for expected in [false, false, true, true] {
            assert_eq!(watches.recv().await, Some(expected));
        }
    }
}
