//! Deselection, its guard, and objects that move between rollouts.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::{message, says};

#[test]
fn a_deselected_cluster_loses_its_objects_and_many_at_once_need_an_approval() {
    let fleet = Scenario::begin("deselect");
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"maxConcurrency": 6}}))]);
    let digest = fleet.wait_for("web", 1, "Succeeded")["digest"].take();
    fleet.hub.kubectl("label fcl spoke6 du-");
    fleet.hub.wait_for("rollouttargets/web.spoke6", Value::is_null);
    assert_eq!(fleet.tags(), ["1", "1", "1", "1", "1", "-"]);

    fleet.hub.apply(&[rollout_to("web", &["spoke1", "spoke2"])]);
    says(message(&fleet.wait_for("web", 1, "WaitingForApproval")), "3 deselected clusters (spoke3, spoke4, spoke5)");
    let approval = |name, digest: &Value| {
        resource("RolloutApproval", name, json!({"rollout": "web", "digest": digest, "stage": "removal"}))
    };
    let state = |name: &str, reason: &str| {
        fleet.hub.wait_for(&format!("rolloutapprovals/{name}"), |it| it["status"]["conditions"][0]["reason"] == reason)
    };
    fleet.hub.apply(&[approval("wrong", &json!("0123456789ab"))]);
    state("wrong", "OtherDigest");
    assert_eq!(fleet.tags(), ["1", "1", "1", "1", "1", "-"]);
    fleet.hub.apply(&[approval("right", &digest)]);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(
        (fleet.tags(), &state("right", "Used")["status"]["revision"]),
        (["1", "1", "-", "-", "-", "-"].map(String::from).to_vec(), &json!(1))
    );
}

#[test]
fn a_mistyped_policy_selector_deletes_nothing() {
    let fleet = Scenario::begin("mistyped");
    let web = |key: &str| {
        with_spec(
            fleet.policy("web", &[deployment("web", "1")]),
            json!({"clusterSelector": {"matchLabels": {key: "true"}}}),
        )
    };
    let plan = rollout("web", json!({"policies": ["base", "web"], "strategy": {"maxConcurrency": 6}}));
    fleet.hub.apply(&[fleet.policy("base", &[namespace("mistyped")]), web("du"), plan]);
    fleet.wait_for("web", 1, "Succeeded");
    let before = fleet.member_writes();
    fleet.hub.apply(&[web("ud")]);
    fleet.wait_for("web", 2, "WaitingForApproval");
    assert_eq!(fleet.member_writes(), before);
}

#[test]
fn an_object_is_not_deleted_for_moving_to_a_halted_rollout_or_out_of_a_policy_that_informs() {
    let fleet = Scenario::with_members("moved", 1);
    fleet.spoke(1).apply(&[namespace("moved")]);
    let maps = |names: &[&str]| names.iter().map(|name| config_map(name, "1")).collect::<Vec<_>>();
    let uids =
        || ["a", "b", "c"].map(|name| fleet.spoke(1).get(&format!("configmaps/{name}"))["metadata"]["uid"].clone());
    let listing =
        |name: &str, policies: &[&str]| with_spec(rollout_to(name, &["spoke1"]), json!({"policies": policies}));
    fleet.hub.apply(&[
        fleet.policy("old", &maps(&["a", "b", "c"])),
        fleet.policy("rest", &maps(&["d"])),
        listing("old", &["old", "rest"]),
    ]);
    fleet.wait_for("old", 1, "Succeeded");
    let before = uids();

    fleet.hub.apply(&[
        fleet.policy("new", &maps(&["a"])),
        listing("new", &["new", "mistyped"]),
        fleet.policy("old", &maps(&["b", "c"])),
    ]);
    fleet.wait_for("old", 2, "Succeeded");
    fleet.hub.apply(&[with_spec(fleet.policy("old", &maps(&["b", "c"])), json!({"remediation": "Inform"}))]);
    fleet.wait_for("old", 3, "Succeeded");
    fleet.hub.apply(&[fleet.policy("new", &maps(&["a", "b"])), listing("new", &["new"])]);
    fleet.wait_for("new", 1, "Succeeded");
    fleet.hub.apply(&[listing("old", &["rest"])]);
    fleet.wait_for("old", 4, "Succeeded");
    assert_eq!(uids(), before);
}

#[test]
fn objects_that_two_rollouts_swap_are_handed_over_whichever_goes_first() {
    let fleet = Scenario::with_members("swap", 1);
    fleet.spoke(1).apply(&[namespace("swap")]);
    let policies = |left: &str, right: &str| {
        [fleet.policy("left", &[config_map(left, "left")]), fleet.policy("right", &[config_map(right, "right")])]
    };
    let suspend =
        |name: &str, suspend: bool| fleet.hub.patch(&format!("cgr/{name}"), json!({"spec": {"suspend": suspend}}));
    let field = |pointer: &str| {
        ["a", "b"].map(|name| fleet.spoke(1).get(&format!("configmaps/{name}")).pointer(pointer).cloned())
    };
    fleet
        .hub
        .apply(&[policies("a", "b"), [rollout_to("left", &["spoke1"]), rollout_to("right", &["spoke1"])]].concat());
    for name in ["left", "right"] {
        fleet.wait_for(name, 1, "Succeeded");
        suspend(name, true);
    }
    let uids = field("/metadata/uid");
    fleet.hub.apply(&policies("b", "a"));
    suspend("left", false);
    assert_eq!(
        fleet.wait_for_message("left", "waiting for the rollout swap/right to hand it over")["state"],
        "inProgress"
    );
    suspend("right", false);
    fleet.wait_for("left", 2, "Succeeded");
    fleet.wait_for("right", 2, "Succeeded");
    assert_eq!((field("/metadata/uid"), field("/data/value")), (uids, [Some(json!("right")), Some(json!("left"))]));
}

/// A rollout by label whose every cluster needs approval, at revision 1 on `spoke1` and `spoke2`.
fn approved_production(fleet: &Scenario) -> Value {
    fleet.hub.kubectl("label fcl spoke1 spoke2 env=production");
    let selector = json!({"matchLabels": {"env": "production"}});
    let stages = json!([{"name": "production", "clusterSelector": selector, "approval": "Required"}]);
    let rollout =
        rollout("web", json!({"clusterSelector": selector, "strategy": {"stages": stages, "maxConcurrency": 2}}));
    fleet.hub.apply(&[fleet.web("1"), rollout.clone()]);
    fleet.wait_for("web", 1, "WaitingForApproval");
    fleet.tranche("approve web").ok();
    fleet.wait_for("web", 1, "Succeeded");
    rollout
}

#[test]
fn a_mistyped_label_takes_nothing_off_a_cluster_that_needs_approval() {
    let fleet = Scenario::begin("guarded");
    approved_production(&fleet);
    fleet.hub.kubectl("label fcl spoke2 env=prodution --overwrite");
    says(message(&fleet.wait_for("web", 1, "WaitingForApproval")), "(spoke2), and their stage needs approval");
    assert_eq!(fleet.tags()[1], "1");
    fleet.tranche("approve web --stage removal").ok();
    assert_eq!(fleet.wait_for_event("Removing", "spoke2")["type"], "Warning");
    fleet.spoke(2).wait_for("deployments/web", Value::is_null);
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"maxRemovals": 0}}}));
}

#[test]
fn an_approval_stays_spent_for_a_rollout_that_is_made_again() {
    let fleet = Scenario::begin("spent");
    let rollout = approved_production(&fleet);
    fleet.hub.kubectl("delete cgr web");
    fleet.hub.apply(&[rollout]);
    fleet.wait_for("web", 1, "WaitingForApproval");
    fleet.tranche("approve web").ok();
    fleet.wait_for("web", 1, "Succeeded");
}
