//! Stories in which a rollback has to hold, to arrive or to be refused, and an approval to bind.

use std::sync::Arc;

use serde_json::json;
use tranche_api::{Amount, ConditionStatus::*, Phase, RequestAction::*, RevisionCount, State};

use crate::fleet::Fleet;

/// Four clusters, of which `edge-1` is the canary and the two in the US need approval, at version 1.
fn guarded() -> Fleet {
    let stages = json!([{"name": "us", "clusterSelector": {"matchLabels": {"region": "us"}}, "approval": "Required"}]);
    let mut fleet =
        Fleet::new(4, json!({"canaries": ["edge-1"], "stages": stages, "maxRemovals": 4, "onFailure": "Rollback"}));
    fleet.run_for("1h");
    fleet.approve_with(json!({"stage": "us"}));
    fleet.settled()
}

fn break_web(fleet: &mut Fleet, has_webhook: bool) {
    let version = fleet.edit_webhook("web", has_webhook);
    fleet.members.values_mut().for_each(|member| member.breaks.extend([version.clone()]));
    fleet.run_for("1h");
}

fn awaited(fleet: &Fleet) -> Option<&str> {
    fleet.status().awaited_approval.as_deref()
}

#[test]
fn a_label_that_changes_after_a_rollback_goes_out_alone_and_a_retry_brings_the_rest() {
    let mut fleet = Fleet::new(4, json!({"onFailure": "Rollback"})).settled();
    break_web(&mut fleet, false);
    assert_eq!(fleet.status().revisions, [RevisionCount { revision: 1, clusters: 4 }]);
    fleet.label("edge-2", "region", "eu");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("gdpr"), fleet.versions("web")), (vec![1, 1, 1, 0], vec![1; 4]));
    assert!(fleet.members.values().skip(1).all(|member| member.given.iter().all(|(_, version)| version != "web@2")));
    assert_eq!((fleet.phase(), fleet.status().stable_revision), (Phase::RolledBack, Some(3)));
    assert_eq!(
        fleet.status().history[0].cause,
        "labels or variables of FleetCluster edge-2 changed, while revision 2 stays rolled back"
    );
    assert_eq!(fleet.completeness(), Some((True, "Every cluster has gone back.")));

    fleet.members.values_mut().for_each(|member| member.breaks.clear());
    fleet.ask(Retry, None);
    let fleet = fleet.settled();
    assert_eq!((fleet.versions("web"), fleet.completeness()), (vec![2; 4], None));
}

#[test]
fn a_label_that_changes_before_the_rollback_still_arrives() {
    let mut fleet = Fleet::new(4, json!({})).settled();
    break_web(&mut fleet, false);
    fleet.label("edge-4", "region", "eu");
    fleet.run_for("1h");
    fleet.ask(Rollback, None);
    fleet.run_for("1h");
    assert_eq!((fleet.versions("gdpr"), fleet.versions("web")), (vec![1, 0, 1, 1], vec![1; 4]));
}

#[test]
fn a_label_that_was_rolled_back_does_not_come_with_another() {
    let mut fleet = Fleet::new(4, json!({"onFailure": "Rollback"})).settled();
    fleet.member("edge-2").breaks.insert("gdpr@1".into());
    fleet.label("edge-2", "region", "eu");
    fleet.run_for("1h");
    fleet.label("edge-4", "region", "eu");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("gdpr"), fleet.phase()), (vec![1, 0, 1, 1], Phase::RolledBack));
    assert!(fleet.message().contains("labels or variables of edge-2 were rolled back too"), "{}", fleet.message());
}

#[test]
fn a_revision_that_did_not_succeed_goes_out_only_by_force_and_then_as_a_new_run() {
    let mut fleet = guarded();
    break_web(&mut fleet, false);
    fleet.edit("web");
    fleet.run_for("1h");
    fleet.approve_with(json!({"stage": "us"}));
    let mut fleet = fleet.settled();
    fleet.ask(Rollback, Some(2));
    fleet.run_for("1h");
    let answer = &fleet.status().last_request_result.as_ref().unwrap().message;
    assert!(answer.starts_with("Refused: revision 2 did not succeed"), "{answer}");

    fleet.spec().strategy.on_failure = tranche_api::OnFailure::Halt;
    fleet.force(2);
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2, 3, 3, 3], "CanaryFailed"));
    assert_eq!((fleet.status().stable_revision, fleet.completeness().unwrap().0), (Some(3), False));
    fleet.member("edge-1").breaks.clear();
    fleet.run_for("1h");
    assert_eq!((awaited(&fleet), fleet.versions("web")), (Some("us"), vec![2, 3, 3, 3]));
}

#[test]
fn a_refusal_is_not_repeated_under_the_next_revision() {
    let mut fleet = Fleet::new(1, json!({})).settled();
    fleet.ask(Rollback, Some(7));
    fleet.run_for("1m");
    assert!(!fleet.status().last_request_result.as_ref().unwrap().accepted);
    fleet.edit("web");
    assert_eq!(fleet.settled().status().last_request_result, None);
}

#[test]
fn a_cluster_of_a_stage_that_needs_approval_loses_nothing_to_a_mistyped_label() {
    let mut fleet = guarded();
    fleet.label("edge-2", "in", "yse");
    fleet.label("edge-3", "in", "yse");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), awaited(&fleet)), (vec![1, 1, 0, 1], Some("removal")));
    fleet.approve();
    let mut fleet = fleet.settled();
    assert_eq!(fleet.versions("web"), [1, 0, 0, 1]);
    assert!(
        fleet.events.iter().any(|event| event.starts_with("Removing: ") && event.contains("edge-2")),
        "{:?}",
        fleet.events
    );

    // Nor does one take it out of its stage.
    fleet.label("edge-4", "region", "su");
    fleet.edit("web");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), awaited(&fleet)), (vec![2, 0, 0, 1], Some("us")));
}

#[test]
fn with_no_removals_allowed_each_waits() {
    let mut fleet = Fleet::new(2, json!({})).settled();
    fleet.spec().strategy.max_removals = Amount::Count(0);
    fleet.label("edge-2", "in", "no");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), awaited(&fleet)), (vec![1, 1], Some("removal")));
}

#[test]
fn an_approval_is_spent_for_a_rollout_that_is_made_again() {
    let (old, mut fleet) = (guarded(), Fleet::new(4, json!({})));
    fleet.rollout.spec = old.rollout.spec;
    fleet.approvals = old.approvals.iter().map(Arc::clone).collect();
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web"), awaited(&fleet)), (vec![1, 0, 0, 0], Some("us")));
}

#[test]
fn a_paused_object_has_its_cluster_skipped_whole_until_the_pause_ends() {
    let mut fleet = Fleet::new(3, json!({})).settled();
    fleet.member("edge-2").paused.insert("web".into());
    fleet.edit("base");
    fleet.edit("web");
    let mut fleet = fleet.settled();
    assert_eq!((fleet.versions("base"), fleet.state("edge-2")), (vec![2, 1, 2], State::Skipped));
    assert!(fleet.message().contains("Skipped while an object is paused: edge-2"), "{}", fleet.message());
    fleet.member("edge-2").paused.clear();
    assert_eq!(fleet.settled().versions("web"), [2; 3]);
}

#[test]
fn a_webhook_that_is_down_stops_neither_its_rollback_nor_a_fix() {
    let mut fleet = Fleet::new(1, json!({"onFailure": "Rollback"})).settled();
    break_web(&mut fleet, true);
    assert_eq!((fleet.versions("web"), fleet.completeness().unwrap().0), (vec![1], True));
    for has_webhook in [false, true] {
        let mut fleet = Fleet::new(1, json!({})).settled();
        break_web(&mut fleet, true);
        fleet.edit_webhook("web", has_webhook);
        assert_eq!(fleet.settled().versions("web"), [3]);
    }
}

#[test]
fn a_rollback_goes_on_past_what_cannot_go_back_and_says_so() {
    let mut fleet = Fleet::new(2, json!({"maxConcurrency": 2})).settled();
    fleet.edit("base");
    break_web(&mut fleet, false);
    fleet.member("edge-2").refuses.insert("base@1".into());
    fleet.ask(Rollback, None);
    fleet.run_for("1h");
    assert_eq!((fleet.versions("base"), fleet.versions("web")), (vec![1, 2], vec![1, 1]));
    let (status, message) = fleet.completeness().unwrap();
    assert!(status == False && message.contains("edge-2") && message.contains("Deployment demo/base"), "{message}");
    fleet.member("edge-2").refuses.clear();
    fleet.run_for("1h");
    assert_eq!((fleet.versions("base"), fleet.completeness().unwrap().0), (vec![1, 1], True));
}

#[test]
fn a_label_that_changes_after_a_rollback_leaves_a_policy_that_says_never() {
    let mut fleet = Fleet::new(2, json!({"maxConcurrency": 2, "onFailure": "Rollback"}));
    fleet.release.as_mut().unwrap().0[0].irreversible = true;
    let mut fleet = fleet.settled();
    fleet.edit("base");
    break_web(&mut fleet, false);
    let before = fleet.member_writes()[0];
    fleet.label("edge-2", "region", "eu");
    fleet.run_for("1h");
    assert_eq!(
        (fleet.versions("base"), fleet.versions("gdpr"), fleet.member_writes()[0]),
        (vec![2, 2], vec![1, 1], before)
    );
}

#[test]
fn a_label_that_changes_after_an_incomplete_rollback_arrives_and_stays() {
    let mut fleet = Fleet::new(2, json!({"maxConcurrency": 2})).settled();
    fleet.edit("base");
    break_web(&mut fleet, false);
    fleet.members.values_mut().for_each(|member| member.refuses.extend(["base@1".to_owned()]));
    fleet.ask(Rollback, None);
    fleet.run_for("1h");
    (fleet.spec().strategy.on_failure, fleet.spec().strategy.max_concurrency) =
        (tranche_api::OnFailure::Rollback, Amount::Count(1));
    fleet.label("edge-2", "region", "eu");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("gdpr"), fleet.completeness().unwrap().0), (vec![1, 1], False));
}

#[test]
fn a_label_that_would_make_it_a_canary_takes_no_cluster_past_its_approval() {
    let mut fleet = guarded();
    fleet.spec().strategy.canary_selector = serde_json::from_value(json!({"matchLabels": {"region": "test"}})).unwrap();
    fleet.label("edge-2", "region", "test");
    fleet.edit("web");
    fleet.run_for("1h");
    assert_eq!((fleet.versions("web")[1], awaited(&fleet)), (1, Some("us")));
}
