use jiff::SignedDuration;
use serde_json::{Value, json};

use super::*;
use crate::rollout::{GateQuery, GateResult};

fn query(name: &str, spec: Value) -> GateQuery {
    let gate = serde_json::from_value(json!({"name": name, "job": {"namespace": "shop", "spec": spec}})).unwrap();
    GateQuery { cluster: "edge-1".into(), turn: 1, gate, id: "a".into(), misses: 0 }
}

fn manifest(query: &GateQuery) -> Value {
    let mut job = job_manifest(query, query.gate.job.as_ref().unwrap());
    prepare(&mut job, "web", query, false);
    job
}

/// The answer after these sightings, each with its Job's status, its pods and its time in seconds.
fn answer(sightings: &[(Value, Value, i64)]) -> Option<GateResult> {
    let (query, mut follower) = (query("smoke", json!({})), JobFollower::default());
    sightings.iter().find_map(|(status, pods, seconds)| {
        let sighting = JobSighting { object: json!({"status": status}), pods: pods.as_array().cloned() };
        let time = SignedDuration::from_secs(*seconds);
        follower.judge((&query.gate, &manifest(&query)), &sighting, (time, time))
    })
}

fn pod(state: Value) -> Value {
    json!([{"status": {"containerStatuses": [{"image": "test:1", "state": state}]}}])
}

fn failed(reason: &str) -> Value {
    json!({"conditions": [{"type": "Failed", "status": "True", "reason": reason}]})
}

#[test]
fn only_a_test_that_has_run_can_fail() {
    let (none, running, gave_up) = (json!({}), pod(json!({"running": {}})), failed("BackoffLimitExceeded"));
    let exited = pod(json!({"terminated": {"exitCode": 3, "reason": "Error", "message": "no\norders"}}));
    let log = "On the cluster: kubectl -n shop logs -l tranche.dev/gate=web-smoke --tail=-1";
    let fails = |words: &str| Some(GateResult::Fail(format!("{words}. {log}")));
    assert_eq!(answer(&[(none.clone(), exited.clone(), 1)]), None, "the Job may try again");
    assert_eq!(answer(&[(gave_up.clone(), exited.clone(), 1)]), fails("exit code 3: no orders"));
    assert_eq!(answer(&[(none.clone(), running.clone(), 600)]), fails("it has not ended in 10m"));
    assert_eq!(answer(&[(gave_up.clone(), Value::Null, 1)]), fails("its Job has failed (BackoffLimitExceeded)"));
    let cut_short = [(none.clone(), running.clone(), 1), (failed("DeadlineExceeded"), json!([]), 9)];
    assert_eq!(answer(&cut_short), fails("it ran past its activeDeadlineSeconds"));

    let with_sidecar = |mut pods: Value, state: Value| {
        pods[0]["spec"] = json!({"initContainers": [{"name": "proxy", "restartPolicy": "Always"}]});
        pods[0]["status"]["initContainerStatuses"] = json!([{"name": "proxy", "state": state}]);
        pods
    };
    let killed = json!({"terminated": {"exitCode": 143}});
    assert_eq!(answer(&[(gave_up.clone(), with_sidecar(exited.clone(), killed), 1)]), fails("exit code 3: no orders"));
    let pulling = with_sidecar(pod(json!({"waiting": {"reason": "PodInitializing"}})), json!({"running": {}}));

    let mut evicted = exited;
    evicted[0]["status"]["conditions"] =
        json!([{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]);
    let unscheduled =
        json!([{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no nodes"}]}}]);
    assert_eq!(answer(&[(none.clone(), unscheduled.clone(), 119)]), None);
    for (sightings, words) in [
        (vec![(gave_up.clone(), evicted, 1)], "evicted (PreemptionByScheduler)"),
        (vec![(none.clone(), running, 1), (gave_up.clone(), json!([]), 2)], "evicted or deleted"),
        (vec![(none.clone(), unscheduled, 120)], "cannot be scheduled: no nodes"),
        (vec![(none.clone(), pod(json!({"waiting": {"reason": "ErrImagePull"}})), 1)], "test:1 cannot be pulled"),
        (vec![(gave_up, pod(json!({"terminated": {"exitCode": 128, "reason": "StartError"}})), 1)], "cannot start"),
        (vec![(failed("DeadlineExceeded"), json!([]), 1)], "not seen to start"),
        (vec![(none.clone(), pulling, 600)], "has not started"),
        (vec![(none, json!([]), 600)], "has not started"),
    ] {
        let found = answer(&sightings);
        assert!(matches!(&found, Some(GateResult::Miss(why)) if why.contains(words)), "{words}: {found:?}");
    }
}

#[test]
fn any_name_and_any_spec_make_a_job() {
    let job = manifest(&query(&"Ünï code! ".repeat(6), json!({"template": 7, "ttlSecondsAfterFinished": 0})));
    for name in [&job["metadata"]["name"], &job["metadata"]["labels"]["tranche.dev/gate"]] {
        assert!(tranche_api::names::is_valid(name.as_str().unwrap()), "{name}");
    }
    assert_eq!(job["spec"], json!({"template": 7, "backoffLimit": 0, "activeDeadlineSeconds": 630}));
}

#[test]
fn only_a_200_with_a_known_word_is_a_webhooks_answer() {
    let result = |code, word: &str| webhook_answer(code, &json!({"result": word})).0;
    assert_eq!(result(200, "Pass"), GateResult::Pass);
    for (code, word) in [(500, "Fail"), (204, "Pass"), (302, "Pass"), (200, "pass")] {
        assert!(matches!(result(code, word), GateResult::Miss(_)), "{code} {word}");
    }
}
