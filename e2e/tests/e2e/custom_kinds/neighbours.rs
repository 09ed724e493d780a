//! Stand-ins for Argo CD and Flux on a member: their kinds, and the statuses that their controllers write.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, manifests::*};

pub fn install(member: &Cluster) {
    let mut applications = schemaless_crd("argoproj.io/v1alpha1", "Application", "Namespaced");
    // As in Argo CD's own, the status is a part of the object like any other.
    applications["spec"]["versions"][0]["subresources"] = json!({});
    member.apply(&[applications, schemaless_crd("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "Namespaced")]);
    member.kubectl("wait --for=condition=Established crd --all");
}

/// Writes the status of a kind that has a status subresource.
pub fn report(member: &Cluster, object: &str, status: Value) {
    let patch = json!({"status": status}).to_string();
    member.kubectl_with(&["patch", object, "--subresource=status", "--type=merge", "-p", &patch], "").ok();
}

fn source(version: &str) -> Value {
    json!({"source": {"repoURL": "https://git.example.com/shop", "path": ".", "targetRevision": version},
        "destination": {"name": "in-cluster", "namespace": "shop"}})
}

/// The Application `shop`.
pub fn application(version: &str) -> Value {
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop"},
        "spec": with(source(version), json!({"project": "default"}))})
}

/// Its status once it has this version.
pub fn healthy(version: &str) -> Value {
    json!({"health": {"status": "Healthy"}, "sync": {"status": "Synced", "comparedTo": source(version)}})
}

/// The Kustomization `shop`.
pub fn kustomization(path: &str) -> Value {
    json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "shop"},
        "spec": {"path": path, "interval": "1m"}})
}

/// Its status once this generation has been applied.
pub fn reconciled(generation: u32) -> Value {
    let ready = json!({"type": "Ready", "status": "True", "reason": "ReconciliationSucceeded", "observedGeneration": generation});
    json!({"observedGeneration": generation, "conditions": [ready]})
}
