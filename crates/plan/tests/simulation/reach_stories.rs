//! Changes that cut a member off, and token services that are down.

use serde_json::json;
use tranche_api::{Reason, RequestAction, State};

use crate::fleet::Fleet;

#[test]
fn a_change_that_severs_a_member_is_undone_there_and_reaches_no_other() {
    let mut fleet = Fleet::new(4, json!({"revertIfCutOff": "5m", "settle": "0s"})).settled();
    let version = fleet.edit("web");
    fleet.member("edge-2").severs.insert(version);
    fleet.run_for("4m");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("Soaking", vec![2, 2, 1, 1]));
    fleet.run_for("24h");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("TooManyFailures", vec![2, 1, 1, 1]));
    let status = fleet.targets["edge-2"].answer().unwrap();
    assert_eq!((status.state, status.reason, status.revision), (Some(State::Failed), Some(Reason::CutOff), Some(1)));

    fleet.member("edge-2").severs.clear();
    fleet.restart();
    fleet.run_for("24h");
    assert_eq!(fleet.versions("web"), [2, 1, 1, 1]);
    fleet.ask(RequestAction::Retry, None);
    fleet.run_for("1h");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("Succeeded", vec![2; 4]));
    assert!(fleet.members.values().all(|member| member.undo.is_none()));
}

#[test]
fn an_earlier_retry_does_not_bring_an_undone_change_back() {
    let mut fleet = Fleet::new(3, json!({"revertIfCutOff": "5m", "settle": "0s"})).settled();
    let version = fleet.edit("web");
    fleet.member("edge-1").severs.insert(version);
    fleet.run_for("1m");
    fleet.ask(RequestAction::Retry, None);
    fleet.run_for("24h");
    assert_eq!((fleet.judge.reverted.len(), fleet.versions("web")), (1, vec![1; 3]));
}

#[test]
fn a_deleted_rollout_releases_nothing_that_an_undo_may_put_back() {
    for is_severed in [false, true] {
        let mut fleet = Fleet::new(1, json!({"revertIfCutOff": "5m", "settle": "0s", "soak": "10m"}));
        fleet.run_for("1h");
        let version = fleet.edit("web");
        fleet.member("edge-1").severs.extend(is_severed.then_some(version));
        fleet.run_for("1m");
        assert!(fleet.members["edge-1"].undo.is_some());
        fleet.delete_rollout();
        fleet.run_for("1m");
        let member = &fleet.members["edge-1"];
        assert!(fleet.finalized && member.objects.values().all(|object| object.owner.is_some() == is_severed));
        assert_eq!(member.undo.is_some(), is_severed);
    }
}

#[test]
fn time_without_a_credential_counts_toward_no_failure_or_timeout() {
    let strategy =
        json!({"batchTimeout": "2m", "timeout": "10m", "soak": "10s", "settle": "0s", "onFailure": "Rollback"});
    let mut fleet = Fleet::new(3, strategy).settled();
    fleet.member("edge-2").delay = crate::fleet::duration("24h");
    fleet.edit("web");
    fleet.run_for("70s");
    let sign_out = |fleet: &mut Fleet, is_out| {
        for name in ["edge-1", "edge-2", "edge-3"] {
            (fleet.member(name).offline, fleet.member(name).awaits_credential) = (is_out, is_out);
        }
    };
    sign_out(&mut fleet, true);
    fleet.run_for("1h");
    fleet.restart();
    fleet.run_for("1h");
    assert_eq!((fleet.reason(), fleet.state("edge-2")), ("Progressing", State::InProgress));

    // It has what was left of its time, and no more.
    sign_out(&mut fleet, false);
    fleet.run_for("50s");
    assert_eq!((fleet.reason(), fleet.state("edge-2")), ("Progressing", State::InProgress));
    fleet.run_for("20s");
    assert_eq!(fleet.status().run.as_ref().map(|run| run.rollback.is_some()), Some(true));
}
