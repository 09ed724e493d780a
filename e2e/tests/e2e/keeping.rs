//! Nothing is lost that the user did not give up.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::yaml;

#[test]
fn replicas_that_leave_a_manifest_stay_as_they_are() {
    let fleet = Scenario::with_members("replicas", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let sized =
        |name: &str, tag: &str, replicas: Value| with_spec(deployment(name, tag), json!({"replicas": replicas}));
    member
        .kubectl_with(&["create", "--field-manager=helm", "-f", "-"], sized("adopted", "1", json!(3)).to_string())
        .ok();
    let spec =
        yaml("{existing: Adopt, drift: {retain: [{kind: Deployment, name: retained, paths: [/spec/replicas]}]}}");
    fleet.release(&["dropped", "retained"].map(|name| sized(name, "1", json!(3))), spec.clone(), (1, "Succeeded"));

    let names = ["dropped", "retained", "adopted"];
    let policy = with_spec(fleet.policy("web", &names.map(|name| sized(name, "1", Value::Null))), spec.clone());
    assert!(fleet.tranche_with("plan -f -", &[policy]).ok().contains("helm uninstall would delete them"));
    let replicas = || names.map(|name| member.get(&format!("deployments/{name}"))["spec"]["replicas"].take());
    fleet.release(&names.map(|name| sized(name, "1", Value::Null)), spec.clone(), (2, "Succeeded"));
    assert_eq!(replicas(), [3; 3]);
    member.kubectl("scale deployment dropped --replicas=2");
    let status = fleet.release(&names.map(|name| sized(name, "2", Value::Null)), spec, (3, "Succeeded"));
    assert_eq!((replicas(), &status["summary"]["drifted"].as_u64().unwrap_or(0)), ([2, 3, 3].map(Value::from), &0));
}

#[test]
fn an_operator_stays_until_its_resource_has_lost_its_finalizer() {
    let fleet = Scenario::with_members("finalizer", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let widget = yaml(
        "{apiVersion: finalizer.example.com/v1, kind: Widget, metadata: {name: w, annotations: {tranche.dev/readiness: ignore}}}",
    );
    let objects = [
        widget,
        schemaless_crd("finalizer.example.com/v1", "Widget", "Namespaced"),
        deployment("operator", "1"),
        config_map("kept", ""),
    ];
    fleet.release(&objects, json!({}), (1, "Succeeded"));
    let finalizers =
        |list: Value| member.patch("widgets.finalizer.example.com/w", json!({"metadata": {"finalizers": list}}));
    finalizers(json!(["example.com/clean-up"]));
    fleet.hub.apply(&[fleet.policy("web", &objects[3..])]);
    fleet.wait_for_message("web", "example.com/clean-up");
    assert!(member.has("deployments/operator"));
    finalizers(Value::Null);
    fleet.wait_for("web", 2, "Succeeded");
    assert!(!member.has("deployments/operator"));
}

#[test]
fn what_helm_argo_cd_or_flux_would_keep_is_kept() {
    let fleet = Scenario::with_members("keep-marks", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let marks = [
        ("helm.sh/resource-policy", "keep"),
        ("argocd.argoproj.io/sync-options", "Validate=false,Prune=false"),
        ("argocd.argoproj.io/sync-options", "Delete=false"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("argocd.argoproj.io/sync-options", "Validate=false"),
    ];
    let objects: Vec<_> =
        (0..).zip(marks).map(|(n, (key, value))| annotated(secret(&format!("s{n}"), json!({})), key, value)).collect();
    fleet.release(&objects, json!({}), (1, "Succeeded"));
    let rest = [config_map("rest", "")];
    assert_eq!(fleet.tranche_with("plan -f -", &[fleet.policy("web", &rest)]).ok().matches("left in place").count(), 4);
    fleet.release(&rest, json!({}), (2, "Succeeded"));
    assert_eq!([0, 1, 2, 3, 4].map(|n| member.has(&format!("secrets/s{n}"))), [true, true, true, true, false]);
}

#[test]
fn a_keep_mark_that_only_the_live_object_has_outlasts_a_repair_and_an_adoption() {
    let fleet = Scenario::with_members("keep-live", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let helms = annotated(config_map("adopted", "0"), "helm.sh/resource-policy", "keep");
    member.kubectl_with(&["create", "--field-manager=helm", "-f", "-"], helms.to_string()).ok();
    let maps = ["rest", "adopted", "by-hand"].map(|name| config_map(name, "1"));
    fleet.release(&maps, json!({"existing": "Adopt"}), (1, "Succeeded"));
    member.kubectl("annotate configmap by-hand helm.sh/resource-policy=keep note=drift");
    member.wait_for("configmaps/by-hand", |map| map["metadata"]["annotations"]["note"].is_null());
    fleet.release(&maps[..1], json!({}), (2, "Succeeded"));
    assert!(member.has("configmaps/adopted") && member.has("configmaps/by-hand"));
}
