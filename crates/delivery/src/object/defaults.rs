//! Fields that the API server derives from others when it finds them empty. Nobody manages such a value, so it stays when
//! what it came from changes: a pod keeps the ServiceAccount that was taken out of its manifest, and a NetworkPolicy does
//! not enforce the egress rules that were added to it.

use serde_json::Value;
use tranche_api::{Failure, LiveObject, ObjectId, Reason};

/// Their names.
pub const DERIVED: [&str; 4] = ["imagePullPolicy", "policyTypes", "serviceAccount", "serviceAccountName"];

/// Sets those that a manifest leaves out to null, which has the server derive them again.
pub fn derive_again(id: &ObjectId, manifest: &mut Value) {
    let pod = match (id.group.as_str(), id.kind.as_str()) {
        ("networking.k8s.io", "NetworkPolicy") => return clear(manifest.get_mut("spec"), "policyTypes"),
        ("apps", _) | ("", "ReplicationController") => "/spec/template/spec",
        ("batch", "CronJob") => "/spec/jobTemplate/spec/template/spec",
        _ => return,
    };
    let Some(pod) = manifest.pointer_mut(pod) else { return };
    for list in ["containers", "initContainers"] {
        let containers = pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        containers.for_each(|container| clear(Some(container), "imagePullPolicy"));
    }
    // Each is derived from the other.
    clear(Some(pod), "serviceAccount");
    clear(Some(pod), "serviceAccountName");
}

/// The server would take a manifest that wants an address for a headless Service, and leave it without one.
pub fn stays_headless(id: &ObjectId, manifest: &Value, live: &LiveObject) -> Option<Failure> {
    let spec = &manifest["spec"];
    let wants_address = spec["clusterIP"].as_str().is_none_or(str::is_empty)
        && spec["clusterIPs"].is_null()
        && spec["type"] != "ExternalName";
    let message = "spec.clusterIP: field is immutable, and the Service is headless";
    (id.is("", "Service") && live.is_headless && wants_address)
        .then(|| Failure { immutable: true, ..Failure::permanent(Reason::Rejected, message) })
}

fn clear(map: Option<&mut Value>, field: &str) {
    map.and_then(Value::as_object_mut).map(|fields| fields.entry(field).or_insert(Value::Null));
}
