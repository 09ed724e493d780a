//! Stories of a platform upgrade that takes the member's API server away.

use serde_json::json;
use tranche_api::State;

use crate::{fleet::Fleet, release::Policy};

/// The canary has just been cut off by a new version of this policy.
fn cut_off_by(policy: &str) -> Fleet {
    let mut fleet = Fleet::new(3, json!({"canaries": ["edge-1"], "batchTimeout": "1h"}));
    let platform = Policy { name: "platform", version: 1, eu_only: false, has_webhook: false, irreversible: true };
    fleet.release.as_mut().unwrap().0.insert(0, platform);
    let mut fleet = fleet.settled();
    let version = fleet.edit(policy);
    fleet.member("edge-1").cuts_off.insert(version);
    fleet.run_for("30m");
    fleet
}

#[test]
fn an_upgrade_is_waited_out_across_a_restart_and_keeps_its_place() {
    let mut fleet = cut_off_by("platform");
    fleet.restart();
    fleet.run_for("29m");
    assert_eq!((fleet.reason(), fleet.state("edge-1")), ("Progressing", State::InProgress));
    assert_eq!(fleet.versions("platform"), [1, 1, 1]);
    fleet.member("edge-1").cuts_off.clear();
    fleet.member("edge-1").offline = false;
    assert_eq!(fleet.settled().versions("platform"), [2, 2, 2]);
}

#[test]
fn one_that_never_comes_back_times_out() {
    let mut fleet = cut_off_by("platform");
    fleet.run_for("31m");
    assert_eq!((fleet.reason(), fleet.state("edge-1")), ("CanaryFailed", State::TimedOut));
}

#[test]
fn another_policy_of_the_same_rollout_is_not_waited_out() {
    assert_eq!(cut_off_by("web").reason(), "CanaryFailed");
}
