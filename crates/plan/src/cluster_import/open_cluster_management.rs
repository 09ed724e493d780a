//! Open Cluster Management's ManagedClusters.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;
use tranche_api::{Failure, Reason, names};

use super::{ClusterAccess, ClusterEntry, messages};

/// The API group of a ManagedCluster.
pub const GROUP: &str = "cluster.open-cluster-management.io";
/// The hub's webhook lets only those who may join a set write this label.
const SET: &str = "cluster.open-cluster-management.io/clusterset";
/// The set that every cluster is in.
const GLOBAL: &str = "global";

/// Whether a ManagedCluster is in the ManagedClusterSet of this name.
pub fn is_in(metadata: &ObjectMeta, set: &str) -> bool {
    set == GLOBAL || metadata.labels.as_ref().and_then(|labels| labels.get(SET)).is_some_and(|name| name == set)
}

fn holds(status: &Value, type_: &str) -> bool {
    status["conditions"].as_array().into_iter().flatten().any(|it| it["type"] == type_ && it["status"] == "True")
}

/// A ManagedCluster's Kubernetes version, if its status says that it is available.
pub fn reach(status: &Value) -> Result<String, Failure> {
    match holds(status, "ManagedClusterConditionAvailable") {
        true => Ok(status["version"]["kubernetes"].as_str().unwrap_or("unknown").to_owned()),
        false => Err(Failure::transient(Reason::Unreachable, messages::NOT_AVAILABLE)),
    }
}

/// A ManagedCluster; `None` if it is not in the set, or is being deleted.
pub fn entry(metadata: &ObjectMeta, status: &Value, set: &str) -> Option<ClusterEntry> {
    let name = metadata.name.clone().filter(|_| metadata.deletion_timestamp.is_none() && is_in(metadata, set))?;
    let access = match holds(status, "HubAcceptedManagedCluster") {
        _ if !names::is_valid(&name) => ClusterAccess::Unusable(messages::BAD_NAME.into()),
        true => ClusterAccess::Agent,
        // Anyone who can register can make one, with any labels.
        false => ClusterAccess::NotYet,
    };
    Some(ClusterEntry { origin: name.clone(), name, labels: metadata.labels.clone().unwrap_or_default(), access })
}
