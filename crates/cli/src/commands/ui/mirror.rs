//! A copy of what the page shows of the hub, kept by watches.

use std::{fmt::Debug, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Event};
use kube::{
    Api, Client, Resource,
    runtime::{
        reflector::{self, Store, store::Writer},
        watcher::{self, watcher},
    },
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::watch, time::Instant};
use tranche_api::{ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, RolloutRecord, RolloutTarget};
use tranche_delivery::root_cause;

/// For each page of a list. A watch may be quiet for any time; the client's pings find out if its hub has gone.
const LIST_DEADLINE: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// Someone is looking at the page, and waiting for it to come back.
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub struct Mirror {
    /// The hub's host name.
    pub host: String,
    /// The fleet, or none for all of them.
    pub namespace: Option<String>,
    pub rollouts: Watched<ClusterGroupRollout>,
    pub clusters: Watched<FleetCluster>,
    pub targets: Watched<RolloutTarget>,
    pub records: Watched<RolloutRecord>,
    pub freezes: Watched<FleetFreeze>,
    pub budgets: Watched<FleetBudget>,
    /// Those about rollouts.
    pub events: Watched<Event>,
    /// Marked at each change to any of them.
    pub changes: watch::Receiver<()>,
}

/// One kind's resources. They stay as last seen while the watch is broken.
pub struct Watched<K: Resource<DynamicType = ()> + 'static> {
    pub store: Store<K>,
    link: Arc<Mutex<LinkState>>,
}

#[derive(Default)]
struct LinkState {
    has_listed: bool,
    fault: Option<WatchFault>,
}

/// Why a watch is broken.
#[derive(Clone, Serialize)]
pub struct WatchFault {
    kind: FaultKind,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum FaultKind {
    Lost,
    Unauthorized,
    Forbidden,
    NotInstalled,
    /// The hub no longer has the changes since the last one seen. That is routine, and a new list fixes it.
    Expired,
}

impl Mirror {
    /// Starts the watches, which go on for as long as the runtime does.
    pub fn watch(hub: &Client, host: String, namespace: Option<String>) -> Self {
        let (changed, changes) = watch::channel(());
        let source = WatchSource { hub, namespace: namespace.as_deref(), changed };
        Self {
            rollouts: source.watch(watcher::Config::default()),
            clusters: source.watch(watcher::Config::default()),
            targets: source.watch(watcher::Config::default()),
            records: source.watch(watcher::Config::default()),
            freezes: source.watch(watcher::Config::default()),
            budgets: source.watch(watcher::Config::default()),
            events: source.watch(watcher::Config::default().fields("involvedObject.kind=ClusterGroupRollout")),
            host,
            namespace,
            changes,
        }
    }

    /// The watches that the page cannot do without. Without the others, it only shows less.
    fn essential(&self) -> [&Mutex<LinkState>; 3] {
        [&self.rollouts.link, &self.clusters.link, &self.targets.link]
    }

    /// Whether there is a whole picture. Half of one would show clusters as waiting that are not.
    pub fn is_complete(&self) -> bool {
        self.essential().iter().all(|link| link.lock().has_listed)
    }

    pub fn fault(&self) -> Option<WatchFault> {
        self.essential().iter().find_map(|link| link.lock().fault.clone())
    }

    pub fn events_fault(&self) -> Option<WatchFault> {
        self.events.link.lock().fault.clone()
    }

    pub fn records_fault(&self) -> Option<WatchFault> {
        self.records.link.lock().fault.clone()
    }
}

struct WatchSource<'a> {
    hub: &'a Client,
    namespace: Option<&'a str>,
    changed: watch::Sender<()>,
}

impl WatchSource<'_> {
    fn watch<K>(&self, config: watcher::Config) -> Watched<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + Debug + DeserializeOwned + Send + Sync + 'static,
    {
        let api = match self.namespace {
            Some(namespace) => Api::namespaced(self.hub.clone(), namespace),
            None => Api::all(self.hub.clone()),
        };
        let ((store, writer), link) = (reflector::store(), Arc::<Mutex<LinkState>>::default());
        tokio::spawn(KindWatch { api, config, writer, link: link.clone(), changed: self.changed.clone() }.keep_up());
        Watched { store, link }
    }
}

struct KindWatch<K: Resource<DynamicType = ()> + Clone + 'static> {
    api: Api<K>,
    config: watcher::Config,
    writer: Writer<K>,
    link: Arc<Mutex<LinkState>>,
    changed: watch::Sender<()>,
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> KindWatch<K> {
    /// Each fault is followed by a new list. A watch that merely resumed would give no sign that it works again.
    async fn keep_up(mut self) {
        let mut retry = FIRST_RETRY;
        loop {
            let began = Instant::now();
            let fault = self.follow().await;
            if fault.kind != FaultKind::Expired {
                self.link.lock().fault = Some(fault);
                self.changed.send_replace(());
            }
            retry = if began.elapsed() > LIST_DEADLINE { FIRST_RETRY } else { LONGEST_RETRY.min(retry * 2) };
            tokio::time::sleep(retry).await;
        }
    }

    /// Lists and watches until that fails.
    async fn follow(&mut self) -> WatchFault {
        let mut events = pin!(watcher(self.api.clone(), self.config.clone()));
        let mut is_listing = true;
        loop {
            let next = match is_listing {
                true => tokio::time::timeout(LIST_DEADLINE, events.next()).await.ok().flatten(),
                false => events.next().await,
            };
            let mut event = match next {
                Some(Ok(event)) => event,
                Some(Err(error)) => return WatchFault::new(&error),
                None => return WatchFault { kind: FaultKind::Lost, message: "it does not answer".into() },
            };
            if let watcher::Event::Apply(resource) | watcher::Event::InitApply(resource) = &mut event {
                // Most of a resource's size, and never shown.
                resource.meta_mut().managed_fields = None;
                resource.meta_mut().annotations = None;
            }
            self.writer.apply_watcher_event(&event);
            match event {
                watcher::Event::Init => is_listing = true,
                watcher::Event::InitDone => {
                    is_listing = false;
                    *self.link.lock() = LinkState { has_listed: true, fault: None };
                }
                _ => {}
            }
            if !is_listing {
                self.changed.send_replace(());
            }
        }
    }
}

impl WatchFault {
    fn new(error: &watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
        let code = match error {
            InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => match cause {
                kube::Error::Api(status) => Some(status.code),
                kube::Error::Auth(_) => Some(401),
                _ => None,
            },
            WatchError(status) => Some(status.code),
            _ => None,
        };
        let kind = match code {
            Some(401) => FaultKind::Unauthorized,
            Some(403) => FaultKind::Forbidden,
            Some(404) => FaultKind::NotInstalled,
            Some(410) => FaultKind::Expired,
            _ => FaultKind::Lost,
        };
        Self { kind, message: root_cause(error) }
    }
}
