//! Stages, approvals, windows, dependencies, labels and offline clusters.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::{each, message, says};

fn settings(fleet: &Scenario, name: &str, value: &str) -> Value {
    let namespace = (name == "web").then(|| namespace(fleet.name));
    fleet.policy(name, &namespace.into_iter().chain([config_map(name, value)]).collect::<Vec<_>>())
}

fn values(fleet: &Scenario) -> String {
    fleet
        .members
        .iter()
        .map(|it| it.get("configmaps/web")["data"]["value"].as_str().unwrap_or("-").to_owned())
        .collect()
}

#[test]
fn each_wait_names_the_command_that_ends_it() {
    let fleet = Scenario::begin("waits");
    fleet.hub.kubectl("label fcl spoke1 spoke2 ring=early");
    let stages = json!([
        {"name": "early", "clusterSelector": {"matchLabels": {"ring": "early"}}},
        {"name": "production", "clusterSelector": {}, "maxConcurrency": "50%", "approval": "Required"},
    ]);
    let labels = json!({"onStart": {"add": {"upgrading": "true"}}, "onCompliant": {"add": {"upgraded": "true"}, "remove": ["upgrading"]}});
    let spec = json!({"strategy": {"stages": stages, "mode": "Sliding"}, "clusterLabels": labels});
    let other = resource(
        "RolloutApproval",
        "other",
        json!({"rollout": "web", "digest": "0123456789ab", "stage": "production"}),
    );
    fleet.hub.apply(&[settings(&fleet, "web", "1"), rollout("web", spec), other]);
    let status = fleet.wait_for("web", 1, "WaitingForApproval");
    says(message(&status), "RolloutApproval other is for another digest, 0123456789ab");
    says(message(&status), "tranche approve web -n waits --stage production");
    assert_eq!((values(&fleet), &status["batch"]["stage"]), ("11----".into(), &json!("early")));
    let planned = fleet.tranche_with("plan -f -", &[settings(&fleet, "web", "9")]).ok();
    assert!(planned.contains("Batch 3 (stage production, needs approval): spoke3, spoke4"), "{planned}");

    fleet.tranche("pause web").ok();
    fleet.tranche("approve web --stage early").fails(2, "These do: production");
    fleet.tranche("approve web --digest 0123456789ab").fails(1, "and not 0123456789ab");
    fleet.tranche("approve web --stage production").ok();
    says(message(&fleet.wait_for("web", 1, "Suspended")), "tranche resume web -n waits");
    assert_eq!(values(&fleet), "11----");
    fleet.tranche("resume web").ok();
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(fleet.hub.kubectl("get fcl -l upgraded,!upgrading -o name").lines().count(), 6);

    // Half a day from now, by the clusters' own clocks.
    let hour = (jiff::Timestamp::now().as_second() / 3600 + 9 + 12) % 24;
    let window = json!({"schedule": format!("0 {hour} * * *"), "duration": "1h"});
    (1..=6).for_each(|n| fleet.hub.patch(&format!("fcl/spoke{n}"), json!({"spec": {"timeZone": "Asia/Tokyo"}})));
    fleet.hub.patch("cgr/web", json!({"spec": {"windows": [window], "strategy": {"soak": "1h"}}}));
    fleet.hub.apply(&[settings(&fleet, "web", "2")]);
    says(message(&fleet.wait_for("web", 2, "WaitingForWindow")), &format!("T{:02}:00:00Z", (hour + 24 - 9) % 24));
    fleet.tranche("approve web --emergency").fails(2, "--reason");
    fleet.tranche("approve web --emergency --reason outage").ok();
    fleet.wait_for("web", 2, "WaitingForApproval");
    assert_eq!(values(&fleet), "221111");
    fleet.tranche("approve web").ok();
    fleet.wait_for("web", 2, "Succeeded");

    fleet.hub.patch("fcl/spoke4", json!({"spec": {"timeZone": "Tokyo"}}));
    says(message(&fleet.wait_for("web", 2, "InvalidSpec")), "FleetCluster spoke4: Tokyo is not a time zone");
}

#[test]
fn a_rollout_waits_for_its_dependency_to_succeed_with_its_present_inputs() {
    let fleet = Scenario::with_members("depends", 1);
    let after = |name: &str, other: &str| with_spec(rollout_to(name, &["spoke1"]), json!({"dependsOn": [other]}));
    fleet.hub.apply(&[settings(&fleet, "app", "1"), after("app", "web")]);
    says(message(&fleet.wait_for("app", 1, "WaitingForDependency")), "the rollout web to succeed: it does not exist");
    fleet.hub.apply(&[settings(&fleet, "web", "1"), after("web", "app")]);
    says(message(&fleet.wait_for("app", 1, "DependencyCycle")), "app -> web -> app");
    fleet.hub.apply(&[rollout_to("web", &["spoke1"])]);
    fleet.wait_for("app", 1, "Succeeded");

    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"settle": "1h"}}}));
    fleet.hub.apply(&[settings(&fleet, "web", "2"), settings(&fleet, "app", "2")]);
    fleet.wait_for("app", 2, "WaitingForDependency");
    assert_eq!(fleet.spoke(1).get("configmaps/app")["data"]["value"], "1");
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"settle": "0s"}}}));
    fleet.wait_for("app", 2, "Succeeded");
}

#[test]
fn a_hung_canary_and_a_dead_cluster_are_skipped_and_catch_up() {
    let fleet = Scenario::begin("offline");
    let strategy = json!({"canaries": ["spoke1"], "maxConcurrency": 2, "maxUnreachable": 2});
    fleet.hub.apply(&[settings(&fleet, "web", "1"), rollout("web", json!({"strategy": strategy}))]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.stop(4);
    fleet.spoke(1).plane.freeze().unwrap();
    fleet.hub.apply(&[settings(&fleet, "web", "2")]);
    let status = fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(each(&status, "state"), ["skipped", "compliant", "compliant", "skipped", "compliant", "compliant"]);
    assert_eq!(
        (&each(&status, "canary")[1], &each(&status, "reason")[3]),
        (&"true".to_owned(), &"Unreachable".to_owned())
    );
    says(message(&status), "Skipped while offline: spoke1, spoke4");
    fleet.heal_members();
    fleet.wait_for_status("web", |status| status["summary"]["compliant"] == 6 && status["revision"] == 2);
    assert_eq!(values(&fleet), "222222");
}

#[test]
fn a_strategy_or_an_approval_that_cannot_be_right_is_refused_at_apply() {
    let fleet = Scenario::begin("bad-strategy");
    let stages = |stages: Value| rollout("web", json!({"strategy": {"stages": stages}}));
    let approval =
        |spec: Value| resource("RolloutApproval", "a", with(json!({"rollout": "web", "digest": "0123456789ab"}), spec));
    for (resource, words) in [
        (stages(json!([{"name": "a"}, {"name": "a"}])), "a stage's name is used twice"),
        (stages(json!([{"name": "removal"}])), "not 'removal'"),
        (stages(json!([{"name": "a", "maxConcurrency": "0%"}])), "at least 1"),
        (rollout("web", json!({"strategy": {"soak": "1d"}})), "must be a duration"),
        (rollout("web", json!({"windows": [{"schedule": "0 0 * * *", "duration": "0s"}]})), "above zero"),
        (approval(json!({})), "approves nothing"),
        (approval(json!({"bypass": ["Soak"]})), "a bypass needs a reason"),
    ] {
        fleet.hub.try_apply(resource).fails(1, words);
    }
}
