//! Readiness, as real controllers report it.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::{message, says};

fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": name, "resources": {"requests": {"storage": "1Gi"}}});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}

fn unready(fleet: &Scenario, count: usize, words: &str) -> Vec<String> {
    let objects = |target: &Value| target["status"]["objects"].as_array().cloned().unwrap_or_default();
    let target = fleet.hub.wait_for("rollouttargets/all.spoke1", |target| {
        objects(target).len() == count && objects(target).iter().all(|it| it["message"].to_string().contains(words))
    });
    objects(&target).iter().map(|object| object["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_kind_holds_a_cluster_back_until_it_is_ready() {
    let fleet = Scenario::with_members("kinds", 1);
    let pod = with(template("pod", "1"), json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}}));
    let mut objects = vec![namespace(fleet.name), config_map("plain", "1"), pod, job("job", "1")];
    objects.extend(
        ["Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"].map(|kind| workload(kind, &kind.to_lowercase(), "1")),
    );
    fleet.cordon(1);
    fleet.hub.apply(&[fleet.policy("all", &objects), rollout_to("all", &["spoke1"])]);
    assert_eq!(
        unready(&fleet, 6, "Unschedulable"),
        ["Pod", "Job", "Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"]
    );
    fleet.heal_members();
    fleet.wait_for("all", 1, "Succeeded");

    let balancer = json!({"type": "LoadBalancer", "ports": [{"port": 80}]});
    objects.extend([
        claim("kinds"),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "lb"}, "spec": balancer}),
    ]);
    fleet.hub.apply(&[fleet.policy("all", &objects)]);
    assert_eq!(unready(&fleet, 2, ""), ["PersistentVolumeClaim", "Service"]);
    let volume = json!({"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/unused"}, "resources": null});
    fleet.spoke(1).apply(&[with(claim("kinds"), json!({"kind": "PersistentVolume", "spec": volume}))]);
    let address = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}}).to_string();
    fleet
        .spoke(1)
        .kubectl_with(&["patch", "service/lb", "--subresource=status", "--type=merge", "-p", &address], "")
        .ok();
    fleet.wait_for("all", 2, "Succeeded");
}

#[test]
fn readiness_stays_live_after_the_run_has_ended() {
    let fleet = Scenario::with_members("live", 2);
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1", "spoke2"])]);
    assert_eq!(fleet.wait_for("web", 1, "Succeeded")["readiness"]["state"], "Ready");

    let pod = fleet.spoke(2).get("pods")["items"][0]["metadata"]["name"].take();
    fleet.spoke(2).kubectl(&format!("annotate pod {} sandbox.tranche.dev/crash=true", pod.as_str().unwrap()));
    let status = fleet.wait_for_status("web", |status| status["readiness"]["degraded"] == 1);
    assert_eq!(
        (&status["readiness"]["state"], &status["conditions"][0]["status"]),
        (&json!("Degraded"), &json!("True"))
    );

    fleet.spoke(2).kubectl("annotate pods --all --overwrite sandbox.tranche.dev/crash=true");
    fleet.wait_for("web", 1, "NotReady");
    let status = fleet.wait_for_status("web", |status| message(status).to_string().contains("CrashLoopBackOff"));
    assert_eq!((&status["phase"], &status["clusters"][0]["state"]), (&json!("Succeeded"), &json!("compliant")));
    says(message(&status), "spoke2: Deployment live/web: 0 of 2 pods are available");

    fleet.spoke(2).kubectl("annotate pods --all sandbox.tranche.dev/crash-");
    fleet.wait_for_status("web", |status| status["readiness"]["state"] == "Ready" && status["failures"].is_null());
}

#[test]
fn a_failed_job_fails_at_once_a_changed_one_runs_again_and_a_finished_one_does_not() {
    let mut fleet = Scenario::with_members("jobs", 1);
    let policy = |job: Value, value| fleet.policy("job", &[namespace("jobs"), job, config_map("other", value)]);
    fleet.hub.apply(&[policy(job("migrate", "crash"), "1"), rollout_to("job", &["spoke1"])]);
    let status = fleet.wait_for("job", 1, "TooManyFailures");
    assert_eq!(status["summary"]["failed"], 1);
    says(message(&status), "Job jobs/migrate: BackoffLimitExceeded");

    let fleeting = with(job("migrate", "2"), json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    let next = policy(fleeting.clone(), "2");
    fleet.hub.apply(&[policy(fleeting, "1")]);
    fleet.wait_for("job", 2, "Succeeded");
    fleet.spoke(1).wait_for("jobs/migrate", Value::is_null);
    fleet.restart_operator(&[]);
    fleet.hub.apply(&[next]);
    assert_eq!(fleet.wait_for("job", 3, "Succeeded")["readiness"]["state"], "Ready");
    let runs = fleet.spoke(1).operator_writes().into_iter().filter(|it| it.name == "migrate" && it.code == 201);
    assert_eq!(runs.count(), 2);
}

#[test]
fn a_failed_job_that_expires_is_not_run_again() {
    let mut fleet = Scenario::with_members("expired", 1);
    let doomed = with_spec(job("expired", "crash"), json!({"ttlSecondsAfterFinished": 0}));
    fleet.hub.apply(&[fleet.policy("job", &[namespace("expired"), doomed]), rollout_to("job", &["spoke1"])]);
    fleet.wait_for_message("job", "BackoffLimitExceeded");
    fleet.spoke(1).wait_for("jobs/expired", Value::is_null);
    fleet.restart_operator(&[]);
    tranche_e2e::eventually(|| {
        fleet.operator.log().contains("checked since the start").then_some(()).ok_or(String::new())
    });
    assert_eq!(fleet.wait_for_message("job", "not run again")["state"], "failed");
    assert_eq!(
        fleet.spoke(1).operator_writes().iter().filter(|it| it.resource == "jobs" && it.name == "expired").count(),
        1
    );
}
