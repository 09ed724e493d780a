//! Tests of what the simulated node does with each pod.

use k8s_openapi::api::core::v1::{ContainerStatus, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use super::*;

const CRASH: &str = "sandbox.tranche.dev/crash";
const NOW: Timestamp = Timestamp::constant(1_000, 0);
const LATER: Timestamp = Timestamp::constant(2_000, 0);

fn as_kubelet(pod: &Pod, now: Timestamp) -> Option<PodStep> {
    super::as_kubelet(pod, &Registry::default(), now)
}

fn pod(spec: Value) -> Pod {
    let metadata = json!({"name": "web", "namespace": "demo", "uid": "1"});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}})).unwrap()
}

fn bound(image: &str, policy: &str) -> Pod {
    pod(json!({"nodeName": NODE, "restartPolicy": policy, "containers": [{"name": "app", "image": image}]}))
}

fn with_init(init: Value, policy: &str) -> Pod {
    let containers = json!([{"name": "app", "image": "web:1"}]);
    pod(json!({"nodeName": NODE, "restartPolicy": policy, "initContainers": init, "containers": containers}))
}

fn reported(step: Option<PodStep>, pod: Pod) -> Pod {
    let Some(PodStep::Report(status)) = step else { panic!("expected a status, got {step:?}") };
    Pod { status: Some(*status), ..pod }
}

/// Takes the kubelet's step, and checks that one write was enough.
fn settled(pod: Pod) -> Pod {
    let pod = reported(as_kubelet(&pod, NOW), pod);
    assert_eq!(as_kubelet(&pod, LATER), None);
    pod
}

fn deleted(mut pod: Pod, grace: i64) -> Pod {
    pod.metadata.deletion_timestamp = Some(Time(LATER));
    pod.metadata.deletion_grace_period_seconds = Some(grace);
    pod
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> &'a PodCondition {
    pod.status.as_ref().unwrap().conditions.iter().flatten().find(|it| it.type_ == kind).unwrap()
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let status = pod.status.as_ref().unwrap();
    status.init_container_statuses.iter().chain(&status.container_statuses).flatten()
}

/// The phase, whether the pod is Ready, and the state of each container.
fn outline(pod: &Pod) -> String {
    let states = containers(pod).map(|container| {
        let state = container.state.clone().unwrap();
        let reason = state.waiting.and_then(|it| it.reason).or(state.terminated.and_then(|it| it.reason));
        reason.unwrap_or("running".into())
    });
    let phase = pod.status.as_ref().unwrap().phase.as_ref().unwrap();
    format!("{phase}, Ready={}: {}", condition(pod, "Ready").status, states.collect::<Vec<_>>().join(" "))
}

#[test]
fn the_tag_and_the_restart_policy_decide_what_a_pod_does() {
    for (image, policy, expected) in [
        ("web:1", "Always", "Running, Ready=True: running"),
        ("web:1", "OnFailure", "Succeeded, Ready=False: Completed"),
        ("web:1", "Never", "Succeeded, Ready=False: Completed"),
        ("web:broken", "Always", "Pending, Ready=False: ImagePullBackOff"),
        ("web:broken", "Never", "Pending, Ready=False: ImagePullBackOff"),
        ("mirror:5000/web:broken@sha256:00", "Always", "Pending, Ready=False: ImagePullBackOff"),
        ("broken", "Always", "Running, Ready=True: running"),
        ("broken:5000/crash:not-broken", "Always", "Running, Ready=True: running"),
        ("web:crash", "Always", "Running, Ready=False: CrashLoopBackOff"),
        ("web:crash", "OnFailure", "Running, Ready=False: CrashLoopBackOff"),
        ("web:crash", "Never", "Failed, Ready=False: Error"),
    ] {
        assert_eq!(outline(&settled(bound(image, policy))), expected, "{image}, {policy}");
    }
}

#[test]
fn a_broken_image_is_named_in_the_kubelets_words() {
    let pod = settled(bound("web:broken", "Always"));
    let waiting = containers(&pod).next().unwrap().state.clone().unwrap().waiting.unwrap();
    assert_eq!(waiting.message.unwrap(), r#"Back-off pulling image "web:broken""#);
}

#[test]
fn a_stuck_init_container_holds_back_those_after_it() {
    for (image, policy, expected) in [
        ("init:1", "Always", "Running, Ready=True: Completed running running"),
        ("init:1", "Never", "Succeeded, Ready=False: Completed Completed Completed"),
        ("init:broken", "Always", "Pending, Ready=False: ImagePullBackOff PodInitializing PodInitializing"),
        ("init:crash", "Always", "Pending, Ready=False: CrashLoopBackOff PodInitializing PodInitializing"),
        ("init:crash", "Never", "Failed, Ready=False: Error PodInitializing PodInitializing"),
    ] {
        let sidecar = json!({"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"});
        let pod = settled(with_init(json!([{"name": "init", "image": image}, sidecar]), policy));
        assert_eq!(outline(&pod), expected, "{image}, {policy}");
        assert_eq!(condition(&pod, "Initialized").status == "True", image == "init:1");
    }
}

#[test]
fn the_annotation_crashes_a_running_pod_until_it_is_removed() {
    let mut pod = settled(bound("web:1", "Always"));
    pod.annotations_mut().insert(CRASH.into(), "false".into());
    assert_eq!(as_kubelet(&pod, LATER), None);

    pod.annotations_mut().insert(CRASH.into(), "true".into());
    let mut pod = settled(pod);
    assert_eq!(outline(&pod), "Running, Ready=False: CrashLoopBackOff");

    pod.annotations_mut().clear();
    let pod = reported(as_kubelet(&pod, LATER), pod);
    assert_eq!(outline(&pod), "Running, Ready=True: running");
    assert_eq!(containers(&pod).next().unwrap().restart_count, 1);
    assert_eq!(condition(&pod, "Ready").last_transition_time, Some(Time(LATER)));
    assert_eq!(condition(&pod, "Initialized").last_transition_time, Some(Time(NOW)));
}

#[test]
fn a_finished_pod_stays_finished() {
    let mut pod = settled(bound("web:1", "Never"));
    pod.annotations_mut().insert(CRASH.into(), "true".into());
    assert_eq!(as_kubelet(&pod, LATER), None);
}

#[test]
fn a_new_pod_waits_while_the_node_is_cordoned() {
    let pod = pod(json!({"containers": []}));
    let pod = reported(as_scheduler(&pod, NodeState::Cordoned, NOW), pod);
    let scheduled = condition(&pod, "PodScheduled");
    assert_eq!((&*scheduled.status, scheduled.reason.as_deref()), ("False", Some("Unschedulable")));
    assert_eq!(as_scheduler(&pod, NodeState::Cordoned, LATER), None);
    assert_eq!(as_scheduler(&pod, NodeState::Open, LATER), Some(PodStep::Bind));
}

#[test]
fn a_gated_pod_and_a_pod_of_another_node_are_left_alone() {
    let gated = pod(json!({"containers": [], "schedulingGates": [{"name": "quota"}]}));
    assert_eq!(as_scheduler(&gated, NodeState::Open, NOW), None);
    assert_eq!(as_kubelet(&pod(json!({"containers": [], "nodeName": "other"})), NOW), None);
}

#[test]
fn a_deletion_is_finished_once() {
    let pod = settled(bound("web:1", "Always"));
    assert_eq!(as_kubelet(&deleted(pod.clone(), 30), LATER), Some(PodStep::Remove));
    assert_eq!(as_kubelet(&deleted(pod, 0), LATER), None);
}

#[test]
fn a_deleted_pod_with_a_finalizer_reaches_a_final_phase_first() {
    let mut pod = deleted(settled(with_init(json!([{"name": "init", "image": "init:1"}]), "Always")), 30);
    pod.finalizers_mut().push("batch.kubernetes.io/job-tracking".into());
    let pod = reported(as_kubelet(&pod, LATER), pod);
    assert_eq!(outline(&pod), "Failed, Ready=False: Completed Error");
    assert_eq!(as_kubelet(&pod, LATER), Some(PodStep::Remove));
}

#[test]
fn a_command_that_is_not_there_fails_only_after_the_pull() {
    let pulling = |image| {
        let container = json!({"name": "app", "image": image, "command": ["/dev/null/nothing"]});
        settled(pod(json!({"nodeName": "node-2", "restartPolicy": "Never", "containers": [container]})))
    };
    let pods = ["web:1", "web:missing", "web:private"].map(pulling);
    assert_eq!(outline(&pods[0]), "Failed, Ready=False: StartError");
    assert_eq!(outline(&pods[1]), "Pending, Ready=False: ErrImagePull");
    assert_eq!(pods.map(|pod| containers(&pod).all(|it| it.image_id.is_empty())), [false, true, true]);
}
