//! Stand-ins for Slack, Teams, PagerDuty, GitHub and GitLab. Each holds a request to the shape and the limits in that service's
//! documentation, and refuses as the service does. The webhook checks with the libraries of CloudEvents and Standard Webhooks.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Inbox, Posted, Reaction, manifests};

/// The token that every stand-in takes. It has the 32 characters of an integration key.
pub const TOKEN: &str = "0123456789abcdef0123456789token0";
/// What signs a webhook's requests.
pub const SIGNING_SECRET: &str = "whsec_c2lnbnMgdGhlIHRlc3RzJyB3ZWJob29rcw==";

/// A FleetNotifier and its Secret, both named after its type.
pub fn notifier(type_: &str, url: &str, spec: Value) -> [Value; 2] {
    let name = type_.to_lowercase();
    // As a Secret made from a file has them.
    let keys = json!({"url": format!("{url}\n"), "token": format!("{TOKEN}\n"), "secret": SIGNING_SECRET});
    let notifier = manifests::resource("FleetNotifier", &name, json!({"type": type_, "secretRef": {"name": name}}));
    [manifests::secret(&name, keys), manifests::with_spec(notifier, spec)]
}

fn answer(code: u16, body: impl ToString) -> Reaction {
    Reaction::Answer(code, body.to_string())
}

fn has_length(text: &Value, most: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()))
}

fn is_json(posted: &Posted) -> bool {
    posted.line.starts_with("POST ")
        && posted.header("content-type").starts_with("application/json")
        && posted.body.is_object()
}

/// An incoming webhook at `/services/T0/B0/path-secret`.
pub fn slack() -> Inbox {
    let is_valid = |block: &Value| match block["type"].as_str() {
        Some("header") => block["text"]["type"] == "plain_text" && has_length(&block["text"]["text"], 150),
        Some("section") => has_length(&block["text"]["text"], 3000),
        _ => false,
    };
    Inbox::start(move |posted| match posted.body["blocks"].as_array() {
        _ if posted.line != "POST /services/T0/B0/path-secret" => answer(404, "no_service"),
        _ if !is_json(posted) => answer(400, "invalid_payload"),
        _ if !has_length(&posted.body["text"], 40_000) => answer(400, "no_text"),
        Some(blocks) if blocks.len() > 50 || !blocks.iter().all(is_valid) => answer(400, "invalid_blocks"),
        _ => answer(200, "ok"),
    })
}

/// A workflow that takes a message with Adaptive Cards.
pub fn teams() -> Inbox {
    Inbox::start(|posted| {
        let (attachment, card) = (&posted.body["attachments"][0], &posted.body["attachments"][0]["content"]);
        let is_card = attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
            && card["type"] == "AdaptiveCard"
            && ["1.2", "1.3", "1.4", "1.5"].iter().any(|version| card["version"] == *version);
        match is_json(posted) && posted.body["type"] == "message" && is_card {
            _ if posted.bytes.len() > 28_000 => answer(413, ""),
            true => answer(202, ""),
            false => answer(400, json!({"error": {"code": "TriggerInputSchemaMismatch"}})),
        }
    })
}

/// The Events API v2, at `/v2/enqueue`.
pub fn pager_duty() -> Inbox {
    Inbox::start(|posted| {
        let (event, payload) = (&posted.body, &posted.body["payload"]);
        let is_trigger = event["event_action"] == "trigger"
            && has_length(&payload["summary"], 1024)
            && has_length(&payload["source"], 255)
            && ["critical", "error", "warning", "info"].iter().any(|severity| payload["severity"] == *severity);
        let is_valid = is_json(posted)
            && event["routing_key"] == TOKEN
            && has_length(&event["dedup_key"], 255)
            && posted.bytes.len() < 512_000;
        match posted.line == "POST /v2/enqueue" && is_valid && (is_trigger || event["event_action"] == "resolve") {
            true => answer(202, json!({"status": "success", "dedup_key": event["dedup_key"]})),
            false => answer(400, json!({"status": "invalid event"})),
        }
    })
}

fn is_hash(text: &str) -> bool {
    text.len() == 40 && text.chars().all(|c| c.is_ascii_hexdigit())
}

/// GitHub Enterprise Server, with the repository `team/fleet`.
pub fn github() -> Inbox {
    Inbox::start(|posted| {
        let status = &posted.body;
        let is_valid = ["error", "failure", "pending", "success"].iter().any(|state| status["state"] == *state)
            && has_length(&status["description"], 140)
            && status["description"].to_string().chars().all(|c| c.len_utf8() < 4);
        match posted.line.strip_prefix("POST /api/v3/repos/team/fleet/statuses/") {
            _ if posted.header("user-agent").is_empty() => answer(403, ""),
            _ if posted.header("authorization") != format!("Bearer {TOKEN}") => {
                answer(401, json!({"message": "Bad credentials"}))
            }
            None if posted.line == "GET /api/v3/repos/team/fleet" => answer(200, json!({})),
            None => answer(404, json!({"message": "Not Found"})),
            Some(hash) if is_hash(hash) && is_valid => answer(201, status),
            Some(_) => answer(422, json!({"message": "Validation Failed"})),
        }
    })
}

/// GitLab, with the project `team/fleet`. It refuses `running` for a status that is running.
pub fn gitlab() -> Inbox {
    let states = Mutex::new(HashMap::new());
    Inbox::start(move |posted| {
        let (status, state) = (&posted.body, posted.body["state"].as_str().unwrap_or_default().to_owned());
        let is_valid = ["pending", "running", "success", "failed", "canceled"].contains(&&*state)
            && has_length(&status["description"], 255);
        match posted.line.strip_prefix("POST /api/v4/projects/team%2Ffleet/statuses/") {
            _ if posted.header("private-token") != TOKEN => answer(401, json!({"message": "401 Unauthorized"})),
            None if posted.line == "GET /api/v4/projects/team%2Ffleet" => answer(200, json!({})),
            Some(hash) if is_hash(hash) && is_valid => {
                match states.lock().insert((hash.to_owned(), status["name"].to_string()), state.clone()) {
                    Some(before) if before == state && state == "running" => {
                        answer(400, json!({"message": "Cannot transition status via :run from :running"}))
                    }
                    _ => answer(201, status),
                }
            }
            Some(hash) if is_hash(hash) => answer(400, json!({"error": "state does not have a valid value"})),
            _ => answer(404, json!({"message": "404 Not Found"})),
        }
    })
}

/// Whether the Standard Webhooks library takes a request's signature.
pub fn is_signed(posted: &Posted) -> bool {
    standardwebhooks::Webhook::new(SIGNING_SECRET).unwrap().verify(&posted.bytes, &posted.headers).is_ok()
}

/// A receiver of signed CloudEvents in structured JSON.
pub fn webhook() -> Inbox {
    use cloudevents::AttributesReader;
    Inbox::start(|posted| match serde_json::from_slice::<cloudevents::Event>(&posted.bytes) {
        _ if !is_signed(posted) => answer(401, ""),
        _ if !posted.header("content-type").starts_with("application/cloudevents+json") => answer(415, ""),
        Ok(event) if event.id() == posted.header("webhook-id") && event.time().is_some() => answer(200, ""),
        _ => answer(400, ""),
    })
}

/// The last word of each CloudEvent's type.
pub fn events(posted: &[Posted]) -> Vec<&str> {
    posted.iter().map(|it| it.body["type"].as_str().unwrap().trim_start_matches("dev.tranche.rollout.")).collect()
}
