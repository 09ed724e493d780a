//! Keeps a fleet's FleetClusters in step with one inventory: Argo CD's, Cluster API's or Open Cluster Management's.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ObjectMeta, PartialObjectMetaExt},
    runtime::watcher,
};
use serde_json::json;
use tokio::{sync::mpsc, time::Instant};
use tranche_api::{FleetCluster, marks, names};
use tranche_delivery::{Backoff, issuer, root_cause};
use tranche_plan::{
    cluster_import::{self, ClusterChange, ClusterEntry, argocd, cluster_api, identity, open_cluster_management},
    rollout::Event,
};

use super::cluster_source::{ClusterSource, InventoryKind};
use crate::{
    hub::{
        client::Hub,
        error::HubError,
        queue::CALLS_AT_ONCE,
        store::Store,
        watch::{self, StoreEvent},
    },
    notify::events::EventRecorder,
    runtime::{
        key::Key,
        reconcile::PassError,
        wake::{self, Waker},
    },
};

struct ImportController {
    hub: Arc<Hub>,
    events: EventRecorder,
    source: ClusterSource,
    secrets: Store<Secret>,
    clusters: Store<DynamicObject>,
    waker: Waker,
}

pub async fn run(hub: Arc<Hub>, events: EventRecorder, source: ClusterSource) {
    let clusters = Store::new(|old: &DynamicObject, new| {
        let facts = |it: &DynamicObject| {
            (
                it.labels().clone(),
                it.metadata.deletion_timestamp.clone(),
                cluster_api::is_initialized(&it.data["status"]),
            )
        };
        facts(old) != facts(new)
    });
    let this =
        ImportController { hub, events, source, secrets: Store::new(|_, _| true), clusters, waker: Waker::default() };
    if this.source.kind == InventoryKind::Ocm {
        let _ = this.hub.ocm.listed.subscribe().wait_for(|listed| *listed).await;
        return this.keep_in_step().await;
    }
    let [secrets, clusters] = std::array::from_fn(|_| mpsc::unbounded_channel());
    let keep_in_step = async {
        // An inventory that has not been read must not look empty.
        for mut notices in [secrets.1, clusters.1] {
            notices.recv().await;
        }
        this.keep_in_step().await;
    };
    tokio::join!(this.watch_secrets(secrets.0), this.watch_clusters(clusters.0), keep_in_step);
}

impl ImportController {
    async fn watch_secrets(&self, notices: mpsc::UnboundedSender<StoreEvent>) {
        let is_argo = self.source.kind == InventoryKind::ArgoCd;
        let selector =
            watcher::Config::default().labels(if is_argo { argocd::SELECTOR } else { cluster_api::SELECTOR });
        // A Cluster's other Secrets hold its certificate authorities' keys.
        let needed = |secret: Secret| Some(secret).filter(|it| is_argo || it.name_any().ends_with(cluster_api::SUFFIX));
        let api = Api::namespaced(self.hub.client.clone(), &self.source.namespace);
        loop {
            watch::fill(("Secret", api.clone(), selector.clone()), &self.secrets, &notices, needed).await;
        }
    }

    async fn watch_clusters(&self, notices: mpsc::UnboundedSender<StoreEvent>) {
        if self.source.kind != InventoryKind::ClusterApi {
            return;
        }
        let mut backoff = Backoff::from_millis(250);
        loop {
            let group = kube::discovery::group(&self.hub.client, cluster_api::GROUP).await;
            match group.map(|group| group.recommended_kind("Cluster")) {
                Ok(Some((kind, _))) => {
                    let api = Api::namespaced_with(self.hub.client.clone(), &self.source.namespace, &kind);
                    watch::fill(("Cluster", api, watcher::Config::default()), &self.clusters, &notices, Some).await;
                }
                Ok(None) | Err(kube::Error::Discovery(_)) => {
                    tracing::warn!("the hub does not have Cluster API's Clusters")
                }
                Err(error) => tracing::warn!("cannot look for Cluster API: {}", root_cause(&error)),
            }
            tokio::time::sleep(backoff.wait()).await;
        }
    }

    fn entries(&self) -> Vec<ClusterEntry> {
        if self.source.kind == InventoryKind::Ocm {
            let all =
                self.hub.ocm.clusters.with_prefix(&Key { namespace: String::new(), name: String::new() }, &self.waker);
            let entry = |it: &Arc<DynamicObject>| {
                open_cluster_management::entry(&it.metadata, &it.data["status"], &self.source.namespace)
            };
            return all.iter().filter_map(entry).collect();
        }
        let all = Key { namespace: self.source.namespace.clone(), name: String::new() };
        let secrets = self.secrets.with_prefix(&all, &self.waker);
        if self.source.kind == InventoryKind::ArgoCd {
            let entries = secrets.iter().map(|secret| argocd::entry(secret));
            return match &self.source.identity {
                Some(hints) => entries.map(|entry| entry.with_identity(hints)).collect(),
                None => entries.collect(),
            };
        }
        let entry = |cluster: &Arc<DynamicObject>| {
            let secret = self.secrets.peek(&all.sibling(cluster.name_any() + cluster_api::SUFFIX));
            cluster_api::entry(&cluster.metadata, &cluster.data["status"], secret.as_deref())
        };
        self.clusters.with_prefix(&all, &self.waker).iter().filter_map(entry).collect()
    }

    async fn keep_in_step(&self) {
        let (mut leaving, mut told, mut backoff) = (BTreeMap::new(), BTreeSet::new(), Backoff::from_millis(250));
        loop {
            let prefix = names::kubeconfig("");
            let copies = self.hub.secrets.with_prefix(&self.key(prefix.clone()), &self.waker);
            let copies = copies.iter().map(|it| (it.name_any().split_off(prefix.len()), it.annotations().clone()));
            let (source, entries, copies, left) = (self.source.to_string(), self.entries(), copies.collect(), leaving);
            let clusters = self.hub.clusters.with_prefix(&self.key(String::new()), &self.waker);
            let now = Timestamp::now();
            let plan = cluster_import::next(&cluster_import::ImportFacts {
                now,
                source: &source,
                entries: &entries,
                clusters: &clusters,
                copies: &copies,
                leaving: &left,
            });
            plan.refusals.difference(&told).for_each(|(origin, why)| self.refuse(origin, why));
            (leaving, told) = (plan.leaving, plan.refusals);

            let writes = plan.changes.into_iter().map(|change| self.write(change).boxed());
            let writes: Vec<_> = writes.chain(plan.deletes.into_iter().map(|name| self.delete(name).boxed())).collect();
            let outcomes: Vec<_> = stream::iter(writes).buffer_unordered(CALLS_AT_ONCE).collect().await;
            let failure = outcomes.into_iter().find_map(Result::err).inspect(HubError::log);
            if failure.is_none() {
                backoff.reset();
            }
            // A pass reads the whole inventory, and the watch must have shown it its own Secrets.
            tokio::time::sleep(Duration::from_millis(200)).await;
            let retry_at = failure.map(|_| Instant::now() + backoff.wait());
            wake::sleep(&self.waker, wake::earliest([retry_at, plan.wake_at.map(wake::instant)])).await;
        }
    }

    fn key(&self, name: String) -> Key {
        Key { namespace: self.source.fleet.clone(), name }
    }

    /// Says so in the fleet, in an Event on the FleetCluster that is not there.
    fn refuse(&self, origin: &str, why: &str) {
        let message = format!("{}/{origin} makes no FleetCluster: {why}", self.source);
        let metadata =
            ObjectMeta { namespace: Some(self.source.fleet.clone()), name: Some(origin.into()), ..Default::default() };
        let event = Event { warning: true, reason: "NotImported".into(), message };
        self.events.publish(&metadata.into_request_partial::<FleetCluster>(), vec![event]);
    }

    async fn write(
        &self,
        ClusterChange { name, labels, annotations, kubeconfig, identity }: ClusterChange<'_>,
    ) -> Result<(), HubError> {
        let secret = names::kubeconfig(&name);
        // First, or the cluster would begin by failing for want of it.
        if let Some((kubeconfig, annotations)) = kubeconfig {
            let metadata = json!({"labels": {marks::CLUSTER: name}, "annotations": annotations});
            let fields = json!({"metadata": metadata, "data": {"kubeconfig": ByteString(kubeconfig.into())}});
            self.hub.apply::<Secret>(&self.key(secret.clone()), fields).await?;
        }
        if let Some(annotations) = annotations {
            tracing::info!(cluster = name, "brought in step with its inventory");
            let metadata = json!({"labels": labels, "annotations": annotations});
            let spec = match (self.source.kind, identity) {
                (_, Some((server, identity))) => json!({"server": server, "identity": identity}),
                (InventoryKind::Ocm, None) => json!({"openClusterManagement": {"clusterName": name}}),
                _ => json!({"kubeconfigSecretRef": {"name": secret}}),
            };
            let fields = json!({"metadata": metadata, "spec": spec});
            let before = self.hub.clusters.peek(&self.key(name.clone()));
            let cluster: FleetCluster = self.hub.apply(&self.key(name), fields).await?;
            if let Some((server, identity)) = identity {
                if before.is_none_or(|before| before.spec.identity.as_ref() != Some(identity)) {
                    let message =
                        identity::trust(&self.source.fleet, server, identity, &issuer(&self.hub.client).await);
                    self.events
                        .publish(&cluster, vec![Event { warning: false, reason: "TrustNeeded".into(), message }]);
                }
                self.hub.delete::<Secret>(&self.key(secret)).await?;
            }
            self.hub.clusters.answered(cluster);
        }
        Ok(())
    }

    async fn delete(&self, name: String) -> Result<(), HubError> {
        tracing::info!(cluster = name, "it has left its inventory");
        self.hub.delete::<FleetCluster>(&self.key(name.clone())).await?;
        self.hub.delete::<Secret>(&self.key(names::kubeconfig(&name))).await
    }
}
