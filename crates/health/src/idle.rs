//! Objects that are meant to do nothing for now. Waiting for one would never end.

use serde_json::Value;
use tranche_api::{ObjectId, Readiness, Verdict};

use crate::{
    catalog,
    fields::{is_stale, number, text},
    kinds, workload,
};

/// Whether a manifest says that its object is not to run.
pub fn is_idle(id: &ObjectId, manifest: &Value) -> bool {
    let has_rule = kinds::rule(&id.group, &id.kind).is_some();
    (id.is_job() || id.is("apps", "Deployment") || !has_rule)
        && ["suspend", "paused"].iter().any(|it| manifest["spec"][it] == true)
}

/// The verdict on an object that its manifest makes idle, and that is. One that someone else has stopped gets none.
pub fn idle(id: &ObjectId, manifest: &Value, live: &Value) -> Option<Verdict> {
    let is_paused = catalog::find(&id.group, &id.kind, live)
        .is_some_and(|rule| rule.entry.is_paused(manifest) && rule.entry.is_paused(live));
    let is_stopped = is_paused || (is_idle(id, manifest) && is_idle(id, live));
    if !is_stopped || !live["metadata"]["deletionTimestamp"].is_null() {
        return None;
    }
    Some(match id.kind.as_str() {
        "Job" if id.is_job() => Some(workload::job(live)).filter(|verdict| verdict.settled).unwrap_or(Verdict::READY),
        // The pods that it has go on serving, or not.
        "Deployment" if id.group == "apps" && (is_stale(live) || number(&live["status"]["replicas"]) > 0) => {
            let verdict = Verdict { failed: false, ..workload::deployment(live) };
            if verdict.readiness == Readiness::Ready && !is_stale(live) { Verdict::READY } else { verdict }
        }
        _ => Verdict::READY,
    })
}

/// The verdict on a claim that has no volume yet, with its StorageClass as the companion. It is settled unless a pod waits
/// for the volume.
pub fn unbound_claim(id: &ObjectId, live: &Value, verdict: &Verdict) -> Option<Verdict> {
    let (name, metadata) = (text(&live["spec"]["storageClassName"]), &live["metadata"]);
    let is_unbound = id.is("", "PersistentVolumeClaim") && live["status"]["phase"] == "Pending" && !verdict.passes();
    (is_unbound && !name.is_empty() && metadata["deletionTimestamp"].is_null()).then(|| {
        let class = ObjectId {
            group: "storage.k8s.io".into(),
            kind: "StorageClass".into(),
            namespace: String::new(),
            name: name.into(),
        };
        let settled = metadata["annotations"]["volume.kubernetes.io/selected-node"].is_null();
        Verdict { settled, companion: Some(Box::new(class)), ..verdict.clone() }
    })
}

/// Whether a StorageClass makes no volume until a pod needs it.
pub fn waits_for_a_consumer(class: &Value) -> bool {
    class["volumeBindingMode"] == "WaitForFirstConsumer"
}
