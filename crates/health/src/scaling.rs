//! The kinds that govern how many pods a workload has. The workload serves without them, so neither is ever NotReady.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    fields::{explain, is_behind, items, text},
    verdict::{UNSEEN, degraded, moving},
};

pub fn autoscaler(object: &Value) -> Verdict {
    // `autoscaling/v1` has no field for conditions, and shows them in an annotation.
    let annotation = &object["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/conditions"];
    let annotated: Value = serde_json::from_str(text(annotation)).unwrap_or_default();
    let conditions = || items(&object["status"]["conditions"]).iter().chain(items(&annotated));
    if is_behind(object) || !conditions().any(|it| it["type"] == "AbleToScale") {
        return moving(UNSEEN);
    }
    // ScalingDisabled means that someone has scaled the workload to zero.
    let is_fault = |it: &&Value| {
        matches!(text(&it["type"]), "AbleToScale" | "ScalingActive")
            && it["status"] == "False"
            && it["reason"] != "ScalingDisabled"
    };
    conditions().find(is_fault).map_or(Verdict::READY, |fault| degraded(explain(fault)))
}

/// A budget that allows no disruption is doing its work, and missing pods are for their workload to report.
pub fn disruption_budget(object: &Value) -> Verdict {
    // A failed sync leaves the generation unanswered, so it has to be looked for first.
    match items(&object["status"]["conditions"]).iter().find(|it| it["reason"] == "SyncFailed") {
        Some(fault) => degraded(explain(fault)),
        None if object["status"]["observedGeneration"].is_null() || is_behind(object) => moving(UNSEEN),
        None => Verdict::READY,
    }
}
