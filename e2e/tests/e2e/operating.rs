//! The operator as a process: probes, metrics, logs, and stopping.

use serde_json::{Value, json};
use tranche_e2e::{Scenario, eventually, manifests::*};

#[test]
fn metrics_follow_a_rollout_and_go_with_it() {
    let fleet = Scenario::with_members("metrics", 2);
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1", "spoke2"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let metrics = fleet.operator.get("/metrics").unwrap();
    for line in [
        r#"tranche_rollout_phase{namespace="metrics",phase="Succeeded",reason="Succeeded",rollout="web"} 1"#,
        r#"tranche_rollout_clusters{namespace="metrics",rollout="web",state="compliant"} 2"#,
        r#"tranche_rollout_clusters{namespace="metrics",rollout="web",state="timedOut"} 0"#,
        r#"tranche_rollout_clusters_readiness{namespace="metrics",readiness="Ready",rollout="web"} 2"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
    assert_eq!(fleet.operator.get("/healthz").as_deref(), Ok("ok\n"));

    fleet.hub.kubectl("delete cgr web --timeout=60s");
    eventually(|| {
        fleet.operator.get("/metrics").and_then(|text| if text.contains("\"web\"") { Err(text) } else { Ok(()) })
    });
    let web = fleet.spoke(1).get("deployments/web");
    assert_eq!(
        [&web["spec"]["replicas"], &web["metadata"]["annotations"]["tranche.dev/owner"]],
        [&json!(2), &Value::Null]
    );
}

#[test]
fn sigterm_ends_it_cleanly_and_a_restart_writes_nothing() {
    let mut fleet = Scenario::begin("restart");
    fleet.hub.apply(&[fleet.web("1"), rollout("web", json!({"strategy": {"maxConcurrency": 6}}))]);
    fleet.hub.wait_for("events?fieldSelector=reason=Succeeded", |list| list["items"][1].is_object());
    fleet.operator.process.terminate().unwrap();
    assert_eq!(fleet.operator.process.wait().unwrap().code(), Some(0));
    let lines: Vec<Value> = fleet.operator.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["reason"] == "BatchStarted" && line["span"]["resource"] == "restart/web"));
    assert_eq!(lines.last().unwrap()["message"], "stopped");

    // Until an operator has seen it, a new rollout must not look finished to Flux.
    fleet
        .hub
        .apply(&[fleet.policy("marker", &[config_map("marker", "1")]), rollout("marker", json!({"suspend": true}))]);
    assert_eq!(fleet.hub.get("clustergrouprollouts/marker")["status"], json!({"observedGeneration": -1}));
    let (members, hub) = (fleet.member_writes(), fleet.hub.operator_writes().len());
    fleet.restart_operator(&[]);
    fleet.wait_for("marker", 1, "Suspended");
    eventually(|| match fleet.operator.log().matches("checked since the start").count() {
        6 => Ok(()),
        count => Err(format!("{count} clusters have been checked")),
    });
    let mut written = fleet.hub.operator_writes().split_off(hub);
    written.retain(|write| !write.name.contains("marker"));
    // A FleetCluster says since when its agent has been connected.
    written.retain(|write| !(tranche_e2e::through_agents() && write.resource == "fleetclusters"));
    assert_eq!((written.len(), fleet.member_writes()), (0, members), "{written:#?}");
}

#[test]
fn a_target_that_outlives_its_rollout_can_be_deleted() {
    let mut fleet = Scenario::with_members("abandoned", 1);
    fleet.hub.apply(&[fleet.policy("web", &[namespace(fleet.name)]), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.operator.process.kill().unwrap();
    fleet.hub.patch("cgr/web", json!({"metadata": {"finalizers": null}}));
    fleet.hub.kubectl("delete cgr,rt --all --wait=false");
    assert!(fleet.hub.has("rollouttargets/web.spoke1"));
    fleet.restart_operator(&[]);
    fleet.hub.wait_for("rollouttargets/web.spoke1", Value::is_null);
}
