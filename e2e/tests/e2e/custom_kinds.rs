//! The readiness of custom resources. The tests write the statuses that their controllers would.

pub mod neighbours;

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*, tranche};

use crate::{message, says};

pub fn crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
    })
}

fn object(group: &str, kind: &str, name: &str, size: u32) -> Value {
    json!({"apiVersion": format!("{group}/v1alpha1"), "kind": kind, "metadata": {"name": name}, "spec": {"size": size}})
}

fn report(fleet: &Scenario, object: &str, status: Value) {
    neighbours::report(fleet.spoke(1), object, status);
}

fn checked(policy: Value, ready: &str) -> Value {
    let check = json!({"apiVersion": "example.com/v1alpha1", "kind": "Database", "name": "main", "ready": ready, "failed": "self.status.phase == 'Lost'"});
    with_spec(policy, json!({"healthChecks": [check]}))
}

#[test]
fn a_health_check_replaces_the_conventions_and_an_old_status_passes_no_new_version() {
    let fleet = Scenario::begin("checks");
    let policy = |size| {
        fleet.policy(
            "db",
            &[namespace("checks"), crd("example.com", "Database"), object("example.com", "Database", "main", size)],
        )
    };
    fleet.hub.apply(&[checked(policy(1), "self.status.phase ==")]);
    let refused = fleet.hub.wait_for("fleetpolicies/db", |it| it["status"]["conditions"][0]["reason"] == "InvalidSpec");
    says(message(&refused["status"]), "healthChecks[0], for Database");
    fleet.hub.apply(&[rollout_to("db", &["spoke1"])]);
    says(message(&fleet.wait_for("db", 0, "InvalidSpec")), "FleetPolicy db: healthChecks[0]");

    let ready = "self.status.members >= self.spec.size";
    fleet.hub.apply(&[checked(policy(1), ready)]);
    fleet.wait_for_message("db", "status");
    report(&fleet, "database/main", json!({"observedGeneration": 1, "members": 3, "phase": "Error"}));
    fleet.wait_for("db", 1, "Succeeded");
    fleet.hub.apply(&[checked(policy(2), ready)]);
    assert_eq!(fleet.wait_for_message("db", "has not seen the change")["state"], "inProgress");
    report(&fleet, "database/main", json!({"observedGeneration": 2, "phase": "Lost"}));
    assert_eq!(fleet.wait_for("db", 2, "TooManyFailures")["clusters"][0]["state"], "failed");
}

#[test]
fn a_silent_object_is_given_time_and_a_subscription_waits_for_its_operator() {
    let fleet = Scenario::with_members("silent", 1);
    let olm = "operators.coreos.com";
    fleet.spoke(1).apply(&[
        namespace("silent"),
        crd(olm, "Subscription"),
        crd(olm, "ClusterServiceVersion"),
        crd("example.com", "Queue"),
    ]);
    fleet
        .hub
        .apply(&[fleet.policy("web", &[object("example.com", "Queue", "jobs", 1)]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for_message("web", "its controller has not reported on it yet");
    fleet.wait_for("web", 1, "Succeeded");
    report(&fleet, "queue/jobs", json!({"phase": "Failed"}));
    fleet.wait_for("web", 1, "NotReady");

    fleet.hub.apply(&[fleet.policy("web", &[object(olm, "Subscription", "logging", 1)])]);
    fleet.wait_for_message("web", "is not installed yet");
    fleet.spoke(1).apply(&[object(olm, "ClusterServiceVersion", "logging.v1", 1)]);
    report(&fleet, "clusterserviceversion/logging.v1", json!({"phase": "Installing"}));
    report(&fleet, "subscription/logging", json!({"currentCSV": "logging.v1", "installedCSV": "logging.v1"}));
    fleet.wait_for_message("web", "ClusterServiceVersion silent/logging.v1: its phase is Installing");
    report(&fleet, "clusterserviceversion/logging.v1", json!({"phase": "Succeeded"}));
    fleet.wait_for("web", 2, "Succeeded");
}

#[test]
fn health_judges_files_with_or_without_a_policy() {
    let database =
        with(object("example.com", "Database", "main", 1), json!({"status": {"phase": "Error", "members": 1}}));
    let ran = tranche(&["health", "-f", "-", "-o", "json"], database.to_string());
    let judged: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, &judged[0]["readiness"], &judged[0]["failed"]), (Some(1), &json!("NotReady"), &json!(false)));
    assert_eq!(judged[0]["rule"], "conventions");

    let file = format!("{}/health-policy.json", env!("CARGO_TARGET_TMPDIR"));
    let with_check = |ready| {
        std::fs::write(&file, checked(resource("FleetPolicy", "db", json!({})), ready).to_string()).unwrap();
        tranche(&["health", "-f", "-", "--policy", &file], database.to_string())
    };
    assert!(with_check("self.status.members > 0").ok().contains("Database  main  Ready"));
    assert!(with_check("true").ok().contains("policy/db"));
    with_check("members > 0").fails(2, "FleetPolicy db: healthChecks[0]");
    tranche(&["health", "-f", "-"], "{a: 1}").fails(2, "it is not a Kubernetes object");
}
