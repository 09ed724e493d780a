//! Gates that run on the member, under the real Job controller.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, charts, eventually, manifests::*};

use crate::{each, message, says};

/// The gate `smoke`, whose Job has this image.
pub fn smoke(namespace: &str, image: &str) -> Value {
    let spec = json!({"template": {"spec": {"containers": [{"name": "test", "image": image}]}}});
    json!({"name": "smoke", "job": {"namespace": namespace, "spec": spec}, "interval": "100ms"})
}

/// Waits until a member has this many of a kind.
#[track_caller]
pub fn wait_for_count(member: &Cluster, plural: &str, count: usize) -> Vec<Value> {
    member.wait_for(plural, |list| list["items"].as_array().unwrap().len() == count)["items"]
        .as_array()
        .unwrap()
        .clone()
}

pub fn jobs_created(member: &Cluster) -> Vec<String> {
    let writes = member.operator_writes().into_iter();
    writes.filter(|write| write.verb == "create" && write.resource == "jobs").map(|write| write.name).collect()
}

#[test]
fn a_job_decides_and_one_that_cannot_run_rolls_nothing_back() {
    let mut fleet = Scenario::with_members("job-gates", 2);
    let set_test =
        |fleet: &Scenario, tag: &str| fleet.hub.patch("fcl/spoke2", json!({"spec": {"variables": {"test": tag}}}));
    let policy = |fleet: &Scenario, value| fleet.policy("web", &[namespace(fleet.name), config_map("web", value)]);
    let gate = smoke(fleet.name, "registry.example/smoke:$(cluster.variables.test|default:1)");
    let mirror = json!({"overriders": {"imageMirror": [{"from": "registry.example", "to": "mirror.example"}]}});
    let spec = json!({"gates": [gate], "strategy": {"maxConcurrency": 1}});
    set_test(&fleet, "crash");
    fleet.hub.apply(&[policy(&fleet, "1"), resource("FleetOverride", "mirror", mirror), rollout("web", spec)]);
    let status = fleet.wait_for("web", 1, "TooManyFailures");
    assert_eq!(each(&status, "reason"), ["null", "GateFailed"]);
    says(
        message(&status),
        "spoke2: gate smoke: exit code 1. On the cluster: kubectl -n job-gates logs -l tranche.dev/gate=web-smoke",
    );
    wait_for_count(fleet.spoke(1), "jobs", 0);
    let pod = wait_for_count(fleet.spoke(2), "pods?labelSelector=tranche.dev/gate=web-smoke", 1).remove(0);
    assert_eq!(pod["spec"]["containers"][0]["image"], "mirror.example/smoke:crash");
    let shown = fleet.tranche("status web").ok();
    assert!(shown.contains("smoke Pass (exit code 0)") && shown.contains("smoke Fail (exit code 1)"), "{shown}");
    assert!(fleet.tranche("describe cluster/spoke1").ok().contains("Gate smoke: Pass, exit code 0"));

    // Only a retry asks again, and only where the gate has failed.
    fleet.restart_operator(&[]);
    fleet.tranche("retry web").ok();
    eventually(|| Some(jobs_created(fleet.spoke(2))).filter(|all| all.len() == 2).ok_or("no second Job".into()));
    fleet.wait_for("web", 1, "TooManyFailures");
    wait_for_count(fleet.spoke(2), "jobs", 1);
    fleet.hub.patch(
        "cgr/web",
        json!({"spec": {"gates": [smoke(fleet.name, "smoke:1")], "strategy": {"onFailure": "Rollback"}}}),
    );
    fleet.wait_for("web", 1, "Succeeded");
    wait_for_count(fleet.spoke(2), "jobs", 0);
    assert_eq!([1, 2].map(|number| jobs_created(fleet.spoke(number)).len()), [1, 3]);

    let halts_with = |gate: Value, words: &str| {
        fleet.hub.patch("cgr/web", json!({"spec": {"gates": [gate]}}));
        fleet.hub.apply(&[policy(&fleet, "2")]);
        let says_so = |status: &Value| message(status).as_str().unwrap().contains(words);
        let status =
            fleet.wait_for_status("web", |it| it["conditions"][0]["reason"] == "GateInconclusive" && says_so(it));
        assert_eq!(
            (&status["phase"], &fleet.spoke(1).get("configmaps/web")["data"]["value"]),
            (&json!("Halted"), &json!("2"))
        );
    };
    halts_with(smoke(fleet.name, "smoke:broken"), "gate smoke could not run: its image smoke:broken cannot be pulled");
    assert_eq!(jobs_created(fleet.spoke(1)).len(), 4);
    wait_for_count(fleet.spoke(1), "jobs", 0);
    halts_with(with(smoke(fleet.name, "smoke:1"), json!({"job": {"spec": {"backofLimit": 1}}})), "backofLimit");
    fleet.cordon(1);
    halts_with(smoke(fleet.name, "smoke:2"), "its pod cannot be scheduled");
    fleet.heal_members();

    // No kubelet runs this Job's pod, so the test says how it goes.
    let unattended =
        with(smoke(fleet.name, "smoke:1"), json!({"job": {"spec": {"template": {"spec": {"nodeName": "far"}}}}}));
    fleet.hub.patch("cgr/web", json!({"spec": {"gates": [unattended]}}));
    let next_pod = |not: &str| {
        let find = |list: &Value| {
            list["items"].as_array()?.iter().map(|it| it["metadata"]["name"].clone()).find(|it| it != not)
        };
        let pods = fleet.spoke(1).wait_for("pods?fieldSelector=spec.nodeName=far", |list| find(list).is_some());
        find(&pods).unwrap().as_str().unwrap().to_owned()
    };
    let end = |pod: &str, reason: Value| {
        let exit = json!({"terminated": {"exitCode": 3, "message": "no <b>orders</b>"}});
        let container = json!({"name": "test", "image": "smoke:1", "imageID": "", "ready": false, "restartCount": 0, "state": exit});
        let status = json!({"status": {"phase": "Failed", "reason": reason, "containerStatuses": [container]}});
        fleet.spoke(1).try_call("MERGE", &format!("pods/{pod}/status"), &status).unwrap();
    };
    let first = next_pod("");
    fleet.hub.apply(&[fleet.policy("logs", &[config_map("logs", "1")]), rollout_to("logs", &["spoke1"])]);
    fleet.wait_for("logs", 1, "Succeeded");
    end(&first, json!("Evicted"));
    end(&next_pod(&first), Value::Null);
    let status = fleet.wait_for_status("web", |it| it["phase"] == "RolledBack");
    says(&status["failures"][0]["message"], "gate smoke: exit code 3: no <b>orders</b>");
    wait_for_count(fleet.spoke(1), "jobs", 1);
    fleet.hub.kubectl("delete cgr web");
    assert_eq!(fleet.spoke(1).get("jobs")["items"], json!([]));
}

const TESTS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: script, annotations: {helm.sh/hook: test}}
---
apiVersion: v1
kind: Pod
metadata: {name: "first-{{ randAlpha 5 | lower }}", annotations: {helm.sh/hook: test-success, helm.sh/hook-weight: "-1"}}
spec: {restartPolicy: Never, containers: [{name: test, image: "smoke:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: connection, annotations: {helm.sh/hook: test}}
spec: {restartPolicy: Never, containers: [{name: test, image: "smoke:{{ .Values.test }}"}]}
"#;

#[test]
fn a_charts_own_tests_run_in_helms_order_with_the_clusters_values() {
    let mut fleet = Scenario::with_members("helm-tests", 2);
    let chart = charts::in_config_map("chart", &charts::web_with("1.0.0", &[("tests/all.yaml", TESTS)]));
    let helm = json!({"chart": {"configMapRef": {"name": "chart"}}, "values": {"test": "1"}});
    let gated = |policy: &str| rollout("web", json!({"gates": [{"name": "chart", "helmTests": {"policy": policy}}]}));
    let failing = charts::override_on("failing", &["spoke2"], json!({"values": {"test": "crash"}}));
    fleet.hub.apply(&[chart, charts::policy("web", fleet.name, helm), failing, gated("shop")]);
    says(message(&fleet.wait_for("web", 0, "InvalidSpec")), "names the policy shop");
    fleet.hub.apply(&[gated("web")]);
    let status = fleet.wait_for("web", 1, "TooManyFailures");
    says(
        message(&status),
        "spoke2: gate chart: Pod helm-tests/connection: exit code 1. On the cluster: kubectl -n helm-tests logs connection",
    );
    let passed = fleet.wait_for_status("web", |it| it["clusters"][1]["gates"][0]["result"] == "Pass");
    says(&passed["clusters"][1]["gates"][0]["message"], "passed");
    let created = fleet.spoke(1).operator_writes().into_iter().filter(|it| it.verb == "create").map(|it| it.name);
    let order: Vec<_> = created
        .filter_map(|name| ["first", "script", "connection"].into_iter().find(|it| name.starts_with(it)))
        .collect();
    assert_eq!(order, ["first", "script", "connection"]);

    // The tests are in the stored render.
    fleet.restart_operator(&[]);
    fleet.hub.kubectl("delete fleetoverride failing");
    fleet.wait_for("web", 2, "Succeeded");
    for plural in ["pods", "configmaps"] {
        fleet
            .members
            .iter()
            .for_each(|it| drop(wait_for_count(it, &format!("{plural}?labelSelector=tranche.dev/gate"), 0)));
    }
}

#[test]
fn a_job_runs_as_the_rollouts_account_and_a_misspelt_namespace_leaves_no_trace() {
    let fleet = Scenario::with_members("gate-account", 1);
    let member = fleet.spoke(1);
    member.apply(&[namespace(fleet.name)]);
    member.kubectl("create serviceaccount deployer");
    for (role, rights) in [
        ("jobs", "--verb=create,get,delete --resource=jobs"),
        ("pods", "--verb=list --resource=pods"),
        ("maps", "--verb=* --resource=configmaps"),
    ] {
        member.kubectl(&format!("create role {role} {rights}"));
        member.kubectl(&format!("create rolebinding {role} --role={role} --serviceaccount=gate-account:deployer"));
    }
    let account = json!({"namespace": fleet.name, "name": "deployer"});
    let gated = |namespace| rollout("web", json!({"serviceAccount": account, "gates": [smoke(namespace, "smoke:1")]}));
    fleet.hub.apply(&[fleet.policy("web", &[config_map("web", "1")]), gated("gate-acount")]);
    says(message(&fleet.wait_for("web", 1, "GateInconclusive")), "system:serviceaccount:gate-account:deployer");
    fleet.hub.apply(&[gated(fleet.name)]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.wait_for("rollouttargets/web.spoke1", |target| target["metadata"]["annotations"].is_null());
}
