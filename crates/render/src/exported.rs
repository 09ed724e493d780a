//! What a cluster has allocated to an object, and comes along in `kubectl get -o yaml`. Another cluster would refuse it, or
//! act on it: an owner that it does not have gets the object deleted.

use serde_json::Value;
use tranche_api::pointer;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const JOB_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];
const BINDING: [&str; 6] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "pv.kubernetes.io/provisioned-by",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
];

/// The JSON Pointers of what was allocated to a manifest, if it is a copy of a live object. What its last `kubectl apply`
/// set was chosen, and is not among them.
pub fn allocated(manifest: &Value) -> Vec<String> {
    let (metadata, spec) = (&manifest["metadata"], &manifest["spec"]);
    let is_copy = ["uid", "resourceVersion", "creationTimestamp"].iter().any(|field| metadata[field].is_string());
    let applied: Option<Value> =
        metadata["annotations"][LAST_APPLIED].as_str().and_then(|it| serde_json::from_str(it).ok());
    let under =
        |map: &str, keys: &[&str]| keys.iter().map(|key| format!("{map}/{}", pointer::escape(key))).collect::<Vec<_>>();
    let mut paths = if is_copy { under("/metadata", &["ownerReferences", "finalizers"]) } else { Vec::new() };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    paths.extend(match (&*text(&manifest["apiVersion"]), &*text(&manifest["kind"])) {
        // No one writes such a selector, so it tells of a copy even if the metadata has been tidied.
        ("batch/v1", "Job") if spec["manualSelector"] != true && spec["selector"].is_object() => [
            under("/spec", &["selector"]),
            under("/spec/template/metadata/labels", &JOB_LABELS),
            under("/metadata/labels", &JOB_LABELS),
        ]
        .concat(),
        _ if !is_copy => Vec::new(),
        ("v1", "Service") => service(spec, applied.as_ref()),
        ("v1", "PersistentVolumeClaim") if metadata["annotations"][BINDING[1]].is_string() => {
            [under("/spec", &["volumeName"]), under("/metadata/annotations", &BINDING)].concat()
        }
        ("v1", "PersistentVolumeClaim") => under("/metadata/annotations", &BINDING),
        ("v1", "PersistentVolume") => under("/spec/claimRef", &["uid", "resourceVersion"]),
        ("v1", "Pod") => under("/spec", &["nodeName"]),
        ("v1", "Secret") if manifest["type"] == "kubernetes.io/service-account-token" => {
            [under("", &["data"]), under("/metadata/annotations", &["kubernetes.io/service-account.uid"])].concat()
        }
        ("apps/v1", "DaemonSet") => under("/metadata/annotations", &["deprecated.daemonset.template.generation"]),
        _ => Vec::new(),
    });
    let was_chosen = |path: &str| applied.as_ref().is_some_and(|applied| applied.pointer(path).is_some());
    paths.retain(|path| manifest.pointer(path).is_some() && !was_chosen(path));
    paths
}

fn service(spec: &Value, applied: Option<&Value>) -> Vec<String> {
    let mut paths = vec!["/spec/healthCheckNodePort".to_owned(), "/spec/clusterIPs".into()];
    paths.extend((spec["clusterIP"] != "None").then(|| "/spec/clusterIP".into()));
    // Its family is that of the address, unless it asks for both.
    paths.extend((spec["ipFamilyPolicy"] == "SingleStack").then(|| "/spec/ipFamilies".into()));
    // Clients dial a NodePort Service by those ports, so they stay unless they are known not to have been chosen.
    let ports =
        spec["ports"].as_array().filter(|_| spec["type"] != "NodePort" || applied.is_some()).map_or(0, Vec::len);
    paths.extend((0..ports).map(|index| format!("/spec/ports/{index}/nodePort")));
    paths
}

/// Takes the field at a JSON Pointer out of a manifest.
pub fn remove(manifest: &mut Value, path: &str) {
    if let Some((parent, key)) = path.rsplit_once('/')
        && let Some(Value::Object(fields)) = manifest.pointer_mut(parent)
    {
        fields.remove(&pointer::unescape(key));
    }
}
