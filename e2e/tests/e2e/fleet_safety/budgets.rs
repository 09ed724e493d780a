//! FleetBudget.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tranche_e2e::{Operator, manifests::*, within};

use super::{app, begin, message};

const LEASE: &str = "--lease=tranche-system/tranche";

#[test]
fn five_rollouts_edited_at_once_keep_to_one_cluster_a_region_across_a_failover() {
    let (mut fleet, names) = (begin("budgeted", 4), ["api", "dns", "logs", "mesh", "web"]);
    fleet.restart_operator(&[LEASE]);
    let standby = Operator::start(fleet.hub.sandbox, fleet.name, &[LEASE]);
    fleet.hub.kubectl("label fcl spoke1 spoke2 zone=a");
    fleet.hub.kubectl("label fcl spoke3 spoke4 zone=b");
    let rollouts = names.map(|name| rollout(name, json!({"strategy": {"maxConcurrency": "100%"}})));
    fleet.hub.apply(&[names.map(|name| app(&fleet, name, "1")), rollouts].concat());
    names.iter().for_each(|name| drop(fleet.wait_for(name, 1, "Succeeded")));
    fleet.hub.apply(&[resource(
        "FleetBudget",
        "zones",
        json!({"per": "zone", "maxDisrupted": 1, "maxRolloutsPerCluster": 1}),
    )]);
    fleet.hub.wait_for("fleetbudgets/zones", |it| it["status"]["clusters"] == 4);

    // No pod starts on these, so the first turn there keeps its zone's place while the leader dies.
    [1, 3].into_iter().for_each(|number| fleet.cordon(number));
    let began = Timestamp::now();
    fleet.hub.apply(&names.map(|name| app(&fleet, name, "2")));
    let full = fleet.hub.wait_for("fleetbudgets/zones", |it| it["status"]["groups"][1]["waiting"][3].is_string());
    let holder = &full["status"]["groups"][0]["disrupted"][0];
    assert_eq!(
        [&holder["cluster"], &holder["why"], &full["status"]["conditions"][0]["reason"]],
        ["spoke1", "InProgress", "Full"]
    );
    let waiter = full["status"]["groups"][0]["waiting"][0].as_str().unwrap();
    let waiting = fleet.wait_for(waiter, 2, "WaitingForBudget");
    assert!(
        message(&waiting).contains(&format!("Taken by spoke1 ({}, InProgress)", holder["rollout"].as_str().unwrap()))
    );
    assert!(fleet.tranche("describe budget/zones").ok().contains("zone=a  2         1/1"));
    fleet.operator.process.kill().unwrap();
    fleet.heal_members();
    for name in names {
        let has_succeeded = || fleet.hub.get(&format!("clustergrouprollouts/{name}"))["status"]["stableRevision"] == 2;
        within(Duration::from_secs(120), || has_succeeded().then_some(()).ok_or(standby.end_of_log()));
    }

    // By the members' own logs: a turn lasts from the operator's write until the Deployment's last status.
    for zone in fleet.members.chunks(2) {
        let mut turns = Vec::new();
        for (member, name) in zone.iter().flat_map(|member| names.map(|name| (member, name))) {
            let is_it = |it: &tranche_sandbox::AuditedWrite| {
                (&*it.resource, &*it.name) == ("deployments", name) && it.received > began
            };
            let ours: Vec<_> = member.operator_writes().into_iter().filter(is_it).collect();
            let all = member.plane.writes().unwrap().into_iter().filter(|it| is_it(it) && it.namespace == fleet.name);
            assert_eq!(ours.len(), 1, "{ours:?}");
            turns.push((
                ours[0].received,
                all.filter(|it| it.subresource == "status").map(|it| it.received).max().unwrap(),
            ));
        }
        turns.sort();
        assert!(turns.is_sorted_by(|earlier, later| earlier.1 < later.0), "{turns:#?}");
    }
}

#[test]
fn an_object_is_handed_over_and_a_fix_goes_out_though_the_budget_is_full() {
    let fleet = begin("budget-full", 2);
    let policies = |from: &[&str], to: &[&str]| {
        let maps = |names: &[&str]| Vec::from_iter(names.iter().map(|name| config_map(name, "1")));
        [fleet.policy("giver", &maps(from)), fleet.policy("taker", &maps(to))]
    };
    let giver = rollout("giver", json!({"strategy": {"canaries": ["spoke2"]}}));
    fleet.hub.apply(&[&policies(&["a", "moved"], &["b"])[..], &[giver, rollout("taker", json!({}))]].concat());
    fleet.hub.apply(&[app(&fleet, "web", "1"), rollout("web", json!({"strategy": {"batchTimeout": "4s"}}))]);
    ["giver", "taker", "web"].iter().for_each(|name| drop(fleet.wait_for(name, 1, "Succeeded")));
    fleet.hub.apply(&[resource("FleetBudget", "one", json!({"maxDisrupted": 1, "maxRolloutsPerCluster": 1}))]);

    // The taker has the one place, on another cluster than the giver's canary.
    fleet.hub.patch("cgr/giver", json!({"spec": {"suspend": true}}));
    fleet.hub.apply(&policies(&["a"], &["b", "moved"]));
    fleet.wait_for_message("taker", "to hand it over");
    fleet.hub.patch("cgr/giver", json!({"spec": {"suspend": false}}));
    ["giver", "taker"].iter().for_each(|name| drop(fleet.wait_for(name, 2, "Succeeded")));

    fleet.hub.apply(&[app(&fleet, "web", "broken")]);
    fleet.wait_for("web", 2, "TooManyFailures");
    fleet.wait_for_event("FullOfFailures", "spoke1 (web, TimedOut)");
    let change = policies(&["a"], &["b", "c", "moved"]);
    assert!(fleet.tranche_with("plan -f -", &change).ok().contains("FleetBudget one: at most 1 disrupted at once"));
    fleet.hub.apply(&change);
    assert_eq!(fleet.wait_for("taker", 3, "WaitingForBudget")["summary"]["compliant"], 1);
    assert!(fleet.tranche("approve taker --emergency --reason urgent").ok().contains("budgets"));
    fleet.wait_for("taker", 3, "Succeeded");
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": "5m"}}}));
    fleet.hub.apply(&[app(&fleet, "web", "3")]);
    fleet.wait_for("web", 3, "Succeeded");
}
