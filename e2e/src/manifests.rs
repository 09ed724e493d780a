//! Small manifests for the tests.

use serde_json::{Value, json};

/// One of tranche's resources.
pub fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "tranche.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A FleetCluster.
pub fn cluster(name: &str, labels: Value, secret: Value) -> Value {
    with(
        resource("FleetCluster", name, json!({"kubeconfigSecretRef": secret})),
        json!({"metadata": {"labels": labels}}),
    )
}

/// A rollout of the policy of the same name to all six members, with no settling, and with `spec` merged in.
pub fn rollout(name: &str, spec: Value) -> Value {
    let base =
        json!({"clusterSelector": {"matchLabels": {"du": "true"}}, "policies": [name], "strategy": {"settle": "0s"}});
    resource("ClusterGroupRollout", name, with(base, spec))
}

/// The same, to these clusters only, all at once.
pub fn rollout_to(name: &str, clusters: &[&str]) -> Value {
    rollout(name, json!({"clusterSelector": null, "clusters": clusters, "strategy": {"maxConcurrency": "100%"}}))
}

/// An override of one kind on these clusters, or on all.
pub fn override_of(name: &str, kind: &str, clusters: &[&str], overriders: Value) -> Value {
    let selector = json!({"apiVersion": if kind == "Deployment" { "apps/v1" } else { "v1" }, "kind": kind});
    let rule = json!({"targetCluster": {"clusterNames": clusters}, "overriders": overriders});
    resource("FleetOverride", name, json!({"resourceSelectors": [selector], "overrideRules": [rule]}))
}

/// Overriders that set one field.
pub fn set(path: &str, value: Value) -> Value {
    json!({"plaintext": [{"path": path, "operator": "add", "value": value}]})
}

/// An object with one more annotation.
pub fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

/// A resource with more in its spec.
pub fn with_spec(resource: Value, spec: Value) -> Value {
    with(resource, json!({"spec": spec}))
}

/// A Namespace.
pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// A ConfigMap with one key, `value`.
pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

/// A Secret with this `stringData`.
pub fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// A pod template with one container.
pub fn template(name: &str, tag: &str) -> Value {
    let container = json!({"name": name, "image": format!("registry.example.com/{name}:{tag}")});
    json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}})
}

/// A workload of the group `apps`.
pub fn workload(kind: &str, name: &str, tag: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name, tag)});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A Deployment of two pods.
pub fn deployment(name: &str, tag: &str) -> Value {
    with(workload("Deployment", name, tag), json!({"spec": {"replicas": 2}}))
}

/// A Job that is tried once.
pub fn job(name: &str, tag: &str) -> Value {
    let template = with(template(name, tag), json!({"spec": {"restartPolicy": "Never"}}));
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": template}})
}

/// A CRD with a status subresource that takes any object, for a kind whose plural ends in a plain `s`.
pub fn schemaless_crd(api_version: &str, kind: &str, scope: &str) -> Value {
    let ((group, version), plural) = (api_version.split_once('/').unwrap(), kind.to_lowercase() + "s");
    let version = json!({"name": version, "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]}})
}

/// `base` with a merge patch applied.
pub fn with(mut base: Value, patch: Value) -> Value {
    let Value::Object(fields) = patch else { return patch };
    if !base.is_object() {
        base = json!({});
    }
    for (key, value) in fields {
        match value {
            Value::Null => drop(base.as_object_mut().unwrap().remove(&key)),
            value => base[&key] = with(base[&key].take(), value),
        }
    }
    base
}
