//! Bad input is named, deletes nothing, and disturbs no other rollout.

mod stored;

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::{message, says};

#[test]
fn what_the_schema_can_tell_is_refused_at_apply() {
    let fleet = Scenario::begin("schema");
    let strategy = |strategy: Value| rollout("bad", json!({"strategy": strategy}));
    let policy = |spec: Value| resource("FleetPolicy", "bad", spec);
    let no_values = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
    for (object, words) in [
        (strategy(json!({"maxConcurrency": 0})), "must be a count of at least 1"),
        (strategy(json!({"maxConcurrency": "0%"})), "must be a count of at least 1"),
        (strategy(json!({"maxFailures": "150%"})), "must be a count of at least 0"),
        (strategy(json!({"batchTimeout": "1d"})), "such as 90s or 1h30m"),
        (strategy(json!({"timeout": "0s"})), "must be a duration above zero"),
        (strategy(json!({"settle": "-5s"})), "such as 90s or 1h30m"),
        (strategy(json!({"maxConcurency": 2})), "unknown field \"spec.strategy.maxConcurency\""),
        (strategy(json!({"canarySelector": no_values})), "In and NotIn need values"),
        (
            with(rollout_to("bad", &["spoke1"]), json!({"spec": {"strategy": {"canaries": ["spoke2"]}}})),
            "a canary is not selected",
        ),
        (rollout("bad", json!({"clusterSelector": null})), "selects no clusters"),
        (rollout("bad", json!({"policies": ["a", "a"]})), "a policy is listed twice"),
        (rollout(&"a".repeat(64), json!({"policies": ["a"]})), "63"),
        (
            policy(json!({"manifests": [{"apiVersion": "v1", "metadata": {"name": "a"}}]})),
            "manifests[0].kind: Required value",
        ),
        (
            policy(json!({"manifests": [{"apiVersion": "v1", "kind": "Pod", "metadata": {}}]})),
            "metadata.name: Required value",
        ),
        (policy(json!({"manifestsFrom": [{}]})), "exactly one of configMapRef and secretRef"),
        (policy(json!({"manifestsFrom": [{"configMapRef": {"name": "a/b"}}]})), "configMapRef.name: Invalid value"),
        (policy(json!({"manifestsFrom": [{"secretRef": {"name": ".."}}]})), "secretRef.name: Invalid value"),
        (cluster("bad", json!({}), json!({"name": "a/b"})), "kubeconfigSecretRef.name: Invalid value"),
        (
            with_spec(
                cluster("bad", json!({}), json!({"name": "a"})),
                json!({"variablesFrom": [{"secretRef": {"name": "a/b"}}]}),
            ),
            "secretRef.name: Invalid value",
        ),
        (
            resource("FleetCluster", "bad", json!({"openClusterManagement": {"clusterName": "a/b"}})),
            "clusterName: Invalid value",
        ),
    ] {
        fleet.hub.try_apply(object).fails(1, words);
    }
}

#[test]
fn bad_inputs_halt_with_their_cause_and_change_no_member() {
    let fleet = Scenario::begin("inputs");
    let (good, plan) = (fleet.web("1"), rollout("web", json!({"strategy": {"maxConcurrency": 6}})));
    let sources = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "source"},
        "data": {"nameless": "apiVersion: v1\nkind: Pod\n", "torn": "a: b\nc: [d\n", "empty": "# nothing\n"}});
    fleet.hub.apply(&[good.clone(), plan.clone(), sources]);
    fleet.wait_for("web", 1, "Succeeded");
    let before = fleet.member_writes();

    let from = |source: Value| with(good.clone(), json!({"spec": {"manifestsFrom": [source]}}));
    let key = |key: &str| from(json!({"configMapRef": {"name": "source", "key": key}}));
    let spec = |spec: Value| with(plan.clone(), json!({"spec": spec}));
    for (object, reason, words) in [
        (spec(json!({"policies": ["web", "nope"]})), "PolicyNotFound", "FleetPolicy nope is not found"),
        (spec(json!({"clusters": ["nope"]})), "ClusterNotFound", "FleetCluster nope is not found"),
        (
            spec(json!({"clusterSelector": {"matchLabels": {"du": "no"}}})),
            "NoClustersSelected",
            "matches the selector du=no",
        ),
        (spec(json!({"strategy": {"canaries": ["nope"]}})), "ClusterNotFound", "strategy.canaries"),
        (from(json!({"secretRef": {"name": "nope"}})), "InvalidSpec", "FleetPolicy web: Secret nope is not found"),
        (key("nope"), "InvalidSpec", "ConfigMap source has no key nope"),
        (key("nameless"), "InvalidSpec", "key nameless, line 1: it has no metadata.name"),
        (key("torn"), "InvalidSpec", "ConfigMap source, key torn: line "),
        (key("empty"), "InvalidSpec", "ConfigMap source has no manifests"),
        (fleet.policy("web", &[]), "InvalidSpec", "it has no manifests"),
        (
            fleet.policy("web", &[config_map("a", "1"), config_map("a", "2")]),
            "InvalidSpec",
            "ConfigMap a is listed twice",
        ),
    ] {
        fleet.hub.apply(&[object]);
        let status = fleet.wait_for("web", 1, reason);
        assert_eq!(status["phase"], "Halted");
        says(message(&status), words);
        fleet.hub.apply(&[good.clone(), plan.clone()]);
        fleet.wait_for("web", 1, "Succeeded");
    }
    assert_eq!(fleet.member_writes(), before);
}

#[test]
fn what_a_member_refuses_fails_at_once_and_deletes_nothing() {
    let fleet = Scenario::with_members("refused", 1);
    let bystander = fleet.policy("other", &[namespace("refused")]);
    let policy = |objects: &[Value]| fleet.policy("web", objects);
    fleet.hub.apply(&[bystander, rollout_to("other", &["spoke1"])]);
    fleet.wait_for("other", 1, "Succeeded");
    fleet.hub.apply(&[policy(&[deployment("web", "1"), config_map("old", "1")]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");

    let changed = |patch: Value| with(deployment("web", "1"), patch);
    let labels = json!({"matchLabels": {"tier": "a"}});
    let relabelled = json!({"spec": {"selector": labels, "template": {"metadata": {"labels": {"tier": "a"}}}}});
    for (revision, (object, words)) in (2..).zip([
        (changed(json!({"spec": {"replicas": -1}})), "Deployment refused/web: spec.replicas: Invalid value: -1"),
        (changed(json!({"spec": {"replica": 1}})), ".spec.replica: field not declared in schema"),
        (changed(relabelled), "field is immutable"),
        (changed(json!({"kind": "Deploymnet"})), "Deploymnet web: the member does not serve this kind in apps/v1"),
        (changed(json!({"metadata": {"namespace": "nowhere"}})), "namespaces \"nowhere\" not found"),
    ]) {
        fleet.hub.apply(&[policy(&[object])]);
        let cluster = fleet.wait_for("web", revision, "TooManyFailures")["clusters"][0].take();
        // The first three are edits of a Deployment that goes on serving. The last two could not be made at all.
        let readiness = if revision <= 4 { "Ready" } else { "NotReady" };
        assert_eq!([&cluster["state"], &cluster["reason"], &cluster["readiness"]], ["failed", "Rejected", readiness]);
        says(&cluster["message"], words);
    }
    assert!(fleet.spoke(1).has("configmaps/old") && fleet.spoke(1).has("deployments/web"));
    fleet.wait_for("other", 1, "Succeeded");
}

#[test]
fn an_object_in_two_policies_fails_before_any_write() {
    let fleet = Scenario::dialled("twice", 6);
    let before = fleet.member_writes();
    let plan = with(rollout_to("web", &["spoke1"]), json!({"spec": {"policies": ["web", "twin"]}}));
    let twin = with(fleet.policy("twin", &[namespace("twice")]), json!({"spec": {"targetNamespace": "other"}}));
    fleet.hub.apply(&[fleet.web("1"), twin, plan]);
    let status = fleet.wait_for("web", 1, "TooManyFailures");
    says(message(&status), "Namespace twice is listed twice: in policy web, and in policy twin");
    assert_eq!((&status["failures"][0]["reason"], fleet.member_writes()), (&json!("RenderFailed"), before));
}

fn kubeconfig_with(fleet: &Scenario, user: Value) -> Value {
    let mut kubeconfig: Value =
        serde_json::from_slice(&std::fs::read(fleet.spoke(1).plane.operator_kubeconfig()).unwrap()).unwrap();
    kubeconfig["users"][0]["user"] = user;
    secret("odd", json!({"value": kubeconfig.to_string()}))
}

#[test]
fn a_bad_kubeconfig_is_named_and_runs_nothing_unless_allowed() {
    let mut fleet = Scenario::dialled("kubeconfig", 1);
    let admin: Value =
        serde_json::from_slice(&std::fs::read(fleet.spoke(1).plane.operator_kubeconfig()).unwrap()).unwrap();
    let folder = fleet.hub.plane.kubeconfig().parent().unwrap();
    let (plugin, ran) = (folder.join("plugin"), folder.join("plugin.ran"));
    let api_version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": admin["users"][0]["user"]});
    std::fs::write(&plugin, format!("#!/bin/sh\n: > \"$0.ran\"\necho '{credential}'\n")).unwrap();
    std::fs::set_permissions(&plugin, std::fs::Permissions::from_mode(0o700)).unwrap();

    fleet.hub.apply(&[cluster("odd", json!({}), json!({"name": "odd"})), fleet.web("1"), rollout_to("web", &["odd"])]);
    let exec = json!({"exec": {"apiVersion": api_version, "command": plugin}});
    for (secret, reason, words) in [
        (None, "SecretNotFound", "Secret odd, for the kubeconfig, is not found"),
        (Some(secret("odd", json!({"other": "x"}))), "SecretNotFound", "has no key kubeconfig or value or value.yaml"),
        (Some(secret("odd", json!({"value": "{{"}))), "InvalidKubeconfig", "cannot be parsed"),
        (Some(kubeconfig_with(&fleet, json!({"tokenFile": ran}))), "InvalidKubeconfig", "tokenFile is a file path"),
        (Some(kubeconfig_with(&fleet, json!({"token": "wrong"}))), "Unauthorized", "does not accept the credentials"),
        (Some(kubeconfig_with(&fleet, exec)), "InvalidKubeconfig", "--allow-exec"),
    ] {
        secret.inspect(|secret| fleet.hub.apply(std::slice::from_ref(secret)));
        let cluster = fleet.hub.wait_for("fleetclusters/odd", |it| message(&it["status"]).to_string().contains(words));
        assert_eq!(cluster["status"]["conditions"][0]["reason"], reason);
        fleet.wait_for_status("web", |status| {
            status["phase"] == "Halted" && message(status).to_string().contains(words)
        });
    }
    assert!(!ran.exists());

    fleet.restart_operator(&["--allow-exec", plugin.to_str().unwrap()]);
    fleet.wait_for("web", 1, "Succeeded");
    assert!(ran.exists());
}

#[test]
fn credentials_for_one_namespace_work_there_and_are_forbidden_elsewhere() {
    let fleet = Scenario::with_members("narrow", 1);
    let member = fleet.spoke(1);
    member.apply(&[namespace("narrow")]);
    member.kubectl("create serviceaccount deployer");
    member.kubectl("create rolebinding deployer --clusterrole=edit --serviceaccount=narrow:deployer");
    let token = member.kubectl("create token deployer");
    fleet.hub.apply(&[
        kubeconfig_with(&fleet, json!({"token": token.trim()})),
        cluster("odd", json!({}), json!({"name": "odd"})),
    ]);
    fleet.hub.apply(&[fleet.policy("web", &[deployment("web", "1")]), rollout_to("web", &["odd"])]);
    fleet.wait_for("web", 1, "Succeeded");

    let elsewhere = with(deployment("web", "1"), json!({"metadata": {"namespace": "default"}}));
    fleet.hub.apply(&[fleet.policy("web", &[elsewhere])]);
    let failure = fleet.wait_for("web", 2, "TooManyFailures")["failures"][0].take();
    assert_eq!(failure["reason"], "Forbidden");
    says(&failure["message"], "cannot list resource \"deployments\"");
    assert!(member.has("deployments/web"));
}
