//! The kinds that run pods.

use jiff::Timestamp;
use serde_json::Value;
use tranche_api::{Readiness, Selector, Verdict};

use crate::{
    fields::{condition, explain, is_stale, last_write, number, text},
    verdict::{UNSEEN, failed, waiting},
};

pub fn deployment(object: &Value) -> Verdict {
    let (status, wanted) = (&object["status"], replicas(object));
    let updated = number(&status["updatedReplicas"]);
    let update = if updated < wanted {
        let paused = if object["spec"]["paused"] == true { ", and it is paused" } else { "" };
        Some(format!("{updated} of {wanted} pods are updated{paused}"))
    } else {
        (number(&status["replicas"]) > updated).then(|| "old pods are still running".to_owned())
    };
    let mut verdict = by_pods(object, wanted, number(&status["availableReplicas"]), update);
    if has_missed_its_deadline(object) && !is_stale(object) && !verdict.passes() {
        verdict.failed = true;
        verdict.message = format!("ProgressDeadlineExceeded: {}", verdict.message);
    }
    verdict
}

/// Going back to an earlier ReplicaSet leaves the condition as it was until a pod makes progress, though the generation is
/// answered. So it counts only if it was set well after the template last changed: half the deadline allows for the clocks
/// of the API server and the controller to differ.
fn has_missed_its_deadline(object: &Value) -> bool {
    let missed = condition(object, "Progressing", "False").filter(|it| it["reason"] == "ProgressDeadlineExceeded");
    let Some(missed) = missed else { return false };
    let changed_at = last_write(object, |fields| fields["f:spec"]["f:template"].is_object());
    text(&missed["lastUpdateTime"]).parse::<Timestamp>().ok().zip(changed_at).is_none_or(|(missed_at, changed_at)| {
        missed_at.duration_since(changed_at).as_secs() > number(&object["spec"]["progressDeadlineSeconds"]) / 2
    })
}

pub fn stateful_set(object: &Value) -> Verdict {
    let (status, wanted) = (&object["status"], replicas(object));
    let strategy = &object["spec"]["updateStrategy"];
    // Pods below the partition, and all pods under OnDelete, are meant to stay as they are.
    let to_update =
        if strategy["type"] == "OnDelete" { 0 } else { wanted - number(&strategy["rollingUpdate"]["partition"]) };
    let updated = number(&status["updatedReplicas"]);
    let update = if updated < to_update {
        Some(format!("{updated} of {to_update} pods are updated"))
    } else {
        surplus(status, wanted)
    };
    let available = status["availableReplicas"].as_i64().unwrap_or_else(|| number(&status["readyReplicas"]));
    by_pods(object, wanted, available, update)
}

pub fn replica_set(object: &Value) -> Verdict {
    let (status, wanted) = (&object["status"], replicas(object));
    by_pods(object, wanted, number(&status["availableReplicas"]), surplus(status, wanted))
}

pub fn daemon_set(object: &Value) -> Verdict {
    let status = &object["status"];
    let (wanted, updated) = (number(&status["desiredNumberScheduled"]), number(&status["updatedNumberScheduled"]));
    if status["observedGeneration"].is_null() {
        // It wants no pods only because nobody has counted its nodes.
        return waiting(UNSEEN);
    }
    let rolling = object["spec"]["updateStrategy"]["type"] != "OnDelete";
    let update = (rolling && updated < wanted).then(|| format!("{updated} of {wanted} pods are updated"));
    by_pods(object, wanted, number(&status["numberAvailable"]), update)
}

pub fn job(object: &Value) -> Verdict {
    if condition(object, "Complete", "True").is_some() {
        return Verdict::READY;
    }
    let verdict = match condition(object, "Failed", "True") {
        Some(failure) => failed(explain(failure)),
        None if object["spec"]["suspend"] == true => waiting("it is suspended"),
        None => waiting("it has not completed"),
    };
    Verdict { pods: pod_selector(object), ..verdict }
}

/// Judges by how many of the wanted pods are available, and by what `update` says is still under way.
fn by_pods(object: &Value, wanted: i64, available: i64, update: Option<String>) -> Verdict {
    let readiness = match available {
        all if all >= wanted => Readiness::Ready,
        0 => Readiness::NotReady,
        _ => Readiness::Degraded,
    };
    let settled = !is_stale(object) && update.is_none();
    let mut message = match update {
        _ if is_stale(object) => UNSEEN.to_owned(),
        _ if readiness != Readiness::Ready => format!("{available} of {wanted} pods are available"),
        Some(update) => update,
        None => return Verdict::READY,
    };
    // Pods that were never created cannot say why. The refusal names a random pod, which would split a failure group.
    if let Some(failure) = condition(object, "ReplicaFailure", "True") {
        let refusal = explain(failure);
        let cause = refusal.split_once(" is forbidden: ").map_or(&*refusal, |(_, cause)| cause);
        message = format!("{message}; pods cannot be created: {cause}");
    }
    Verdict { readiness, settled, failed: false, message, pods: pod_selector(object), ..Verdict::READY }
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn surplus(status: &Value, wanted: i64) -> Option<String> {
    (number(&status["replicas"]) > wanted).then(|| "it is scaling down".to_owned())
}

fn pod_selector(object: &Value) -> Option<String> {
    let selector: Selector = serde_json::from_value(object["spec"]["selector"].clone()).ok()?;
    Some(selector.to_query()).filter(|query| !query.is_empty())
}
