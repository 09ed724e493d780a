//! Open Cluster Management on the hub: one watch on its ManagedClusters and one on tranche's ManifestWorks, for every
//! fleet. Neither is opened unless a fleet is allowed a cluster set.

mod agent;
mod tending;
mod works;

use std::{future::pending, str::FromStr, sync::Arc};

use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher,
};
use tokio::sync::{Notify, mpsc, watch};
use tranche_api::{Failure, Reason, marks, names};
use tranche_plan::cluster_import::open_cluster_management as managed;

pub use self::agent::{Agent, ManifestWorkClient, waiting};
use self::works::ManifestWork;
use crate::{
    hub::Hub,
    store::{Key, Store},
    wake::Waker,
    watching,
};

/// Leave for a fleet to deliver to the ManagedClusters of a ManagedClusterSet. It is written `SET=FLEET`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterSet {
    pub(crate) name: String,
    pub(crate) fleet: String,
}

impl FromStr for ClusterSet {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pair = text.split_once('=').filter(|(name, fleet)| names::is_valid(name) && names::is_valid(fleet));
        pair.map(|(name, fleet)| Self { name: name.into(), fleet: fleet.into() })
            .ok_or("give SET=FLEET, such as edge=production. The set `global` has every ManagedCluster")
    }
}

pub struct Ocm {
    allowed: Vec<ClusterSet>,
    pub clusters: Store<DynamicObject>,
    works: Store<ManifestWork>,
    /// Whether both stores have been filled.
    pub listed: watch::Sender<bool>,
    /// A target or a FleetCluster has gone, and may have left works behind.
    pub review: Notify,
}

impl Ocm {
    pub fn new(allowed: Vec<ClusterSet>) -> Self {
        Self {
            allowed,
            clusters: Store::new(|old, new| {
                old.data != new.data
                    || old.metadata.labels != new.metadata.labels
                    || new.metadata.deletion_timestamp.is_some()
            }),
            works: Store::new(|_, _| true),
            listed: watch::Sender::new(false),
            review: Notify::new(),
        }
    }

    pub fn serves(&self, fleet: &str) -> bool {
        self.allowed.iter().any(|set| set.fleet == fleet)
    }

    /// The Kubernetes version of a ManagedCluster that this fleet can deliver to now, or why it cannot.
    pub fn reach(&self, fleet: &str, name: &str, waker: &Waker) -> Result<String, Failure> {
        if self.serves(fleet) && !*self.listed.borrow() {
            let message =
                "the operator cannot list ManagedClusters and ManifestWorks. Is Open Cluster Management on the hub?";
            return Err(Failure::transient(Reason::Unreachable, message));
        }
        let cluster = self.clusters.get(&Key { namespace: String::new(), name: name.into() }, waker);
        let sets = self.allowed.iter().filter(|set| set.fleet == fleet);
        // One answer for both, so that a fleet learns nothing of clusters that are not its own.
        match cluster.filter(|cluster| sets.clone().any(|set| managed::is_in(&cluster.metadata, &set.name))) {
            Some(cluster) => managed::reach(&cluster.data["status"]),
            None => Err(Failure::permanent(
                Reason::Forbidden,
                format!(
                    "there is no ManagedCluster {name} in a set that the operator's --allow-cluster-set gives the fleet {fleet}"
                ),
            )),
        }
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
            watching::fill(("ManagedCluster", api, watcher::Config::default()), &ocm.clusters, &clusters.0, slim).await;
            absent("ManagedCluster");
        }
    };
    let watch_works = async {
        let ours = watcher::Config::default().labels(&format!("{}=true", marks::MANAGED));
        loop {
            watching::fill(("ManifestWork", Api::all(hub.client.clone()), ours.clone()), &ocm.works, &works.0, Some)
                .await;
            absent("ManifestWork");
        }
    };
    let tend = async {
        clusters.1.recv().await;
        clusters.1.close();
        works.1.recv().await;
        ocm.listed.send_replace(true);
        tending::run(ocm, hubs, &mut works.1).await;
    };
    tokio::join!(watch_clusters, watch_works, tend);
}
