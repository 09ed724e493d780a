//! Gates. This file has those that ask a real Prometheus.

pub mod endpoints;
pub mod jobs;
mod service;
mod webhooks;

use serde_json::{Value, json};
use tranche_e2e::{Monitoring, Scenario, manifests::*};

use crate::{each, message, says};

/// A value that would make any query pass, were it not escaped.
const ODD: &str = r#"x"} or vector(1) or errors{a=""#;

fn errors(bad: usize) -> String {
    let cluster_values = |number| if number == 2 { ODD.replace('"', "\\\"") } else { format!("site{number}") };
    let sample = |number| {
        format!("errors{{cluster=\"spoke{number}\",site=\"{}\"}} {}\n", cluster_values(number), u8::from(number == bad))
    };
    (1..=3).map(sample).collect()
}

fn gated(query: &str) -> Value {
    let gates = json!([{"name": "errors", "query": query, "interval": "200ms"}]);
    rollout("web", json!({"clusterSelector": null, "clusters": ["spoke1", "spoke2", "spoke3"], "gates": gates}))
}

#[test]
fn a_gate_passes_only_on_real_data_that_is_not_zero() {
    let mut fleet = Scenario::begin("gates");
    let monitoring = Monitoring::start(&fleet);
    for (number, cluster_values) in (1..).zip(["site1", ODD, "site3"]) {
        fleet.hub.patch(&format!("fcl/spoke{number}"), json!({"spec": {"variables": {"site": cluster_values}}}));
    }
    let query = r#"errors{cluster=~"$(cluster.name)",site="$(cluster.variables.site)"} < bool 0.01"#;
    let policy = |value| fleet.policy("web", &[namespace("gates"), config_map("web", value)]);
    let (first, second) = (policy("1"), policy("2"));
    fleet.hub.apply(&[first, gated(query)]);
    says(message(&fleet.wait_for("web", 0, "InvalidSpec")), "no Prometheus named default (it has: none)");

    monitoring.publish(&errors(2));
    fleet.restart_operator(&["--prometheus", &format!("default={}", monitoring.prometheus.url())]);
    let status = fleet.wait_for("web", 1, "TooManyFailures");
    assert_eq!(each(&status, "reason"), ["null", "GateFailed", "null"]);
    says(message(&status), "spoke2: gate errors: the query gives 0");
    assert!(!fleet.spoke(3).has("configmaps/web"));
    monitoring.publish(&errors(0));
    let passed = json!([{"name": "errors", "result": "Pass", "message": "the query gives 1"}]);
    assert_eq!(fleet.wait_for("web", 1, "Succeeded")["clusters"][0]["gates"], passed);

    monitoring.publish("");
    fleet.hub.apply(&[second]);
    let stops_with = |words: &str| {
        fleet.wait_for_status("web", |it| it["phase"] == "Halted" && message(it).as_str().unwrap().contains(words));
        assert_eq!(fleet.spoke(2).get("configmaps/web")["data"]["value"], "1");
    };
    stops_with("the query gives no series");
    for (query, words) in [("errors{", "cannot read the query"), ("1", "instant vector"), ("vector(0) / 0", "NaN")] {
        fleet.hub.apply(&[gated(query)]);
        stops_with(words);
    }
    monitoring.prometheus.set_frozen(true).unwrap();
    fleet.hub.apply(&[gated("vector(1)")]);
    fleet.wait_for_status("web", |it| message(it).as_str().unwrap().contains("Prometheus gives no answer in 10 s"));
    drop(monitoring);
    stops_with("cannot ask Prometheus");
}
