//! The fields and annotations that say how a policy's objects are treated.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::{message, says};

#[test]
fn inform_never_writes_and_names_the_field_that_differs() {
    let fleet = Scenario::begin("inform");
    let (member, before) = (fleet.spoke(1), fleet.member_writes());
    let mut web = deployment("web", "1");
    web["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"requests": {"cpu": 0.5, "memory": "1024Mi"}});
    let absent = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "legacy"}]);
    let policy = with_spec(fleet.policy("web", &[web.clone()]), json!({"remediation": "Inform", "absent": absent}));
    fleet.hub.apply(&[policy, rollout_to("web", &["spoke1"])]);
    assert_eq!(fleet.wait_for_message("web", "Deployment inform/web: it does not exist")["reason"], "NonCompliant");

    member.apply(&[namespace("inform"), config_map("legacy", "1"), with_spec(web, json!({"replicas": 1}))]);
    fleet.wait_for_message("web", "/spec/replicas is 1, and should be 2");
    member.kubectl("scale deployment web --replicas=2");
    fleet.wait_for_message("web", "ConfigMap inform/legacy: it exists, and must not");
    member.kubectl("delete configmap legacy");
    assert_eq!(fleet.wait_for("web", 1, "Succeeded")["readiness"]["state"], "Ready");
    fleet.hub.kubectl("delete cgr web --timeout=60s");
    assert_eq!(fleet.member_writes(), before);
}

#[test]
fn absent_deletes_what_others_made_unless_it_is_protected() {
    let fleet = Scenario::with_members("absent", 1);
    let member = fleet.spoke(1);
    member.apply(&[
        namespace("absent"),
        config_map("legacy", "1"),
        annotated(config_map("kept", "1"), "tranche.dev/prune", "false"),
    ]);
    let policy = |name: &str| {
        let absent = [
            json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name}),
            json!({"apiVersion": "no.example.com/v1", "kind": "No", "name": "x"}),
        ];
        with_spec(fleet.policy("web", &[]), json!({"absent": absent}))
    };
    fleet.hub.apply(&[policy("legacy"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[policy("kept")]);
    says(message(&fleet.wait_for("web", 2, "TooManyFailures")), "annotated tranche.dev/prune");
    assert_eq!([member.has("configmaps/legacy"), member.has("configmaps/kept")], [false, true]);
}

#[test]
fn an_object_that_kubectl_made_is_refused_shared_or_adopted() {
    let fleet = Scenario::with_members("existing", 1);
    let member = fleet.spoke(1);
    member.apply(&[namespace("existing"), with(config_map("theirs", "old"), json!({"data": {"extra": "x"}}))]);
    let policy = |existing: &str, name: &str| {
        with_spec(fleet.policy("web", &[config_map(name, "new")]), json!({"existing": existing}))
    };
    fleet.hub.apply(&[policy("Refuse", "theirs"), rollout_to("web", &["spoke1"])]);
    assert_eq!(fleet.wait_for_message("web", "managed by kubectl-client-side-apply")["reason"], "Conflict");
    let planned = fleet.tranche_with("plan -f -", &[policy("Adopt", "theirs")]).ok();
    assert!(
        planned.contains("ConfigMap existing/theirs: taken over from kubectl-client-side-apply (spoke1)"),
        "{planned}"
    );

    for (revision, existing, data) in
        [(2, "Share", json!({"value": "new", "extra": "x"})), (3, "Adopt", json!({"value": "new"}))]
    {
        fleet.hub.apply(&[policy(existing, "theirs")]);
        fleet.wait_for("web", revision, "Succeeded");
        assert_eq!(member.get("configmaps/theirs")["data"], data);
    }
    fleet.hub.apply(&[policy("Adopt", "another")]);
    fleet.wait_for("web", 4, "Succeeded");
    assert!(!member.has("configmaps/theirs"));
}

#[test]
fn a_patched_object_is_never_created_or_deleted_and_keeps_its_values() {
    let fleet = Scenario::with_members("patched", 1);
    let member = fleet.spoke(1);
    let patch = |key: &str| {
        annotated(
            with(config_map("theirs", ""), json!({"data": {"value": null, key: "ours"}})),
            "tranche.dev/ownership",
            "patch",
        )
    };
    member.apply(&[namespace("patched")]);
    fleet.hub.apply(&[fleet.policy("web", &[patch("first")]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for_message("web", "it does not exist");
    member.apply(&[config_map("theirs", "theirs")]);
    fleet.wait_for("web", 1, "Succeeded");
    for (revision, object) in [(2, config_map("other", "1")), (3, patch("second"))] {
        fleet.hub.apply(&[fleet.policy("web", &[object])]);
        fleet.wait_for("web", revision, "Succeeded");
    }
    assert_eq!(member.get("configmaps/theirs")["data"], json!({"value": "theirs", "first": "ours", "second": "ours"}));
}

#[test]
fn waves_and_hooks_wait_for_each_other_and_ignored_objects_do_not() {
    let fleet = Scenario::with_members("waves", 1);
    let (member, hook) = (fleet.spoke(1), |object, hook| annotated(object, "helm.sh/hook", hook));
    let objects = [
        annotated(config_map("last", "1"), "tranche.dev/wave", "1"),
        annotated(deployment("web", "broken"), "tranche.dev/readiness", "ignore"),
        hook(job("before", "1"), "pre-install,pre-upgrade"),
        hook(job("check", "1"), "test"),
        namespace("waves"),
    ];
    fleet.cordon(1);
    fleet.hub.apply(&[fleet.policy("web", &objects), rollout_to("web", &["spoke1"])]);
    fleet.wait_for_message("web", "Job waves/before");
    assert!(!member.has("deployments/web") && !member.has("configmaps/last"));
    fleet.heal_members();
    fleet.wait_for("web", 1, "Succeeded");
    assert!(member.has("deployments/web") && member.has("configmaps/last") && !member.has("jobs/check"));
    let events = fleet.hub.wait_for("events?fieldSelector=reason=HooksLeftOut", |list| list["items"][0].is_object());
    says(&events["items"][0]["message"], "Job check");
}

#[test]
fn only_an_immutable_change_recreates_an_object_and_only_by_opt_in() {
    let fleet = Scenario::with_members("replace", 1);
    let set = |service: &str, replicas: i32| {
        with_spec(workload("StatefulSet", "db", "1"), json!({"serviceName": service, "replicas": replicas}))
    };
    let replaceable = |object| annotated(object, "tranche.dev/replace", "true");
    let uid = || fleet.spoke(1).get("statefulsets/db")["metadata"]["uid"].clone();
    let release = |object: Value, revision, reason| {
        fleet.hub.apply(&[fleet.policy("web", &[namespace("replace"), object]), rollout_to("web", &["spoke1"])]);
        fleet.wait_for("web", revision, reason)
    };
    release(set("a", 1), 1, "Succeeded");
    let first = uid();
    assert_eq!(release(set("b", 1), 2, "TooManyFailures")["failures"][0]["reason"], "Rejected");
    release(replaceable(set("b", -1)), 3, "TooManyFailures");
    assert_eq!(uid(), first);
    release(replaceable(set("b", 1)), 4, "Succeeded");
    assert_ne!(uid(), first);
}

#[test]
fn what_the_server_or_its_controllers_change_causes_no_second_write() {
    let mut fleet = Scenario::begin("normalised");
    let mut web = deployment("web", "1");
    web["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"requests": {"cpu": 0.5, "memory": "1024Mi"}});
    let rule =
        json!({"clusterRoleSelectors": [{"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}]});
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "normalised"}, "aggregationRule": rule});
    let before = fleet.member_writes();
    fleet.hub.apply(&[fleet.policy("web", &[namespace("normalised"), web, role]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.restart_operator(&[]);
    tranche_e2e::eventually(|| {
        fleet.operator.log().contains("checked since the start").then_some(()).ok_or(String::new())
    });
    assert_eq!(fleet.writes_since(&before)[0], 3);
}

#[test]
fn preflight_finds_the_last_clusters_refusal_before_the_first_is_changed() {
    let fleet = Scenario::begin("preflight");
    let crd = crate::objects::widgets("preflight.example.com", &["v1"]);
    let widget = json!({"apiVersion": "preflight.example.com/v1", "kind": "Widget", "metadata": {"name": "w"}});
    let before = fleet.member_writes();
    fleet.spoke(6).apply(&[namespace("preflight")]);
    fleet.hub.apply(&[
        fleet.policy("web", &[namespace("preflight"), crd, widget, deployment("web", "1")]),
        override_of("negative", "Deployment", &["spoke6"], set("/spec/replicas", json!(-1))),
        rollout("web", json!({"preflight": true, "strategy": {"maxConcurrency": 3}})),
    ]);
    let failure = fleet.wait_for("web", 1, "PreflightFailed")["failures"].take();
    assert_eq!(
        [&failure[0]["clusters"], &failure[0]["override"], &failure[1]],
        [&json!(["spoke6"]), &json!("negative"), &Value::Null]
    );
    assert_eq!(fleet.member_writes(), before);
    fleet.hub.kubectl("delete fov negative");
    fleet.wait_for("web", 2, "Succeeded");
}
