//! Keeps a fleet's FleetClusters in step with one inventory: Argo CD's, Cluster API's or Open Cluster Management's.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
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
use tranche_delivery::{Backoff, root_cause};
use tranche_plan::{
    cluster_import::{self, ClusterChange, ClusterEntry, argocd, cluster_api, open_cluster_management},
    rollout::Event,
};

use crate::{
    events,
    hub::{CALLS_AT_ONCE, Hub, HubError},
    ocm::ClusterSet,
    store::{Key, Store},
    wake::{self, Waker},
    watching::{self, Notice},
};

/// An inventory of clusters, and the fleet that they join. It is written `KIND:NAMESPACE[=FLEET]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterSource {
    kind: InventoryKind,
    /// Or the ManagedClusterSet.
    namespace: String,
    pub(crate) fleet: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum InventoryKind {
    ArgoCd,
    ClusterApi,
    Ocm,
}

impl ClusterSource {
    /// Whoever has a set's clusters brought into a fleet means the fleet to use them.
    pub(crate) fn cluster_set(&self) -> Option<ClusterSet> {
        (self.kind == InventoryKind::Ocm)
            .then(|| ClusterSet { name: self.namespace.clone(), fleet: self.fleet.clone() })
    }
}

impl FromStr for ClusterSource {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let usage = "give argocd:NAMESPACE or cluster-api:NAMESPACE, and then =FLEET if the fleet is another namespace; \
                     or open-cluster-management:SET=FLEET";
        let (kind, rest) = match text.split_once(':') {
            Some(("argocd", rest)) => (InventoryKind::ArgoCd, rest),
            Some(("cluster-api", rest)) => (InventoryKind::ClusterApi, rest),
            Some(("open-cluster-management", rest)) if rest.contains('=') => (InventoryKind::Ocm, rest),
            _ => return Err(usage),
        };
        let (namespace, fleet) = rest.split_once('=').unwrap_or((rest, rest));
        let source = Self { kind, namespace: namespace.into(), fleet: fleet.into() };
        (names::is_valid(namespace) && names::is_valid(fleet)).then_some(source).ok_or(usage)
    }
}

impl fmt::Display for ClusterSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            InventoryKind::ArgoCd => "argocd",
            InventoryKind::ClusterApi => "cluster-api",
            InventoryKind::Ocm => "open-cluster-management",
        };
        write!(f, "{kind}:{}", self.namespace)
    }
}

struct SourceLoop {
    hub: Arc<Hub>,
    source: ClusterSource,
    secrets: Store<Secret>,
    clusters: Store<DynamicObject>,
    waker: Waker,
}

pub async fn run(hub: Arc<Hub>, source: ClusterSource) {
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
    let this = SourceLoop { hub, source, secrets: Store::new(|_, _| true), clusters, waker: Waker::default() };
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

impl SourceLoop {
    async fn watch_secrets(&self, notices: mpsc::UnboundedSender<Notice>) {
        let is_argo = self.source.kind == InventoryKind::ArgoCd;
        let selector =
            watcher::Config::default().labels(if is_argo { argocd::SELECTOR } else { cluster_api::SELECTOR });
        // A Cluster's other Secrets hold its certificate authorities' keys.
        let needed = |secret: Secret| Some(secret).filter(|it| is_argo || it.name_any().ends_with(cluster_api::SUFFIX));
        let api = Api::namespaced(self.hub.client.clone(), &self.source.namespace);
        loop {
            watching::fill(("Secret", api.clone(), selector.clone()), &self.secrets, &notices, needed).await;
        }
    }

    async fn watch_clusters(&self, notices: mpsc::UnboundedSender<Notice>) {
        if self.source.kind != InventoryKind::ClusterApi {
            return;
        }
        let mut backoff = Backoff::from_millis(250);
        loop {
            let group = kube::discovery::group(&self.hub.client, cluster_api::GROUP).await;
            match group.map(|group| group.recommended_kind("Cluster")) {
                Ok(Some((kind, _))) => {
                    let api = Api::namespaced_with(self.hub.client.clone(), &self.source.namespace, &kind);
                    watching::fill(("Cluster", api, watcher::Config::default()), &self.clusters, &notices, Some).await;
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
            return secrets.iter().map(|secret| argocd::entry(secret)).collect();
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
        events::publish(&self.hub, &metadata.into_request_partial::<FleetCluster>(), vec![event]);
    }

    async fn write(
        &self,
        ClusterChange { name, labels, annotations, kubeconfig }: ClusterChange<'_>,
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
            let spec = match self.source.kind {
                InventoryKind::Ocm => json!({"openClusterManagement": {"clusterName": name}}),
                _ => json!({"kubeconfigSecretRef": {"name": secret}}),
            };
            let fields = json!({"metadata": metadata, "spec": spec});
            self.hub.clusters.answered(self.hub.apply(&self.key(name), fields).await?);
        }
        Ok(())
    }

    async fn delete(&self, name: String) -> Result<(), HubError> {
        tracing::info!(cluster = name, "it has left its inventory");
        self.hub.delete::<FleetCluster>(&self.key(name.clone())).await?;
        self.hub.delete::<Secret>(&self.key(names::kubeconfig(&name))).await
    }
}
