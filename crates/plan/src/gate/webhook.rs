//! The question that a webhook gate gets, and how its answer is read.

use serde_json::{Value, json};
use tranche_api::RolloutTarget;

use crate::rollout::{GateQuery, GateResult};

/// The body of the POST. `digest` is the revision's, as in the rollout's status.
pub fn webhook_request(query: &GateQuery, target: &RolloutTarget, digest: &str) -> Value {
    let (spec, gate) = (&target.spec, &query.gate);
    json!({
        "id": query.id,
        "namespace": target.metadata.namespace,
        "rollout": spec.rollout,
        "revision": spec.pin.revision,
        "digest": digest,
        "stage": spec.pin.stage.as_deref().unwrap_or_default(),
        "gate": gate.name,
        "when": gate.when,
        "cluster": {"name": spec.cluster, "labels": spec.pin.labels},
    })
}

/// The result, and the message of a pass. Only a 200 with one of the three words is an answer.
pub fn webhook_answer(code: u16, body: &Value) -> (GateResult, String) {
    let message = body["message"].as_str().unwrap_or_default();
    let or = |otherwise: &str| if message.is_empty() { otherwise } else { message }.to_owned();
    let result = match (code, body["result"].as_str()) {
        (200, Some("Pass")) => GateResult::Pass,
        (200, Some("Wait")) => GateResult::Wait(or("the webhook says Wait")),
        (200, Some("Fail")) => GateResult::Fail(or("the webhook says Fail")),
        (200, _) => GateResult::Miss("the webhook's answer is not JSON with a result of Pass, Wait or Fail".into()),
        (401 | 403, _) => GateResult::Miss(format!("the webhook does not accept the credentials (status {code})")),
        _ => GateResult::Miss(format!("the webhook answers with status {code}")),
    };
    (result, message.to_owned())
}
