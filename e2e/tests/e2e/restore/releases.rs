//! What each release stored, on the hub and on members, under today's operator.

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Operator, Scenario, manifests::*, repository};

use super::{roll_back, starts_nothing};

const MEMBERS: [&str; 2] = ["spoke1", "spoke2"];

pub fn fixture(release: &str) -> PathBuf {
    repository().join(format!("e2e/tests/fixtures/{release}.json"))
}

/// A scenario with no operator. Its name is in the marks and the digests, so a fixture fits no other.
fn begin(release: &str) -> Scenario {
    let fleet = Scenario::dialled(format!("stored-{}", release.replace('.', "-")).leak(), 6);
    fleet.operator.process.kill().unwrap();
    fleet
}

/// Objects, without what the server makes anew. The statuses of tranche's own are kept.
pub fn dump(cluster: &Cluster, words: &str) -> Vec<Value> {
    let list: Value = serde_json::from_str(&cluster.kubectl(&format!("get {words} -o json"))).unwrap();
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": null});
    let metadata = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "annotations": annotations});
    let clean = |object: &Value| match object["apiVersion"] == "tranche.dev/v1alpha1" {
        true => with(object.clone(), json!({"metadata": metadata})),
        false => with(object.clone(), json!({"metadata": metadata, "status": null})),
    };
    list["items"].as_array().unwrap().iter().map(clean).collect()
}

/// The binary that `TRANCHE_RELEASE` names, and its version.
pub fn released() -> (PathBuf, String) {
    let binary = std::env::var("TRANCHE_RELEASE").expect("TRANCHE_RELEASE is not set");
    let version = String::from_utf8(Command::new(&binary).arg("--version").output().unwrap().stdout).unwrap();
    (binary.into(), version.trim().strip_prefix("tranche ").unwrap().into())
}

#[test]
#[ignore = "writes the fixture of the released binary that TRANCHE_RELEASE names"]
fn record_a_release() {
    let (binary, release) = released();
    let mut fleet = begin(&release);
    let program = (&*binary, &*Operator::kubeconfig(fleet.hub.sandbox));
    fleet.operator = Operator::start_as(fleet.hub.sandbox, program, fleet.name, &[]);
    for member in MEMBERS {
        let spec = json!({"variables": {"site": member}, "variablesFrom": [{"secretRef": {"name": "site"}}]});
        fleet.hub.patch(&format!("fcl/{member}"), json!({"spec": spec}));
    }
    let cluster_values =
        with(secret("site", json!({"motto": "a sample"})), json!({"metadata": {"labels": {"sample": "true"}}}));
    fleet
        .hub
        .apply(&[cluster_values, override_of("larger", "Deployment", &["spoke2"], set("/spec/replicas", json!(3)))]);
    for revision in 1..=2 {
        let manifests = [
            namespace(fleet.name),
            config_map(&format!("only-{revision}"), "$(cluster.variables.site)"),
            secret("motto", json!({"motto": "$(cluster.variables.motto)"})),
            deployment("web", &revision.to_string()),
        ];
        let rollout = with_spec(rollout_to("web", &MEMBERS), json!({"backup": {}, "preCache": {}}));
        fleet.hub.apply(&[fleet.policy("web", &manifests), rollout]);
        fleet.wait_for("web", revision, "Succeeded");
    }
    fleet.operator.process.kill().unwrap();
    let hub = [
        "secrets -l tranche.dev/rollout",
        "secrets -l sample",
        "fleetpolicies,fleetoverrides,cgr,rt",
        "fcl spoke1 spoke2",
    ];
    let owned = |member| {
        let mut objects = dump(member, "namespaces,configmaps,secrets,deployments -l tranche.dev/managed");
        objects.retain(|it| it["metadata"]["annotations"]["tranche.dev/owner"] == format!("{}/web", fleet.name));
        assert_eq!(objects.len(), 4);
        objects
    };
    let members: Vec<_> = fleet.members[..MEMBERS.len()].iter().map(owned).collect();
    let stored = json!({"hub": hub.map(|words| dump(&fleet.hub, words)).concat(), "members": members});
    fs::write(fixture(&release), format!("{stored:#}\n")).unwrap();
}

pub fn load(cluster: &Cluster, objects: &Value) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let apply = ["apply", "--server-side", "--force-conflicts", "--field-manager=tranche", "-f", "-"];
    cluster.kubectl_with(&apply, list).ok();
    for object in objects.as_array().unwrap().iter().filter(|it| it["kind"].as_str().unwrap().contains("Rollout")) {
        let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        let path = format!("{}s/{name}/status", kind.to_lowercase());
        let loaded = cluster.try_call("MERGE", &path, &json!({"status": object["status"]})).unwrap();
        assert_eq!(loaded["status"], object["status"], "today's schema changes a stored status");
    }
}

fn is_taken_over(release: &str) {
    let stored: Value = serde_json::from_slice(&fs::read(fixture(release)).unwrap()).unwrap();
    let mut fleet = begin(release);
    for (member, objects) in fleet.members.iter().zip(stored["members"].as_array().unwrap()) {
        load(member, objects);
        member.wait_for("deployments/web", |web| web["status"]["availableReplicas"] == web["spec"]["replicas"]);
    }
    load(&fleet.hub, &stored["hub"]);
    assert_eq!(starts_nothing(&mut fleet, "Succeeded")["revision"], 2);
    fleet.hub.wait_for("rollouttargets/web.spoke1", |it| it["metadata"]["finalizers"][0] == "tranche.dev/finalizer");

    if fleet.hub.get("clustergrouprollouts/web")["spec"]["backup"].is_object() {
        let diff = fleet.tranche("restore web --cluster spoke1 --dry-run").ok();
        assert!(diff.contains("before revision 2") && diff.contains("+  name: only-1"), "{diff}");
    }

    // This opens the older revision, and deletes by the inventory and the marks.
    assert_eq!(roll_back(&fleet), 1);
    assert_eq!(fleet.tags()[..2], ["1", "1"]);
    assert_eq!(fleet.spoke(2).get("configmaps/only-1")["data"]["value"], "spoke2");
    assert!(!fleet.spoke(2).has("configmaps/only-2"));
}

#[test]
fn what_0_1_0_stored_is_taken_over() {
    is_taken_over("0.1.0");
}

#[test]
fn what_0_2_0_stored_is_taken_over() {
    is_taken_over("0.2.0");
}

#[test]
fn what_0_3_0_stored_is_taken_over() {
    is_taken_over("0.3.0");
}

#[test]
fn what_0_4_0_stored_is_taken_over() {
    is_taken_over("0.4.0");
}
