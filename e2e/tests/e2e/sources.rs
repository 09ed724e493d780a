//! Charts, OCI artifacts and Flux sources, rendered by the real helm and kustomize.

mod bad_charts;
mod commands;
mod fetching;
mod flux;
mod public_charts;
mod registry;
mod renders;
mod takeover;

use serde_json::{Value, json};
use tranche_e2e::{FileServer, Scenario, charts, manifests::*};

/// The `Authorization` of the user `ci` with the password `hunter2`.
const BASIC: &str = "Basic Y2k6aHVudGVyMg==";

fn login() -> Value {
    secret("login", json!({"username": "ci", "password": "hunter2\n"}))
}

/// A fleet whose operator may fetch from this server.
fn with_server(name: &'static str, members: usize) -> (Scenario, FileServer) {
    let (mut fleet, server) = (Scenario::with_members(name, members), FileServer::start());
    fleet.restart_operator(&["--allow-source", &server.url]);
    (fleet, server)
}

/// Puts a chart in a ConfigMap of its own, and gives it to the policy `web` with this `helm`.
fn from_config_map(fleet: &Scenario, chart: &[u8], helm: Value) -> [Value; 2] {
    let name = format!("chart-{}", &charts::sha256(chart)[7..15]);
    let helm = with(json!({"chart": {"configMapRef": {"name": name}}}), helm);
    [charts::in_config_map(&name, chart), charts::policy("web", fleet.name, helm)]
}

fn all_at_once(name: &str) -> Value {
    rollout(name, json!({"strategy": {"maxConcurrency": "100%"}}))
}

/// Waits until the policy `web` has a condition of this type that says these words.
#[track_caller]
fn policy_says(fleet: &Scenario, type_: &str, reason: &str, words: &str) -> Value {
    let policy = fleet.hub.wait_for("fleetpolicies/web", |it| {
        let condition = crate::condition(&it["status"], type_);
        condition["reason"] == reason && condition["message"].as_str().unwrap().contains(words)
    });
    policy["status"].clone()
}
