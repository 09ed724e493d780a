//! Watches Open Cluster Management's kinds, and takes each ManifestWork on to its next stage when the agent has answered.
//! It deletes those that no target wants.

use std::{
    collections::BTreeSet,
    future::pending,
    sync::{Arc, atomic::Ordering},
};

use futures::{FutureExt, StreamExt, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher,
};
use tokio::sync::mpsc;
use tranche_api::{marks, names};
use tranche_delivery::Backoff;
use tranche_plan::cluster_import::open_cluster_management as managed;

use crate::{
    hub::{
        client::Hub,
        error::HubError,
        ocm::Ocm,
        queue::CALLS_AT_ONCE,
        watch::{self, StoreEvent},
    },
    member::work_edits::edit_work,
    runtime::{key::Key, reconcile::PassError},
};

async fn advance_all(ocm: &Ocm, hubs: &[Arc<Hub>], notices: &mut mpsc::UnboundedReceiver<StoreEvent>) {
    let (mut due, mut backoff, mut notice) = (BTreeSet::new(), Backoff::from_millis(250), Some(StoreEvent::Listed));
    loop {
        let mut is_all_due = false;
        for notice in notice.into_iter().chain(std::iter::from_fn(|| notices.try_recv().ok())) {
            match notice {
                StoreEvent::Listed => is_all_due = true,
                StoreEvent::Changed(key) => drop(due.insert(key)),
            }
        }
        if is_all_due {
            due.extend(ocm.works.all().iter().map(|work| Key::new(&**work)));
        }
        let steps = stream::iter(due)
            .map(|key| async move { advance(ocm, hubs, &key).await.err().map(|error| (key, error)) }.boxed());
        let failures: Vec<_> =
            steps.buffer_unordered(CALLS_AT_ONCE).filter_map(std::future::ready).collect().boxed().await;
        failures.first().inspect(|(_, error)| error.log());
        // After a race, the watch brings the work again.
        due = failures.into_iter().filter(|(_, error)| !error.is_race()).map(|(key, _)| key).collect();
        if due.is_empty() {
            backoff.reset();
        }
        let retry = async { if due.is_empty() { pending().await } else { tokio::time::sleep(backoff.wait()).await } };
        notice = tokio::select! {
            notice = notices.recv() => notice,
            () = retry => None,
            () = ocm.review.notified() => {
                // Targets go by the thousand, and a review reads every work.
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
                Some(StoreEvent::Listed)
            }
        };
    }
}

async fn advance(ocm: &Ocm, hubs: &[Arc<Hub>], key: &Key) -> Result<(), HubError> {
    let Some(stored) = ocm.works.peek(key) else { return Ok(()) };
    let Some(work) = &stored.work else { return Ok(()) };
    let (owner, cluster) = work.sender();
    let (fleet, rollout) = owner.split_once('/').unwrap_or_default();
    // Any other fleet may be another operator's.
    let hub = hubs.iter().find(|hub| hub.namespace.as_deref().is_none_or(|namespace| namespace == fleet));
    let Some(hub) = hub.filter(|hub| hub.ready.load(Ordering::Relaxed) && ocm.serves(fleet)) else { return Ok(()) };
    let cluster = Key { namespace: fleet.into(), name: cluster.into() };
    let is_wanted = hub.targets.peek(&cluster.sibling(names::target(rollout, &cluster.name))).is_some()
        && hub.clusters.peek(&cluster).is_some_and(|it| {
            it.spec.open_cluster_management.as_ref().is_some_and(|managed| managed.cluster_name == key.namespace)
        });
    match work.next(!is_wanted, tranche_health::judged_fields) {
        Some(edit) => edit_work(hub, key, Some(&stored), edit).await,
        None => Ok(()),
    }
}

pub async fn run(hubs: &[Arc<Hub>]) {
    let Some(hub) = hubs.first().filter(|hub| !hub.ocm.allowed.is_empty()) else { return pending().await };
    let ([mut clusters, mut works], ocm) = (std::array::from_fn(|_| mpsc::unbounded_channel()), &hub.ocm);
    let absent = |kind| tracing::warn!(kind, "the hub does not serve this kind. Is Open Cluster Management on it?");
    let watch_clusters = async {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(managed::GROUP, "v1", "ManagedCluster"));
        let slim = |mut cluster: DynamicObject| {
            let status = &cluster.data["status"];
            cluster.data =
                serde_json::json!({"status": {"conditions": status["conditions"], "version": status["version"]}});
            Some(cluster)
        };
        loop {
            let api = Api::all_with(hub.client.clone(), &kind);
            watch::fill(("ManagedCluster", api, watcher::Config::default()), &ocm.clusters, &clusters.0, slim).await;
            absent("ManagedCluster");
        }
    };
    let watch_works = async {
        let ours = watcher::Config::default().labels(&format!("{}=true", marks::MANAGED));
        loop {
            watch::fill(("ManifestWork", Api::all(hub.client.clone()), ours.clone()), &ocm.works, &works.0, Some).await;
            absent("ManifestWork");
        }
    };
    let tend = async {
        clusters.1.recv().await;
        clusters.1.close();
        works.1.recv().await;
        ocm.listed.send_replace(true);
        advance_all(ocm, hubs, &mut works.1).await;
    };
    tokio::join!(watch_clusters, watch_works, tend);
}
