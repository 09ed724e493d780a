//! `onNewRevision: Finish`, `tranche supersede` and `promoteFrom`.

use serde_json::json;
use tranche_e2e::manifests::*;

use super::{app, begin, message};

#[test]
fn a_run_finishes_before_the_newest_change_unless_it_is_superseded() {
    let fleet = begin("finishing", 2);
    let soak = |length: &str| json!({"strategy": {"onNewRevision": "Finish", "soak": length}});
    fleet.hub.apply(&[app(&fleet, "web", "1"), rollout("web", soak("0s"))]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.apply(&[rollout("web", soak("1h")), app(&fleet, "web", "2")]);
    fleet.wait_for("web", 2, "Soaking");
    fleet.tranche("supersede web").fails(1, "no change is queued");
    let queue = |tag, revision| {
        let digest = fleet.tranche_with("plan -f - -o json", &[app(&fleet, "web", tag)]).ok();
        let planned: serde_json::Value = serde_json::from_str(&digest).unwrap();
        fleet.hub.apply(&[app(&fleet, "web", tag)]);
        let status =
            fleet.wait_for_status("web", |status| status["queued"]["digest"] == planned["rollouts"][0]["digest"]);
        assert_eq!(
            (&status["revision"], &status["queued"]["cause"]),
            (&json!(revision), &json!("FleetPolicy web changed"))
        );
    };
    queue("3", 2);
    fleet.tranche("supersede web").ok();
    fleet.wait_for("web", 3, "Soaking");
    queue("4", 3);
    queue("5", 3);
    fleet.hub.apply(&[rollout("web", soak("0s"))]);
    fleet.wait_for("web", 4, "Succeeded");
    assert_eq!(fleet.tags(), ["5", "5"]);
    fleet.hub.wait_for("rolloutrecords/web.4", |record| record["status"]["completedAt"].is_string());
    let records = fleet.hub.kubectl("get rr -o jsonpath={.items[*].spec.action},{.items[*].status.outcome}");
    assert_eq!(records, "Release Release Release Release,Succeeded Superseded Succeeded Succeeded");
}

#[test]
fn production_takes_only_what_staging_has_passed_and_keeps_its_own_copy() {
    let mut fleet = begin("promoted", 2);
    let production =
        with_spec(rollout_to("web", &["spoke2"]), json!({"policies": null, "promoteFrom": {"rollout": "staging"}}));
    fleet.hub.apply(&[production]);
    let waiting = fleet.wait_for_status("web", |status| status["conditions"][0]["reason"] == "WaitingForPromotion");
    assert_eq!(waiting["phase"], "Pending");
    let staging = with_spec(rollout_to("staging", &["spoke1"]), json!({"policies": ["web"]}));
    let label = override_of(
        "label",
        "Deployment",
        &["spoke2"],
        json!({"labelsOverrider": [{"operator": "add", "value": {"tier": "live"}}]}),
    );
    fleet.hub.apply(&[label, app(&fleet, "web", "1"), staging]);
    fleet.tranche("status web --watch --timeout 60s").ok();
    assert_eq!(fleet.spoke(2).get("deployments/web")["metadata"]["labels"]["tier"], "live");
    fleet.hub.wait_for("fleetpolicies/web", |it| it["status"]["rollouts"][1]["phase"] == "Succeeded");

    fleet.cordon(1);
    let change = [app(&fleet, "web", "2")];
    assert!(fleet.tranche_with("plan -f -", &change).ok().contains("once the rollout staging has succeeded with it"));
    fleet.hub.apply(&change);
    fleet.wait_for("staging", 2, "Progressing");
    fleet.restart_operator(&[]);
    fleet.hub.apply(&[app(&fleet, "web", "3")]);
    fleet.wait_for("staging", 3, "Progressing");
    fleet.heal_members();
    fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(fleet.tags(), ["3", "3"]);
    fleet.tranche("rollback staging --wait").ok();
    fleet.wait_for("web", 3, "Succeeded");
    assert_eq!(fleet.tags(), ["1", "1"]);

    fleet.hub.kubectl("delete cgr/staging fleetpolicy/web fleetoverride/label");
    fleet.restart_operator(&[]);
    let kept = fleet.wait_for_status("web", |status| message(status).contains("staging of promoteFrom does not exist"));
    assert_eq!((&kept["phase"], &kept["revision"]), (&json!("Succeeded"), &json!(3)));
    fleet.spoke(2).kubectl("set image deployment/web web=registry.example.com/web:edited");
    fleet.spoke(2).wait_for("deployments/web", |_| fleet.tags() == ["1", "1"]);
}
