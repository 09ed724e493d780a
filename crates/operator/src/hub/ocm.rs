//! Open Cluster Management on the hub: one watch on its ManagedClusters and one on tranche's ManifestWorks, for every
//! fleet. Neither is opened unless a fleet is allowed a cluster set.

use std::str::FromStr;

use kube::api::DynamicObject;
use tokio::sync::{Notify, watch};
use tranche_api::{Failure, Reason, names};
use tranche_plan::cluster_import::open_cluster_management as managed;

use super::{manifest_work::ManifestWork, store::Store};
use crate::runtime::{key::Key, wake::Waker};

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
    pub allowed: Vec<ClusterSet>,
    pub clusters: Store<DynamicObject>,
    pub works: Store<ManifestWork>,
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
