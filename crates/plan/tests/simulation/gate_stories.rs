//! Stories of the gates that answer once, and of what the notifiers are told.

use serde_json::{Value, json};
use tranche_api::{NotifierEvent::*, Phase, Reason, RequestAction, State};

use crate::{
    fleet::{Fleet, duration},
    gates::{job, webhook},
};

fn four(strategy: Value, more: Value) -> Fleet {
    Fleet::new(4, strategy).with(more).settled()
}

fn jobs(fleet: &Fleet) -> Vec<usize> {
    fleet.members.values().map(|member| member.jobs.len()).collect()
}

#[test]
fn a_failed_job_stays_through_the_rollback_and_goes_with_the_rollout() {
    let mut fleet = four(json!({"onFailure": "Rollback"}), json!({"gates": [job()]}));
    assert_eq!(jobs(&fleet), [0; 4]);
    let version = fleet.edit("web");
    fleet.member("edge-2").test_fails.insert(version);
    fleet.run_for("1h");
    assert_eq!((fleet.phase(), fleet.versions("web"), jobs(&fleet)), (Phase::RolledBack, vec![1; 4], vec![0, 1, 0, 0]));
    fleet.delete_rollout();
    fleet.run_for("1m");
    assert_eq!((fleet.finalized, jobs(&fleet)), (true, vec![0; 4]));
}

#[test]
fn a_check_that_cannot_run_halts_whatever_may_fail_and_rolls_nothing_back() {
    for (gate, versions) in [(job(), [2, 2, 1, 1]), (webhook(), [2, 1, 1, 1])] {
        for most in [json!(0), json!("100%")] {
            let mut fleet = four(json!({"onFailure": "Rollback", "maxFailures": most}), json!({"gates": [gate]}));
            fleet.member("edge-2").cannot_test = true;
            fleet.edit("web");
            fleet.run_for("1h");
            fleet.member("edge-2").cannot_test = false;
            fleet.restart();
            fleet.run_for("1h");
            assert_eq!(
                (fleet.phase(), fleet.reason(), fleet.versions("web")),
                (Phase::Halted, "GateInconclusive", versions.into())
            );
            assert!(fleet.message().ends_with("then run: tranche retry web"), "{}", fleet.message());
            fleet.ask(RequestAction::Retry, None);
            assert_eq!(fleet.settled().versions("web"), [2; 4]);
        }
    }
}

#[test]
fn a_long_job_keeps_only_its_own_place_in_a_sliding_run() {
    let mut fleet = four(json!({"mode": "Sliding", "maxConcurrency": 2}), json!({"gates": [job()]}));
    fleet.member("edge-1").test_time = duration("5m");
    fleet.edit("web");
    fleet.run_for("2m");
    assert_eq!((fleet.versions("web"), fleet.reason()), (vec![2; 4], "Soaking"));
}

#[test]
fn a_turn_waits_for_its_gate_without_timing_out_and_fails_when_the_gate_does() {
    let mut fleet = four(json!({"batchTimeout": "1m"}), json!({"gates": [webhook()]}));
    fleet.member("edge-1").lacks_ticket = true;
    fleet.edit("web");
    fleet.run_for("5m");
    fleet.restart();
    fleet.member("edge-1").offline = true;
    fleet.run_for("30s");
    fleet.member("edge-1").offline = false;
    fleet.run_for("90s");
    assert_eq!((fleet.state("edge-1"), fleet.versions("web")), (State::InProgress, vec![1; 4]));
    assert!(fleet.message().contains("gate ticket waits: no ticket yet"), "{}", fleet.message());
    fleet.run_for("2m");
    let failure = &fleet.status().failures[0];
    assert_eq!(
        (failure.reason, &*failure.message),
        (Reason::GateFailed, "gate ticket: it still says Wait after 8m: no ticket yet")
    );
    fleet.spec().gates.clear();
    assert_eq!(fleet.settled().versions("web"), [2; 4]);
}

#[test]
fn a_gate_that_passes_after_the_window_has_closed_lets_nothing_through() {
    let windows = json!([{"schedule": "0 * * * *", "duration": "6m"}]);
    let mut fleet = four(json!({"batchTimeout": "4m"}), json!({"gates": [webhook()], "windows": windows}));
    fleet.member("edge-1").lacks_ticket = true;
    fleet.edit("web");
    fleet.run_for("3m");
    fleet.member("edge-1").lacks_ticket = false;
    fleet.run_for("10m");
    assert_eq!((fleet.reason(), fleet.versions("web")), ("WaitingForWindow", vec![1; 4]));
    assert_eq!(fleet.settled().versions("web"), [2; 4]);
}

#[test]
fn each_thing_that_happens_is_told_once_and_the_past_is_not() {
    let stages = json!([{"name": "eu", "clusterSelector": {"matchLabels": {"region": "eu"}}}]);
    let mut fleet = four(json!({"stages": stages, "batchTimeout": "1m"}), json!({}));
    fleet.add_notifier();
    fleet.join();
    fleet.restart();
    fleet.run_for("1h");
    assert_eq!(fleet.news(), []);

    let version = fleet.edit("web");
    fleet.member("edge-2").breaks.insert(version);
    fleet.run_for("1h");
    assert_eq!(fleet.news(), [Started, StageCompleted, Halted]);
    fleet.member("edge-2").breaks.clear();
    fleet.run_for("1h");
    assert_eq!(fleet.news(), [Succeeded]);

    for _ in 0..20 {
        fleet.member("edge-1").sick ^= true;
        fleet.run_for("5s");
    }
    assert_eq!(fleet.news(), [Unhealthy, Recovered, Unhealthy]);
    fleet.run_for("1m");
    assert_eq!(fleet.news(), [Recovered]);

    for name in ["edge-1", "edge-2", "edge-3"] {
        let id = fleet.members[name].objects.keys().next().unwrap().clone();
        fleet.member(name).edited.insert(id);
        fleet.run_for("15s");
    }
    fleet.run_for("1h");
    assert_eq!(fleet.news(), [Drifted]);
    assert!(fleet.told.last().unwrap().message.starts_with("3 cases of drift on 3 clusters"));
}
