//! The objects that a gate creates on a member.

use jiff::SignedDuration;
use serde_json::{Value, json};
use tranche_api::{GateJob, digest, marks};

use crate::rollout::GateQuery;

/// The member ends a run this long after its timeout, so that the operator sees first whether it ever started.
const DEADLINE_MARGIN: SignedDuration = SignedDuration::from_secs(30);

/// `text` as at most `most` characters of a DNS label.
fn slug(text: &str, most: usize) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined: String = words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(most).collect();
    joined.trim_end_matches('-').to_owned()
}

/// The value of the label `tranche.dev/gate`. It is the same on every cluster, so that failures with one cause have one message.
pub(super) fn label(rollout: &str, gate: &str) -> String {
    let plain = format!("{rollout}-{gate}");
    match slug(&plain, 63) {
        same if same == plain => same,
        _ => format!("{}-{:.8}", slug(&plain, 54), digest(&plain)),
    }
}

/// The Job of a `job` gate, before its variables are filled in.
pub fn job_manifest(query: &GateQuery, job: &GateJob) -> Value {
    let name = format!("{}-{:.10}", slug(&format!("tranche-{}", query.gate.name), 40), digest(&query.run()));
    let mut spec = json!({"backoffLimit": 0});
    for (field, value) in job.spec.0.as_object().into_iter().flatten() {
        spec[field] = value.clone();
    }
    // With `OnFailure`, the Job controller deletes the pod that has the exit code and the log.
    set(&mut spec, &["template", "spec", "restartPolicy"], "Never".into());
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "namespace": job.namespace}, "spec": spec})
}

/// Makes a manifest one of this run's. If `sees_no_pods`, an evicted pod is replaced, since it could not be told from a failed one.
pub fn prepare(manifest: &mut Value, rollout: &str, query: &GateQuery, sees_no_pods: bool) {
    let label = label(rollout, &query.gate.name);
    set(manifest, &["metadata", "labels", marks::GATE], label.clone().into());
    set(manifest, &["metadata", "labels", marks::GATE_RUN], query.run().into());
    let is_job = manifest["kind"] == "Job";
    if (is_job || manifest["kind"] == "Pod") && manifest["spec"]["activeDeadlineSeconds"].is_null() {
        let deadline = query.gate.timeout.get().unwrap_or_default().saturating_add(DEADLINE_MARGIN);
        set(manifest, &["spec", "activeDeadlineSeconds"], deadline.as_secs().into());
    }
    if !is_job {
        return;
    }
    set(manifest, &["spec", "template", "metadata", "labels", marks::GATE], label.into());
    let never_restarts = manifest["spec"]["template"]["spec"]["restartPolicy"] == "Never";
    let Some(spec) = manifest["spec"].as_object_mut() else { return };
    // A Job that went before its result was stored would run again.
    spec.remove("ttlSecondsAfterFinished");
    if sees_no_pods && never_restarts {
        let rule = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
        spec.entry("podFailurePolicy").or_insert(json!({"rules": [rule]}));
    }
}

/// Sets a field, unless something that is no map is in the way. The member then refuses the object, and says where.
fn set(mut place: &mut Value, path: &[&str], value: Value) {
    for step in path {
        if !place.is_object() && !place.is_null() {
            return;
        }
        place = &mut place[*step];
    }
    *place = value;
}
