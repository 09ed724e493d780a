//! Seeing what is on a member: opens the watches that a target needs, and reads an object that no watch has inspected.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tranche_api::{Failure, LiveObject, ObjectId};

use crate::{
    Session,
    cache::watch::{SyncState, Watch, WatchScope, WatchSelector, own_objects},
    error::network::not_served,
    object::{
        inspectors::{Inspect, Inspector},
        live,
    },
    rest::resource::Resource,
};

impl Session {
    /// The watch that shows tranche's objects of this kind in this namespace, once it has listed them or failed to.
    pub async fn watch(&self, resource: &Arc<Resource>, namespace: &str) -> Result<Arc<Watch>, Failure> {
        loop {
            let narrowed = self.watches.narrowed.lock().contains(resource);
            let watch = self.open_watch(own_objects(resource, narrowed.then_some(namespace)), None).await;
            match watch.listed().await {
                SyncState::Failed { code: 403, .. } if resource.namespaced && !narrowed => {
                    self.watches.narrowed.lock().insert(resource.clone());
                }
                SyncState::Failed { code: 404, .. } => {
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
        let watch =
            self.open_watch(WatchScope { resource: resource.clone(), namespace, selector }, Some(inspect)).await;
        if matches!(watch.listed().await, SyncState::Failed { code: 404, .. }) {
            self.discovery.forget(resource);
            return Err(not_served());
        }
        Ok(watch)
    }

    /// A watch on a workload's pods. It waits briefly for the list: a message can do without it, and be added to.
    pub async fn watch_pods(&self, namespace: &str, selector: &str) -> Option<Arc<Watch>> {
        let resource = Arc::new(Resource::core("Pod", "pods"));
        let watch = self
            .open_watch(
                WatchScope {
                    resource,
                    namespace: Some(namespace.into()),
                    selector: WatchSelector::Pods(selector.into()),
                },
                None,
            )
            .await;
        let _ = tokio::time::timeout(Duration::from_millis(500), watch.listed()).await;
        Some(watch)
    }

    async fn open_watch(&self, scope: WatchScope, inspect: Option<Inspect>) -> Arc<Watch> {
        self.watches.open(&self.rest, (self.judge, &self.inspectors), scope, inspect).await
    }

    /// The open watch that shows this object.
    pub(crate) fn watch_of(&self, resource: &Arc<Resource>, id: &ObjectId) -> Option<Arc<Watch>> {
        let narrowed = self.watches.narrowed.lock().contains(resource);
        self.watches.get(&own_objects(resource, narrowed.then_some(&id.namespace)))
    }

    /// Has these run, for as long as the caller holds them, on `owner`'s objects that are marked with their digests.
    pub fn inspect<'a>(
        &self,
        owner: &str,
        inspectors: impl Iterator<Item = (&'a (ObjectId, String), &'a Arc<Inspector>)>,
    ) {
        self.inspectors.add(owner, inspectors);
    }

    /// What is kept of an object.
    pub(crate) fn reduce(&self, resource: &Resource, whole: &Value) -> LiveObject {
        let mut live = live::reduce(resource, whole, self.judge);
        self.inspectors.run(resource, whole, &mut live);
        live
    }

    /// Reads an object for an inspector that has not seen it: it went by earlier, or has lost its marks. `inspector` is
    /// used only if they are gone.
    pub async fn get_inspected(
        &self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        inspector: Option<&Inspector>,
    ) -> Result<Option<Arc<LiveObject>>, Failure> {
        let Some(whole) = self.get_whole(resource, id).await? else { return Ok(None) };
        let mut live = self.reduce(resource, &whole);
        inspector
            .filter(|_| live.owner.is_none() || live.digest.is_none())
            .inspect(|inspector| inspector.run(&whole, &mut live));
        let live = Arc::new(live);
        self.watch_of(resource, id).inspect(|watch| watch.inspected(id, &live));
        Ok(Some(live))
    }
}
