//! Stories of `preCache`.

use serde_json::{Value, json};
use tranche_api::{Phase, Reason, RequestAction, State, sent_bytes};
use tranche_plan::rollout::listing;

use crate::fleet::{Fleet, duration};

/// Settled clusters that pull two at a time, for an hour each, and have just been given a new version.
fn pulling(size: usize, strategy: Value) -> Fleet {
    let mut fleet = Fleet::new(size, strategy).settled().with(json!({"preCache": {"maxConcurrency": 2}}));
    fleet.members.values_mut().for_each(|member| member.pull_time = duration("1h"));
    fleet.edit("web");
    fleet
}

#[test]
fn every_cluster_pulls_outside_the_window_and_the_timeout_before_any_is_changed() {
    let window = json!({"windows": [{"schedule": "0 22 * * *", "duration": "2h"}]});
    let mut fleet = pulling(6, json!({"canaries": ["edge-6"], "timeout": "30m"})).with(window);
    fleet.run_for("30m");
    assert_eq!((fleet.phase(), fleet.reason()), (Phase::Pending, "PreCaching"));
    assert_eq!(fleet.message(), "Pulling images on edge-6, edge-1, with 6 clusters to go. edge-6: 0 of 3 images.");
    fleet.run_for("3h");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("WaitingForWindow", vec![1; 6]));
    fleet.run_for("24h");
    assert_eq!((fleet.reason(), fleet.pulls(), fleet.most_pulling), ("Succeeded", vec![1; 6], 2));
    assert_eq!(fleet.pre_cache("edge-3"), Some(State::Compliant));
}

#[test]
fn restarts_pull_nothing_twice_and_leave_a_run_where_it_is() {
    let mut fleet = pulling(6, json!({"soak": "1h"}));
    for reason in ["PreCaching", "PreCaching", "PreCaching", "Soaking", "Soaking"] {
        fleet.run_for("50m");
        fleet.restart();
        fleet.run_for("1s");
        assert_eq!(fleet.reason(), reason);
    }
    let mut fleet = fleet.settled();
    let writes = fleet.hub_writes;
    fleet.restart();
    fleet.run_for("24h");
    assert_eq!((fleet.pulls(), fleet.most_pulling, fleet.hub_writes), (vec![1; 6], 2, writes));
}

#[test]
fn a_cluster_that_cannot_pull_halts_the_run_untouched_until_it_can() {
    let mut fleet = pulling(6, json!({"onFailure": "Rollback"}));
    fleet.members.values_mut().for_each(|member| (member.cannot_pull, member.pull_time) = (true, duration("1m")));
    fleet.run_for("1h");
    fleet.restart();
    fleet.run_for("1h");
    assert_eq!((fleet.phase(), fleet.reason(), fleet.versions("web")), (Phase::Halted, "PreCacheFailed", vec![1; 6]));
    let failure = &fleet.status().failures[0];
    assert_eq!((failure.reason, &*failure.message), (Reason::PreCacheFailed, "cannot pull web:2"));
    assert_eq!(
        fleet.pulls().iter().filter(|pulls| **pulls > 0).count(),
        2,
        "the rest of the fleet asks the registry too"
    );
    fleet.members.values_mut().for_each(|member| member.cannot_pull = false);
    assert_eq!(fleet.settled().versions("web"), [2; 6]);
}

#[test]
fn within_max_failures_the_run_goes_on_without_it() {
    let mut fleet = pulling(3, json!({"maxFailures": 1}));
    fleet.member("edge-2").cannot_pull = true;
    fleet.run_for("5h");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("SucceededWithFailures", vec![2, 1, 2]));
    fleet.member("edge-2").cannot_pull = false;
    assert_eq!(fleet.settled().versions("web"), [2; 3]);
}

#[test]
fn an_offline_cluster_holds_up_nobody_and_pulls_before_its_late_turn() {
    let mut fleet = pulling(3, json!({"maxUnreachable": 1}));
    fleet.member("edge-1").offline = true;
    fleet.run_for("2h");
    assert_eq!((fleet.reason(), fleet.pre_cache("edge-1")), ("Succeeded", Some(State::Skipped)));
    fleet.member("edge-1").offline = false;
    fleet.run_for("30m");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("PreCaching", vec![1, 2, 2]));
    assert_eq!(fleet.settled().pulls(), [1; 3]);
}

#[test]
fn a_cluster_that_joins_a_run_pulls_while_the_others_go_on() {
    let mut fleet = pulling(2, json!({"soak": "10m"}));
    fleet.run_for("65m");
    let joiner = fleet.join();
    fleet.member(&joiner).pull_time = duration("1h");
    fleet.run_for("30m");
    assert_eq!((fleet.phase(), fleet.versions("web")), (Phase::Progressing, vec![2, 2, 0]));
    assert!(fleet.message().contains("Pulling images on edge-3"), "{}", fleet.message());
    assert_eq!(fleet.settled().pulls(), [1; 3]);
}

#[test]
fn no_pull_begins_before_a_dependency_or_while_suspended() {
    let mut fleet = pulling(4, json!({})).with(json!({"dependsOn": ["platform"]}));
    fleet.set_platform("Progressing");
    fleet.run_for("2h");
    assert_eq!((fleet.reason(), fleet.pulls()), ("WaitingForDependency", vec![0; 4]));
    fleet.set_platform("Succeeded");
    fleet.run_for("30m");
    fleet.spec().suspend = true;
    fleet.run_for("5h");
    assert_eq!((fleet.reason(), fleet.pulls(), fleet.with_pods()), ("Suspended", vec![1, 1, 0, 0], vec![]));
}

#[test]
fn a_suspended_rollout_pulls_no_new_revision_and_a_suspended_cluster_is_named_when_it_goes() {
    let mut fleet = pulling(2, json!({}));
    fleet.run_for("30m");
    fleet.cluster("edge-2").spec.suspend = true;
    fleet.spec().suspend = true;
    fleet.edit("web");
    fleet.run_for("1m");
    assert_eq!(fleet.with_pods(), ["edge-2"]);
    fleet.delete_rollout();
    fleet.run_for("1m");
    assert!(fleet.events.iter().any(|event| event.starts_with("NotSwept") && event.contains("edge-2")));
}

#[test]
fn a_rollback_waits_for_no_pull_and_sweeps_them_away() {
    let mut fleet = pulling(4, json!({}));
    fleet.run_for("30m");
    fleet.ask(RequestAction::Rollback, None);
    fleet.run_for("1s");
    assert_eq!((fleet.phase(), fleet.with_pods()), (Phase::RolledBack, vec![]));
}

#[test]
fn a_deletion_after_a_kill_sweeps_even_if_the_fleet_has_changed() {
    let mut fleet = pulling(4, json!({}));
    fleet.run_for("90m");
    let done = (1..=4).map(|number| format!("edge-{number}")).find(|name| fleet.members[name].pods_until.is_none());
    fleet.leave(&done.unwrap());
    fleet.delete_rollout();
    fleet.restart();
    assert_eq!(fleet.with_pods().len(), 2);
    fleet.run_for("1m");
    assert_eq!((fleet.finalized, fleet.with_pods()), (true, vec![]));
}

#[test]
fn unaffected_clusters_and_those_of_open_cluster_management_pull_nothing() {
    let mut fleet = Fleet::new(4, json!({})).settled().with(json!({"preCache": {}}));
    let spec = &mut fleet.cluster("edge-3").spec;
    spec.open_cluster_management = serde_json::from_value(json!({"clusterName": "edge-3"})).unwrap();
    fleet.edit("gdpr");
    let fleet = fleet.settled();
    assert_eq!(fleet.pulls(), [1, 0, 0, 0]);
    assert_eq!((fleet.pre_cache("edge-2"), fleet.pre_cache("edge-3")), (None, Some(State::Skipped)));
}

#[test]
fn the_clusters_that_a_status_leaves_out_are_listed_with_their_pulls() {
    let mut fleet = Fleet::new(250, json!({"maxFailures": "100%"}))
        .with(json!({"policies": ["web"], "preCache": {"maxConcurrency": "100%"}}));
    for (number, member) in fleet.members.values_mut().enumerate() {
        (member.cannot_pull, member.offline) = (number < 120, number >= 245);
        member.pull_time = duration(if (200..245).contains(&number) { "1h" } else { "0s" });
    }
    fleet.run_for("6s");
    assert!(sent_bytes(&json!(fleet.status()).to_string()) < 64 << 10);
    let listed = listing(&fleet.rollout, &fleet.clusters.values().cloned().collect::<Vec<_>>(), &[], fleet.now);
    let count =
        |state| listed.iter().filter(|it| it.pre_cache.as_ref().is_some_and(|step| step.state == state)).count();
    assert_eq!([State::Failed, State::Compliant, State::InProgress, State::Skipped].map(count), [120, 80, 45, 5]);
    assert_eq!(listed.iter().filter(|it| it.message.as_deref() == Some("cannot pull web:2")).count(), 120);
}
