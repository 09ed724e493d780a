//! Cluster API's Clusters.

use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde_json::Value;

use super::{ClusterAccess, ClusterEntry, messages};

/// The API group of a Cluster.
pub const GROUP: &str = "cluster.x-k8s.io";
/// Selects the Secrets that belong to a Cluster.
pub const SELECTOR: &str = "cluster.x-k8s.io/cluster-name";
/// A Cluster's kubeconfig is in the Secret that has its name, and then this.
pub const SUFFIX: &str = "-kubeconfig";

/// Whether a Cluster's status says that its API server has come up. Its nodes are not waited for: they may need a
/// network plugin that a rollout brings.
pub fn is_initialized(status: &Value) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    status["initialization"]["controlPlaneInitialized"] == true
        || status["controlPlaneReady"] == true
        || conditions.any(|condition| condition["type"] == "ControlPlaneInitialized" && condition["status"] == "True")
}

/// A Cluster, given its kubeconfig's Secret; `None` once it is being deleted.
pub fn entry(metadata: &ObjectMeta, status: &Value, secret: Option<&Secret>) -> Option<ClusterEntry> {
    let name = metadata.name.clone().filter(|_| metadata.deletion_timestamp.is_none())?;
    let access = match secret.and_then(|secret| secret.data.as_ref()?.get("value")) {
        _ if !is_initialized(status) => ClusterAccess::NotYet,
        Some(kubeconfig) => ClusterAccess::Kubeconfig(kubeconfig.0.clone()),
        None => ClusterAccess::Unusable(messages::no_kubeconfig(&name, &SUFFIX, &SELECTOR)),
    };
    Some(ClusterEntry { origin: name.clone(), name, labels: metadata.labels.clone().unwrap_or_default(), access })
}
