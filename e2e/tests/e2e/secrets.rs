//! Secret values reach the members, and nowhere else.

mod refusals;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{Scenario, manifests::*, webhook::*};

use crate::{drift::entry, message, says};

const MARK: &str = "correct-horse-battery";

#[test]
fn a_secret_value_appears_in_no_status_event_log_or_metric() {
    let fleet = Scenario::dialled("secrets", 2);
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

    let mut seen = String::new();
    let look = |seen: &mut String| {
        *seen += &(fleet.hub.kubectl("get tranche,events -o yaml") + &fleet.spoke(1).kubectl("get events -o yaml"));
        *seen += &(fleet.tranche("status web").ok()
            + &fleet.tranche("drift web").ok()
            + &fleet.tranche("drift web -o json").ok());
        *seen += &(fleet.tranche("describe cluster/spoke1").ok() + &fleet.operator.get("/metrics").unwrap());
    };
    let webhook = Webhook::install(fleet.spoke(1), refuse_the_operator);
    fleet.spoke(1).patch("secret/login", json!({"stringData": {"password": "other", "copy": MARK}}));
    entry(&fleet, 1, |it| it["outcome"] == "RepairFailed" && it["paths"] == json!(["/data/password", "/data/copy"]));
    look(&mut seen);
    drop(webhook);
    entry(&fleet, 1, |it| it["outcome"] == "Repaired");
    let planned = fleet
        .tranche_with("plan -f -", &[source(secret("login", json!({"password": format!("{MARK}2")})).to_string())])
        .ok();
    assert!(planned.contains("password"), "{planned}");
    seen += &planned;

    // Each of these makes the API server, or a parser, quote the value.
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
        look(&mut seen);
    }
    let inside = json!({"fieldOverrider": [{"fieldPath": "/stringData/password", "json": [{"subPath": "/a", "operator": "remove"}]}]});
    fleet.hub.apply(&[override_of("bad", "Secret", &["spoke1"], inside), source(good.to_string())]);
    fleet.wait_for_status("web", |status| status["failures"][0]["reason"] == "OverrideFailed");
    look(&mut seen);
    fleet.hub.apply(&[secret("spoke2", json!({"kubeconfig": format!("users: {MARK}")}))]);
    seen += &fleet
        .hub
        .wait_for("fleetclusters/spoke2", |it| it["status"]["conditions"][0]["status"] == "False")
        .to_string();
    seen += &(fleet.operator.log() + &fleet.operator.get("/metrics").unwrap());
    assert!(!seen.contains(MARK) && !seen.contains(&encoded), "{seen}");
}
