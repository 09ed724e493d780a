//! Secret values reach the members, and nowhere else.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*};

use crate::{message, says};

const MARK: &str = "correct-horse-battery";

#[test]
fn a_secret_value_appears_in_no_status_event_log_or_metric() {
    let fleet = Scenario::begin("secrets");
    let source = |manifests: String| secret("source", json!({"manifests": manifests}));
    let policy = with(
        fleet.policy("web", &[namespace("secrets")]),
        json!({"spec": {"manifestsFrom": [{"secretRef": {"name": "source"}}]}}),
    );
    let good = secret("login", json!({"password": MARK, "dropped": "1"}));
    fleet.hub.apply(&[source(good.to_string()), policy, rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let good = secret("login", json!({"password": MARK}));
    fleet.hub.apply(&[source(good.to_string())]);
    fleet.wait_for("web", 2, "Succeeded");
    let encoded = BASE64_STANDARD.encode(MARK);
    assert_eq!(fleet.spoke(1).get("secrets/login")["data"], json!({"password": encoded}));

    // Each of these makes the API server, or a parser, quote the value.
    let mut seen = String::new();
    let changed = |patch: Value| with(good.clone(), patch).to_string();
    for (revision, reason, manifests, words) in [
        (3, "TooManyFailures", changed(json!({"data": {"list": [MARK]}})), "refused data.list"),
        (
            4,
            "TooManyFailures",
            changed(json!({"metadata": {"labels": {"a": format!("{MARK}!")}}})),
            "refused metadata.labels",
        ),
        (
            5,
            "TooManyFailures",
            with(deployment("web", "1"), json!({"spec": {"replicas": MARK}})).to_string(),
            "refused spec.replicas",
        ),
        (5, "InvalidSpec", format!("kind: Secret\npassword: {MARK}: ["), "line 2"),
    ] {
        fleet.hub.apply(&[source(manifests)]);
        says(message(&fleet.wait_for("web", revision, reason)), words);
        seen += &fleet.hub.kubectl("get tranche,events -o yaml");
        seen += &fleet.tranche("status web").ok();
    }
    fleet.hub.apply(&[secret("spoke2", json!({"kubeconfig": format!("users: {MARK}")}))]);
    seen += &fleet
        .hub
        .wait_for("fleetclusters/spoke2", |it| it["status"]["conditions"][0]["status"] == "False")
        .to_string();
    seen += &(fleet.operator.log() + &fleet.operator.get("/metrics").unwrap());
    assert!(!seen.contains(MARK) && !seen.contains(&encoded), "{seen}");
}
