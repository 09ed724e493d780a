//! Keeps a store filled from a watch on the hub.

use std::{fmt::Debug, pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Resource,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use super::store::{Store, trim};
use crate::runtime::key::Key;

/// What a watch tells the tasks of its kind.
pub enum StoreEvent {
    /// The store has been filled, or filled again.
    Listed,
    /// This resource has changed, come or gone.
    Changed(Key),
}

/// Follows a kind, keeping what `readable` makes of each resource. It returns, after a pause, only if the hub does not
/// serve that kind.
pub async fn fill<K: Resource, Sent: Resource + Clone + Debug + DeserializeOwned + Send + 'static>(
    (kind, api, config): (&str, Api<Sent>, watcher::Config),
    store: &Store<K>,
    notices: &mpsc::UnboundedSender<StoreEvent>,
    readable: impl Fn(Sent) -> Option<K>,
) {
    let mut events = pin!(watcher::watcher(api, config).default_backoff());
    let mut listed = Vec::new();
    while let Some(event) = events.next().await {
        let notice = match event {
            Ok(Event::Init) => {
                store.listing();
                listed.clear();
                None
            }
            Ok(Event::InitApply(resource)) => {
                if let Some(mut resource) = readable(resource) {
                    trim(&mut resource);
                    listed.push(resource);
                }
                None
            }
            Ok(Event::InitDone) => {
                store.listed(std::mem::take(&mut listed));
                Some(StoreEvent::Listed)
            }
            Ok(Event::Apply(resource)) => readable(resource).map(|resource| {
                let key = Key::new(&resource);
                store.applied(resource);
                StoreEvent::Changed(key)
            }),
            Ok(Event::Delete(resource)) => {
                store.deleted(&resource);
                Some(StoreEvent::Changed(Key::new(&resource)))
            }
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) if status.code == 404 => {
                return tokio::time::sleep(Duration::from_secs(2)).await;
            }
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {
                tracing::debug!(kind, "the watch has expired");
                None
            }
            Err(error) => {
                tracing::warn!(kind, "cannot watch the hub: {}", tranche_delivery::root_cause(&error));
                None
            }
        };
        // Nobody listens for the kinds that have no loop.
        notice.map(|notice| notices.send(notice));
    }
}
