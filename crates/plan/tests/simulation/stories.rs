//! One story for each thing that the manual promises.

use std::sync::Arc;

use serde_json::json;
use tranche_api::{DeletionPolicy, Phase, Readiness, Reason, State};

use crate::fleet::{Fleet, duration};

/// Six clusters that hold version 1: a canary, then two at a time.
pub fn six() -> Fleet {
    Fleet::new(6, json!({"canaries": ["edge-1"], "maxConcurrency": 2, "batchTimeout": "1m"})).settled()
}

pub fn release_that_breaks_on(fleet: &mut Fleet, names: &[&str]) {
    let version = fleet.edit("web");
    for name in names {
        fleet.member(name).breaks.insert(version.clone());
    }
    fleet.run_for("1h");
}

#[test]
fn canaries_go_first_then_the_named_clusters_then_the_rest_by_name() {
    let mut fleet = Fleet::new(11, json!({"canaries": ["edge-5"], "maxConcurrency": "30%"}));
    fleet.spec().clusters = vec!["edge-9".into(), "edge-8".into()];
    let fleet = fleet.settled();
    assert_eq!(fleet.batches(), [2, 3, 3, 3, 1, 4, 4, 2, 2, 4, 5]);
    assert_eq!(fleet.events[1], "BatchStarted: Revision 1, batch 1 of 5: canary edge-5.");
    assert_eq!(fleet.events.len(), 7, "{:#?}", fleet.events);
}

#[test]
fn a_failed_canary_keeps_every_other_cluster_on_the_old_revision() {
    let mut fleet = six();
    fleet.spec().strategy.max_failures = serde_json::from_value(json!("100%")).unwrap();
    release_that_breaks_on(&mut fleet, &["edge-1"]);
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 1, 1, 1, 1, 1], "CanaryFailed"));
    assert_eq!(fleet.status().stable_revision, Some(1));
}

#[test]
fn while_a_chart_is_rendered_no_batch_starts_and_a_rollback_goes_on() {
    let mut fleet = six();
    release_that_breaks_on(&mut fleet, &["edge-2"]);
    fleet.is_rendering = true;
    fleet.set_release(None);
    fleet.member("edge-2").breaks.clear();
    fleet.run_for("1h");
    assert_eq!((fleet.status().phase, fleet.reason()), (Some(Phase::Pending), "Rendering"));
    assert_eq!(fleet.versions("web"), [2, 2, 2, 1, 1, 1]);
    fleet.ask(tranche_api::RequestAction::Rollback, None);
    fleet.run_for("1h");
    assert_eq!(fleet.versions("web"), [1; 6]);
}

#[test]
fn a_cluster_that_heals_lets_a_halted_run_go_on() {
    let mut fleet = six();
    release_that_breaks_on(&mut fleet, &["edge-2", "edge-3"]);
    assert_eq!(
        fleet.message(),
        "Halted at batch 2 of 4: 2 clusters failed, and maxFailures is 0. edge-2, edge-3: Deployment demo/web: no pod \
         is available. Fix the policy or the cluster, and the rollout goes on, or run: tranche rollback web"
    );
    ["edge-2", "edge-3"].iter().for_each(|name| fleet.member(name).breaks.clear());
    let fleet = fleet.settled();
    assert_eq!((fleet.versions("web"), fleet.status().revision), (vec![2; 6], Some(2)));
}

#[test]
fn a_fix_goes_to_the_canary_and_then_first_to_the_clusters_that_were_broken() {
    let mut fleet = six();
    release_that_breaks_on(&mut fleet, &["edge-5"]);
    fleet.edit("web");
    let fleet = fleet.settled();
    assert_eq!(fleet.batches(), [1, 2, 3, 3, 2, 4]);
    let history: Vec<_> = fleet.status().history.iter().map(|it| (it.revision, &*it.phase, &*it.cause)).collect();
    let cause = "FleetPolicy web changed";
    assert_eq!(history, [(3, "Succeeded", cause), (2, "Halted", cause), (1, "Succeeded", "first revision")]);
}

#[test]
fn a_fix_in_a_later_policy_is_not_held_up_by_an_unchanged_one_that_is_down() {
    let mut fleet = six();
    fleet.member("edge-1").breaks.insert("base@1".into());
    fleet.edit("web");
    fleet.run_for("20s");
    assert_eq!((fleet.versions("web")[0], fleet.state("edge-1")), (2, State::InProgress));
}

#[test]
fn failures_within_bounds_end_in_success_with_failures() {
    let mut fleet = six();
    fleet.spec().strategy.max_failures = serde_json::from_value(json!(1)).unwrap();
    release_that_breaks_on(&mut fleet, &["edge-3"]);
    assert_eq!((fleet.reason(), fleet.state("edge-3")), ("SucceededWithFailures", State::TimedOut));
    assert_eq!(fleet.status().readiness.as_ref().unwrap().state, Readiness::Degraded);
}

#[test]
fn a_cluster_that_passed_and_then_fell_over_stops_the_run() {
    let mut fleet = six();
    fleet.edit("web");
    fleet.run_for("12s");
    fleet.member("edge-1").sick = true;
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 2, 2, 1, 1, 1], "CanaryFailed"));
}

#[test]
fn a_canary_that_fell_over_while_the_operator_was_down_is_noticed_before_the_next_batch() {
    for seed in 0..20 {
        let mut fleet = six();
        fleet.edit("web");
        fleet.run_for("7s");
        fleet.spec().suspend = true;
        fleet.run_for("1m");
        (fleet.member("edge-1").sick, fleet.spec().suspend) = (true, false);
        fleet.random.seed(seed);
        fleet.restart();
        fleet.run_for("1h");
        assert_eq!(fleet.versions("web"), [2, 1, 1, 1, 1, 1]);
    }
}

#[test]
fn ill_health_after_success_alerts_and_keeps_no_new_cluster_out() {
    let mut fleet = six();
    fleet.member("edge-1").offline = true;
    fleet.run_for("59s");
    assert_eq!(fleet.reason(), "Succeeded");
    fleet.run_for("2s");
    assert_eq!((fleet.phase(), fleet.reason()), (Phase::Succeeded, "NotReady"));
    fleet.join();
    fleet.run_for("1h");
    assert_eq!((fleet.state("edge-7"), fleet.status().revision), (State::Compliant, Some(1)));
}

#[test]
fn a_cluster_that_joins_waits_for_a_later_batch() {
    let mut fleet = Fleet::new(2, json!({"maxConcurrency": 3}));
    fleet.run_for("6s");
    fleet.join();
    assert_eq!(fleet.settled().batches(), [1, 1, 2]);
}

#[test]
fn only_affected_clusters_take_a_place_and_one_stands_in_for_the_canary() {
    let mut fleet = Fleet::new(6, json!({"canaries": ["edge-2"], "maxConcurrency": 2})).settled();
    let before = fleet.member_writes();
    fleet.edit("gdpr");
    let fleet = fleet.settled();
    assert_eq!(fleet.batches(), [1, 0, 2, 0, 2, 0]);
    let written: Vec<_> = fleet.member_writes().iter().zip(before).map(|(after, before)| *after > before).collect();
    assert_eq!(written, [true, false, true, false, true, false]);
}

#[test]
fn a_label_makes_a_revision_only_if_it_alters_what_the_cluster_holds() {
    let mut fleet = six();
    fleet.label("edge-2", "owner", "payments");
    let mut fleet = fleet.settled();
    assert_eq!(fleet.status().revision, Some(1));
    fleet.label("edge-2", "region", "eu");
    let fleet = fleet.settled();
    assert_eq!(
        (fleet.status().revision, &*fleet.status().history[0].cause),
        (Some(2), "labels or variables of FleetCluster edge-2 changed")
    );
    assert_eq!(fleet.versions("gdpr"), [1, 1, 1, 0, 1, 0]);
}

#[test]
fn edits_in_quick_succession_make_one_revision() {
    let mut fleet = six();
    for policy in ["base", "web", "gdpr"] {
        fleet.edit(policy);
        fleet.run_for("4s");
        assert_eq!(fleet.reason(), "Settling");
    }
    assert_eq!(fleet.settled().status().revision, Some(2));
}

#[test]
fn an_offline_cluster_does_not_get_a_change_that_has_broken_another() {
    let mut fleet = six();
    fleet.member("edge-3").offline = true;
    release_that_breaks_on(&mut fleet, &["edge-2"]);
    fleet.member("edge-3").offline = false;
    fleet.run_for("1h");
    assert_eq!(fleet.versions("web"), [2, 2, 1, 1, 1, 1]);
    fleet.member("edge-2").breaks.clear();
    assert_eq!(fleet.settled().versions("web"), [2; 6]);
}

#[test]
fn a_suspended_cluster_is_skipped_and_catches_up() {
    let mut fleet = six();
    fleet.cluster("edge-1").spec.suspend = true;
    fleet.edit("web");
    let mut fleet = fleet.settled();
    assert_eq!((fleet.versions("web"), fleet.batches()), (vec![1, 2, 2, 2, 2, 2], vec![0, 1, 2, 2, 3, 3]));
    assert_eq!(fleet.status().clusters.last().unwrap().reason, Some(Reason::Suspended));
    fleet.cluster("edge-1").spec.suspend = false;
    assert_eq!(fleet.settled().versions("web"), [2; 6]);
}

#[test]
fn the_timeout_is_shared_among_the_batches_and_does_not_count_while_paused() {
    let mut fleet = Fleet::new(4, json!({"timeout": "40m", "maxFailures": "100%"}));
    fleet.member("edge-1").sick = true;
    fleet.run_for("6s");
    let pin = &fleet.targets["edge-1"].spec.pin;
    assert_eq!(pin.deadline.0.duration_since(pin.started_at.0), duration("10m"));
    fleet.spec().suspend = true;
    fleet.run_for("24h");
    fleet.spec().suspend = false;
    fleet.run_for("1h");
    assert_eq!(fleet.reason(), "SucceededWithFailures");
}

#[test]
fn no_cluster_starts_after_the_timeout_until_it_is_raised() {
    let mut fleet = six();
    fleet.spec().strategy.timeout = Some("7s".into());
    fleet.edit("web");
    fleet.run_for("1h");
    assert_eq!((fleet.phase(), fleet.versions("web")), (Phase::TimedOut, vec![2, 2, 2, 1, 1, 1]));
    fleet.spec().strategy.timeout = Some("1h".into());
    assert_eq!(fleet.settled().versions("web"), [2; 6]);
}

#[test]
fn bad_input_halts_and_deletes_nothing() {
    type Break = fn(&mut Fleet);
    let cases: [(Break, &str, &str); 5] = [
        (|fleet| fleet.set_release(None), "PolicyNotFound", "FleetPolicy web is not found"),
        (
            |fleet| fleet.spec().clusters = vec!["nowhere".into()],
            "ClusterNotFound",
            "FleetCluster nowhere is not found",
        ),
        (|fleet| fleet.spec().cluster_selector = None, "NoClustersSelected", "FleetCluster"),
        (|fleet| fleet.label("edge-1", "in", "no"), "InvalidSpec", "the canary edge-1 is not selected"),
        (
            |fleet| fleet.spec().strategy.timeout = Some("1d".into()),
            "InvalidSpec",
            "strategy.timeout: 1d is not a duration",
        ),
    ];
    for (make, reason, words) in cases {
        let mut fleet = six();
        let writes = fleet.member_writes();
        make(&mut fleet);
        fleet.run_for("1h");
        assert_eq!((fleet.phase(), fleet.reason(), fleet.member_writes()), (Phase::Halted, reason, writes));
        assert!(fleet.message().contains(words), "{}", fleet.message());
        assert_eq!(fleet.targets.len(), 6);
    }
}

#[test]
fn old_revisions_go_but_not_the_stable_one_or_one_that_a_cluster_needs() {
    let mut fleet = six();
    fleet.spec().revision_history_limit = 2;
    for _ in 0..3 {
        fleet.edit("gdpr");
        fleet = fleet.settled();
    }
    assert_eq!(fleet.stored(), [3, 4].into());
    for _ in 0..6 {
        release_that_breaks_on(&mut fleet, &["edge-1"]);
    }
    // The canary is repaired from its last five turns.
    assert_eq!(fleet.stored(), [3, 4, 6, 7, 8, 9, 10].into());
}

#[test]
fn a_hub_restored_without_statuses_starts_nothing() {
    let mut fleet = six();
    fleet.edit("gdpr");
    let mut fleet = fleet.settled();
    let pins = |fleet: &Fleet| fleet.targets.values().map(|target| target.spec.clone()).collect::<Vec<_>>();
    let before = (pins(&fleet), fleet.member_writes());
    fleet.rollout.status = None;
    fleet.targets.values_mut().for_each(|target| Arc::make_mut(target).status = None);
    fleet.restart();
    let fleet = fleet.settled();
    assert_eq!((pins(&fleet), fleet.member_writes()), before);
}

#[test]
fn deleting_waits_for_an_offline_cluster_only_if_its_objects_must_go() {
    let mut fleet = six();
    fleet.spec().deletion_policy = DeletionPolicy::Delete;
    fleet.member("edge-2").offline = true;
    fleet.delete_rollout();
    fleet.run_for("1h");
    assert_eq!((fleet.finalized, fleet.versions("web")), (false, vec![0, 1, 0, 0, 0, 0]));
    assert!(fleet.message().contains("set spec.deletionPolicy to Orphan"), "{}", fleet.message());
    fleet.spec().deletion_policy = DeletionPolicy::Orphan;
    fleet.run_for("30s");
    assert!(fleet.finalized && fleet.events.last().unwrap().starts_with("NotReleased"));
}

#[test]
fn the_status_stays_small_with_every_cluster_failing_for_a_reason_of_its_own() {
    let mut fleet = Fleet::new(150, json!({"maxConcurrency": "100%"}));
    fleet.members.values_mut().for_each(|member| member.sick = true);
    fleet.run_for("1h");
    for (name, target) in &mut fleet.targets {
        let status = Arc::make_mut(target).status.as_mut().unwrap();
        status.message = Some(format!("{name} {}", "\"".repeat(500)));
        status.policies[0].message = status.message.clone();
    }
    let status = fleet.plan().status.unwrap();
    assert!(serde_json::to_vec(&status).unwrap().len() < 64 << 10);
    assert_eq!((status.failures.len(), status.clusters.len() as u32 + status.clusters_omitted.unwrap()), (10, 150));
}

#[test]
fn deselecting_too_many_at_once_waits_for_an_approval_that_serves_once() {
    let mut fleet = six();
    fleet.label("edge-6", "in", "no");
    let mut fleet = fleet.settled();
    assert_eq!(
        (fleet.versions("web"), fleet.targets.len(), fleet.status().revision),
        (vec![1, 1, 1, 1, 1, 0], 5, Some(1))
    );

    // One after another, as a shell loop would.
    let deselect = |fleet: &mut Fleet, value| {
        for name in ["edge-4", "edge-5"] {
            fleet.label(name, "in", value);
            fleet.run_for("2s");
        }
        fleet.run_for("1h");
    };
    deselect(&mut fleet, "no");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("WaitingForApproval", vec![1, 1, 1, 1, 1, 0]));
    fleet.approve();
    let mut fleet = fleet.settled();
    assert_eq!(fleet.versions("web"), [1, 1, 1, 0, 0, 0]);
    deselect(&mut fleet, "yes");
    deselect(&mut fleet, "no");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("WaitingForApproval", vec![1, 1, 1, 1, 1, 0]));
}

#[test]
fn a_policy_that_loses_too_many_clusters_waits_for_an_approval_too() {
    let mut fleet = six();
    let mut release = fleet.release.clone().unwrap();
    (release.0[1].eu_only, release.0[1].version) = (true, 2);
    fleet.set_release(Some(release));
    fleet.run_for("1h");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("WaitingForApproval", vec![2, 1, 2, 1, 2, 1]));
}

#[test]
fn preflight_stops_a_run_before_any_cluster_is_changed_unless_the_refusals_are_within_bounds() {
    let mut fleet = six();
    fleet.spec().preflight = true;
    let version = fleet.edit("web");
    fleet.member("edge-6").refuses.insert(version);
    fleet.run_for("1h");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("PreflightFailed", vec![1; 6]));
    fleet.spec().strategy.max_failures = serde_json::from_value(json!(1)).unwrap();
    fleet.run_for("1h");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("SucceededWithFailures", vec![2, 2, 2, 2, 2, 1]));
    let writes = fleet.hub_writes;
    fleet.restart();
    fleet.run_for("1h");
    assert_eq!(fleet.hub_writes, writes);
}

#[test]
fn a_revision_that_reached_no_cluster_is_not_stable() {
    let mut fleet = Fleet::new(1, json!({})).settled();
    fleet.cluster("edge-1").spec.suspend = true;
    fleet.edit("web");
    assert_eq!(fleet.settled().status().stable_revision, Some(1));
}

#[test]
fn a_viewer_lists_every_cluster_as_the_operator_would_without_reading_a_revision() {
    let mut fleet = Fleet::new(230, json!({"maxConcurrency": 20, "canaries": ["edge-7"]})).settled();
    fleet.edit("gdpr");
    fleet.run_for("18s");
    let (clusters, targets) =
        (Vec::from_iter(fleet.clusters.values().cloned()), Vec::from_iter(fleet.targets.values().cloned()));
    let listed = tranche_plan::rollout::listing(&fleet.rollout, &clusters, &targets, fleet.now);
    let (mut summary, status) = (tranche_api::Summary::default(), fleet.status());
    listed.iter().for_each(|cluster| summary.add(cluster.state));
    assert_eq!(Some(&summary), status.summary.as_ref());
    assert!(summary.not_applied > 20 && summary.in_progress > 0 && summary.compliant > 115, "{summary:?}");
    assert!(status.clusters.iter().all(|cluster| listed.contains(cluster)));
    for cluster in &listed {
        assert_eq!(cluster.batch.is_some(), fleet.clusters[&cluster.name].labels()["region"] == "eu", "{cluster:?}");
    }
}
