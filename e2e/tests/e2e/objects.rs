//! Applying, ownership, pruning and deletion.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::{each, says};

const OWNER: &str = "tranche.dev/owner";

pub fn widgets(group: &str, versions: &[&str]) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("widgets.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": versions.iter().map(version).collect::<Vec<_>>()},
    })
}

#[test]
fn objects_are_recorded_then_applied_in_order_and_survive_a_new_api_version() {
    let fleet = Scenario::with_members("order", 1);
    let widget = |version| json!({"apiVersion": format!("order.example.com/{version}"), "kind": "Widget", "metadata": {"name": "w"}});
    let hook = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "order"}});
    let policy = |version| {
        let crd = widgets("order.example.com", &["v1", "v2"]);
        fleet.policy("all", &[hook.clone(), widget(version), config_map("settings", "1"), crd, namespace("order")])
    };
    let before = fleet.spoke(1).operator_writes().len();
    fleet.hub.apply(&[policy("v1"), rollout_to("all", &["spoke1"])]);
    fleet.wait_for("all", 1, "Succeeded");
    let writes: Vec<_> =
        fleet.spoke(1).operator_writes().split_off(before).into_iter().filter(|it| it.code < 300).collect();
    let mut kinds: Vec<_> = writes.iter().map(|write| &write.resource).collect();
    // These two go side by side.
    kinds[..2].sort();
    assert_eq!(
        kinds,
        ["customresourcedefinitions", "namespaces", "configmaps", "widgets", "validatingwebhookconfigurations"]
    );
    let mut hub = fleet.hub.operator_writes().into_iter();
    let recorded = hub.find(|it| it.namespace == "order" && it.name == "all.spoke1" && it.verb == "patch").unwrap();
    assert!(recorded.subresource.is_empty() && writes.iter().all(|write| recorded.received < write.received));

    let uid = || fleet.spoke(1).kubectl("get widgets.order.example.com w -o jsonpath={.metadata.uid}");
    let first = uid();
    fleet.hub.apply(&[policy("v2")]);
    fleet.wait_for("all", 2, "Succeeded");
    assert_eq!(uid(), first);
}

#[test]
fn only_what_tranche_made_is_pruned_and_only_once_the_new_objects_are_ready() {
    let fleet = Scenario::with_members("prune", 1);
    let member = fleet.spoke(1);
    member.apply(&[namespace("prune"), with(config_map("theirs", "old"), json!({"data": {"extra": "kept"}}))]);
    let kept = annotated(config_map("kept", "1"), "tranche.dev/prune", "false");
    let doomed = annotated(namespace("prune-doomed"), "tranche.dev/prune", "true");
    let objects = [
        config_map("ours", "1"),
        config_map("theirs", "1"),
        config_map("unlabelled", "1"),
        kept,
        namespace("prune-spare"),
        doomed,
    ];
    fleet.hub.apply(&[fleet.policy("web", &objects), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let ours = member.get("configmaps/ours");
    assert_eq!(
        (&ours["metadata"]["annotations"][OWNER], &ours["metadata"]["managedFields"][0]["manager"]),
        (&json!("prune/web"), &json!("tranche"))
    );

    fleet.cordon(1);
    fleet.hub.apply(&[fleet.policy("web", &[deployment("web", "1")])]);
    fleet.wait_for_status("web", |status| status["clusters"][0]["message"].to_string().contains("Unschedulable"));
    assert!(member.has("configmaps/ours"));
    member.kubectl("label configmap unlabelled tranche.dev/managed-");
    fleet.heal_members();
    fleet.wait_for("web", 2, "Succeeded");

    assert_eq!(
        ["ours", "unlabelled", "theirs", "kept"].map(|name| member.has(&format!("configmaps/{name}"))),
        [false, false, true, true]
    );
    let theirs = member.get("configmaps/theirs");
    assert_eq!(
        (&theirs["data"], &theirs["metadata"]["annotations"][OWNER]),
        (&json!({"value": "1", "extra": "kept"}), &Value::Null)
    );
    assert_eq!(
        member.kubectl("get namespace prune-spare prune-doomed --ignore-not-found -o name"),
        "namespace/prune-spare\n"
    );
}

#[test]
fn an_object_that_will_not_go_stays_in_the_inventory_and_is_named() {
    let fleet = Scenario::with_members("stuck", 1);
    let held = with(config_map("held", "1"), json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    fleet.hub.apply(&[fleet.policy("web", &[namespace("stuck"), held]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[fleet.policy("web", &[namespace("stuck")])]);
    fleet.wait_for_status("web", |status| {
        status["clusters"][0]["message"].to_string().contains("finalizer example.com/hold")
    });
    fleet.spoke(1).patch("configmap/held", json!({"metadata": {"finalizers": null}}));
    fleet.wait_for("web", 2, "Succeeded");
}

#[test]
fn two_rollouts_never_fight_and_orphan_hands_the_object_on() {
    let fleet = Scenario::begin("owners");
    fleet.spoke(1).apply(&[namespace("owners")]);
    fleet.hub.apply(&[fleet.policy("first", &[config_map("shared", "first")]), rollout_to("first", &["spoke1"])]);
    fleet.wait_for("first", 1, "Succeeded");
    let before = fleet.member_writes();
    fleet.hub.apply(&[
        fleet.policy("second", &[config_map("own", "1"), config_map("shared", "second")]),
        rollout_to("second", &["spoke1"]),
    ]);
    let failure = fleet.wait_for("second", 1, "TooManyFailures")["failures"][0].take();
    assert_eq!((&failure["reason"], fleet.member_writes()), (&json!("Conflict"), before));
    says(&failure["message"], "ConfigMap owners/shared: it belongs to the rollout owners/first");

    let uid = fleet.spoke(1).get("configmaps/shared")["metadata"]["uid"].take();
    fleet.hub.kubectl("delete cgr first --timeout=60s");
    fleet.wait_for("second", 1, "Succeeded");
    let shared = fleet.spoke(1).get("configmaps/shared");
    assert_eq!((&shared["metadata"]["uid"], &shared["data"]["value"]), (&uid, &json!("second")));
}

#[test]
fn delete_removes_the_objects_batch_by_batch_and_then_all_that_is_on_the_hub() {
    let fleet = Scenario::begin("delete");
    fleet.hub.apply(&[
        fleet.web("1"),
        rollout("web", json!({"deletionPolicy": "Delete", "strategy": {"maxConcurrency": 3}})),
    ]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.kubectl("delete fcl spoke6");
    fleet.spoke(2).patch("deployment/web", json!({"metadata": {"finalizers": ["example.com/hold"]}}));

    fleet.hub.kubectl("delete fleetpolicy/web cgr/web --wait=false");
    let status = fleet.wait_for_status("web", |status| {
        status["conditions"][0]["reason"] == "Deleting" && status["summary"]["compliant"] == 2
    });
    assert_eq!(each(&status, "state"), ["compliant", "inProgress", "compliant", "notApplied", "notApplied"]);
    fleet.spoke(2).patch("deployment/web", json!({"metadata": {"finalizers": null}}));
    fleet.hub.wait_for("clustergrouprollouts/web", Value::is_null);
    assert_eq!(fleet.tags(), ["-", "-", "-", "-", "-", "1"]);
    assert_eq!(fleet.hub.kubectl("get rt,secrets -l tranche.dev/rollout -o name"), "");
    fleet.spoke(1).kubectl("get namespace delete");
}

#[test]
fn a_deleted_object_comes_back_as_it_is_pinned() {
    let fleet = Scenario::with_members("pinned", 1);
    let policy = |value| fleet.policy("web", &[namespace("pinned"), config_map("settings", value)]);
    fleet.hub.apply(&[policy("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.patch("cgr/web", json!({"spec": {"suspend": true}}));
    fleet.hub.apply(&[policy("2")]);
    fleet.wait_for("web", 2, "Suspended");
    fleet.spoke(1).kubectl("label configmap settings tranche.dev/managed-");
    fleet
        .spoke(1)
        .wait_for("configmaps/settings", |found| found["metadata"]["labels"]["tranche.dev/managed"] == "true");
    fleet.spoke(1).kubectl("delete configmap settings --wait=false");
    assert_eq!(fleet.spoke(1).wait_for("configmaps/settings", |found| !found.is_null())["data"]["value"], "1");
}

#[test]
fn revisions_past_the_limit_go_and_a_lost_one_changes_no_member() {
    let fleet = Scenario::begin("history");
    for revision in 1..=4 {
        let policy = fleet.policy("web", &[namespace("history"), config_map("settings", &revision.to_string())]);
        fleet.hub.apply(&[policy, with(rollout_to("web", &["spoke1"]), json!({"spec": {"revisionHistoryLimit": 2}}))]);
        fleet.wait_for("web", revision, "Succeeded");
    }
    fleet.hub.wait_for("secrets/tranche.web.r2", Value::is_null);
    assert_eq!(
        fleet.hub.kubectl("get secrets -l tranche.dev/rollout -o name"),
        "secret/tranche.web.r3\nsecret/tranche.web.r4\n"
    );

    let before = fleet.member_writes();
    fleet.hub.kubectl("delete secret tranche.web.r4");
    fleet.hub.wait_for("secrets/tranche.web.r4", |secret| !secret.is_null());
    fleet.wait_for("web", 4, "Succeeded");
    assert_eq!(fleet.member_writes(), before);
}

#[test]
fn a_member_that_is_registered_twice_is_a_conflict_and_no_fight() {
    let fleet = Scenario::with_members("twin", 1);
    let plan = with_spec(rollout_to("web", &["spoke1", "twin"]), json!({"strategy": {"maxConcurrency": 1}}));
    fleet.hub.apply(&[cluster("twin", json!({}), json!({"name": "spoke1"})), fleet.web("1"), plan]);
    assert_eq!(fleet.wait_for_message("web", "FleetCluster spoke1, which is the same member")["name"], "twin");
}

#[test]
fn nothing_that_the_operator_makes_carries_a_rollouts_labels_or_annotations() {
    let fleet = Scenario::with_members("tracked", 1);
    let tracking = json!({"metadata": {"labels": {"app.kubernetes.io/instance": "argo-app"}, "annotations": {"argocd.argoproj.io/tracking-id": "argo-app"}}});
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])].map(|object| with(object, tracking.clone())));
    fleet.wait_for("web", 1, "Succeeded");
    let made = [
        fleet.hub.get("rollouttargets/web.spoke1"),
        fleet.hub.get("secrets/tranche.web.r1"),
        fleet.spoke(1).get("deployments/web"),
    ];
    assert!(made.iter().all(|object| object.is_object() && !object["metadata"].to_string().contains("argo-app")));
}

#[test]
fn a_kind_whose_list_is_too_large_for_one_answer_is_still_followed() {
    let fleet = Scenario::with_members("large-list", 1);
    let member = fleet.spoke(1);
    member.apply(&[namespace(fleet.name), schemaless_crd("large.example.com/v1", "Blob", "Namespaced")]);
    member.kubectl("wait --for=condition=Established crd/blobs.large.example.com");
    let blob = |name: &str, size| json!({"apiVersion": "large.example.com/v1", "kind": "Blob", "metadata": {"name": name}, "spec": {"data": "x".repeat(size)}});
    let marked =
        |name: String, size| with(blob(&name, size), json!({"metadata": {"labels": {"tranche.dev/managed": "true"}}}));
    // The small ones fill the first page, so the size of a page changes in mid-list.
    let small = (0..500).map(|number| marked(format!("a{number}"), 1));
    let items: Vec<_> = small.chain((0..36).map(|number| marked(format!("b{number}"), 1_000_000))).collect();
    member
        .kubectl_with(&["create", "-f", "-"], json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
        .ok();

    fleet.hub.apply(&[fleet.policy("web", &[blob("ours", 1)]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(member.kubectl("get blob/ours -o jsonpath={.spec.data}"), "x");
    fleet.hub.kubectl("delete cgr web --timeout=60s");
    member.kubectl("delete crd/blobs.large.example.com --wait=false");
}
