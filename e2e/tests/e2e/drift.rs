//! Drift: its trail, its repair, and what is none.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, eventually, manifests::*, webhook::*};

use crate::{each, says};

/// Waits until the trail of `spokeN` has an entry that passes a check, and returns it.
#[track_caller]
pub fn entry(fleet: &Scenario, number: usize, check: impl Fn(&Value) -> bool) -> Value {
    let find = |target: &Value| target["status"]["drift"].as_array()?.iter().find(|entry| check(entry)).cloned();
    find(&fleet.hub.wait_for(&format!("rollouttargets/web.spoke{number}"), |target| find(target).is_some())).unwrap()
}

#[track_caller]
fn in_sync(fleet: &Scenario, reason: &str) -> Value {
    fleet.wait_for_status("web", |status| status["conditions"].as_array().unwrap().last().unwrap()["reason"] == reason)
}

fn trail(fleet: &Scenario) -> Vec<Value> {
    serde_json::from_str(&fleet.tranche("drift web -o json").ok()).unwrap()
}

fn service() -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"name": "http", "port": 80}]}})
}

#[test]
fn each_kubectl_command_is_named_with_its_paths_and_undone() {
    let fleet = Scenario::begin("drift");
    let objects = [namespace("drift"), config_map("settings", "1"), deployment("web", "1"), service()];
    fleet.hub.apply(&[fleet.policy("web", &objects), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let member = fleet.spoke(1);
    let state = || {
        let (web, settings) = (member.get("deployments/web"), member.get("configmaps/settings"));
        let created = settings["metadata"]["annotations"]["tranche.dev/created"].clone();
        json!([web["spec"], web["metadata"]["labels"], settings["data"], created, member.get("services/web")["spec"]])
    };
    let pinned = state();
    let undoes = |name: &str, manager: Value, paths: Value| {
        let found = entry(&fleet, 1, |it| {
            (&it["name"], &it["manager"], &it["paths"]) == (&json!(name), &manager, &paths)
                && it["outcome"] == "Repaired"
        });
        eventually(|| if state() == pinned { Ok(()) } else { Err(format!("{:#}", state())) });
        found
    };

    member.edit("configmap/settings", r#"s/value: "1"/value: "2"/"#);
    assert!(undoes("settings", json!("kubectl-edit"), json!(["/data/value"]))["changedAt"].is_string());
    member.edit("service/web", "s/port: 80/port: 81/");
    undoes("web", json!("kubectl-edit"), json!(["/spec/ports/0"]));
    member.patch("configmap/settings", json!({"data": {"extra": "x"}}));
    undoes("settings", json!("kubectl-patch"), json!(["/data/extra"]));
    member.patch("configmap/settings", json!({"data": {"value": null}}));
    undoes("settings", Value::Null, json!(["/data"]));
    member.kubectl("scale deployment web --replicas=3");
    undoes("web", json!("kubectl"), json!(["/spec/replicas"]));
    member.kubectl("label deployment web team=night");
    undoes("web", json!("kubectl-label"), json!(["/metadata/labels/team"]));
    member.kubectl("set image deployment/web web=other:9");
    undoes("web", json!("kubectl-set"), json!(["/spec/template/spec/containers/0/image"]));
    member.kubectl("set env deployment/web DEBUG=1");
    undoes("web", json!("kubectl-set"), json!(["/spec/template/spec/containers/0/env/0"]));
    member.apply(&[config_map("settings", "3")]);
    undoes("settings", json!("kubectl-client-side-apply"), json!(["/data/value"]));
    member.kubectl_with(&["replace", "-f", "-"], config_map("settings", "4").to_string()).ok();
    undoes("settings", json!("kubectl-replace"), json!(["/data/value"]));
    member.kubectl("delete configmap settings --wait=false");
    assert_eq!(undoes("settings", Value::Null, Value::Null)["change"], "Deleted");

    let cases = trail(&fleet).len();
    let said = |event: &Value| {
        event["message"].as_str().unwrap().contains("Deployment drift/web: /spec/replicas changed by kubectl.")
    };
    for cluster in [&fleet.hub, member] {
        let events = cluster.wait_for("events?fieldSelector=reason=DriftDetected", |list| {
            list["items"].as_array().unwrap().len() == cases
        });
        assert!(events["items"].as_array().unwrap().iter().any(said), "{events:#}");
    }
    let lines =
        fleet.operator.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect::<Vec<_>>();
    let lines: Vec<_> = lines.iter().filter(|line| line["reason"] == "DriftDetected").collect();
    assert_eq!(lines.len(), cases);
    assert_eq!(
        [&lines[0]["cluster"], &lines[0]["name"], &lines[0]["paths"], &lines[0]["manager"]],
        ["spoke1", "settings", "/data/value", "kubectl-edit"]
    );
    let shown = fleet.tranche("drift web").ok();
    assert!(
        shown.contains("kubectl-label") && shown.contains("not recorded") && shown.contains("jq 'select("),
        "{shown}"
    );

    member.kubectl("rollout restart deployment/web");
    member.kubectl("label deployment web team=day");
    eventually(|| if trail(&fleet).len() > cases { Ok(()) } else { Err("the label has not been seen".into()) });
    member.wait_for("deployments/web", |web| web["metadata"]["labels"]["team"].is_null());
    assert!(member.get("deployments/web").to_string().contains("restartedAt") && trail(&fleet).len() == cases + 1);
}

#[test]
fn repair_restores_the_pinned_revision_in_a_halted_run_and_after_a_restart() {
    let mut fleet = Scenario::begin("drift-pin");
    let later = |value| fleet.policy("later", &[config_map("later", value)]);
    let spec = json!({"clusterSelector": null, "clusters": ["spoke1", "spoke2"], "policies": ["web", "later"], "strategy": {"batchTimeout": "8s", "settle": "1s"}});
    fleet.hub.apply(&[fleet.web("1"), later("1"), rollout("web", spec)]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[later("2"), fleet.web("broken")]);
    let value_is = |fleet: &Scenario, number, value: &str| {
        fleet.spoke(number).wait_for("configmaps/later", |it| it["data"]["value"] == value);
    };
    // The first cluster's turn has not reached the policy, and the second has had no turn.
    fleet.spoke(1).wait_for("deployments/web", |web| web.to_string().contains("web:broken"));
    for number in [1, 2] {
        fleet.spoke(number).patch("configmap/later", json!({"data": {"value": "by hand"}}));
        value_is(&fleet, number, "1");
    }
    fleet.wait_for_status("web", |status| status["phase"] == "Halted");
    fleet.tranche("pause web").ok();
    fleet.operator.process.kill().unwrap();
    fleet.spoke(1).kubectl("delete configmap later");
    fleet.spoke(1).kubectl("scale deployment web --replicas=1");
    fleet.spoke(2).kubectl("set image deployment/web web=other:9");
    fleet.restart_operator(&[]);
    value_is(&fleet, 1, "1");
    entry(&fleet, 2, |it| it["manager"] == "kubectl-set" && it["outcome"] == "Repaired");
    fleet.spoke(1).wait_for("deployments/web", |web| web["spec"]["replicas"] == 2);
    assert_eq!(fleet.tags()[..2], ["broken", "1"]);
}

#[test]
fn report_only_tells_ignore_does_neither_and_an_absent_object_goes_again() {
    let fleet = Scenario::begin("drift-modes");
    let moded = |name: &str, mode: &str| {
        with_spec(fleet.policy(name, &[config_map(name, "1")]), json!({"drift": {"mode": mode}}))
    };
    let absent = json!({"absent": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "legacy"}]});
    let policies = [
        with_spec(fleet.policy("base", &[namespace("drift-modes")]), absent),
        moded("told", "Report"),
        moded("free", "Ignore"),
    ];
    fleet.hub.apply(&policies);
    fleet.hub.apply(&[with_spec(rollout_to("web", &["spoke1"]), json!({"policies": ["base", "told", "free"]}))]);
    fleet.wait_for("web", 1, "Succeeded");
    let member = fleet.spoke(1);
    member.kubectl("delete configmap free");
    member.patch("configmap/told", json!({"data": {"value": "2"}}));
    let status = in_sync(&fleet, "Drifted");
    assert_eq!((&status["summary"]["drifted"], each(&status, "drifted")), (&json!(1), vec!["true".to_owned()]));
    member.kubectl("create configmap legacy --from-literal=a=b");
    let gone = entry(&fleet, 1, |it| it["name"] == "legacy" && it["outcome"] == "Repaired");
    assert_eq!([&gone["change"], &gone["manager"]], ["Created", "kubectl-create"]);
    assert!(!member.has("configmaps/legacy") && !member.has("configmaps/free"));
    assert_eq!((member.get("configmaps/told")["data"]["value"].as_str(), trail(&fleet).len()), (Some("2"), 2));
    member.patch("configmap/told", json!({"data": {"value": "1"}}));
    in_sync(&fleet, "InSync");
    assert_eq!(entry(&fleet, 1, |it| it["name"] == "told" && it["resolvedAt"].is_string())["outcome"], "Reported");
}

#[test]
fn a_pause_holds_off_repair_and_new_revisions_until_it_ends() {
    let fleet = Scenario::with_members("drift-pause", 2);
    let policy = |value| fleet.policy("web", &[namespace("drift-pause"), config_map("web", value)]);
    fleet.hub.apply(&[policy("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let member = fleet.spoke(1);
    member.kubectl("annotate configmap web tranche.dev/pause-repair=true");
    member.patch("configmap/web", json!({"data": {"value": "by hand"}}));
    in_sync(&fleet, "RepairPaused");
    fleet.hub.apply(&[policy("2")]);
    assert_eq!(fleet.wait_for_message("web", "tranche.dev/pause-repair")["reason"], "RepairPaused");
    assert_eq!(member.get("configmaps/web")["data"]["value"], "by hand");
    assert!(fleet.operator.get("/metrics").unwrap().contains(r#"object_namespace="drift-pause",paused="true""#));
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2);
    member.kubectl(&format!("annotate configmap web --overwrite tranche.dev/pause-repair={soon}"));
    fleet.wait_for_status("web", |status| status["stableRevision"] == 2);
    assert_eq!(member.get("configmaps/web")["data"]["value"], "2");
}

#[test]
fn a_fight_backs_off_and_names_the_controller_and_retain_ends_it() {
    let fleet = Scenario::begin("drift-fight");
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let member = fleet.spoke(1);
    let scale = || {
        member.kubectl(r#"patch deployment web --subresource=scale --field-manager=autoscaler --type=merge -p {"spec":{"replicas":4}}"#)
    };
    for _ in 0..6 {
        member.wait_for("deployments/web", |web| web["spec"]["replicas"] == 2);
        scale();
    }
    says(&entry(&fleet, 1, |it| it["outcome"] == "Contested")["message"], "autoscaler has undone its repair 5 times");

    let retained = |tag| {
        with_spec(
            fleet.web(tag),
            json!({"drift": {"retain": [{"kind": "Deployment", "name": "web", "paths": ["/spec/replicas"]}]}}),
        )
    };
    fleet.hub.apply(&[retained("1")]);
    fleet.wait_for("web", 2, "Succeeded");
    scale();
    fleet.hub.apply(&[retained("2")]);
    fleet.wait_for("web", 3, "Succeeded");
    member.kubectl("set image deployment/web web=other:9");
    entry(&fleet, 1, |it| it["manager"] == "kubectl-set" && it["outcome"] == "Repaired");
    assert_eq!((&member.get("deployments/web")["spec"]["replicas"], &*fleet.tags()[0]), (&json!(4), "2"));
    member.kubectl("delete deployment web --wait=false");
    member.wait_for("deployments/web", |web| web["spec"]["replicas"] == 2);
}

#[test]
fn a_refused_repair_stays_visible_until_the_member_takes_it() {
    let fleet = Scenario::with_members("drift-refused", 1);
    fleet.hub.apply(&[
        fleet.policy("web", &[namespace("drift-refused"), config_map("web", "1")]),
        rollout_to("web", &["spoke1"]),
    ]);
    fleet.wait_for("web", 1, "Succeeded");
    let webhook = Webhook::install(fleet.spoke(1), refuse_the_operator);
    fleet.spoke(1).patch("configmap/web", json!({"data": {"value": "2", "extra": "x"}}));
    let status = in_sync(&fleet, "RepairFailed");
    says(&status["conditions"][1]["message"], "changes are frozen");
    fleet.hub.wait_for("events?fieldSelector=reason=RepairFailed", |list| list["items"][0].is_object());
    drop(webhook);
    in_sync(&fleet, "InSync");
    assert_eq!((&fleet.spoke(1).get("configmaps/web")["data"], trail(&fleet).len()), (&json!({"value": "1"}), 1));
}

/// Objects that the server, a controller or a webhook makes into something else than their manifests.
pub fn rewritten_objects(name: &str) -> Vec<Value> {
    let resources =
        json!({"name": "traps", "image": "traps:1", "resources": {"requests": {"cpu": 0.5, "memory": "1024Mi"}}});
    let deployment = with(
        deployment("traps", "1"),
        json!({"spec": {"paused": false, "template": {"spec": {"containers": [resources]}}}}),
    );
    let selector = json!({"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name},
        "aggregationRule": {"clusterRoleSelectors": [selector]}, "rules": []});
    let hook = json!({"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1", "caBundle": "Cg=="}});
    let hooks = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": name}, "webhooks": [hook]});
    vec![deployment, service(), secret("traps", json!({"key": "value"})), role, hooks]
}

pub fn inject_ca_bundle(fleet: &Scenario) {
    let patch = r#"[{"op":"replace","path":"/webhooks/0/clientConfig/caBundle","value":"YWJj"}]"#;
    fleet.spoke(1).kubectl(&format!(
        "patch validatingwebhookconfiguration {} --field-manager=injector --type=json -p {patch}",
        fleet.name
    ));
}

#[test]
fn what_webhooks_controllers_and_the_server_do_is_no_drift() {
    let mut fleet = Scenario::begin("no-drift");
    fleet.spoke(1).apply(&[namespace("no-drift")]);
    let _webhook = Webhook::install(fleet.spoke(1), mirror_and_inject);
    fleet.hub.apply(&[fleet.policy("web", &rewritten_objects("no-drift")), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    inject_ca_bundle(&fleet);
    let before = fleet.member_writes();
    fleet.restart_operator(&[]);
    eventually(|| fleet.operator.log().find("checked since the start").ok_or("it has not looked yet".to_owned()));
    assert_eq!((trail(&fleet), fleet.writes_since(&before)), (vec![], vec![0; 6]));

    fleet.spoke(1).kubectl("set image deployment/traps traps=other:9");
    assert_eq!(
        entry(&fleet, 1, |it| it["outcome"] == "Repaired")["paths"],
        json!(["/spec/template/spec/containers/1/image"])
    );
    assert!(fleet.spoke(1).get("deployments/traps").to_string().contains("mirror.example.com/traps:1"));
}

#[test]
fn a_grant_is_taken_back_a_rotated_secret_is_retained_and_a_port_that_stays_is_not_called_repaired() {
    let fleet = Scenario::begin("drift-odd");
    let person = |name| json!({"kind": "User", "name": name});
    let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "view"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}, "subjects": [person("reader")]});
    let objects = [
        namespace("drift-odd"),
        binding,
        secret("login", json!({"password": "1"})),
        with_spec(service(), json!({"type": "NodePort"})),
    ];
    let retain = json!({"drift": {"retain": [{"kind": "Secret", "paths": ["/stringData/password"]}]}});
    fleet.hub.apply(&[with_spec(fleet.policy("web", &objects), retain), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let member = fleet.spoke(1);
    member.patch("secret/login", json!({"stringData": {"password": "2"}}));
    member.patch("rolebinding/view", json!({"subjects": [person("reader"), person("intruder")]}));
    entry(&fleet, 1, |it| it["paths"] == json!(["/subjects"]) && it["outcome"] == "Repaired");
    assert!(!member.kubectl("get rolebinding view -o json").contains("intruder"));
    let port = if member.get("services/web")["spec"]["ports"][0]["nodePort"] == 30001 { 30002 } else { 30001 };
    member.kubectl(&format!(r#"patch service web -p {{"spec":{{"ports":[{{"port":80,"nodePort":{port}}}]}}}}"#));
    says(&entry(&fleet, 1, |it| it["outcome"] == "Reported")["message"], "the member has kept the value");
    assert_eq!((member.get("secrets/login")["data"]["password"].as_str(), trail(&fleet).len()), (Some("Mg=="), 2));
}

#[test]
fn one_sites_hot_fix_does_not_halt_the_next_release() {
    let fleet = Scenario::with_members("drift-hot-fix", 2);
    let policy =
        |value| fleet.policy("web", &[namespace(fleet.name), config_map("first", value), config_map("web", value)]);
    fleet.hub.apply(&[
        policy("1"),
        with_spec(rollout_to("web", &["spoke1", "spoke2"]), json!({"strategy": {"maxConcurrency": 1}})),
    ]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.spoke(1).kubectl("annotate configmap web tranche.dev/pause-repair=tomorrow");
    assert_eq!(fleet.wait_for_event("PauseHasNoEnd", "neither true nor a time")["type"], "Warning");
    fleet.hub.apply(&[policy("2")]);
    assert_eq!(crate::each(&fleet.wait_for("web", 2, "Succeeded"), "state"), ["skipped", "compliant"]);
    assert_eq!(fleet.spoke(1).get("configmaps/first")["data"]["value"], "1");
    fleet.spoke(1).kubectl("annotate configmap web tranche.dev/pause-repair-");
    fleet.wait_for_status("web", |status| status["summary"]["compliant"] == 2);
}
