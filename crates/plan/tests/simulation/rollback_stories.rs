//! Stories of rollbacks and retries.

use std::sync::Arc;

use serde_json::json;
use tranche_api::{Phase, RequestAction::*, State};

use crate::{
    fleet::Fleet,
    stories::{release_that_breaks_on, six},
    strategy_stories::six_with,
};

fn rolled_back() -> Fleet {
    let mut fleet = six_with(json!({"onFailure": "Rollback"}));
    release_that_breaks_on(&mut fleet, &["edge-4"]);
    fleet
}

fn answer(fleet: &Fleet) -> &str {
    &fleet.status().last_request_result.as_ref().unwrap().message
}

#[test]
fn a_failure_takes_the_revision_off_every_cluster_that_got_it_and_the_cause_stays_in_sight() {
    let fleet = rolled_back();
    assert_eq!(
        (fleet.versions("web"), fleet.phase(), fleet.reason()),
        (vec![1; 6], Phase::RolledBack, "TooManyFailures")
    );
    assert_eq!((fleet.status().revision, fleet.status().stable_revision), (Some(2), Some(1)));
    assert_eq!(fleet.status().failures[0].clusters, ["edge-4"]);
    assert_eq!(
        fleet.message(),
        "Rolled back from revision 2 to 1: 1 cluster failed, and maxFailures is 0. edge-4: Deployment demo/web: no pod is \
         available. Change a policy, or run: tranche retry web"
    );
    assert_eq!(fleet.status().columns.as_ref().unwrap().batch, "3/4");
    assert_eq!(fleet.targets["edge-6"].spec.pin.turn, 1);
}

#[test]
fn a_rollback_waits_for_a_resume_and_for_nothing_else() {
    let mut fleet = six();
    release_that_breaks_on(&mut fleet, &["edge-4"]);
    let mut fleet = fleet.with(json!({"windows": [{"schedule": "0 0 1 6 *", "duration": "4h"}], "suspend": true}));
    (fleet.spec().strategy.soak, fleet.spec().strategy.timeout) = ("1h".into(), Some("1s".into()));
    fleet.ask(Rollback, None);
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.phase()), (vec![2, 2, 2, 2, 2, 1], Phase::RollingBack));
    fleet.member("edge-4").breaks.insert("web@1".into());
    fleet.spec().suspend = false;
    fleet.run_for("1s");
    assert_eq!(fleet.versions("web"), [1, 2, 2, 1, 2, 1]);
    fleet.run_for("2m");
    assert_eq!(
        (fleet.versions("web"), fleet.phase(), fleet.state("edge-4")),
        (vec![1; 6], Phase::RolledBack, State::TimedOut)
    );
}

#[test]
fn with_no_stable_revision_it_halts_and_a_success_is_never_rolled_back() {
    let mut fleet = Fleet::new(2, json!({"onFailure": "Rollback"}));
    fleet.member("edge-1").sick = true;
    fleet.run_for("1h");
    assert!(fleet.phase() == Phase::Halted && fleet.message().contains("no earlier stable revision"));
    fleet.member("edge-1").sick = false;
    let mut fleet = fleet.settled();
    fleet.edit("web");
    let mut fleet = fleet.settled();
    fleet.member("edge-1").sick = true;
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.phase()), (vec![2, 2], Phase::Succeeded));
}

#[test]
fn a_policy_that_says_never_stays_where_it_is_on_each_cluster() {
    let mut fleet = Fleet::new(2, json!({"onFailure": "Rollback", "maxConcurrency": 2}));
    fleet.release.as_mut().unwrap().0[1].irreversible = true;
    let mut fleet = fleet.settled();
    let version = fleet.edit("base");
    fleet.edit("web");
    fleet.member("edge-2").breaks.insert(version);
    fleet.run_for("1h");
    assert_eq!(
        (fleet.versions("base"), fleet.versions("web"), fleet.phase()),
        (vec![1, 1], vec![2, 1], Phase::RolledBack)
    );
}

#[test]
fn a_rollback_restores_the_labels_that_were_pinned_and_mending_them_makes_a_revision() {
    let mut fleet = six_with(json!({"onFailure": "Rollback"}));
    fleet.member("edge-2").breaks.insert("gdpr@1".into());
    fleet.label("edge-2", "region", "eu");
    fleet.run_for("1h");
    assert_eq!((fleet.phase(), fleet.versions("gdpr")[1], fleet.status().revision), (Phase::RolledBack, 0, Some(2)));
    fleet.label("edge-2", "region", "us");
    assert_eq!(fleet.settled().status().revision, Some(3));
}

#[test]
fn a_retry_runs_the_same_revision_again_from_the_canary() {
    let mut fleet = rolled_back();
    fleet.member("edge-4").breaks.clear();
    fleet.run_for("1h");
    assert_eq!(fleet.phase(), Phase::RolledBack);
    fleet.ask(Retry, None);
    let fleet = fleet.settled();
    assert_eq!(
        (fleet.versions("web"), fleet.status().revision, fleet.batches()),
        (vec![2; 6], Some(2), vec![1, 2, 2, 3, 3, 4])
    );
}

#[test]
fn a_retry_gives_the_failed_clusters_a_batch_of_their_own() {
    let mut fleet = six();
    release_that_breaks_on(&mut fleet, &["edge-2"]);
    fleet.ask(Retry, None);
    fleet.run_for("1s");
    assert_eq!((fleet.phase(), fleet.state("edge-2")), (Phase::Progressing, State::InProgress));
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.phase()), (vec![2, 2, 2, 1, 1, 1], Phase::Halted));
}

#[test]
fn a_retry_starts_the_timeout_again() {
    let mut fleet = six();
    fleet.spec().strategy.timeout = Some("12s".into());
    fleet.edit("web");
    fleet.run_for("1h");
    assert_eq!(fleet.phase(), Phase::TimedOut);
    fleet.ask(Retry, None);
    assert_eq!(fleet.settled().versions("web"), [2; 6]);
}

#[test]
fn a_success_is_rolled_back_on_request_to_the_last_before_it_or_to_the_one_named() {
    let mut fleet = six();
    for _ in 0..2 {
        fleet.edit("web");
        fleet = fleet.settled();
    }
    for (to, stable) in [(None, 2), (Some(1), 1)] {
        fleet.ask(Rollback, to);
        fleet.run_for("1h");
        assert_eq!((fleet.versions("web"), fleet.reason()), (vec![stable; 6], "Requested"));
        assert_eq!((fleet.status().revision, fleet.status().stable_revision), (Some(3), Some(stable.into())));
    }
}

#[test]
fn a_request_that_cannot_be_met_is_refused_with_its_cause() {
    let mut fleet = six();
    fleet.spec().revision_history_limit = 2;
    for _ in 0..2 {
        fleet.edit("web");
        fleet = fleet.settled();
    }
    let writes = fleet.member_writes();
    for (request, words) in [
        (r#"{"id": "a", "action": "Rollback", "revision": 3, "to": 1}"#, "revision 1 is gone. Kept: 2"),
        (r#"{"id": "b", "action": "Rollback", "revision": 3, "to": 3}"#, "no revision 3 before the current one"),
        (r#"{"id": "c", "action": "Rollback", "revision": 2}"#, "about revision 2, and the current one is 3"),
        (r#"{"id": "d", "action": "Undo", "revision": 3}"#, "unknown variant `Undo`"),
        ("rollback", "cannot be read"),
    ] {
        fleet.annotate(request);
        fleet = fleet.settled();
        assert!(answer(&fleet).contains(words), "{}", answer(&fleet));
    }
    assert_eq!(fleet.member_writes(), writes);
}

#[test]
fn a_cluster_that_joins_a_stopped_rollout_gets_the_stable_revision() {
    let mut halted = six();
    release_that_breaks_on(&mut halted, &["edge-1"]);
    for mut fleet in [halted, rolled_back()] {
        let phase = fleet.phase();
        fleet.join();
        fleet.run_for("1h");
        assert_eq!((fleet.versions("web")[6], fleet.state("edge-7"), fleet.phase()), (1, State::NotApplied, phase));
    }
}

#[test]
fn a_hub_restored_without_statuses_does_not_roll_out_what_was_rolled_back() {
    let mut fleet = rolled_back();
    let writes = fleet.member_writes();
    fleet.rollout.status = None;
    fleet.targets.values_mut().for_each(|target| Arc::make_mut(target).status = None);
    fleet.restart();
    fleet.run_for("1h");
    assert_eq!((fleet.phase(), fleet.member_writes()), (Phase::RolledBack, writes));
}

#[test]
fn a_typo_in_the_spec_keeps_no_bad_revision_on_a_cluster() {
    let mut fleet = six_with(json!({"onFailure": "Rollback"}));
    let version = fleet.edit("web");
    fleet.member("edge-1").breaks.insert(version);
    fleet.run_for("10s");
    let mut fleet = fleet.with(json!({"windows": [{"schedule": "nightly", "duration": "4h"}]}));
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![1; 6], "InvalidSpec"));
}

#[test]
fn reverting_the_inputs_lets_a_rollback_finish_first() {
    let mut fleet = six();
    let good = fleet.release.clone();
    release_that_breaks_on(&mut fleet, &["edge-4"]);
    let mut fleet = fleet.with(json!({"windows": [{"schedule": "0 0 1 6 *", "duration": "4h"}], "suspend": true}));
    fleet.ask(Rollback, None);
    fleet.set_release(good);
    fleet.run_for("1m");
    fleet.spec().suspend = false;
    let fleet = fleet.settled();
    assert_eq!((fleet.versions("web"), fleet.status().revision), (vec![1; 6], Some(3)));
}

#[test]
fn a_cluster_that_was_away_with_a_bad_revision_is_rolled_back_by_a_later_rollback() {
    let mut fleet = six();
    release_that_breaks_on(&mut fleet, &["edge-4"]);
    fleet.cluster("edge-2").spec.suspend = true;
    fleet.edit("web");
    let mut fleet = fleet.settled();
    release_that_breaks_on(&mut fleet, &["edge-1"]);
    fleet.ask(Rollback, None);
    fleet.cluster("edge-2").spec.suspend = false;
    fleet.run_for("1h");
    assert_eq!(fleet.versions("web"), [3, 1, 3, 3, 3, 3]);
}

#[test]
fn a_plain_rollback_goes_to_the_stable_revision_before_and_is_not_called_done_early() {
    let mut fleet = six();
    for to in [None, Some(2), None] {
        fleet.edit("web");
        fleet = fleet.settled();
        fleet.events.clear();
        fleet.ask(Rollback, to);
        fleet.run_for("1h");
        assert!(fleet.events[1].starts_with("RollingBack"), "{:?}", fleet.events);
    }
    assert_eq!(fleet.versions("web"), [2; 6]);
}

#[test]
fn a_retry_during_a_turn_does_not_hide_its_failure() {
    let mut fleet = six();
    let version = fleet.edit("web");
    fleet.member("edge-1").breaks.insert(version);
    fleet.run_for("30s");
    fleet.ask(Retry, None);
    fleet.run_for("36s");
    assert_eq!(fleet.reason(), "CanaryFailed");
}

#[test]
fn a_first_revision_that_every_cluster_skipped_is_no_place_to_go_back_to() {
    let mut fleet = Fleet::new(1, json!({}));
    fleet.cluster("edge-1").spec.suspend = true;
    let mut fleet = fleet.settled();
    fleet.edit("web");
    fleet.run_for("1h");
    fleet.ask(Rollback, None);
    fleet.run_for("1h");
    assert!(answer(&fleet).contains("no revision before 2 has succeeded"), "{}", answer(&fleet));
}

#[test]
fn a_credential_that_is_lost_for_long_halts_the_run_and_rolls_nothing_back() {
    for (signed_out, phase) in [(true, Phase::Halted), (false, Phase::RolledBack)] {
        let mut fleet = six_with(json!({"onFailure": "Rollback", "soak": "10m"}));
        fleet.edit("web");
        fleet.run_for("12m");
        (fleet.member("edge-2").offline, fleet.member("edge-2").signed_out) = (true, signed_out);
        fleet.run_for("1h");
        assert_eq!((fleet.phase(), fleet.versions("web")[0]), (phase, if signed_out { 2 } else { 1 }));
        fleet.member("edge-2").offline = false;
        fleet.run_for("1h");
        assert_eq!(fleet.versions("web"), [if signed_out { 2 } else { 1 }; 6]);
    }
}
