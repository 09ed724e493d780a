//! What a user expects of freezes, budgets, `Finish` and `promoteFrom`, one case at a time.

use serde_json::{Value, json};
use tranche_api::{DisruptionCause, Phase, Reason, State};
use tranche_plan::fleet::{budget_status, freeze_status};

use super::world::World;
use crate::fleet::duration;

fn settled(size: usize, rollouts: &[(&'static str, Value)]) -> World {
    let mut world = World::new(size);
    rollouts.iter().for_each(|(name, fields)| world.add(name, fields.clone()));
    world.run_for("1h");
    world.starts.clear();
    world
}

fn message(world: &World, name: &str) -> String {
    world.status(name).ready().unwrap().message.clone()
}

#[test]
fn a_freeze_lets_a_begun_turn_finish_stops_the_timeout_and_passes_only_the_named_change() {
    let mut world = settled(3, &[("web", json!({"strategy": {"timeout": "5m"}}))]);
    world.edit("web");
    world.run_for("6s");
    world.freeze("incident", Some(json!({"clusterSelector": {}})));
    let status = world.with_view(|view| freeze_status(&world.freezes[0], view, world.now));
    assert_eq!((status.clusters, status.under_way), (3, 1));
    world.approve("web", json!({"bypass": ["Window", "Soak", "Dependency", "Budget"]}));
    world.run_for("24h");
    assert_eq!(
        (world.status("web").phase, &*world.reason("web"), world.versions("web")),
        (Some(Phase::Paused), "Frozen", vec![2, 1, 1])
    );
    assert_eq!(world.with_view(|view| freeze_status(&world.freezes[0], view, world.now)).holding, ["web"]);

    let except = json!([{"rollout": "web", "digest": world.status("web").digest}]);
    world.freeze("incident", Some(json!({"clusterSelector": {}, "except": except})));
    world.run_for("1h");
    world.edit("web");
    world.run_for("1h");
    assert_eq!((&*world.reason("web"), world.versions("web")), ("Frozen", vec![2, 2, 2]));
}

#[test]
fn a_rollback_passes_a_freeze_and_a_full_budget() {
    let mut world = settled(3, &[("web", json!({"strategy": {"maxConcurrency": 3}})), ("logs", json!({}))]);
    world.edit("web");
    world.run_for("1h");
    world.member("logs", "edge-1").sick = true;
    world.budget(json!({"maxDisrupted": 1}));
    world.freeze("incident", Some(json!({"clusterSelector": {}})));
    world.ask("web", "Rollback");
    world.run_for("1s");
    assert_eq!(world.versions("web"), [1, 1, 1]);
}

#[test]
fn no_turn_starts_that_would_run_into_a_planned_freeze() {
    let mut world = settled(2, &[("web", json!({}))]);
    let (from, until) = (world.now + duration("67s"), world.now + duration("1h"));
    world.freeze("holiday", Some(json!({"clusterSelector": {}, "from": from, "until": until})));
    world.edit("web");
    world.run_for("30s");
    assert!(message(&world, "web").starts_with("The next turn would not end before FleetFreeze holiday"));
    world.run_for("59m");
    assert_eq!(world.versions("web"), [2, 1]);
    world.run_for("1m");
    assert_eq!(world.versions("web"), [2, 2]);
}

#[test]
fn a_skipped_canary_gets_a_stand_in_and_catches_up_after_its_dependency() {
    let canary = json!({"canaries": ["edge-1"], "maxConcurrency": 3});
    let mut world = settled(
        3,
        &[("dns", json!({"strategy": canary})), ("web", json!({"dependsOn": ["dns"], "strategy": {"soak": "10m"}}))],
    );
    world.freeze("site", Some(json!({"clusters": ["edge-1"], "effect": "Skip", "except": [{"rollout": "web"}]})));
    world.edit("dns");
    world.edit("web");
    world.run_for("1m");
    assert_eq!(world.starts, ["dns edge-2", "dns edge-3", "web edge-2"]);
    assert!(world.status("dns").clusters.iter().any(|it| it.name == "edge-2" && it.canary));
    let skipped = world.status("web").clusters.into_iter().find(|it| it.name == "edge-1").unwrap();
    assert_eq!((skipped.state, skipped.reason), (State::Skipped, Some(Reason::Frozen)));

    // The dependant is in the middle of its run, and ready for its next cluster, while the other still catches up.
    world.member("dns", "edge-1").delay = duration("50s");
    world.run_for("9m");
    world.freeze("site", None);
    world.run_for("1h");
    assert_eq!(world.starts[3..], ["dns edge-1", "web edge-3", "web edge-1"]);
    assert!(world.status("web").frozen.is_none() && world.status("dns").frozen.is_none());
}

#[test]
fn drift_is_left_while_a_freeze_stops_repairs_and_repaired_when_it_ends() {
    let mut world = settled(1, &[("web", json!({}))]);
    world.freeze("site", Some(json!({"clusterSelector": {}, "repairs": "Stop", "until": world.now + duration("1h")})));
    let member = world.member("web", "edge-1");
    member.edited.extend(member.objects.keys().next().cloned());
    let drifted = ["59m", "2m"].map(|time| {
        world.run_for(time);
        world.status("web").summary.unwrap().drifted
    });
    assert_eq!(drifted, [1, 0]);
}

#[test]
fn the_rollout_that_has_waited_longest_goes_first() {
    let mut world = settled(2, &[("api", json!({})), ("logs", json!({})), ("web", json!({}))]);
    world.budget(json!({"maxDisrupted": 1, "maxRolloutsPerCluster": 1}));
    for name in ["web", "logs", "api"] {
        world.edit(name);
        world.run_for("1s");
    }
    world.run_for("5s");
    assert!(
        message(&world, "api")
            .contains("budget-1, which allows 1 rollout at a time on a cluster. Taken by edge-1 (web, InProgress)")
    );
    let status = budget_status(&world.budgets[0], &world.clusters, &world.load(), world.now);
    assert_eq!(
        (status.groups[0].disrupted[0].why, &status.groups[0].waiting[..]),
        (DisruptionCause::InProgress, &["logs", "api"].map(String::from)[..])
    );
    world.run_for("1h");
    assert_eq!(world.starts, ["web edge-1", "logs edge-1", "api edge-1", "web edge-2", "logs edge-2", "api edge-2"]);
}

#[test]
fn a_batch_is_made_of_the_clusters_that_have_a_place() {
    let mut world = settled(6, &[("web", json!({"strategy": {"maxConcurrency": 4}}))]);
    world.budget(json!({"per": "region", "maxDisrupted": 1}));
    world.edit("web");
    world.run_for("1h");
    assert_eq!(Vec::from_iter(world.status("web").clusters.iter().filter_map(|it| it.batch)), [1, 1, 2, 2, 3, 3]);
}

#[test]
fn a_fix_goes_first_to_the_unhealthy_cluster_that_fills_the_budget_once_its_stage_is_approved() {
    let stage = json!({"name": "production", "clusterSelector": {"matchLabels": {"env": "production"}}, "approval": "Required"});
    let mut world = settled(3, &[("web", json!({"strategy": {"canaries": ["edge-1"], "stages": [stage]}}))]);
    world.approve("web", json!({"stage": "production"}));
    world.run_for("1h");
    world.budget(json!({"maxDisrupted": 1}));
    world.member("web", "edge-3").breaks.insert("web@1".into());
    world.starts.clear();
    world.edit("web");
    world.run_for("1h");
    assert_eq!((&*world.reason("web"), world.starts.len()), ("WaitingForBudget", 0));
    assert!(message(&world, "web").contains("it can go to edge-3 first: tranche approve web --stage production"));
    world.approve("web", json!({"stage": "production"}));
    world.run_for("1h");
    assert_eq!(world.starts, ["web edge-3", "web edge-1", "web edge-2"]);
}

#[test]
fn a_halted_rollout_locks_no_cluster() {
    let mut world = settled(2, &[("web", json!({})), ("logs", json!({}))]);
    world.budget(json!({"maxRolloutsPerCluster": 1}));
    let broken = world.edit("web");
    world.member("web", "edge-1").breaks.insert(broken);
    world.run_for("1h");
    world.edit("logs");
    world.run_for("1h");
    assert_eq!((world.status("web").phase, world.versions("logs")), (Some(Phase::Halted), vec![2, 2]));
}

#[test]
fn frequent_commits_starve_the_last_cluster_only_under_restart() {
    let last_version = |mode: &str| {
        let mut world = settled(3, &[("web", json!({"strategy": {"soak": "1m", "onNewRevision": mode}}))]);
        for _ in 0..5 {
            world.edit("web");
            world.run_for("50s");
        }
        (world.versions("web")[2], world.status("web").stable_revision)
    };
    assert_eq!(["Restart", "Finish"].map(last_version), [(1, Some(1)), (2, Some(2))]);
}

#[test]
fn a_queued_change_waits_for_a_rollback_and_a_request_or_a_halt_lets_it_through() {
    let mut world = settled(3, &[("web", json!({"strategy": {"soak": "1m", "onNewRevision": "Finish"}}))]);
    let queue = |world: &mut World| {
        world.edit("web");
        world.run_for("20s");
        let queued = world.status("web").queued.map(|queued| queued.cause);
        (world.status("web").revision.unwrap(), queued)
    };
    let changed = Some("FleetPolicy web changed".to_owned());
    assert_eq!([queue(&mut world), queue(&mut world)], [(2, None), (2, changed.clone())]);
    world.ask("web", "Supersede");
    world.run_for("20s");
    assert_eq!((world.versions("web"), queue(&mut world)), (vec![3, 1, 1], (3, changed)));
    world.ask("web", "Rollback");
    world.run_for("1s");
    assert_eq!(world.versions("web"), [1, 1, 1]);
    world.run_for("20s");
    world.member("web", "edge-1").breaks.insert("web@4".into());
    world.run_for("1s");
    assert_eq!((world.status("web").phase, queue(&mut world)), (Some(Phase::Halted), (5, None)));
}

#[test]
fn a_cycle_through_promotion_is_refused() {
    let world =
        settled(1, &[("api", json!({"dependsOn": ["web"]})), ("web", json!({"promoteFrom": {"rollout": "api"}}))]);
    assert_eq!([world.reason("api"), world.reason("web")], ["DependencyCycle"; 2]);
}

#[test]
fn a_failed_cluster_that_is_deselected_is_emptied_first_and_so_frees_its_place() {
    let mut world = settled(3, &[("web", json!({"strategy": {"canaries": ["edge-1"]}}))]);
    world.budget(json!({"maxDisrupted": 1}));
    world.member("web", "edge-3").sick = true;
    std::sync::Arc::make_mut(&mut world.app("web").rollout).spec =
        serde_json::from_value(json!({"clusters": ["edge-1", "edge-2"], "strategy": {"canaries": ["edge-1"]}}))
            .unwrap();
    world.edit("web");
    world.run_for("1h");
    assert_eq!(
        (&world.starts[..], world.versions("web")),
        (&["web edge-3", "web edge-1", "web edge-2"].map(String::from)[..], vec![2, 2, 0])
    );
}

#[test]
fn production_does_not_finish_a_run_that_staging_has_taken_back() {
    let strategy = json!({"onNewRevision": "Finish", "soak": "1h"});
    let production = json!({"promoteFrom": {"rollout": "api"}, "strategy": strategy});
    let mut world = settled(2, &[("api", json!({})), ("web", production)]);
    world.run_for("2h");
    world.edit("api");
    world.run_for("10m");
    assert_eq!(world.versions("web"), [2, 1]);
    world.ask("api", "Rollback");
    world.run_for("10m");
    assert_eq!(world.versions("web"), [1, 1]);
}

#[test]
fn a_dependant_mends_only_the_cluster_that_fills_the_budget_ahead_of_its_dependency() {
    let mut world = settled(3, &[("dns", json!({})), ("web", json!({"dependsOn": ["dns"]}))]);
    world.budget(json!({"maxDisrupted": 1}));
    let broken = world.edit("web");
    world.member("web", "edge-1").breaks.insert(broken);
    world.run_for("1h");
    world.starts.clear();
    world.edit("dns");
    world.edit("web");
    world.run_for("1h");
    assert_eq!(world.starts, ["dns edge-1", "web edge-1", "dns edge-2", "dns edge-3", "web edge-2", "web edge-3"]);
}
