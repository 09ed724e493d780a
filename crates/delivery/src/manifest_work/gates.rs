//! The ManifestWork for one object of a gate. It has no stages: it creates the object, and deleting it deletes the object.

use serde_json::{Value, json};
use tranche_api::{Failure, GateObject, digest, marks};

use super::{
    answer::{condition, failure},
    feedback,
};
use crate::error::refusal::Subject;

const JOB_FIELDS: [&str; 4] =
    ["ready", "conditions/type=Complete/status", "conditions/type=Failed/status", "conditions/type=Failed/reason"];
const POD_FIELDS: [&str; 9] = [
    "phase",
    "reason",
    "conditions/type=DisruptionTarget/status",
    "conditions/type=DisruptionTarget/reason",
    "containerStatuses/0/image",
    "containerStatuses/0/state/waiting/reason",
    "containerStatuses/0/state/running/startedAt",
    "containerStatuses/0/state/terminated/exitCode",
    "containerStatuses/0/state/terminated/message",
];

/// The name of the work for an object in this run of a gate.
pub fn name_of(run: &str, object: &GateObject) -> String {
    format!("tranche-gate-{}", digest(&(run, object)))
}

/// The work, without its namespace.
pub fn work(run: &str, object: &GateObject, manifest: &Value) -> Value {
    let followed = match &*object.kind {
        "Job" => Some(("batch", "jobs", &JOB_FIELDS[..])),
        "Pod" => Some(("", "pods", &POD_FIELDS[..])),
        _ => None,
    };
    let configs = followed.map(|(group, resource, fields)| {
        json!({
            "resourceIdentifier": {"group": group, "resource": resource, "namespace": object.namespace, "name": object.name},
            "updateStrategy": {"type": "CreateOnly"},
            "feedbackRules": feedback::rules(fields.iter().map(|field| format!("/status/{field}")).collect(), 0),
        })
    });
    json!({
        "apiVersion": "work.open-cluster-management.io/v1",
        "kind": "ManifestWork",
        "metadata": {"name": name_of(run, object), "labels": {marks::GATE: manifest["metadata"]["labels"][marks::GATE]}},
        "spec": {"workload": {"manifests": [manifest]}, "manifestConfigs": Vec::from_iter(configs)},
    })
}

/// As much of the object as the agent has told; `None` until it has created the object.
pub fn shown(work: &Value, sensitive: bool) -> Result<Option<Value>, Failure> {
    let entry = &work["status"]["resourceStatus"]["manifests"][0];
    let (applied, values) = (condition(entry, "Applied"), entry["statusFeedback"]["values"].as_array());
    match applied["status"].as_str() {
        Some("True") => Ok(Some(feedback::object(values.map_or(&[], |values| values), 0).0)),
        Some("False") => Err(failure(applied, if sensitive { Subject::Secret } else { Subject::Plain })),
        _ => Ok(None),
    }
}
