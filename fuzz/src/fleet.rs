//! One policy and one override, rendered for one cluster.

use serde_json::{Value, json};
use tranche_api::{ClusterValues, FleetOverride, FleetPolicy, Labels};
use tranche_render::{Content, SecretVariables, Sources, Target};

/// The value of the secret variable `token`. Targets pass over inputs that hold its first character.
pub const SECRET: &str = "☃hunter2";

/// Asks about the cluster `edge`, whose label and variable `v` have this value.
pub fn on<T>(value: &str, ask: impl FnOnce(Target) -> T) -> T {
    let values = Labels::from([("v".into(), value.into())]);
    let secrets = SecretVariables([("token".into(), SECRET.into())].into());
    let cluster_values = ClusterValues { name: "edge", labels: &values, variables: &values, secret_variables: None };
    ask(Target { site: cluster_values, secrets: Some(&secrets) })
}

pub fn content(manifest: Value, overriders: Value) -> Result<Content, String> {
    let policy = serde_json::from_value(json!({"manifests": [manifest]})).map_err(|error| error.to_string())?;
    let tweak = serde_json::from_value(json!({"overriders": overriders})).map_err(|error| error.to_string())?;
    Content::new(&[FleetPolicy::new("base", policy)], &[FleetOverride::new("tweak", tweak)], &Sources::new())
        .map_err(|error| error.to_string())
}

/// What the cluster gets, or the message that says why it gets nothing.
pub fn render(manifest: Value, overriders: Value, value: &str) -> Result<Value, String> {
    let content = content(manifest, overriders)?;
    let rendered = on(value, |target| content.render(target));
    match rendered.holding.trouble {
        Some(failure) => Err(failure.message),
        None => Ok((*rendered.policies[0].objects[0].1.manifest).clone()),
    }
}

pub fn pod(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
}

/// Whether a message quotes the secret, plainly or as the start of its base64.
pub fn leaks(text: &str) -> bool {
    text.contains('☃') || text.contains("4piDaHVudGVy")
}

/// Whether an input could spell the secret itself.
pub fn forges(input: &str) -> bool {
    leaks(input) || input.contains("2603")
}
