//! Whether Argo CD and kubectl find a difference in what they have just applied.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, manifests::*, repository};

fn apply(hub: &Cluster, object: &Value, flags: &[&str]) -> String {
    hub.kubectl_with(&[&["apply", "-f", "-"], flags].concat(), object.to_string()).ok()
}

/// A stand-in for Argo CD's own diff: the fields of the spec that differ. It merges by itself, and knows no defaults. A list that
/// has no merge key is replaced whole.
fn out_of_sync(in_git: &Value, live: &Value) -> Vec<String> {
    let predicted = with(live.clone(), in_git.clone());
    let fields = predicted["spec"].as_object().unwrap();
    fields.iter().filter(|(name, value)| live["spec"][name] != **value).map(|(name, _)| name.clone()).collect()
}

#[test]
fn what_has_been_applied_is_synced_to_argo_cd_and_unchanged_to_kubectl() {
    let fleet = Scenario::with_members("synced", 0);
    fleet.operator.process.kill().unwrap();
    let stages = json!([{"name": "production", "clusterSelector": {}}]);
    let gated = rollout("gated", json!({"strategy": {"stages": stages}, "gates": [{"name": "up", "query": "up"}]}));
    let files = std::fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let read = |path| serde_saphyr::from_multiple::<Value>(&std::fs::read_to_string(path).unwrap()).unwrap();
    for in_git in [gated.clone()].into_iter().chain(files.filter(|path| path.is_file()).flat_map(read)) {
        let live = serde_json::from_str(&apply(&fleet.hub, &in_git, &["-o", "json"])).unwrap();
        assert_eq!(out_of_sync(&in_git, &live), [""; 0], "{}", in_git["metadata"]["name"]);
        assert!(apply(&fleet.hub, &in_git, &[]).ends_with(" unchanged\n"), "{}", in_git["metadata"]["name"]);
    }
    let edited = with_spec(gated, json!({"gates": [{"name": "up", "query": "up", "interval": "1m"}]}));
    assert_eq!(out_of_sync(&edited, &fleet.hub.get("clustergrouprollouts/gated")), ["gates"]);
}
