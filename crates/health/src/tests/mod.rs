//! Tests of the verdicts on objects.

use serde_json::{Value, json};
use tranche_api::Verdict;

use crate::{judge, olm::companion};

mod catalog;
mod checks;
mod conventions;
mod evidence;
mod openshift;
mod outside;

/// The verdict in a line: readiness, then `moving` or `failed` where they apply, then the message.
fn said(group: &str, kind: &str, spec: Value, status: Value) -> String {
    line(&judge(group, kind, &json!({"metadata": {"generation": 2}, "spec": spec, "status": status})))
}

fn line(verdict: &Verdict) -> String {
    let (moving, failed) = (if verdict.settled { "" } else { " moving" }, if verdict.failed { " failed" } else { "" });
    format!("{}{moving}{failed}|{}", verdict.readiness, verdict.message)
}

fn conditions(type_: &str, status: &str, reason: &str) -> Value {
    json!({"conditions": [{"type": type_, "status": status, "reason": reason}]})
}

fn pods(generation: i64, all: i64, updated: i64, available: i64) -> Value {
    json!({"observedGeneration": generation, "replicas": all, "updatedReplicas": updated, "availableReplicas": available})
}

#[test]
fn a_deployment_is_as_ready_as_its_pods_and_settled_when_they_are_all_new() {
    let deployment = |status| said("apps", "Deployment", json!({"replicas": 2}), status);
    assert_eq!(deployment(pods(2, 2, 2, 2)), "Ready|");
    assert_eq!(deployment(pods(2, 2, 2, 1)), "Degraded|1 of 2 pods are available");
    assert_eq!(deployment(pods(2, 2, 2, 0)), "NotReady|0 of 2 pods are available");
    assert_eq!(deployment(pods(2, 3, 1, 2)), "Ready moving|1 of 2 pods are updated");
    assert_eq!(deployment(pods(2, 3, 2, 2)), "Ready moving|old pods are still running");
    assert_eq!(said("apps", "Deployment", json!({"replicas": 0}), pods(2, 0, 0, 0)), "Ready|");
}

#[test]
fn the_last_versions_health_is_not_taken_for_the_new_ones() {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "Custom"] {
        let group = if kind == "Custom" { "example.com" } else { "apps" };
        let verdict = said(group, kind, json!({"replicas": 2}), pods(1, 2, 2, 2));
        assert_eq!(verdict, "Ready moving|its controller has not seen the change yet", "{kind}");
    }
}

#[test]
fn a_missed_progress_deadline_fails_only_the_generation_that_missed_it() {
    let stuck = |generation| {
        let mut status = pods(generation, 3, 1, 2);
        status["conditions"] = conditions("Progressing", "False", "ProgressDeadlineExceeded")["conditions"].take();
        said("apps", "Deployment", json!({"replicas": 2}), status)
    };
    assert_eq!(stuck(2), "Ready moving failed|ProgressDeadlineExceeded: 1 of 2 pods are updated");
    assert!(!stuck(1).contains("failed"));
}

#[test]
fn pods_that_cannot_be_created_are_explained_without_their_names() {
    let mut status = pods(2, 0, 0, 0);
    status["conditions"] = json!([{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate",
        "message": "pods \"web-x7k2p\" is forbidden: exceeded quota: none"}]);
    assert_eq!(
        said("apps", "ReplicaSet", json!({}), status),
        "NotReady|0 of 1 pods are available; pods cannot be created: exceeded quota: none"
    );
}

#[test]
fn a_stateful_set_is_settled_at_its_partition() {
    let set =
        |strategy| said("apps", "StatefulSet", json!({"replicas": 3, "updateStrategy": strategy}), pods(2, 3, 1, 3));
    assert_eq!(set(json!({"type": "RollingUpdate"})), "Ready moving|1 of 3 pods are updated");
    assert_eq!(set(json!({"rollingUpdate": {"partition": 2}})), "Ready|");
    assert_eq!(set(json!({"type": "OnDelete"})), "Ready|");
}

#[test]
fn a_daemon_set_wants_a_pod_on_each_node() {
    let set = |wanted, updated, available| {
        let status = json!({"observedGeneration": 2, "desiredNumberScheduled": wanted,
            "updatedNumberScheduled": updated, "numberAvailable": available});
        said("apps", "DaemonSet", json!({}), status)
    };
    assert_eq!(set(3, 3, 3), "Ready|");
    assert_eq!(set(0, 0, 0), "Ready|");
    assert_eq!(set(3, 1, 2), "Degraded moving|2 of 3 pods are available");
    assert!(said("apps", "DaemonSet", json!({}), json!({})).starts_with("NotReady"));
}

#[test]
fn a_job_is_ready_only_when_complete() {
    let job = |status| said("batch", "Job", json!({}), status);
    assert_eq!(job(json!({"active": 1})), "NotReady moving|it has not completed");
    assert_eq!(job(conditions("Complete", "True", "")), "Ready|");
    assert_eq!(job(conditions("Failed", "True", "BackoffLimitExceeded")), "NotReady failed|BackoffLimitExceeded");
}

#[test]
fn a_pod_gives_its_cause() {
    let pod = |status| said("", "Pod", json!({}), status);
    let waiting = |reason: &str| {
        json!({"phase": "Pending", "initContainerStatuses": [{"name": "init", "image": "init:1",
            "state": {"waiting": {"reason": reason}}, "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]})
    };
    assert_eq!(pod(conditions("Ready", "True", "")), "Ready|");
    assert_eq!(pod(json!({"phase": "Succeeded"})), "Ready|");
    assert_eq!(pod(json!({"phase": "Failed", "reason": "Evicted"})), "NotReady failed|Evicted");
    assert_eq!(pod(conditions("PodScheduled", "False", "Unschedulable")), "NotReady|Unschedulable");
    assert_eq!(pod(waiting("ErrImagePull")), "NotReady|ImagePullBackOff: container init cannot pull init:1");
    assert_eq!(
        pod(waiting("CrashLoopBackOff")),
        "NotReady|CrashLoopBackOff: container init exited with code 137 (OOMKilled)"
    );
    assert_eq!(pod(waiting("PodInitializing")), "NotReady moving|its containers are starting");
}

#[test]
fn the_simple_kinds_follow_their_one_field() {
    let none = || json!({});
    let balancer = || json!({"type": "LoadBalancer"});
    let crd = |status| said("apiextensions.k8s.io", "CustomResourceDefinition", none(), status);
    for (verdict, wanted) in [
        (said("", "ConfigMap", Value::Null, Value::Null), "Ready|"),
        (said("", "Service", none(), none()), "Ready|"),
        (said("", "Service", balancer(), none()), "NotReady moving|"),
        (said("", "Service", balancer(), json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})), "Ready|"),
        (said("networking.k8s.io", "Ingress", none(), none()), "NotReady moving|"),
        (said("", "PersistentVolumeClaim", none(), json!({"phase": "Pending"})), "NotReady moving|"),
        (said("", "PersistentVolumeClaim", none(), json!({"phase": "Bound"})), "Ready|"),
        (said("", "PersistentVolumeClaim", none(), json!({"phase": "Lost"})), "NotReady failed|"),
        (said("", "Namespace", none(), json!({"phase": "Active"})), "Ready|"),
        (said("", "Namespace", none(), json!({"phase": "Terminating"})), "NotReady moving|"),
        (crd(none()), "NotReady moving|"),
        (crd(conditions("Established", "True", "")), "Ready|"),
        (crd(conditions("NamesAccepted", "False", "KindConflict")), "NotReady failed|"),
        (
            said("apiregistration.k8s.io", "APIService", none(), conditions("Available", "False", "")),
            "NotReady moving|",
        ),
        (said("example.com", "Database", none(), conditions("Ready", "False", "")), "NotReady moving|"),
        (said("example.com", "Database", none(), conditions("Stalled", "True", "")), "NotReady failed|"),
    ] {
        assert!(verdict.starts_with(wanted), "{verdict} is not {wanted}");
    }
}

#[test]
fn an_object_being_deleted_names_its_finalizer() {
    let object = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["example.com/keep"]}});
    let verdict = judge("", "ConfigMap", &object);
    assert!(!verdict.passes());
    assert_eq!(verdict.message, "it is being deleted, and waits for the finalizer example.com/keep");
}

#[test]
fn a_pod_that_is_meant_to_end_is_settled_when_it_has() {
    let pod = |status| said("", "Pod", json!({"restartPolicy": "Never"}), status);
    assert_eq!(pod(conditions("Ready", "True", "")), "Ready moving|it has not completed");
    assert_eq!(pod(json!({"phase": "Succeeded"})), "Ready|");
}

#[test]
fn built_in_kinds_at_rest_hold_nothing_up() {
    let mut budget = conditions("DisruptionAllowed", "False", "InsufficientPods");
    budget["observedGeneration"] = json!(2);
    for (group, kind, status) in [
        ("policy", "PodDisruptionBudget", budget),
        ("", "PersistentVolume", json!({"phase": "Available"})),
        ("", "PersistentVolume", json!({"phase": "Released"})),
        ("", "ResourceQuota", json!({"hard": {"pods": "1"}, "used": {"pods": "1"}})),
        ("flowcontrol.apiserver.k8s.io", "FlowSchema", conditions("Dangling", "False", "Found")),
        ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy", json!({})),
        (
            "batch",
            "CronJob",
            json!({"lastScheduleTime": "2026-01-02T00:00:00Z", "lastSuccessfulTime": "2026-01-01T00:00:00Z"}),
        ),
    ] {
        assert_eq!(said(group, kind, json!({}), status), "Ready|", "{kind}");
    }
}

#[test]
fn an_autoscaler_is_degraded_only_when_it_cannot_do_its_work() {
    let scaler = |able, active, reason| {
        let status = json!({"conditions": [
            {"type": "AbleToScale", "status": able, "reason": "FailedGetScale"},
            {"type": "ScalingActive", "status": active, "reason": reason},
            {"type": "ScalingLimited", "status": "True", "reason": "TooManyReplicas"},
        ]});
        said("autoscaling", "HorizontalPodAutoscaler", json!({}), status)
    };
    assert_eq!(scaler("True", "True", "ValidMetricFound"), "Ready|");
    assert_eq!(scaler("True", "False", "ScalingDisabled"), "Ready|");
    assert_eq!(scaler("True", "False", "FailedGetResourceMetric"), "Degraded|FailedGetResourceMetric");
    assert_eq!(scaler("False", "True", ""), "Degraded|FailedGetScale");
    assert!(said("autoscaling", "HorizontalPodAutoscaler", json!({}), json!({})).starts_with("Ready moving"));
}

#[test]
fn only_an_unknown_kind_with_an_empty_status_is_silent() {
    let silent = |group, kind, status| judge(group, kind, &json!({"status": status})).silent;
    assert!(silent("example.com", "Database", Value::Null));
    assert!(silent("gateway.networking.k8s.io", "HTTPRoute", json!({"parents": []})));
    assert!(!silent("example.com", "Database", json!({"phase": "Up"})));
    assert!(!silent("batch", "CronJob", json!({})));
    assert!(!silent("networking.k8s.io", "NetworkPolicy", Value::Null));
    let ignored = json!({"metadata": {"annotations": {"tranche.dev/readiness": "ignore"}}});
    assert!(!judge("example.com", "Database", &ignored).silent);
}

#[test]
fn a_cluster_version_is_ready_when_its_latest_update_is_the_wanted_one_and_completed() {
    let version = |wanted: Value, state: &str, failing: &str| {
        let status = json!({"observedGeneration": 2, "desired": {"version": "4.19.1"},
            "history": [{"version": "4.19.1", "image": "r@new", "state": state}, {"version": "4.18.3", "state": "Completed"}],
            "conditions": [{"type": "Available", "status": "True"}, {"type": "Failing", "status": failing, "reason": "DNS"}]});
        said("config.openshift.io", "ClusterVersion", json!({"desiredUpdate": wanted}), status)
    };
    let to = |version: &str| json!({"version": version});
    assert_eq!(version(to("4.19.1"), "Completed", "False"), "Ready|");
    assert_eq!(version(Value::Null, "Completed", "False"), "Ready|");
    assert_eq!(version(json!({"image": "r@new"}), "Completed", "False"), "Ready|");
    assert_eq!(version(json!({"image": "r@newer"}), "Completed", "False"), "NotReady moving|r@newer is not Completed");
    assert_eq!(version(to("4.19.1"), "Partial", "False"), "NotReady moving|4.19.1 is not Completed");
    assert_eq!(version(to("4.18.3"), "Completed", "False"), "NotReady moving|4.18.3 is not Completed");
    assert_eq!(version(to("4.19.1"), "Partial", "True"), "Degraded moving|DNS");
    assert_eq!(version(to("4.19.1"), "Completed", "True"), "Degraded|DNS");
}

#[test]
fn a_subscription_is_ready_when_it_has_installed_all_that_it_may() {
    let subscription = |installed: &str, type_: &str, reason: &str, approved: Value| {
        let mut status = conditions(type_, "True", reason);
        (status["installedCSV"], status["currentCSV"]) = (json!(installed), json!("db.v2"));
        let object = json!({"metadata": {"annotations": {"tranche.dev/approve-csv": approved}}, "status": status});
        line(&judge("operators.coreos.com", "Subscription", &object))
    };
    let plain = |installed, type_, reason| subscription(installed, type_, reason, Value::Null);
    assert_eq!(plain("db.v2", "InstallPlanMissing", "Collected"), "Ready|");
    assert_eq!(plain("db.v1", "InstallPlanPending", "RequiresApproval"), "Ready|");
    assert_eq!(
        plain("db.v1", "InstallPlanPending", "Installing"),
        "Ready moving|db.v2 is not installed yet: Installing"
    );
    assert_eq!(
        plain("", "InstallPlanPending", "RequiresApproval"),
        "NotReady moving|db.v2 is not installed yet: RequiresApproval"
    );
    assert_eq!(plain("", "ResolutionFailed", "Unsatisfiable"), "NotReady moving|Unsatisfiable");
    assert_eq!(plain("db.v1", "InstallPlanFailed", "Refused"), "Degraded|Refused");
    let pinned = |approved| subscription("db.v1", "InstallPlanPending", "RequiresApproval", json!(approved));
    assert_eq!(pinned("db.v1"), "Ready|");
    assert_eq!(pinned("db.v2"), "Ready moving|db.v2 is not installed yet: RequiresApproval");
}

#[test]
fn a_subscription_is_held_back_by_the_version_that_it_installed() {
    let group = "operators.coreos.com";
    let object = json!({"metadata": {"namespace": "db"}, "status": {"installedCSV": "db.v1", "currentCSV": "db.v2"}});
    let csv = companion(group, "Subscription", &object).unwrap();
    assert_eq!([&*csv.group, &csv.kind, &csv.namespace, &csv.name], [group, "ClusterServiceVersion", "db", "db.v1"]);
    assert_eq!(companion(group, "Subscription", &json!({})), None);
    assert_eq!(companion("example.com", "Subscription", &object), None);
    let csv = |status| said(group, "ClusterServiceVersion", json!({}), status);
    assert_eq!(csv(json!({"phase": "Succeeded", "conditions": [{"phase": "Failed"}]})), "Ready|");
    assert_eq!(
        csv(json!({"phase": "Failed", "reason": "NoOperatorGroup"})),
        "NotReady moving|its phase is Failed: NoOperatorGroup"
    );
    assert!(csv(Value::Null).starts_with("NotReady"));
}
