//! The series of each rollout.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use prometheus::{Histogram, HistogramOpts, IntCounterVec, IntGaugeVec, Opts, Registry, Result};
use tranche_api::{Condition, ConditionStatus, ConditionType, DriftOutcome, RolloutStatus};
use tranche_plan::rollout::{FailingCluster, FailureReport};

use crate::runtime::key::Key;

/// How long drift keeps its series after it has ended: long enough for any alert to see it.
const DRIFT_KEPT: SignedDuration = SignedDuration::from_hours(1);

pub struct RolloutSeries {
    pub status: RolloutStatus,
    pub failures: FailureReport,
    pub counters: Counters,
}

pub struct Counters {
    pub run: Histogram,
    pub turn: Histogram,
    pub drift: IntCounterVec,
    pub repairs: IntCounterVec,
}

pub fn result(succeeded: bool) -> &'static str {
    if succeeded { "success" } else { "failure" }
}

impl Counters {
    pub fn new(rollout: &Key) -> Result<Self> {
        let labels =
            HashMap::from([("namespace".into(), rollout.namespace.clone()), ("rollout".into(), rollout.name.clone())]);
        let opts = |name: &str, help: &str| Opts::new(name, help).const_labels(labels.clone());
        let histogram =
            |opts: Opts, buckets: &[f64]| Histogram::with_opts(HistogramOpts::from(opts).buckets(buckets.into()));
        let run = opts("tranche_rollout_duration_seconds", "From the making of a revision to its success.");
        let turn = opts(
            "tranche_cluster_apply_duration_seconds",
            "From the start of a cluster's turn to its being compliant.",
        );
        let repairs = IntCounterVec::new(opts("tranche_drift_repairs_total", "Repairs tried."), &["result"])?;
        drop([true, false].map(|succeeded| repairs.with_label_values(&[result(succeeded)])));
        Ok(Self {
            run: histogram(run, &[10.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0, 604_800.0])?,
            turn: histogram(turn, &[0.1, 1.0, 5.0, 15.0, 60.0, 180.0, 600.0, 1800.0, 7200.0])?,
            drift: IntCounterVec::new(opts("tranche_drift_detected_total", "Cases of drift seen."), &["kind"])?,
            repairs,
        })
    }
}

pub fn register(registry: &Registry, reports: &BTreeMap<Key, RolloutSeries>) -> Result<()> {
    let gauge = |name: &str, help: &str, labels: &[&[&str]]| {
        let gauge = IntGaugeVec::new(Opts::new(name, help), &[&["namespace", "rollout"], &*labels.concat()].concat())?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let object: &[&str] = &["cluster", "kind", "object_namespace", "name", "manager"];
    let phase =
        gauge("tranche_rollout_phase", "1 for the rollout's present phase and reason.", &[&["phase", "reason"]])?;
    let progress = gauge("tranche_rollout_last_progress_timestamp_seconds", "When the run last got further.", &[])?;
    let held = gauge(
        "tranche_rollout_held_since_timestamp_seconds",
        "Since when a freeze or a budget has held the run.",
        &[&["kind", "name"]],
    )?;
    let queued = gauge("tranche_rollout_revision_queued", "1 while a change waits for the run's end.", &[])?;
    let incomplete =
        gauge("tranche_rollout_rollback_incomplete", "While a rollback holds: 1 if a cluster could not go back.", &[])?;
    let states = gauge("tranche_rollout_clusters", "The rollout's clusters in each state.", &[&["state"]])?;
    let readiness =
        gauge("tranche_rollout_clusters_readiness", "The rollout's clusters of each readiness.", &[&["readiness"]])?;
    let off_course =
        gauge("tranche_rollout_clusters_drifted", "The rollout's clusters with drift that is not repaired.", &[])?;
    let policies =
        gauge("tranche_policy_clusters", "The clusters on which a policy is in each state.", &[&["policy", "state"]])?;
    let failing = gauge(
        "tranche_cluster_failing",
        "1 for a cluster that fails.",
        &[&["cluster", "reason", "policy", "override"]],
    )?;
    let unreachable = gauge(
        "tranche_cluster_unreachable_since_timestamp_seconds",
        "Since when a cluster has not been seen.",
        &[&["cluster"]],
    )?;
    let last_drift =
        gauge("tranche_object_last_drift_timestamp_seconds", "When an object last drifted, for an hour.", &[object])?;
    let drifted =
        gauge("tranche_object_drifted", "1 for an object that is unrepaired or paused.", &[object, &["paused"]])?;
    let unrepairable = gauge(
        "tranche_object_repair_failing",
        "1 for an object whose repair is refused or fought.",
        &[object, &["outcome"]],
    )?;

    for (key, RolloutSeries { status, failures, counters }) in reports {
        let series = |gauge: &IntGaugeVec, labels: &[&str]| {
            gauge.get_metric_with_label_values(&[&[&*key.namespace, &key.name], labels].concat())
        };
        if let Some((current, ready)) = status.phase.zip(status.ready()) {
            series(&phase, &[&current.to_string(), &ready.reason])?.set(1);
        }
        if let Some(complete) = Condition::find(&status.conditions, ConditionType::RollbackComplete) {
            series(&incomplete, &[])?.set((complete.status == ConditionStatus::False).into());
        }
        for hold in &status.held_by {
            series(&held, &[&hold.kind.to_string(), &hold.name])?.set(hold.since.0.as_second());
        }
        if status.queued.is_some() {
            series(&queued, &[])?.set(1);
        }
        if let Some(time) = failures.last_progress {
            series(&progress, &[])?.set(time.as_second());
        }
        if let Some(summary) = &status.summary {
            series(&off_course, &[])?.set(summary.drifted.into());
            for (state, count) in summary.counts() {
                series(&states, &[&state.to_string()])?.set(count.into());
            }
        }
        for (level, count) in status.readiness.iter().flat_map(|rollup| rollup.counts()) {
            series(&readiness, &[&level.to_string()])?.set(count.into());
        }
        for policy in &status.policies {
            for (state, count) in policy.summary.counts() {
                series(&policies, &[&policy.name, &state.to_string()])?.set(count.into());
            }
        }
        for FailingCluster { cluster, reason, policy, override_ } in &failures.failing {
            series(&failing, &[cluster, &reason.to_string(), policy, override_])?.set(1);
        }
        for (cluster, since) in &failures.unreachable {
            series(&unreachable, &[cluster])?.set(since.as_second());
        }
        for (cluster, entry) in &failures.drift {
            let object =
                [&**cluster, &entry.kind, &entry.namespace, &entry.name, entry.manager.as_deref().unwrap_or_default()];
            let with = |label| [&object[..], &[label]].concat();
            if Timestamp::now().duration_since(entry.time.0) < DRIFT_KEPT {
                let last = series(&last_drift, &object)?;
                last.set(last.get().max(entry.time.0.as_second()));
            }
            if entry.is_open() {
                series(&drifted, &with(if entry.outcome == DriftOutcome::Paused { "true" } else { "false" }))?.set(1);
            }
            if entry.is_open() && matches!(entry.outcome, DriftOutcome::RepairFailed | DriftOutcome::Contested) {
                series(&unrepairable, &with(&entry.outcome.to_string()))?.set(1);
            }
        }
        for (cluster, it) in &failures.paused {
            let mut listed = failures.drift.iter().filter(|(other, entry)| other == cluster && entry.is_open());
            if !listed
                .any(|(_, entry)| (&entry.kind, &entry.namespace, &entry.name) == (&it.kind, &it.namespace, &it.name))
            {
                series(&drifted, &[cluster, &it.kind, &it.namespace, &it.name, "", "true"])?.set(1);
            }
        }
        registry.register(Box::new(counters.run.clone()))?;
        registry.register(Box::new(counters.turn.clone()))?;
        registry.register(Box::new(counters.drift.clone()))?;
        registry.register(Box::new(counters.repairs.clone()))?;
    }
    Ok(())
}
