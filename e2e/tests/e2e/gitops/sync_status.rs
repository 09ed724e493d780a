//! Whether Argo CD would call an Application Synced, once it has applied it.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, manifests::*, repository};

fn read(path: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(&std::fs::read_to_string(repository().join(path)).unwrap()).unwrap()
}

fn apply(hub: &Cluster, object: &Value, flags: &[&str]) -> Value {
    let words = ["apply", "--server-side", "--field-manager=argocd-controller", "-o", "json", "-f", "-"];
    serde_json::from_str(&hub.kubectl_with(&[&words, flags].concat(), object.to_string()).ok()).unwrap()
}

/// A stand-in for Argo CD's diff of an Application that syncs by server-side apply: the fields of the spec that differ.
fn out_of_sync(hub: &Cluster, application: &Value, in_git: &Value, live: &Value) -> Vec<String> {
    let options = application["metadata"]["annotations"]["argocd.argoproj.io/compare-options"].as_str();
    let predicted = if options.unwrap_or_default().split(',').any(|option| option.trim() == "ServerSideDiff=true") {
        apply(hub, in_git, &["--dry-run=server"])
    } else {
        // It merges by itself, and knows no defaults. A list that has no merge key is replaced whole.
        with(live.clone(), in_git.clone())
    };
    let fields = predicted["spec"].as_object().unwrap();
    fields.iter().filter(|(name, value)| live["spec"][name] != **value).map(|(name, _)| name.clone()).collect()
}

#[test]
fn the_example_application_is_synced_although_the_hub_fills_in_defaults() {
    let fleet = Scenario::begin("synced");
    fleet.operator.process.kill().unwrap();
    let (hub, application) = (&fleet.hub, &read("gitops/examples/argocd-application.yaml")[0]);
    let stages = json!([{"name": "production", "clusterSelector": {}}]);
    let gated = rollout("gated", json!({"strategy": {"stages": stages}, "gates": [{"name": "up", "query": "up"}]}));

    let examples = std::fs::read_dir(repository().join("examples")).unwrap();
    let examples = examples.flat_map(|entry| read(entry.unwrap().path().to_str().unwrap()));
    for in_git in [gated.clone()].into_iter().chain(examples) {
        let live = apply(hub, &in_git, &[]);
        assert_eq!(out_of_sync(hub, application, &in_git, &live), [""; 0], "{}", in_git["metadata"]["name"]);
    }

    let live = hub.get("clustergrouprollouts/gated");
    let edited = with_spec(gated.clone(), json!({"gates": [{"name": "up", "query": "up", "interval": "1m"}]}));
    assert_eq!(out_of_sync(hub, application, &edited, &live), ["gates"]);
    // The manual says that these are why the annotation is needed.
    let unannotated = with(application.clone(), json!({"metadata": {"annotations": null}}));
    let mut fields = out_of_sync(hub, &unannotated, &gated, &live);
    fields.sort();
    assert_eq!(fields, ["gates", "strategy"]);
}
