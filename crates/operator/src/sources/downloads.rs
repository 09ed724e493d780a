//! Keeps each chart and artifact that a rollout needs fetched, in a task of its own. A slow registry so holds up no pass.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{StreamExt, future::OptionFuture};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, WatchEvent, WatchParams},
};
use parking_lot::Mutex;
use tokio::{sync::Notify, task::JoinSet, time::sleep};
use tracing::Instrument;
use tranche_api::FluxSourceRef;
use tranche_delivery::{Backoff, root_cause};
use tranche_render::{Artifact, ArtifactRequest, Location, SourceKind};
use tranche_source::{FLUX_GROUP, FLUX_VERSIONS, FetchError, Fetcher, Referenced, flux_plural};

use super::source;
use crate::{
    hub::client::Hub,
    runtime::{key::Key, wake::Waker},
};

/// For a call about a Flux source, which does not go through the hub's queue.
const CALL_DEADLINE: Duration = Duration::from_secs(30);

/// The downloads of one hub.
pub struct Downloads {
    hub: Arc<Hub>,
    fetcher: Arc<Fetcher>,
    /// By namespace and the request's key, and by interval. Rollouts that want the same share it.
    running: Mutex<HashMap<(Key, Duration), Weak<Download>>>,
}

/// One request, which is fetched again and again for as long as this is held.
pub struct Download {
    shared: Arc<Mutex<Published>>,
    _task: JoinSet<()>,
}

#[derive(Default)]
struct Published {
    state: DownloadState,
    readers: Vec<Weak<Notify>>,
}

/// With neither field, the first try is under way.
#[derive(Clone, Default)]
pub struct DownloadState {
    /// What was last fetched.
    pub artifact: Option<Arc<Artifact>>,
    /// Why the last try failed.
    pub error: Option<FetchError>,
}

impl Download {
    /// `waker` is woken when it next changes.
    pub fn state(&self, waker: &Waker) -> DownloadState {
        let (mut shared, reader) = (self.shared.lock(), Arc::downgrade(waker));
        shared.readers.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&reader));
        shared.readers.push(reader);
        shared.state.clone()
    }
}

impl Downloads {
    pub fn new(hub: Arc<Hub>, fetcher: Arc<Fetcher>) -> Self {
        Self { hub, fetcher, running: Mutex::default() }
    }

    /// The download for a request in this rollout's namespace.
    pub fn start(&self, rollout: &Key, request: &ArtifactRequest, interval: Duration) -> Arc<Download> {
        let (key, mut running) = (rollout.sibling(request.key()), self.running.lock());
        if let Some(download) = running.get(&(key.clone(), interval)).and_then(Weak::upgrade) {
            return download;
        }
        running.retain(|_, download| download.strong_count() > 0);
        let (shared, mut task) = (Arc::<Mutex<Published>>::default(), JoinSet::new());
        let (hub, fetcher, request) = (self.hub.clone(), self.fetcher.clone(), request.clone());
        let span = tracing::info_span!(parent: None, "download", namespace = key.namespace, source = %request.location);
        task.spawn(
            Downloader { hub, fetcher, key: key.clone(), request, interval, shared: shared.clone() }
                .run()
                .instrument(span),
        );
        let download = Arc::new(Download { shared, _task: task });
        running.insert((key, interval), Arc::downgrade(&download));
        download
    }
}

struct Downloader {
    hub: Arc<Hub>,
    fetcher: Arc<Fetcher>,
    key: Key,
    request: ArtifactRequest,
    interval: Duration,
    shared: Arc<Mutex<Published>>,
}

/// A Flux source as it was read, and where.
type FluxSource = (Api<DynamicObject>, DynamicObject);

impl Downloader {
    async fn run(self) {
        let (waker, mut backoff) = (Waker::default(), Backoff::from_millis(1000));
        loop {
            let mut flux = None;
            let last = self.shared.lock().state.artifact.clone();
            let fetched = match self.referenced(&waker, &mut flux).await {
                Ok(referenced) => self.fetcher.fetch(&self.request, &referenced, last.as_ref()).await,
                Err(cause) => Err(format!("{}: {cause}", self.request.location).into()),
            };
            let wait = match &fetched {
                Ok(_) => {
                    backoff.reset();
                    self.interval
                }
                // The same bytes would fail in the same way.
                Err(error) if error.is_of_content => self.interval,
                Err(error) => error.retry_after.unwrap_or_default().max(backoff.wait()),
            };
            self.publish(fetched);
            tokio::select! {
                () = sleep(wait) => {}
                () = waker.notified() => {}
                Some(()) = OptionFuture::from(flux.map(changed)) => {}
            }
        }
    }

    fn publish(&self, fetched: Result<Arc<Artifact>, FetchError>) {
        let Published { state, readers } = &mut *self.shared.lock();
        match fetched {
            Ok(new) if state.error.is_none() && state.artifact.as_ref().is_some_and(|old| Arc::ptr_eq(old, &new)) => {
                return;
            }
            Ok(new) => {
                tracing::info!(version = new.source.version, digest = new.source.digest, "fetched");
                *state = DownloadState { artifact: Some(new), error: None };
            }
            Err(error) if state.error.as_ref() == Some(&error) => return,
            Err(error) => {
                tracing::warn!("cannot fetch {error}");
                state.artifact.take_if(|artifact| is_revoked(artifact, &error));
                state.error = Some(error);
            }
        }
        readers.iter().filter_map(Weak::upgrade).for_each(|waker| waker.notify_one());
    }

    /// Reads what the request refers to on the hub. `waker` is woken when a Secret or a ConfigMap of those changes.
    async fn referenced(&self, waker: &Waker, flux: &mut Option<FluxSource>) -> Result<Referenced, String> {
        let read = async |kind, name: Option<String>| {
            let Some(key) = name.map(|name| self.key.sibling(name)) else { return Ok(None) };
            source::for_kind(kind).version(&self.hub, &key, waker);
            source::for_kind(kind).fetch(&self.hub, &key).await.map_err(|error| error.to_string())
        };
        let mut referenced = Referenced::default();
        referenced.credentials = read(SourceKind::Secret, self.request.credentials.clone()).await?;
        referenced.keys = read(SourceKind::Secret, self.request.keys.clone()).await?;
        match &self.request.location {
            Location::ConfigMap(source) => {
                referenced.config_map = read(SourceKind::ConfigMap, Some(source.name.clone())).await?
            }
            Location::Flux(source) => {
                *flux = self.flux_source(source).await?;
                referenced.flux = flux.as_ref().map(|(_, object)| object.data.clone());
            }
            Location::Repository { .. } | Location::Oci { .. } => {}
        }
        Ok(referenced)
    }

    async fn flux_source(&self, source: &FluxSourceRef) -> Result<Option<FluxSource>, String> {
        for version in FLUX_VERSIONS {
            let kind = GroupVersionKind::gvk(FLUX_GROUP, version, &source.kind.to_string());
            let resource = ApiResource::from_gvk_with_plural(&kind, &flux_plural(source.kind));
            let api = Api::<DynamicObject>::namespaced_with(self.hub.client.clone(), &self.key.namespace, &resource);
            match tokio::time::timeout(CALL_DEADLINE, api.get(&source.name)).await {
                Ok(Ok(object)) => return Ok(Some((api, object))),
                Ok(Err(kube::Error::Api(status))) if status.code == 404 => {}
                Ok(Err(error)) => return Err(root_cause(&error)),
                Err(_) => return Err("the hub does not answer".into()),
            }
        }
        Ok(None)
    }
}

/// Whether the artifact's own signature is no longer trusted, as when its key is taken out of the Secret.
pub fn is_revoked(artifact: &Artifact, error: &FetchError) -> bool {
    error.unverified.as_ref() == Some(&artifact.source.digest)
}

/// Returns when a Flux source may have changed; never, if it cannot be watched. The watch begins with the source as it is now,
/// since its version may be too old to start from.
async fn changed((api, object): FluxSource) {
    let named = WatchParams::default().fields(&format!("metadata.name={}", object.name_any())).disable_bookmarks();
    let mut backoff = Backoff::from_millis(1000);
    loop {
        if let Ok(events) = api.watch(&named, "0").await {
            let mut events = events.boxed();
            while let Some(Ok(event)) = events.next().await {
                match event {
                    WatchEvent::Added(now) if now.resource_version() == object.resource_version() => backoff.reset(),
                    // A cache that lags must not make this spin.
                    WatchEvent::Added(_) => return sleep(Duration::from_millis(250)).await,
                    WatchEvent::Modified(_) | WatchEvent::Deleted(_) => return,
                    WatchEvent::Bookmark(_) | WatchEvent::Error(_) => break,
                }
            }
        }
        sleep(backoff.wait()).await;
    }
}
