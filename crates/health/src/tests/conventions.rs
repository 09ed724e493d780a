//! Tests of the verdicts on kinds that have no rule of their own.

use serde_json::{Value, json};

use super::said;

fn custom(status: Value) -> String {
    said("example.com", "Database", json!({"replicas": 3}), status)
}

/// Conditions written as `Type=Status/Reason@generation`, the last two optional.
fn list(conditions: &str) -> Value {
    let one = |condition: &str| {
        let (condition, generation) = condition.split_once('@').unwrap_or((condition, "0"));
        let (condition, reason) = condition.split_once('/').unwrap_or((condition, ""));
        let (type_, status) = condition.split_once('=').unwrap();
        json!({"type": type_, "status": status, "reason": reason, "observedGeneration": generation.parse::<i64>().unwrap()})
    };
    json!({"conditions": conditions.split(' ').map(one).collect::<Vec<_>>()})
}

#[test]
fn a_condition_is_read_by_its_polarity() {
    for (conditions, wanted) in [
        ("Synced=True DiskError=False NotReady=False", "Ready|"),
        ("DNSReady=False", "NotReady moving|DNSReady is False"),
        ("Accepted=Unknown/Pending", "NotReady moving|Pending"),
        ("NotReady=True", "NotReady moving|NotReady is True"),
        ("InvalidSpec=True", "NotReady moving|InvalidSpec is True"),
        ("NoErrors=True", "Ready|"),
        ("BackupReady=False/BackupDisabled Valid=True/NotConfigured", "Ready|"),
        ("Complete=True/JobFailed", "NotReady moving|JobFailed"),
        ("Frobbed=False Paused=False Active=False UpgradeAvailable=False ScalingLimited=True", "Ready|"),
        ("Frobbed=False/FrobFailed", "NotReady moving|FrobFailed"),
        ("Ready=True Upgrading=True", "Ready moving|Upgrading is True"),
        ("Available=True Progressing=True/NewReplicaSetAvailable", "Ready|"),
        ("Available=True Progressing=True/NewReplicaSetCreated", "Ready moving|NewReplicaSetCreated"),
        ("Available=True Progressing=False/ProgressDeadlineExceeded", "Degraded|ProgressDeadlineExceeded"),
    ] {
        assert_eq!(custom(list(conditions)), wanted, "{conditions}");
    }
}

#[test]
fn ready_outweighs_the_parts_but_not_a_fault_of_the_whole() {
    assert_eq!(custom(list("BackupReady=False Warning=True Ready=True")), "Ready|");
    assert_eq!(custom(list("Ready=True Synced=False/Denied")), "Degraded|Denied");
    assert_eq!(custom(list("Available=True Degraded=True/OneDown")), "Degraded|OneDown");
    assert_eq!(custom(list("Degraded=True/OneDown Available=False/AllDown")), "NotReady moving|AllDown");
}

#[test]
fn only_stalled_fails_and_only_for_its_generation() {
    assert_eq!(custom(list("Stalled=True/BadSpec@2")), "NotReady failed|BadSpec");
    for status in
        [list("Stalled=True@1"), list("Stalled=True@1 Ready=False@2"), list("Failed=True"), json!({"phase": "Failed"})]
    {
        assert!(custom(status).starts_with("NotReady moving|"));
    }
}

#[test]
fn conditions_must_answer_the_generation() {
    let unseen = "Ready moving|its controller has not seen the change yet";
    assert_eq!(custom(list("Ready=True@1 Synced=True@2")), unseen);
    assert_eq!(custom(json!({"parents": [list("Accepted=True@1")]})), unseen);
    assert_eq!(custom(json!({"observedGeneration": "1"})), unseen);
    assert_eq!(custom(list("Ready=True@2 Installed=True@1")), "Ready|");
}

#[test]
fn nested_conditions_count_unless_they_are_left_over() {
    let parents = |first| custom(json!({"parents": [list(first), list("Accepted=True@2")]}));
    assert_eq!(parents("ResolvedRefs=False/NoBackend@2"), "NotReady moving|NoBackend");
    assert_eq!(parents("Accepted=False@1"), "Ready|");
}

#[test]
fn states_flags_and_counts_are_read() {
    for (status, wanted) in [
        (json!({"phase": "Running"}), "Ready|"),
        (json!({"phase": "Zesty"}), "Ready|"),
        (json!({"phase": "Größe ✓", "conditions": [7, null], "state": []}), "Ready|"),
        (json!({"state": "CONFIG_ERROR", "message": "no key"}), "NotReady moving|its state is CONFIG_ERROR: no key"),
        (json!({"syncStatus": "InProgress"}), "NotReady moving|its syncStatus is InProgress"),
        (json!({"phase": "Ready", "store": {"health": "yellow"}}), "Degraded|its store.health is yellow"),
        (json!({"job": {"state": "Failed"}}), "NotReady moving|its job.state is Failed"),
        (json!({"history": [{"state": "Failed"}]}), "Ready|"),
        (json!({"phase": "Running", "runs": [{"state": "Failed"}]}), "Ready|"),
        (json!({"readyToUse": false}), "NotReady moving|status.readyToUse is false"),
        (json!({"failureMessage": "no quota"}), "NotReady moving|no quota"),
        (json!({"error": "", "errors": 0}), "Ready|"),
        (json!({"readyReplicas": 3}), "Ready|"),
        (json!({"readyReplicas": 2}), "Degraded|status.readyReplicas is 2, of 3"),
        (json!({"availableNodes": 0, "desiredNodes": 2}), "NotReady moving|status.availableNodes is 0, of 2"),
        (json!({"readyReplicas": 3, "updatedReplicas": 1}), "Ready moving|status.updatedReplicas is 1, of 3"),
    ] {
        assert_eq!(custom(status.clone()), wanted, "{status}");
    }
}
