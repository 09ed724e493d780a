//! Stories of soaks, gates, stages, windows, dependencies and offline clusters.

use serde_json::{Value, json};
use tranche_api::{Phase, Reason, State};

use crate::fleet::{Fleet, peer};

/// Six clusters that hold version 1, with a canary and then two at a time, and this as well.
pub fn six_with(mut strategy: Value) -> Fleet {
    for (key, value) in [("canaries", json!(["edge-1"])), ("maxConcurrency", json!(2)), ("batchTimeout", json!("2m"))] {
        strategy.as_object_mut().unwrap().entry(key).or_insert(value);
    }
    Fleet::new(6, strategy).settled()
}

fn gated(strategy: Value) -> Fleet {
    six_with(strategy).with(json!({"gates": [{"name": "errors", "query": "up"}]}))
}

fn stage(name: &str, region: &str, approval: &str) -> Value {
    json!({"name": name, "clusterSelector": {"matchLabels": {"region": region}}, "approval": approval})
}

fn staged(stages: &[Value]) -> Fleet {
    let mut fleet = six_with(json!({}));
    fleet.spec().strategy.stages = serde_json::from_value(json!(stages)).unwrap();
    fleet
}

#[test]
fn every_batch_soaks_and_so_does_the_last() {
    let mut fleet = six_with(json!({"soak": "10m"}));
    fleet.edit("web");
    fleet.run_for("10m9s");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 1, 1, 1, 1, 1], "Soaking"));
    assert_eq!(
        fleet.message(),
        "Batch 1 of 4: soaking edge-1 until 2026-01-02T00:10:10Z. In an emergency: tranche approve web --emergency --reason WHY"
    );
    fleet.run_for("30m15s");
    assert_eq!(
        (fleet.versions("web"), fleet.reason(), fleet.status().stable_revision),
        (vec![2; 6], "Soaking", Some(1))
    );
    fleet.run_for("2s");
    assert_eq!(fleet.reason(), "Succeeded");
}

#[test]
fn a_soak_starts_again_after_a_dip_or_a_time_unwatched() {
    let mut fleet = six_with(json!({"soak": "10m"}));
    fleet.edit("web");
    fleet.run_for("9m");
    fleet.member("edge-1").degraded = true;
    fleet.run_for("1s");
    assert!(fleet.message().contains("starts again when edge-1 is Ready"), "{}", fleet.message());
    fleet.member("edge-1").degraded = false;
    fleet.run_for("9m");
    fleet.restart();
    fleet.run_for("9m59s");
    assert_eq!(fleet.versions("web"), [2, 1, 1, 1, 1, 1]);
    fleet.run_for("2s");
    assert_eq!(fleet.versions("web"), [2, 2, 2, 1, 1, 1]);
}

#[test]
fn a_new_revision_does_not_spare_a_canary_the_soak_that_it_had_not_finished() {
    let mut fleet = six_with(json!({"soak": "10m", "canaries": ["edge-2"]}));
    fleet.edit("web");
    fleet.run_for("5m");
    // It renders the same on the canary, which is not in the EU.
    fleet.edit("gdpr");
    fleet.run_for("9m");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![1, 2, 1, 1, 1, 1], "Soaking"));
}

#[test]
fn a_gate_that_gives_zero_stops_the_run_until_it_passes_again() {
    let mut fleet = gated(json!({}));
    let version = fleet.edit("web");
    fleet.member("edge-3").gate_fails.insert(version);
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 2, 2, 1, 1, 1], "TooManyFailures"));
    let failure = &fleet.status().failures[0];
    assert_eq!((failure.reason, &*failure.message), (Reason::GateFailed, "gate errors: the query gives 0"));
    fleet.member("edge-3").gate_fails.clear();
    assert_eq!(fleet.settled().versions("web"), [2; 6]);
}

#[test]
fn a_gate_with_no_answer_holds_the_run_and_fails_the_third_time() {
    let mut fleet = gated(json!({}));
    fleet.member("edge-1").unscraped = true;
    fleet.edit("web");
    fleet.run_for("69s");
    assert!(fleet.reason() == "Soaking" && fleet.message().contains("no series"), "{}", fleet.message());
    fleet.run_for("2s");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 1, 1, 1, 1, 1], "CanaryFailed"));
}

#[test]
fn an_offline_canary_has_a_stand_in_and_catches_up_on_its_return() {
    let mut fleet = six_with(json!({"maxUnreachable": 2}));
    ["edge-1", "edge-4"].iter().for_each(|name| fleet.member(name).offline = true);
    fleet.edit("web");
    fleet.run_for("30s");
    assert_eq!((fleet.phase(), fleet.state("edge-1")), (Phase::Succeeded, State::Skipped));
    assert_eq!((fleet.versions("web"), fleet.batches()), (vec![1, 2, 2, 1, 2, 2], vec![0, 1, 2, 0, 2, 3]));
    ["edge-1", "edge-4"].iter().for_each(|name| fleet.member(name).offline = false);
    let fleet = fleet.settled();
    assert_eq!((fleet.versions("web"), fleet.status().revision), (vec![2; 6], Some(2)));
}

#[test]
fn beyond_max_unreachable_a_cluster_times_out_until_that_is_raised() {
    let mut fleet = six_with(json!({"maxUnreachable": 1}));
    ["edge-2", "edge-3"].iter().for_each(|name| fleet.member(name).offline = true);
    fleet.edit("web");
    fleet.run_for("1h");
    let summary = fleet.status().summary.clone().unwrap();
    assert_eq!((fleet.reason(), summary.skipped, summary.timed_out), ("TooManyFailures", 1, 1));
    fleet.spec().strategy.max_unreachable = tranche_api::Amount::Count(2);
    assert_eq!(fleet.settled().versions("web"), [2, 1, 1, 2, 2, 2]);
}

#[test]
fn a_cluster_that_the_change_cut_off_is_a_failure_and_is_never_skipped() {
    let mut fleet = six_with(json!({"maxUnreachable": "100%", "batchTimeout": "1h"}));
    let version = fleet.edit("web");
    fleet.member("edge-1").cuts_off.insert(version);
    fleet.run_for("66s");
    assert_eq!(fleet.reason(), "CanaryFailed");
    fleet.run_for("2h");
    fleet.ask(tranche_api::RequestAction::Retry, None);
    fleet.run_for("2h");
    assert_eq!((fleet.reason(), &fleet.versions("web")[1..]), ("CanaryFailed", &[1; 5][..]));
}

#[test]
fn stages_go_in_order_an_empty_one_is_passed_at_once_and_the_rest_go_last() {
    let mut empty = stage("space", "moon", "Required");
    empty["soak"] = json!("100h");
    let mut fleet = staged(&[empty, stage("us", "us", "Automatic")]);
    fleet.edit("web");
    fleet.run_for("1m");
    assert_eq!((fleet.reason(), fleet.batches()), ("Succeeded", vec![1, 2, 4, 2, 4, 3]));
}

#[test]
fn a_stage_waits_for_an_approval_of_its_digest_which_serves_one_revision() {
    let mut fleet = staged(&[stage("eu", "eu", "Automatic"), stage("us", "us", "Required")]);
    let first = fleet.release.clone();
    fleet.edit("web");
    fleet.approve_with(json!({"stage": "us", "digest": "0123456789ab"}));
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 1, 2, 1, 2, 1], "WaitingForApproval"));
    assert!(fleet.message().contains("approval-0 is for another digest, 0123456789ab"), "{}", fleet.message());
    fleet.approve_with(json!({"stage": "us"}));
    let mut fleet = fleet.settled();
    let second = fleet.release.clone();
    fleet.set_release(first);
    fleet.run_for("1h");
    fleet.approve_with(json!({"stage": "us"}));
    let mut fleet = fleet.settled();
    fleet.set_release(second);
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 1, 2, 1, 2, 1], "WaitingForApproval"));
}

#[test]
fn a_stand_in_for_the_canary_waits_for_its_stages_approval() {
    let mut fleet = staged(&[stage("us", "us", "Required")]);
    fleet.cluster("edge-1").spec.suspend = true;
    fleet.edit("web");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![1; 6], "WaitingForApproval"));
}

#[test]
fn when_sliding_a_slow_cluster_holds_one_place_and_no_more() {
    let mut fleet = six_with(json!({"mode": "Sliding", "soak": "10s"}));
    fleet.member("edge-2").delay = crate::fleet::duration("100s");
    fleet.edit("web");
    fleet.run_for("36s");
    assert_eq!(fleet.versions("web"), [2, 2, 2, 2, 1, 1]);
    fleet.run_for("45s");
    assert_eq!((fleet.versions("web"), fleet.state("edge-2")), (vec![2; 6], State::InProgress));
}

#[test]
fn spread_by_deals_each_batch_across_the_labels_values() {
    let mut fleet = Fleet::new(6, json!({"maxConcurrency": 2, "spreadBy": "zone"}));
    (1..)
        .zip(["a", "a", "b", "b", "c", "c"])
        .for_each(|(number, zone)| fleet.label(&format!("edge-{number}"), "zone", zone));
    assert_eq!(fleet.settled().batches(), [1, 2, 1, 3, 2, 3]);
}

#[test]
fn a_cluster_outside_its_window_takes_no_place_and_the_others_go_on() {
    let window = json!({"windows": [{"schedule": "0 * * * *", "duration": "30m"}]});
    let mut fleet = six_with(json!({"maxConcurrency": 1})).with(window);
    fleet.cluster("edge-2").spec.time_zone = Some("Asia/Kolkata".into());
    fleet.edit("web");
    fleet.run_for("29m");
    assert_eq!((fleet.versions("web"), fleet.phase()), (vec![2, 1, 2, 2, 2, 2], Phase::Paused));
    assert!(fleet.message().starts_with("Waiting for a window for edge-2. The next opens at 2026-01-02T00:30:00Z."));
    fleet.run_for("2m");
    assert_eq!(fleet.reason(), "Succeeded");
}

#[test]
fn an_emergency_lifts_windows_soaks_and_dependencies_for_one_revision() {
    let waits = json!({"windows": [{"schedule": "0 0 1 6 *", "duration": "4h"}], "dependsOn": ["platform"]});
    let mut fleet = six_with(json!({"soak": "1h"})).with(waits);
    fleet.set_platform("Halted");
    fleet.edit("web");
    fleet.run_for("1m");
    assert!(fleet.message().starts_with("Waiting for the rollout platform to succeed: it is Halted."));
    fleet.approve_with(json!({"bypass": ["Window", "Soak", "Dependency"], "reason": "an outage"}));
    fleet.run_for("1m");
    assert_eq!(fleet.reason(), "Succeeded");
    fleet.edit("web");
    fleet.set_platform("Succeeded");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2; 6], "WaitingForWindow"));
}

#[test]
fn a_dependency_that_has_an_edit_to_roll_out_has_not_succeeded() {
    let mut fleet = six_with(json!({})).with(json!({"dependsOn": ["platform"]}));
    fleet.peers[0].digest = Some("1".into());
    fleet.edit("web");
    fleet.run_for("6s");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![1; 6], "WaitingForDependency"));
}

#[test]
fn bad_fields_are_named_and_start_no_cluster() {
    let window =
        |schedule: &str, zone: &str| json!({"windows": [{"schedule": schedule, "duration": "1h", "timeZone": zone}]});
    for (fields, words) in [
        (window("0 25 * * *", "UTC"), "windows[0]: the schedule \"0 25 * * *\" is not a cron line"),
        (window("0 22 * * *", "Europe/Pariss"), "Europe/Pariss is not a time zone"),
        (json!({"windows": [{"schedule": "0 22 * * *", "duration": "1m"}]}), "no window is longer than"),
        (
            json!({"gates": [{"name": "a", "prometheus": "thanos", "query": "up"}]}),
            "no Prometheus named thanos (it has: default)",
        ),
        (json!({"dependsOn": ["platform", "b"]}), "web -> b -> c -> web"),
        (json!({"dependsOn": ["web"]}), "circle: web -> web."),
        (json!({"clusterLabels": {"onStart": {"remove": ["in"]}}}), "the rollout selects by the key in"),
        (json!({"clusterLabels": {"onStart": {"add": {"region": "eu"}}}}), "would change what edge-2 holds"),
        (json!({"clusterLabels": {"onStart": {"add": {"a b": "c"}}}}), "is not a valid label"),
    ] {
        let mut fleet = Fleet::new(2, json!({})).with(fields);
        fleet.peers.extend([peer("b", &["c"], "Halted"), peer("c", &["platform", "web"], "Halted")]);
        fleet.run_for("1h");
        assert!(fleet.phase() == Phase::Halted && fleet.message().contains(words), "{}", fleet.message());
        assert_eq!(fleet.member_writes(), [0, 0]);
    }
}

#[test]
fn clusters_are_labelled_once_as_they_start_and_once_when_compliant() {
    let labels = json!({"onStart": {"add": {"upgrading": "true"}}, "onCompliant": {"add": {"done": "true"}, "remove": ["upgrading"]}});
    let mut fleet = Fleet::new(2, json!({})).with(json!({"clusterLabels": labels}));
    let has = |fleet: &Fleet, key| fleet.clusters.values().map(|it| it.labels().contains_key(key)).collect::<Vec<_>>();
    fleet.run_for("6s");
    assert_eq!(has(&fleet, "upgrading"), [true, false]);
    let mut fleet = fleet.settled();
    fleet.cluster("edge-1").metadata.labels.as_mut().unwrap().remove("done");
    let fleet = fleet.settled();
    assert_eq!((has(&fleet, "upgrading"), has(&fleet, "done")), (vec![false; 2], vec![false, true]));
    assert_eq!(fleet.status().revision, Some(1));
}

#[test]
fn a_spare_approval_is_not_left_for_a_later_revision_with_the_same_digest() {
    let mut fleet = staged(&[stage("us", "us", "Required")]);
    fleet.edit("web");
    fleet.run_for("1h");
    (0..2).for_each(|_| fleet.approve_with(json!({"stage": "us"})));
    let fleet = fleet.settled();
    assert!(fleet.approvals.iter().all(|approval| approval.status.as_ref().unwrap().revision == Some(2)));
}

#[test]
fn an_emergency_ends_with_its_run() {
    let mut fleet = six_with(json!({})).with(json!({"windows": [{"schedule": "0 0 1 6 *", "duration": "4h"}]}));
    fleet.edit("web");
    fleet.run_for("1m");
    fleet.approve_with(json!({"bypass": ["Window"], "reason": "an outage"}));
    let mut fleet = fleet.settled();
    fleet.join();
    fleet.run_for("1h");
    assert_eq!(fleet.reason(), "WaitingForWindow");
}

#[test]
fn the_last_soak_may_outlast_the_timeout() {
    let mut fleet = Fleet::new(1, json!({"soak": "1h", "timeout": "10m"}));
    fleet.run_for("30m");
    assert_eq!(fleet.reason(), "Soaking");
}

#[test]
fn a_cluster_that_moves_to_a_guarded_stage_before_its_first_write_waits_for_that_approval() {
    let stage = json!({"name": "production", "clusterSelector": {"matchLabels": {"env": "production"}}, "approval": "Required"});
    let mut fleet = six_with(json!({"stages": [stage], "maxConcurrency": 6, "batchTimeout": "1h"}));
    fleet.member("edge-2").offline = true;
    fleet.edit("web");
    fleet.run_for("1m");
    fleet.label("edge-2", "env", "production");
    fleet.run_for("1m");
    fleet.member("edge-2").offline = false;
    fleet.run_for("1m");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 1, 2, 2, 2, 2], "WaitingForApproval"));
}

#[test]
fn a_soak_ends_though_its_clusters_are_never_all_settled_at_once() {
    let mut fleet = Fleet::new(2, json!({"maxConcurrency": 2, "soak": "1m"}));
    fleet.run_for("30s");
    fleet.member("edge-1").busy = true;
    fleet.run_for("5m");
    assert_eq!(fleet.reason(), "Soaking");
    for (begins, ends) in [("edge-2", "edge-1"), ("edge-1", "edge-2")] {
        fleet.member(begins).busy = true;
        fleet.run_for("1s");
        fleet.member(ends).busy = false;
        fleet.run_for("1s");
    }
    assert_eq!(fleet.reason(), "Succeeded");
}
