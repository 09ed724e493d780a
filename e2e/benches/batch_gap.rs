//! How fast the operator reacts, on a real hub and six real members. The times are the API servers' own, from their
//! audit logs, so no watch of ours adds to them.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed benchmark")]

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, manifests::*};
use tranche_sandbox::AuditedWrite;

const REVISIONS: u64 = 20;

fn main() {
    let config_map = |revision: u64| config_map("web", &revision.to_string());
    report("next batch, ConfigMap", batch_gaps("gap-config", "configmaps", config_map));
    report(
        "next batch, Deployment",
        batch_gaps("gap-pods", "deployments", |revision| deployment("web", &revision.to_string())),
    );
    report("a member's change on the hub", readiness_delays());
    report("a member's failure to the stop", stop_delays());
    report("an edit to its repair", repair_delays());
}

fn report(what: &str, mut millis: Vec<f64>) {
    millis.sort_by(f64::total_cmp);
    let at = |share: usize| millis[(millis.len() - 1) * share / 100];
    println!(
        "{what}: median {:.0} ms, 90th percentile {:.0} ms, most {:.0} ms, of {}",
        at(50),
        at(90),
        at(100),
        millis.len()
    );
}

fn between(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64() * 1000.0
}

/// The successful writes to this resource in the scenario's namespace since a time.
fn writes(fleet: &Scenario, cluster: &Cluster, resource: &str, since: Timestamp) -> Vec<AuditedWrite> {
    let mut writes = cluster.plane.writes().unwrap();
    writes.retain(|it| it.namespace == fleet.name && it.resource == resource && it.received >= since && it.code < 300);
    writes
}

/// From the arrival of the write that makes a batch's last cluster ready, to the arrival of the next batch's first.
fn batch_gaps(name: &'static str, resource: &str, object: impl Fn(u64) -> Value) -> Vec<f64> {
    let fleet = Scenario::begin(name);
    let mut gaps = Vec::new();
    for revision in 1..=REVISIONS {
        let since = Timestamp::now();
        let policy = fleet.policy("web", &[namespace(name), object(revision)]);
        fleet.hub.apply(&[policy, rollout("web", json!({"strategy": {"maxConcurrency": 2}}))]);
        fleet.wait_for("web", revision, "Succeeded");
        let batches: Vec<Vec<AuditedWrite>> = (fleet.members.chunks(2))
            .map(|batch| batch.iter().flat_map(|member| writes(&fleet, member, resource, since)).collect())
            .collect();
        for pair in batches.windows(2) {
            let first = pair[1].iter().map(|write| write.received).min().unwrap();
            let ready = pair[0].iter().map(|write| write.received).filter(|time| *time < first).max().unwrap();
            gaps.push(between(ready, first));
        }
    }
    gaps
}

/// From the Deployment controller's report that pods have fallen over or come back, to the rollout's status saying so.
fn readiness_delays() -> Vec<f64> {
    let fleet = Scenario::begin("gap-live");
    fleet.hub.apply(&[fleet.web("1"), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let changes = [("sandbox.tranche.dev/crash=true", "NotReady"), ("sandbox.tranche.dev/crash-", "Ready")];
    let delay = |(annotation, readiness): (&str, &str)| {
        let since = Timestamp::now();
        fleet.spoke(1).kubectl(&format!("annotate pods --all {annotation}"));
        fleet.wait_for_status("web", |status| status["readiness"]["state"] == readiness);
        let shown = writes(&fleet, &fleet.hub, "clustergrouprollouts", since).last().unwrap().completed;
        between(writes(&fleet, fleet.spoke(1), "deployments", since)[0].received, shown)
    };
    changes.into_iter().cycle().take(20).map(delay).collect()
}

/// From the Deployment controller's report that a soaking canary has no pod left, to the rollout's status saying Halted.
fn stop_delays() -> Vec<f64> {
    let fleet = Scenario::begin("gap-stop");
    let policy = fleet.policy("web", &[namespace(fleet.name), workload("Deployment", "web", "1")]);
    fleet.hub.apply(&[policy, rollout("web", json!({"strategy": {"canaries": ["spoke1"], "soak": "1h"}}))]);
    let delay = |_| {
        fleet.wait_for("web", 1, "Soaking");
        let since = Timestamp::now();
        fleet.spoke(1).kubectl("annotate pods --all sandbox.tranche.dev/crash=true");
        fleet.wait_for("web", 1, "CanaryFailed");
        let shown = writes(&fleet, &fleet.hub, "clustergrouprollouts", since).last().unwrap().completed;
        let delay = between(writes(&fleet, fleet.spoke(1), "deployments", since)[0].received, shown);
        fleet.spoke(1).kubectl("annotate pods --all sandbox.tranche.dev/crash-");
        delay
    };
    (0..20).map(delay).collect()
}

/// From the arrival of an edit that changes one field and adds another, to the end of the apply that undoes it.
fn repair_delays() -> Vec<f64> {
    let fleet = Scenario::begin("gap-repair");
    fleet.hub.apply(&[
        fleet.policy("web", &[namespace(fleet.name), config_map("web", "1")]),
        rollout_to("web", &["spoke1"]),
    ]);
    fleet.wait_for("web", 1, "Succeeded");
    let delay = |_| {
        let since = Timestamp::now();
        fleet.spoke(1).patch("configmap/web", json!({"data": {"value": "2", "extra": "x"}}));
        fleet.spoke(1).wait_for("configmaps/web", |it| it["data"] == json!({"value": "1"}));
        let writes = tranche_e2e::eventually(|| {
            Some(writes(&fleet, fleet.spoke(1), "configmaps", since))
                .filter(|it| it.len() == 3)
                .ok_or("not all are logged".to_owned())
        });
        between(writes[0].received, writes[2].completed)
    };
    (0..20).map(delay).collect()
}
