//! Which kinds have a rule of their own.

use serde_json::Value;
use tranche_api::{Update, Verdict};

use crate::{argo_cd, cluster_version, machine_pool, olm, pod, scaling, simple, workload};

/// The groups that the API server itself serves. A suffix would not do: `gateway.networking.k8s.io` is made of CRDs.
const BUILT_IN: [&str; 20] = [
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "extensions",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

/// `None` for a kind that is left to the files in `rules/`, or to the conventions.
pub fn rule(group: &str, kind: &str) -> Option<fn(&Value) -> Verdict> {
    Some(match (group, kind) {
        ("apps" | "extensions", "Deployment") => workload::deployment,
        ("apps", "StatefulSet") => workload::stateful_set,
        ("apps" | "extensions", "ReplicaSet") | ("", "ReplicationController") => workload::replica_set,
        ("apps" | "extensions", "DaemonSet") => workload::daemon_set,
        ("batch", "Job") => workload::job,
        ("", "Pod") => pod::judge,
        ("", "Service") => simple::service,
        ("", "PersistentVolumeClaim") => simple::claim,
        ("", "PersistentVolume") => simple::volume,
        ("", "Namespace") => simple::namespace,
        ("", "Node") => simple::node,
        ("networking.k8s.io" | "extensions", "Ingress") => simple::address,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => simple::crd,
        ("apiregistration.k8s.io", "APIService") => simple::api_service,
        ("autoscaling", "HorizontalPodAutoscaler") => scaling::autoscaler,
        ("policy", "PodDisruptionBudget") => scaling::disruption_budget,
        ("config.openshift.io", "ClusterVersion") => cluster_version::judge,
        ("machineconfiguration.openshift.io", "MachineConfigPool") => machine_pool::judge,
        (olm::GROUP, "Subscription") => olm::subscription,
        (olm::GROUP, olm::CSV) => olm::csv,
        (argo_cd::GROUP, argo_cd::APPLICATION) => argo_cd::application,
        _ if BUILT_IN.contains(&group) => |_| Verdict::READY,
        _ => return None,
    })
}

/// Whether a controller may have something new to say after any change of its spec. An Ingress keeps its address, say.
pub fn reports_on_each_change(group: &str, kind: &str) -> bool {
    !BUILT_IN.contains(&group) || matches!(kind, "Pod" | "APIService" | "HorizontalPodAutoscaler")
}

/// The change of version that an object reports.
pub fn update(group: &str, kind: &str, object: &Value) -> Option<Update> {
    match (group, kind) {
        ("config.openshift.io", "ClusterVersion") => cluster_version::update(object),
        (olm::GROUP, "Subscription") => olm::update(object),
        _ => None,
    }
}
