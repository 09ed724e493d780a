//! Watches on a member, each kept for as long as a target holds it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};
use tokio_util::task::AbortOnDropHandle;
use tranche_api::{Failure, LiveObject, ObjectId, marks};

use crate::{
    Backoff, Judge, Resource, Session,
    discovery::{escape, not_served},
    inspectors::Inspectors,
    is_newer,
    listing::{self, WatchEvent},
    live,
    session::{CALL_DEADLINE, Signals, silent},
    transport::Transport,
};

/// An API server allows a connection 100 streams. Watches never end, so they must leave room for calls.
const WATCHES_A_CONNECTION: usize = 80;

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
    cache: Arc<WatchCache>,
    connection: usize,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct WatchScope {
    resource: Arc<Resource>,
    namespace: Option<String>,
    selector: WatchSelector,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum WatchSelector {
    Labels(String),
    /// An object's name, and the digest of what it is inspected for.
    Name(String, String),
}

/// Adds to what is kept of an object, given the whole of it.
pub type Inspect = Arc<dyn Fn(&serde_json::Value, &mut LiveObject) + Send + std::marker::Sync>;

/// A session's watches.
#[derive(Default)]
pub(crate) struct Watches {
    open: Mutex<HashMap<WatchScope, Weak<Watch>>>,
    /// The kinds that the credentials may watch only namespace by namespace.
    narrowed: Mutex<HashSet<Arc<Resource>>>,
    /// The connections beyond the session's own.
    connections: tokio::sync::Mutex<Vec<Transport>>,
}

#[derive(Clone, PartialEq)]
enum Sync {
    Listing,
    Current,
    Failed { code: u16, failure: Failure },
}

struct WatchCache {
    sync: watch::Sender<Sync>,
    objects: Mutex<Objects>,
    signals: Arc<Signals>,
}

#[derive(Default)]
struct Objects {
    by_name: HashMap<(String, String), Listed>,
    /// The resource version of the last event.
    seen: String,
}

impl Session {
    /// The watch that shows tranche's objects of this kind in this namespace, once it has listed them or failed to.
    pub async fn watch(&self, resource: &Arc<Resource>, namespace: &str) -> Result<Arc<Watch>, Failure> {
        loop {
            let narrowed = self.watches.narrowed.lock().contains(resource);
            let watch = self.open(own_objects(resource, narrowed.then_some(namespace)), None).await?;
            match watch.listed(CALL_DEADLINE).await {
                Sync::Failed { code: 403, .. } if resource.namespaced && !narrowed => {
                    self.watches.narrowed.lock().insert(resource.clone());
                }
                Sync::Failed { code: 404, .. } => {
                    self.discovery.forget(resource);
                    return Err(not_served());
                }
                _ => return Ok(watch),
            }
        }
    }

    /// A watch on one object that has no label of ours. `inspect` comes with a digest of what it looks for.
    pub async fn watch_one(
        &self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        (digest, inspect): (&str, Inspect),
    ) -> Result<Arc<Watch>, Failure> {
        let (namespace, selector) =
            (resource.namespaced.then(|| id.namespace.clone()), WatchSelector::Name(id.name.clone(), digest.into()));
        let watch = self.open(WatchScope { resource: resource.clone(), namespace, selector }, Some(inspect)).await?;
        if matches!(watch.listed(CALL_DEADLINE).await, Sync::Failed { code: 404, .. }) {
            self.discovery.forget(resource);
            return Err(not_served());
        }
        Ok(watch)
    }

    /// A watch on a workload's pods. It waits briefly for the list: a message can do without it, and be added to.
    pub async fn watch_pods(&self, namespace: &str, selector: &str) -> Option<Arc<Watch>> {
        let (version, kind, plural) = ("v1".into(), "Pod".into(), "pods".into());
        let resource = Arc::new(Resource {
            group: String::new(),
            version,
            kind,
            plural,
            namespaced: true,
            has_status: true,
            has_scale: false,
        });
        let watch = self
            .open(
                WatchScope {
                    resource,
                    namespace: Some(namespace.into()),
                    selector: WatchSelector::Labels(selector.into()),
                },
                None,
            )
            .await
            .ok()?;
        watch.listed(Duration::from_millis(500)).await;
        Some(watch)
    }

    /// The open watch that shows this object.
    pub(crate) fn watch_of(&self, resource: &Arc<Resource>, id: &ObjectId) -> Option<Arc<Watch>> {
        let narrowed = self.watches.narrowed.lock().contains(resource);
        self.watches.open.lock().get(&own_objects(resource, narrowed.then_some(&id.namespace)))?.upgrade()
    }

    async fn open(&self, scope: WatchScope, inspect: Option<Inspect>) -> Result<Arc<Watch>, Failure> {
        let mut connections = self.watches.connections.lock().await;
        if let Some(watch) = self.watches.open.lock().get(&scope).and_then(Weak::upgrade) {
            return Ok(watch);
        }
        let mut loads = vec![0; connections.len() + 1];
        self.watches.open.lock().retain(|_, watch| watch.upgrade().map(|watch| loads[watch.connection] += 1).is_some());
        let connection = loads.iter().position(|load| *load < WATCHES_A_CONNECTION).unwrap_or(loads.len());
        if connection == loads.len() {
            connections.push(self.new_connection());
        }
        let client = connection.checked_sub(1).map_or(&self.client, |index| &connections[index]).clone();

        let (sync, signals) = (watch::Sender::new(Sync::Listing), self.signals.clone());
        let cache = Arc::new(WatchCache { sync, objects: Mutex::default(), signals });
        let task =
            tokio::spawn(follow(cache.clone(), client, scope.clone(), (self.judge, self.inspectors.clone()), inspect));
        let watch = Arc::new(Watch { cache, connection, _task: AbortOnDropHandle::new(task) });
        self.watches.open.lock().insert(scope, Arc::downgrade(&watch));
        Ok(watch)
    }
}

fn own_objects(resource: &Arc<Resource>, namespace: Option<&str>) -> WatchScope {
    WatchScope {
        resource: resource.clone(),
        namespace: namespace.map(str::to_owned),
        selector: WatchSelector::Labels(format!("{}=true", marks::MANAGED)),
    }
}

impl Watch {
    /// What it knows of this object, or why it is not current.
    pub fn get(&self, id: &ObjectId) -> Result<Option<Listed>, Failure> {
        match &*self.cache.sync.borrow() {
            Sync::Current => {
                Ok(self.cache.objects.lock().by_name.get(&(id.namespace.clone(), id.name.clone())).cloned())
            }
            Sync::Listing => Err(silent()),
            Sync::Failed { failure, .. } => Err(failure.clone()),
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

    async fn listed(&self, deadline: Duration) -> Sync {
        let mut sync = self.cache.sync.subscribe();
        match timeout(deadline, sync.wait_for(|sync| *sync != Sync::Listing)).await {
            Ok(Ok(sync)) => sync.clone(),
            _ => Sync::Listing,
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
async fn follow(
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
    let path = match selector {
        WatchSelector::Labels(labels) => {
            format!("{}?labelSelector={}", resource.list(namespace.as_deref()), escape(&labels))
        }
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
    let (mut backoff, mut failing) = (Backoff::from_millis(100), false);
    loop {
        let (mut listed, mut current_since) = (Objects::default(), None);
        let take_in = |event| {
            *cache.signals.heard.lock() = tokio::time::Instant::now();
            match event {
                WatchEvent::Listed(object) => drop(listed.update(reduce(object))),
                WatchEvent::Current => {
                    *cache.objects.lock() = std::mem::take(&mut listed);
                    current_since = Some(tokio::time::Instant::now());
                    cache.set(Sync::Current);
                }
                WatchEvent::Changed(object) => cache.change(|objects, it| objects.update(it), reduce(object)),
                WatchEvent::Deleted(object) => cache.change(|objects, it| objects.remove(it, is_job), reduce(object)),
                WatchEvent::Quiet => {}
            }
        };
        let Err((code, failure)) = listing::follow(&client, &path, take_in).await;
        cache.signals.doubt.notify_one();
        if current_since.is_some_and(|since| since.elapsed() > Duration::from_secs(1)) {
            backoff.reset();
            failing = false;
        }
        // One error is usually a dropped connection or an expired version. The second in a row is a fault.
        cache.set(if failing || matches!(code, 400..=409) { Sync::Failed { code, failure } } else { Sync::Listing });
        failing = true;
        tokio::time::sleep(backoff.wait()).await;
    }
}

type Named = ((String, String), LiveObject);

impl WatchCache {
    fn set(&self, sync: Sync) {
        if self.sync.send_replace(sync.clone()) != sync {
            self.signals.changed.send_replace(());
        }
    }

    fn change(&self, change: impl FnOnce(&mut Objects, Named) -> bool, object: Named) {
        if change(&mut self.objects.lock(), object) {
            self.signals.changed.send_replace(());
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
