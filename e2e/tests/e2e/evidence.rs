//! Only a change's own failure counts against it, and nothing passes on what was said of the version before. Argo CD, Flux and
//! OLM are stand-ins: the tests write the statuses that their controllers would.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Denial, Scenario, manifests::*};

use crate::{
    custom_kinds::{
        crd,
        neighbours::{self, application, healthy, kustomization, reconciled, report},
    },
    each, message, says,
};

/// One at a time: kubectl fails at once if more than one of them is missing.
fn wait_until_created(member: &Cluster, objects: [&str; 2]) {
    for object in objects {
        member.kubectl(&format!("wait --for=create {object} --timeout=90s"));
    }
}

/// Waits until the first cluster has this readiness, and a message with these words.
#[track_caller]
fn wait_for_cluster(fleet: &Scenario, readiness: &str, words: &str) -> Value {
    fleet.wait_for_status("web", |status| {
        let cluster = status["clusters"].as_array().into_iter().flatten().find(|cluster| cluster["name"] == "spoke1");
        cluster.is_some_and(|it| {
            it["readiness"] == readiness && it["message"].as_str().is_some_and(|said| said.contains(words))
        })
    })
}

#[test]
fn a_neighbours_routine_work_is_no_failure_and_its_retry_is_no_recovery() {
    let fleet = Scenario::with_members("routine", 1);
    let (member, sync) =
        (fleet.spoke(1), |status| fleet.spoke(1).patch("applications.argoproj.io/shop", json!({"status": status})));
    neighbours::install(member);
    let policy = |value| {
        fleet.policy("web", &[namespace(fleet.name), config_map("web", value), kustomization("1"), application("1")])
    };
    fleet.hub.apply(&[policy("1"), rollout_to("web", &["spoke1"])]);
    wait_until_created(member, ["applications.argoproj.io/shop", "kustomization/shop"]);
    report(member, "kustomization/shop", reconciled(1));
    sync(with(healthy("1"), json!({"operationState": {"phase": "Failed", "message": "last week"}})));
    fleet.wait_for("web", 1, "Succeeded");

    let strategy = |strategy| fleet.hub.patch("cgr/web", json!({"spec": {"strategy": strategy}}));
    strategy(json!({"soak": "1h", "onFailure": "Rollback"}));
    fleet.hub.apply(&[policy("2")]);
    fleet.wait_for("web", 2, "Soaking");
    let ready = |status, reason| {
        let conditions = json!([{"type": "Ready", "status": status, "reason": reason}]);
        report(member, "kustomization/shop", json!({"conditions": conditions}));
    };
    ready("Unknown", "Progressing");
    wait_for_cluster(&fleet, "Ready", "Kustomization routine/shop: Progressing");
    ready("True", "ReconciliationSucceeded");
    sync(json!({"health": {"status": "Progressing"}}));
    wait_for_cluster(&fleet, "Ready", "its health is Progressing");
    assert!(fleet.hub.get("rollouttargets/web.spoke1")["status"]["unsettledSince"].is_string());
    strategy(json!({"onFailure": "Halt"}));
    fleet.wait_for("web", 2, "Soaking");

    ready("False", "HealthCheckFailed");
    fleet.wait_for("web", 2, "TooManyFailures");
    ready("Unknown", "Progressing");
    assert_eq!(wait_for_cluster(&fleet, "NotReady", "shop: Progressing")["phase"], "Halted");
    ready("True", "ReconciliationSucceeded");
    sync(healthy("1"));
    strategy(json!({"soak": "1ms"}));
    fleet.wait_for("web", 2, "Succeeded");
}

#[test]
fn the_status_of_the_old_spec_does_not_pass_for_the_new() {
    let fleet = Scenario::with_members("old-status", 1);
    let (member, olm) = (fleet.spoke(1), "operators.coreos.com");
    neighbours::install(member);
    member.apply(&[namespace(fleet.name), crd(olm, "Subscription"), crd(olm, "ClusterServiceVersion")]);
    let object = |kind, spec| json!({"apiVersion": format!("{olm}/v1alpha1"), "kind": kind, "metadata": {"name": "logging"}, "spec": spec});
    let policy = |version, channel| {
        fleet.policy("web", &[application(version), object("Subscription", json!({"channel": channel}))])
    };
    let sync = |version| member.patch("applications.argoproj.io/shop", json!({"status": healthy(version)}));
    fleet.hub.apply(&[policy("1", "1"), rollout_to("web", &["spoke1"])]);
    wait_until_created(member, ["applications.argoproj.io/shop", "subscription/logging"]);
    member.apply(&[object("ClusterServiceVersion", json!({}))]);
    report(member, "clusterserviceversion/logging", json!({"phase": "Succeeded"}));
    report(member, "subscription/logging", json!({"currentCSV": "logging", "installedCSV": "logging"}));
    sync("1");
    fleet.wait_for("web", 1, "Succeeded");

    fleet.hub.apply(&[policy("2", "1")]);
    let status =
        wait_for_cluster(&fleet, "Ready", "Application old-status/shop: its controller has not seen the change yet");
    assert_eq!(each(&status, "state"), ["inProgress"]);
    sync("2");
    fleet.wait_for("web", 2, "Succeeded");

    fleet.hub.apply(&[policy("2", "2")]);
    let status =
        wait_for_cluster(&fleet, "Ready", "Subscription old-status/logging: its controller has not reported on it yet");
    assert_eq!(each(&status, "state"), ["inProgress"]);
    // The channel has nothing newer, so its controller has nothing to say.
    fleet.wait_for("web", 3, "Succeeded");
}

/// The real Deployment controller leaves its old condition standing until the broken pod is gone, which is held up here.
#[test]
fn a_revert_is_not_failed_by_the_deadline_that_the_version_before_it_missed() {
    let fleet = Scenario::with_members("deadline", 1);
    let policy = |tag| {
        let spec = json!({"progressDeadlineSeconds": 3, "replicas": 1});
        fleet.policy("web", &[namespace(fleet.name), with_spec(deployment("web", tag), spec)])
    };
    fleet.hub.apply(&[policy("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for_status("web", |status| status["phase"] == "Succeeded");
    fleet.hub.apply(&[policy("broken")]);
    says(message(&fleet.wait_for("web", 2, "TooManyFailures")), "ProgressDeadlineExceeded");

    let held = Denial::install(fleet.spoke(1), "DELETE", "pods");
    fleet.hub.apply(&[policy("1")]);
    let is_answered = |status: &Value| {
        let said = status["clusters"][0]["message"].as_str().unwrap_or_default();
        status["revision"] == 3 && status["clusters"][0]["revision"] == 3 && said.contains("old pods are still running")
    };
    assert_eq!(each(&fleet.wait_for_status("web", is_answered), "state"), ["inProgress"]);
    assert!(fleet.spoke(1).get("deployments/web")["status"].to_string().contains("ProgressDeadlineExceeded"));
    drop(held);
    fleet.wait_for("web", 3, "Succeeded");
}

#[test]
fn an_object_that_could_not_be_created_is_not_ready() {
    let fleet = Scenario::with_members("never-made", 1);
    let unknown = json!({"apiVersion": "nowhere.example.com/v1", "kind": "Thing", "metadata": {"name": "web"}});
    fleet.hub.apply(&[rollout_to("web", &["spoke1"])]);
    for (revision, object) in (1..).zip([with_spec(deployment("web", "1"), json!({"replicas": -1})), unknown]) {
        fleet.hub.apply(&[fleet.policy("web", &[namespace(fleet.name), object])]);
        let status = fleet.wait_for("web", revision, "TooManyFailures");
        assert_eq!([each(&status, "state"), each(&status, "readiness")], [["failed"], ["NotReady"]]);
    }
}

#[test]
fn a_revision_is_stable_only_once_a_cluster_that_it_changes_has_passed() {
    let fleet = Scenario::with_members("unproven", 2);
    let suspend = |suspend: bool| fleet.hub.patch("fcl/spoke2", json!({"spec": {"suspend": suspend}}));
    let strategy = json!({"strategy": {"onFailure": "Rollback"}});
    fleet.hub.apply(&[fleet.web("1"), with_spec(rollout_to("web", &["spoke1", "spoke2"]), strategy)]);
    fleet.wait_for("web", 1, "Succeeded");
    suspend(true);
    fleet.hub.apply(&[override_of("bad", "Deployment", &["spoke2"], set("/spec/replicas", json!(-1)))]);
    let status = fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(status["stableRevision"], 1);
    says(message(&status), "so it is not the stable revision");
    suspend(false);
    fleet.wait_for_status("web", |status| status["phase"] == "RolledBack");
}

#[test]
fn a_cluster_that_joins_a_stopped_rollout_needs_its_stages_approval_of_the_stable_revision() {
    let fleet = Scenario::begin("joiner");
    let stage = json!({"name": "production", "clusterSelector": {"matchLabels": {"env": "production"}}, "approval": "Required"});
    let spec = json!({"clusterSelector": stage["clusterSelector"], "strategy": {"stages": [stage]}});
    fleet.hub.apply(&[fleet.web("1"), with_spec(rollout_to("web", &["spoke1"]), spec)]);
    let digest = fleet.wait_for("web", 1, "Succeeded")["digest"].take();
    fleet.hub.apply(&[
        fleet.policy("web", &[namespace(fleet.name), with_spec(deployment("web", "2"), json!({"replicas": -1}))])
    ]);
    fleet.wait_for("web", 2, "TooManyFailures");

    fleet.hub.kubectl("label fcl/spoke2 env=production");
    let status = fleet.wait_for_status("web", |status| status["summary"]["total"] == 2);
    says(
        message(&status),
        &format!(
            "To give revision 1 to spoke2 meanwhile, create a RolloutApproval with spec: {{rollout: web, digest: {digest}"
        ),
    );
    assert!(!fleet.hub.has("rollouttargets/web.spoke2"));
    fleet.hub.apply(&[resource(
        "RolloutApproval",
        "old",
        json!({"rollout": "web", "digest": digest, "stage": "production"}),
    )]);
    fleet.hub.wait_for("rollouttargets/web.spoke2", |target| target["status"]["state"] == "compliant");
    assert_eq!(fleet.tags()[1], "1");
}
