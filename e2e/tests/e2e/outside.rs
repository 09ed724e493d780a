//! Acceptance runs on inputs that are not in the repository. `TRANCHE_OUTSIDE` names the folder that has them.

use std::time::Duration;

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*, tranche, webhook::*};

use crate::{
    drift::{inject_ca_bundle, rewritten_objects},
    each, is_patient, outside, says,
};

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn three_policies_on_six_clusters_driven_by_kubectl_alone() {
    let fleet = Scenario::begin("ran");
    let status =
        || serde_json::from_str::<Value>(&fleet.hub.kubectl("get cgr du-config -o json")).unwrap()["status"].take();
    let apply = || fleet.hub.kubectl_with(&["apply", "-f", &outside("examples/three-policies.yaml")], "").ok();
    let start_again = || {
        fleet.hub.patch("cgr/du-config", json!({"spec": {"deletionPolicy": "Delete"}}));
        fleet.hub.kubectl("delete cgr du-config --timeout=60s");
    };

    fleet.cordon(3);
    let before = fleet.member_writes();
    apply();
    fleet.hub.kubectl("wait --for=condition=Stalled cgr/du-config --timeout=90s");
    let halted = status();
    assert_eq!([&halted["phase"], &halted["conditions"][0]["reason"]], ["Halted", "TooManyFailures"]);
    assert_eq!(
        each(&halted, "state"),
        ["compliant", "compliant", "timedOut", "notApplied", "notApplied", "notApplied"]
    );
    let policies = halted["clusters"][0]["policies"].as_array().unwrap().iter().map(|policy| &policy["state"]);
    assert_eq!(policies.collect::<Vec<_>>(), ["compliant", "timedOut", "notApplied"]);
    says(&halted["clusters"][0]["message"], "Deployment ran/tuner");
    assert_eq!(fleet.member_writes()[3..], before[3..]);
    assert!(!fleet.spoke(3).has("services/tuner"));

    fleet.hub.patch("cgr/du-config", json!({"spec": {"strategy": {"maxFailures": 1}}}));
    fleet.hub.kubectl("wait --for=condition=Ready cgr/du-config --timeout=90s");
    assert_eq!(status()["conditions"][0]["reason"], "SucceededWithFailures");

    start_again();
    fleet.heal_members();
    apply();
    fleet.hub.kubectl("wait --for=condition=Ready cgr/du-config --timeout=90s");
    // `kubectl wait` returned no earlier than the end: the last policy is on the last cluster.
    assert!(fleet.spoke(6).has("services/tuner"));
    let done = status();
    assert_eq!(each(&done, "batch"), ["1", "2", "2", "3", "3", "4"]);
    assert_eq!([&done["phase"], &done["readiness"]["state"]], ["Succeeded", "Ready"]);
    assert_eq!(done["summary"]["compliant"], 6);
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn argo_cd_is_packed_applied_and_then_left_alone() {
    let fleet = Scenario::begin("argocd");
    let (manifest, ns) = (outside("cases/argo-cd-install.yaml.gz"), namespace("argocd").to_string());
    fleet.hub.try_apply(tranche(&["pack", "argo", "--target-namespace", "argocd", "-f", &manifest, "-"], ns).ok()).ok();
    fleet.spoke(1).apply(&[namespace("argocd")]);
    let _webhook = Webhook::install(fleet.spoke(1), mirror_and_inject);
    let rollout = with_spec(rollout_to("argo", &["spoke1", "spoke2"]), json!({"policies": ["argo", "traps"]}));
    fleet.hub.apply(&[fleet.policy("traps", &rewritten_objects("argocd")), rollout]);
    assert_eq!(each(&fleet.wait_for("argo", 1, "Succeeded"), "state"), ["compliant"; 2]);
    fleet.hub.wait_for("events?fieldSelector=reason=Succeeded", |list| list["items"][2].is_object());
    assert_eq!(fleet.spoke(2).get("deployments")["items"].as_array().unwrap().len(), 7);

    let writes = || (fleet.hub.operator_writes().len(), fleet.member_writes());
    let before = writes();
    inject_ca_bundle(&fleet);
    // What is tested is that nothing happens, so there is no condition to wait for.
    std::thread::sleep(Duration::from_secs(if is_patient() { 300 } else { 45 }));
    assert_eq!((writes(), fleet.tranche("drift argo -o json").ok().trim()), (before, "[]"));
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn the_logger_example_does_all_that_its_header_says() {
    let fleet = Scenario::begin("logs");
    for number in 1..=5 {
        let labels = json!({"provider": "aws", "size": if number > 3 { "small" } else { "large" }});
        fleet.hub.apply(&[cluster(&format!("n{number}"), labels, json!({"name": format!("spoke{number}")}))]);
    }
    let example = std::fs::read_to_string(outside("examples/logger.yaml")).unwrap();
    let args = |number| {
        fleet.spoke(number).get("deployments/logger")["spec"]["template"]["spec"]["containers"][0]["args"].to_string()
    };
    fleet.hub.try_apply(&example).ok();
    fleet.hub.kubectl("wait --for=condition=Ready cgr,fpol,fov --all --timeout=90s");
    fleet.wait_for("logger", 1, "Succeeded");
    assert_eq!(fleet.spoke(1).get("configmaps/logger")["data"]["greeting"], "hello from n1");
    assert!(args(2).contains("--verbose") && args(2).contains("$(HOSTNAME)") && !args(3).contains("--verbose"));

    let before = fleet.member_writes();
    fleet.hub.kubectl("delete fov verbose");
    assert_eq!(fleet.wait_for("logger", 2, "Succeeded")["history"][0]["cause"], "FleetOverride verbose deleted");
    assert_eq!((fleet.writes_since(&before), args(2).contains("--verbose")), (vec![0, 1, 0, 0, 0, 0], false));

    let small_sites = example.split("---\n").find(|document| document.contains("name: small-sites")).unwrap();
    fleet.hub.try_apply(small_sites.replace("value: 1}", "value: -1}")).ok();
    let status = fleet.wait_for_status("logger", |status| status["summary"]["failed"] == 2);
    let own = fleet.hub.wait_for("fleetoverrides/small-sites", |it| it["status"]["failures"][0]["count"] == 2);
    assert_eq!(own["status"]["failures"], status["failures"]);
    let failure = &status["failures"][0];
    assert_eq!(
        [&failure["reason"], &failure["override"], &failure["clusters"]],
        [&json!("OverrideFailed"), &json!("small-sites"), &json!(["n4", "n5"])]
    );
    says(&failure["message"], "Deployment logs/logger: spec.replicas");
    assert_eq!(status["readiness"]["ready"], 5);
    assert!(fleet.tranche("describe override/small-sites").ok().contains("n4, n5: OverrideFailed"));
    fleet.hub.try_apply(small_sites).ok();
    fleet.wait_for("logger", 4, "Succeeded");

    fleet.hub.kubectl("label fcl n3 provider=gcp --overwrite");
    fleet.wait_for_status("logger", |status| status["phase"] == "Succeeded" && status["summary"]["total"] == 4);
    assert!(!fleet.spoke(3).has("deployments/logger") && !fleet.spoke(3).has("configmaps/logger"));
    fleet.spoke(3).kubectl("get namespace logs");
}

/// The documents of one of the reported faults. They are steps, and not one apply.
fn steps(fleet: &Scenario, case: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(outside(&format!("cases/faults/{case}.yaml"))).unwrap();
    let placed = |document: Value| match document["kind"].as_str() {
        Some("FleetPolicy") => with_spec(document, json!({"targetNamespace": fleet.name})),
        Some("ClusterGroupRollout") => {
            with_spec(document, json!({"clusterSelector": null, "clusters": ["spoke1"], "deletionPolicy": "Delete"}))
        }
        _ => document,
    };
    text.split("\n---\n").skip(1).map(crate::yaml).map(placed).collect()
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn the_faults_that_other_tools_users_have_reported_do_not_happen() {
    let fleet = Scenario::begin("reported");
    let member = fleet.spoke(1);
    member.apply(&[namespace(fleet.name)]);
    let replay = |steps: &[Value], phase: &str| {
        let [rollout, first, second] = steps else { panic!("{steps:?}") };
        fleet.hub.apply(&[first.clone(), rollout.clone()]);
        fleet.wait_for("r", 1, "Succeeded");
        fleet.hub.apply(std::slice::from_ref(second));
        fleet.wait_for_status("r", |status| status["revision"] == 2 && status["phase"] == phase);
    };
    let clear = || fleet.hub.kubectl("delete cgr r --timeout=60s");
    for case in ["recreate-strategy", "webhook-blocks-rollback"] {
        replay(&steps(&fleet, case), "RolledBack");
        assert_eq!(fleet.tags()[0], "1", "{case}");
        clear();
    }
    replay(&steps(&fleet, "rename-nodeport"), "Succeeded");
    clear();
    let mut replicas = steps(&fleet, "replicas-to-one");
    member.kubectl_with(&["create", "--field-manager=helm", "-f", "-"], replicas.remove(1).to_string()).ok();
    replay(&replicas, "Succeeded");
    for name in ["dropped", "retained", "adopted"] {
        assert_eq!(member.get(&format!("deployments/{name}"))["spec"]["replicas"], 6, "{name}");
    }
    let idle = with_spec(rollout_to("idle", &["spoke1"]), json!({"policies": ["claim", "job"]}));
    fleet.hub.apply(&[steps(&fleet, "idle-by-design"), vec![idle]].concat());
    fleet.wait_for("idle", 1, "Succeeded");
    let planned = fleet.tranche_with("plan -f -", &steps(&fleet, "duplicate-keys")).ok();
    assert_eq!(planned.matches("server-side apply refuses").count(), 2, "{planned}");
}
