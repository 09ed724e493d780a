//! Black-box tests of the built binary, on real API servers. One file a feature.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a failure here is a failed test")]

mod agents;
mod alerts;
mod applying;
mod backup;
mod bad_input;
mod batches;
mod chart;
mod commands;
mod costs;
mod credentials;
mod custom_kinds;
mod demo;
mod drift;
mod evidence;
mod faults;
mod files;
mod fleet_safety;
mod gates;
mod generated;
mod gitops;
mod guides;
mod habits;
mod hooks;
mod identity;
mod import;
mod inventories;
mod karmada;
mod keeping;
mod leader;
mod manual;
mod notifiers;
mod objects;
mod open_cluster_management;
mod operating;
mod outside;
mod overrides;
mod pipelines;
mod planning;
mod policies;
mod precache;
mod readiness;
mod records;
mod removal;
mod restarts;
mod restore;
mod reviewing;
mod rollback;
mod secrets;
mod simulated;
mod sources;
mod storms;
mod strategy;
mod terminal;
mod transitions;
mod ui;
mod upgrades;

use serde_json::Value;

/// One field of each cluster in a rollout's status, by cluster name, as text.
fn each(status: &Value, field: &str) -> Vec<String> {
    let mut clusters: Vec<_> = status["clusters"].as_array().unwrap().iter().collect();
    clusters.sort_by_key(|cluster| cluster["name"].as_str());
    clusters.iter().map(|cluster| cluster[field].to_string().trim_matches('"').to_owned()).collect()
}

#[track_caller]
fn says(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(words)), "{text} does not say {words:?}");
}

/// A file among the inputs that are not in the repository.
fn outside(path: &str) -> String {
    format!("{}/{path}", std::env::var("TRANCHE_OUTSIDE").expect("TRANCHE_OUTSIDE is not set"))
}

fn message(status: &Value) -> &Value {
    &status["conditions"][0]["message"]
}

/// Something written in YAML.
fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// The condition of this type in a status.
fn condition<'a>(status: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

/// Whether to sit out the waits of five minutes.
fn is_patient() -> bool {
    std::env::var_os("TRANCHE_PATIENT").is_some()
}
