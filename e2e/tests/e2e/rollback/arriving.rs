//! A rollback or a fix is not stuck behind the thing that it undoes, and deletes only what that thing made.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, eventually, manifests::*};

use crate::{condition, says, yaml};

/// A webhook on the namespace's Deployments. Its Service does not exist, so nothing is dialled.
fn webhook(fleet: &Scenario, failure_policy: &str) -> Value {
    let name = fleet.name;
    yaml(&format!(
        "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: {name}}},
        webhooks: [{{name: guard.example.com, failurePolicy: {failure_policy}, sideEffects: None, admissionReviewVersions: [v1],
          clientConfig: {{service: {{name: guard, namespace: {name}}}}},
          namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}},
          rules: [{{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}}]}}]}}"
    ))
}

fn wait_until_refused(member: &Cluster) {
    eventually(|| {
        let tried =
            member.kubectl_with(&["create", "--dry-run=server", "-f", "-"], deployment("probe", "1").to_string());
        if tried.stderr.contains("failed calling webhook") { Ok(()) } else { Err(format!("{tried:?}")) }
    });
}

#[test]
fn a_webhook_that_is_down_stops_neither_the_rollback_nor_a_fix_that_drops_or_loosens_it() {
    let fleet = Scenario::begin("back-webhook");
    let member = fleet.roll_out_to_one(json!({}));
    fleet.release(&[deployment("web", "1")], json!({}), (1, "Succeeded"));
    let break_it = |revision| {
        fleet.release(
            &[deployment("web", &format!("bad{revision}")), webhook(&fleet, "Fail")],
            json!({}),
            (revision, "Succeeded"),
        );
        wait_until_refused(member);
    };
    break_it(2);
    fleet.tranche("rollback web --wait").ok();
    assert_eq!(fleet.tags()[0], "1");
    break_it(3);
    fleet.release(&[deployment("web", "4"), webhook(&fleet, "Ignore")], json!({}), (4, "Succeeded"));
    break_it(5);
    fleet.hub.patch("cgr/web", json!({"spec": {"preflight": true}}));
    fleet.release(&[deployment("web", "6")], json!({}), (6, "Succeeded"));
}

#[test]
fn a_rollback_goes_on_past_a_crd_that_has_gained_a_stored_version_and_says_so() {
    let fleet = Scenario::begin("back-crd");
    let member = fleet.roll_out_to_one(json!({}));
    let first = schemaless_crd("stored.example.com/v1", "Ledger", "Namespaced");
    let version = &first["spec"]["versions"][0];
    let versions = [with(version.clone(), json!({"storage": false})), with(version.clone(), json!({"name": "v2"}))];
    let second = with_spec(first.clone(), json!({"versions": versions}));
    fleet.release(&[first, deployment("web", "1")], json!({}), (1, "Succeeded"));
    fleet.release(&[second, deployment("web", "2"), config_map("new", "")], json!({}), (2, "Succeeded"));

    let ran = fleet.tranche("rollback web --wait");
    assert!(
        ran.code == Some(1) && ran.stdout.contains("spoke1: CustomResourceDefinition ledgers.stored.example.com"),
        "{ran:?}"
    );
    assert!(fleet.tags()[0] == "1" && !member.has("configmaps/new"));
    says(&fleet.wait_for_event("RollbackIncomplete", "storedVersions")["type"], "Warning");
    let is_incomplete = r#"tranche_rollout_rollback_incomplete{namespace="back-crd",rollout="web"} 1"#;
    assert!(fleet.operator.get("/metrics").unwrap().contains(is_incomplete));

    // Only once v1 is what is stored again can v2 be forgotten.
    let crd = "crd/ledgers.stored.example.com";
    member.kubectl(&format!(r#"patch {crd} --type=json -p [{{"op":"add","path":"/spec/versions/0/storage","value":true}},{{"op":"add","path":"/spec/versions/1/storage","value":false}}]"#));
    member.kubectl(&format!(
        r#"patch {crd} --subresource=status --type=merge -p {{"status":{{"storedVersions":["v1"]}}}}"#
    ));
    fleet.wait_for_status("web", |status| condition(status, "RollbackComplete")["status"] == "True");
}

#[test]
fn a_stateful_set_takes_the_rollback_and_the_fix_and_loses_no_other_pod() {
    let fleet = Scenario::with_members("back-pod", 1);
    let member = fleet.roll_out_to_one(json!({}));
    let set = |tag| [with_spec(workload("StatefulSet", "db", tag), json!({"replicas": 2}))];
    let break_it = |tag| {
        fleet.hub.apply(&[fleet.policy("web", &set(tag))]);
        member.wait_for("pods/db-1", |pod| pod["status"]["containerStatuses"][0]["image"].to_string().contains(tag));
    };
    fleet.release(&set("1"), json!({}), (1, "Succeeded"));
    let untouched = member.get("pods/db-0")["metadata"]["uid"].take();
    break_it("broken");
    fleet.tranche("rollback web --wait").ok();
    assert_eq!(member.get("pods/db-0")["metadata"]["uid"], untouched);
    fleet.wait_for_event("StuckPodDeleted", "db-1");
    break_it("crash");
    fleet.release(&set("2"), json!({}), (4, "Succeeded"));
    let writes = member
        .operator_writes()
        .into_iter()
        .filter(|it| it.resource == "pods" && it.namespace == fleet.name && it.code == 200);
    assert_eq!(writes.map(|write| write.name).collect::<Vec<_>>(), ["db-1"; 2]);
}

#[test]
fn a_rollback_deletes_nothing_that_was_handed_over_or_adopted() {
    let fleet = Scenario::with_members("back-moved", 1);
    let member = fleet.roll_out_to_one(json!({}));
    member.apply(&[config_map("adopted", "0")]);
    let listing =
        |name: &str, policies: &[&str]| with_spec(rollout_to(name, &["spoke1"]), json!({"policies": policies}));
    let taken = with_spec(
        fleet.policy("taken", &[config_map("adopted", "1"), config_map("made", "1")]),
        json!({"existing": "Adopt"}),
    );
    fleet.hub.apply(&[
        fleet.policy("moved", &[config_map("moved", "1")]),
        fleet.policy("old", &[config_map("old", "1")]),
        taken,
    ]);
    fleet.hub.apply(&[listing("old", &["old", "moved"])]);
    fleet.release(&[config_map("web", "1")], json!({}), (1, "Succeeded"));
    fleet.wait_for("old", 1, "Succeeded");
    fleet.hub.apply(&[listing("web", &["web", "moved", "taken"]), listing("old", &["old"])]);
    fleet.wait_for("web", 2, "Succeeded");
    let ran = fleet.tranche("rollback web --wait");
    assert!(
        ran.code == Some(1) && ran.stdout.contains("spoke1: ConfigMap back-moved/adopted stays as it was changed"),
        "{ran:?}"
    );
    assert_eq!(["moved", "adopted", "made"].map(|name| member.has(&format!("configmaps/{name}"))), [true, true, false]);
}

#[test]
fn a_forced_rollback_deletes_nothing_that_was_adopted_either() {
    let fleet = Scenario::with_members("back-forced", 1);
    let member = fleet.roll_out_to_one(json!({}));
    member.apply(&[config_map("data", "0")]);
    fleet.tranche("pause web").ok();
    fleet.release(&[config_map("web", "1")], json!({}), (1, "Suspended"));
    fleet.release(&[config_map("web", "2"), config_map("data", "2")], json!({"existing": "Adopt"}), (2, "Suspended"));
    fleet.tranche("resume web").ok();
    fleet.wait_for("web", 2, "Succeeded");
    fleet.tranche("rollback web --to 1 --force --wait");
    assert!(member.get("configmaps/web")["data"]["value"] == "1" && member.has("configmaps/data"));
}

#[test]
fn a_deployment_goes_back_to_recreate_and_another_size_in_mid_update() {
    let fleet = Scenario::with_members("back-recreate", 1);
    let member = fleet.roll_out_to_one(json!({}));
    fleet.release(
        &[with_spec(deployment("web", "1"), yaml("strategy: {type: Recreate}"))],
        json!({}),
        (1, "Succeeded"),
    );
    fleet.hub.apply(&[fleet.policy("web", &[with_spec(deployment("web", "broken"), json!({"replicas": 1}))])]);
    fleet.wait_for_message("web", "ImagePullBackOff");
    fleet.tranche("rollback web").ok();
    fleet.wait_for_status("web", |status| condition(status, "RollbackComplete")["status"] == "True");
    member.wait_for("pods", |pods| !pods.to_string().contains("broken"));
}
