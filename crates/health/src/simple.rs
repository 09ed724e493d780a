//! The built-in kinds that one field or condition decides.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    fields::{condition, explain, items, text},
    verdict::{degraded, failed, waiting},
};

pub fn terminating(object: &Value) -> Verdict {
    let finalizers: Vec<_> = items(&object["metadata"]["finalizers"]).iter().map(text).collect();
    match finalizers.as_slice() {
        [] => waiting("it is being deleted"),
        names => waiting(format!("it is being deleted, and waits for the finalizer {}", names.join(", "))),
    }
}

pub fn service(object: &Value) -> Verdict {
    if object["spec"]["type"] == "LoadBalancer" { address(object) } else { Verdict::READY }
}

pub fn address(object: &Value) -> Verdict {
    match items(&object["status"]["loadBalancer"]["ingress"]) {
        [] => waiting("its load balancer has no address yet"),
        _ => Verdict::READY,
    }
}

pub fn claim(object: &Value) -> Verdict {
    match text(&object["status"]["phase"]) {
        "Bound" => Verdict::READY,
        "Lost" => failed("its volume is lost"),
        _ => waiting("it is not bound to a volume"),
    }
}

/// A volume need not be claimed.
pub fn volume(object: &Value) -> Verdict {
    match text(&object["status"]["phase"]) {
        "Failed" => waiting("it could not be reclaimed"),
        _ => Verdict::READY,
    }
}

pub fn node(object: &Value) -> Verdict {
    let unready = condition(object, "Ready", "False").or_else(|| condition(object, "Ready", "Unknown"));
    unready.map_or(Verdict::READY, |ready| waiting(explain(ready)))
}

pub fn namespace(object: &Value) -> Verdict {
    if object["status"]["phase"] == "Active" { Verdict::READY } else { waiting("it is not Active") }
}

pub fn crd(object: &Value) -> Verdict {
    match condition(object, "NamesAccepted", "False") {
        Some(refusal) => failed(format!("its names are not accepted: {}", explain(refusal))),
        None if condition(object, "Established", "True").is_none() => waiting("it is not Established yet"),
        None => condition(object, "NonStructuralSchema", "True")
            .map_or(Verdict::READY, |fault| degraded(format!("its schema is not structural: {}", explain(fault)))),
    }
}

pub fn api_service(object: &Value) -> Verdict {
    match condition(object, "Available", "False") {
        Some(cause) => waiting(format!("it is not Available: {}", explain(cause))),
        None if condition(object, "Available", "True").is_some() => Verdict::READY,
        None => waiting("it is not Available yet"),
    }
}
