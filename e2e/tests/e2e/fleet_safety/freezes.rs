//! FleetFreeze.

use serde_json::json;
use tranche_e2e::manifests::*;

use super::{app, begin, message};
use crate::{each, records::as_role};

#[test]
fn one_command_stops_the_fleet_and_only_a_rollback_and_a_named_change_pass() {
    let fleet = begin("frozen", 3);
    let (freezer, editor) = (as_role(&fleet, "freezer"), as_role(&fleet, "editor"));
    fleet.hub.apply(&[app(&fleet, "web", "1"), rollout("web", json!({}))]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.cordon(1);
    fleet.hub.apply(&[app(&fleet, "web", "2")]);
    fleet.wait_for_message("web", "pods");

    editor("freeze incident --reason INC-4711").fails(1, "forbidden");
    freezer("freeze incident --reason INC-4711 --cluster spoke9").fails(1, "there is no cluster spoke9");
    freezer("freeze incident --reason INC-4711 -l no=such").fails(1, "nothing is frozen");
    let said = freezer("freeze incident --reason INC-4711").ok();
    assert!(said.contains("is Active on 3 clusters") && said.contains("web      spoke1   2"), "{said}");
    freezer("freeze incident --reason INC-4711").ok();
    freezer("freeze incident --reason other").fails(1, "with another spec");
    let before = fleet.member_writes();
    fleet.heal_members();
    let status = fleet.wait_for("web", 2, "Frozen");
    assert!(message(&status).starts_with("Frozen by FleetFreeze incident (INC-4711)"), "{status}");
    assert_eq!(
        (&status["phase"], each(&status, "state")),
        (&json!("Paused"), ["compliant", "notApplied", "notApplied"].map(String::from).into())
    );
    fleet.hub.wait_for("fleetfreezes/incident", |it| {
        it["status"]["holding"] == json!(["web"]) && it["status"]["underWay"] == 0
    });
    assert!(fleet.tranche("describe ffz/incident").ok().contains("Holding: web"));
    let metrics = fleet.operator.get("/metrics").unwrap();
    assert!(metrics.contains(r#"tranche_rollout_held_since_timestamp_seconds{kind="FleetFreeze",name="incident""#));
    fleet.tranche("approve web --emergency --reason please").ok();
    fleet.wait_for_event("Bypassed", "please");
    assert_eq!(fleet.writes_since(&before), [0; 3]);
    fleet.tranche("rollback web --wait").ok();
    assert_eq!(fleet.tags(), ["1"; 3]);

    let fix = [app(&fleet, "web", "3")];
    assert!(
        fleet
            .tranche_with("plan -f -", &fix)
            .ok()
            .contains("FleetFreeze incident: frozen until it is deleted: INC-4711")
    );
    fleet.hub.apply(&fix);
    let digest = fleet.wait_for("web", 3, "Frozen")["digest"].take();
    fleet.hub.patch("ffz/incident", json!({"spec": {"except": [{"rollout": "web", "digest": digest}]}}));
    fleet.wait_for("web", 3, "Succeeded");

    fleet.hub.patch("cgr/web", json!({"spec": {"deletionPolicy": "Delete"}}));
    fleet.hub.kubectl("delete cgr web --wait=false");
    fleet.hub.wait_for("clustergrouprollouts/web", |it| message(&it["status"]).contains("Frozen by"));
    assert_eq!(fleet.tags(), ["3"; 3]);
    freezer("unfreeze other").fails(1, "It has: incident");
    freezer("unfreeze incident").ok();
    fleet.hub.kubectl("wait cgr/web --for=delete --timeout=60s");
}

#[test]
fn a_skipped_site_keeps_its_drift_and_catches_up_after_its_dependency() {
    let fleet = begin("frozen-site", 2);
    let both = |tag| [app(&fleet, "dns", tag), app(&fleet, "web", tag)];
    fleet.hub.apply(&[both("1"), [rollout("dns", json!({})), rollout("web", json!({"dependsOn": ["dns"]}))]].concat());
    fleet.wait_for("web", 1, "Succeeded");
    let site = json!({"reason": "refit", "clusters": ["spoke1"], "effect": "Skip", "repairs": "Stop", "except": [{"rollout": "web"}]});
    fleet.hub.apply(&[resource("FleetFreeze", "site", site)]);
    fleet.wait_for_event("Active", "It freezes 1 cluster");
    let written = || {
        let writes = fleet.spoke(1).operator_writes().into_iter().filter(|write| write.resource == "deployments");
        Vec::from_iter(writes.skip(2).map(|write| write.name))
    };
    fleet.spoke(1).kubectl("set image deployment/dns dns=registry.example.com/dns:edited");
    fleet.hub.wait_for("rollouttargets/dns.spoke1", |it| it["status"]["drift"][0]["outcome"] == "Paused");
    fleet.hub.apply(&both("2"));
    let status = fleet.wait_for("web", 2, "Succeeded");
    assert!(message(&status).ends_with("Skipped while frozen: spoke1."), "{status}");
    assert_eq!(written(), [""; 0]);

    fleet
        .hub
        .patch("ffz/site", json!({"spec": {"until": jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2)}}));
    fleet.wait_for_status("web", |status| status["summary"]["compliant"] == 2);
    let order = written();
    assert!(
        order.is_sorted() && order.contains(&"dns".to_owned()) && order.ends_with(&["web".to_owned()]),
        "{order:?}"
    );
    assert_eq!(fleet.hub.get("fleetfreezes/site")["status"]["phase"], "Ended");

    for (kind, spec, fault) in [
        ("FleetFreeze", json!({"reason": "none"}), "freezes no clusters"),
        (
            "FleetFreeze",
            json!({"reason": "a", "clusters": ["a"], "from": "2027-02-01T00:00:00Z", "until": "2027-01-01T00:00:00Z"}),
            "later than from",
        ),
        ("FleetBudget", json!({"per": "region"}), "limits nothing"),
        ("FleetBudget", json!({"maxDisrupted": 0}), "at least 1"),
        (
            "ClusterGroupRollout",
            json!({"clusters": ["a"], "policies": ["a"], "promoteFrom": {"rollout": "a"}}),
            "either policies or promoteFrom",
        ),
    ] {
        fleet.hub.try_apply(resource(kind, "wrong", spec)).fails(1, fault);
    }
}
