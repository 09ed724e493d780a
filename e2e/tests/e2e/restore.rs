//! Restoring the hub, and upgrading the operator.

mod backups;
mod every_feature;
mod releases;

use serde_json::{Value, json};
use tranche_e2e::Scenario;

/// The rollouts' revision Secrets and pinned variables by name, and their targets' specs.
fn records(fleet: &Scenario) -> Vec<Value> {
    let items = |what: &str| fleet.hub.get(what)["items"].as_array().unwrap().clone();
    let secrets =
        items("secrets?labelSelector=tranche.dev/rollout").into_iter().map(|it| it["metadata"]["name"].clone());
    secrets.chain(items("rollouttargets").into_iter().map(|it| it["spec"].clone())).collect()
}

/// Starts today's operator on what the hub holds, and returns the status of `web` once it has looked at every cluster and
/// come to this phase. No member may have been written to, no revision made and no pin changed.
#[track_caller]
fn starts_nothing(fleet: &mut Scenario, phase: &str) -> Value {
    let before = (fleet.member_writes(), records(fleet));
    // A policy has no status until all the clusters have been looked at, whatever the rollout's says.
    fleet.hub.try_call("MERGE", "fleetpolicies/web/status", &json!({"status": null})).unwrap();
    fleet.restart_operator(&[]);
    fleet.hub.wait_for("fleetpolicies/web", |policy| policy["status"]["rollouts"][0]["phase"] == phase);
    let status = fleet.wait_for_status("web", |status| status["phase"] == phase);
    assert_eq!((fleet.member_writes(), records(fleet)), before);
    status
}

/// Rolls `web` back, and returns the revision that it has gone to.
#[track_caller]
fn roll_back(fleet: &Scenario) -> Value {
    fleet.tranche("rollback web").ok();
    fleet.wait_for_status("web", |status| status["phase"] == "RolledBack")["stableRevision"].take()
}
