//! Judges how a Kubernetes object is doing, from the object alone.
//!
//! ```text
//! object ─► rule for its kind ─► Verdict { readiness, settled, failed, message }
//! ```
//!
//! A status is believed only when it answers the object's generation, so that the last version's health is never taken
//! for the new one's.

mod conventions;
mod difference;
mod fields;
mod pod;
mod simple;
mod verdict;
mod workload;

pub use difference::difference;
pub use pod::pod_cause;
use serde_json::Value;
use tranche_api::{Verdict, marks};

/// The verdict on an object of this API group and kind.
pub fn judge(group: &str, kind: &str, object: &Value) -> Verdict {
    // How a Job ended stands while it is cleaned up.
    let is_finished_job = (group, kind) == ("batch", "Job") && workload::job(object).settled;
    if !object["metadata"]["deletionTimestamp"].is_null() && !is_finished_job {
        return simple::terminating(object);
    }
    if object["metadata"]["annotations"][marks::READINESS] == "ignore" {
        return Verdict::READY;
    }
    match (group, kind) {
        ("apps", "Deployment") => workload::deployment(object),
        ("apps", "StatefulSet") => workload::stateful_set(object),
        ("apps", "ReplicaSet") => workload::replica_set(object),
        ("apps", "DaemonSet") => workload::daemon_set(object),
        ("batch", "Job") => workload::job(object),
        ("", "Pod") => pod::judge(object),
        ("", "Service") => simple::service(object),
        ("", "PersistentVolumeClaim") => simple::claim(object),
        ("", "Namespace") => simple::namespace(object),
        ("networking.k8s.io", "Ingress") => simple::address(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => simple::crd(object),
        ("apiregistration.k8s.io", "APIService") => simple::api_service(object),
        _ => conventions::judge(object),
    }
}

#[cfg(test)]
mod tests;
