//! Putting a gate's question to a webhook.

use http::{HeaderMap, HeaderValue, header::CONTENT_TYPE};
use tranche_api::RolloutTarget;
use tranche_plan::{
    gate::{webhook_answer, webhook_request},
    rollout::{GateQuery, GateResult},
};

use crate::outbound::{
    endpoint::{AskError, DEADLINE, GateEndpoints},
    signature,
};

/// The result, and the message of a pass. `digest` is the revision's.
pub async fn ask(
    endpoints: &GateEndpoints,
    target: &RolloutTarget,
    digest: &str,
    query: &GateQuery,
) -> (GateResult, String) {
    let missed = |why: String| (GateResult::Miss(why), String::new());
    let Some(endpoint) = query.gate.webhook.as_ref().and_then(|it| endpoints.webhooks.get(&it.endpoint)) else {
        return missed("its webhook is not known".into());
    };
    let headers = |body: &[u8]| {
        let mut headers: HeaderMap = signature::headers(endpoint.signing_key()?.as_ref(), &query.id, body);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Ok(headers)
    };
    match endpoint.post("", headers, webhook_request(query, target, digest).to_string().into_bytes()).await {
        Ok((code, body)) => webhook_answer(code, &serde_json::from_slice(&body).unwrap_or_default()),
        Err(AskError::Failed(cause)) => missed(format!("cannot ask the webhook: {cause}")),
        Err(AskError::Silent) => missed(format!("the webhook gives no answer in {} s", DEADLINE.as_secs())),
    }
}
