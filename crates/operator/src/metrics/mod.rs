//! The metrics. Each scrape builds them from what the loops last reported, so a deleted rollout's series go with it.

mod controllers;
mod fleet;
mod rollouts;

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use prometheus::{Registry, TextEncoder};
use tranche_api::{BudgetStatus, ConditionStatus, FreezeStatus, NotifierStatus, Phase, RolloutStatus};
use tranche_plan::rollout::FailureReport;

pub use self::controllers::{Controllers, Loop};
use self::{
    fleet::FleetSeries,
    rollouts::{Counters, RolloutSeries},
};
use crate::runtime::key::Key;

pub struct Metrics {
    reports: Mutex<BTreeMap<Key, RolloutSeries>>,
    fleet: Mutex<FleetSeries>,
    pub controllers: Controllers,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        Ok(Self { reports: Mutex::default(), fleet: Mutex::default(), controllers: Controllers::new()? })
    }

    /// Takes in a rollout's new status, which follows `before`.
    pub fn record(&self, rollout: &Key, before: &RolloutStatus, status: &RolloutStatus) {
        self.open(rollout);
        self.with(rollout, |report| {
            report.status = status.clone();
            // A cluster that joins later ends the run again, and is no part of its time.
            let is_first = status.phase == Some(Phase::Succeeded) && before.stable_revision != status.stable_revision;
            if let Some((began, ended)) =
                status.started_at.as_ref().zip(status.completed_at.as_ref()).filter(|_| is_first)
            {
                report.counters.run.observe(ended.0.duration_since(began.0).as_secs_f64());
            }
        });
    }

    /// Makes room for a rollout's series, until it is forgotten.
    pub fn open(&self, rollout: &Key) {
        let mut reports = self.reports.lock();
        if !reports.contains_key(rollout) {
            let report = |counters| RolloutSeries {
                status: RolloutStatus::default(),
                failures: FailureReport::default(),
                counters,
            };
            reports.extend(Counters::new(rollout).ok().map(|counters| (rollout.clone(), report(counters))));
        }
    }

    fn with(&self, rollout: &Key, change: impl FnOnce(&mut RolloutSeries)) {
        self.reports.lock().get_mut(rollout).map(change);
    }

    pub fn failures(&self, rollout: &Key, failures: FailureReport) {
        self.with(rollout, |report| report.failures = failures);
    }

    pub fn turn_passed(&self, rollout: &Key, after: Duration) {
        self.with(rollout, |report| report.counters.turn.observe(after.as_secs_f64()));
    }

    pub fn drift_detected(&self, rollout: &Key, kind: &str) {
        self.with(rollout, |report| report.counters.drift.with_label_values(&[kind]).inc());
    }

    pub fn repair_tried(&self, rollout: &Key, succeeded: bool) {
        self.with(rollout, |report| report.counters.repairs.with_label_values(&[rollouts::result(succeeded)]).inc());
    }

    pub fn forget(&self, rollout: &Key) {
        self.reports.lock().remove(rollout);
    }

    /// Takes in a freeze's status; `None` when it has gone.
    pub fn freeze(&self, key: &Key, status: Option<FreezeStatus>) {
        let all = &mut self.fleet.lock().freezes;
        all.remove(key);
        all.extend(status.map(|status| (key.clone(), status)));
    }

    /// The same for a budget.
    pub fn budget(&self, key: &Key, status: Option<BudgetStatus>) {
        let all = &mut self.fleet.lock().budgets;
        all.remove(key);
        all.extend(status.map(|status| (key.clone(), status)));
    }

    /// The same for a notifier.
    pub fn notifier(&self, key: &Key, status: Option<&NotifierStatus>) {
        let is_ready = |status: &NotifierStatus| status.conditions.iter().all(|it| it.status == ConditionStatus::True);
        let all = &mut self.fleet.lock().notifiers;
        all.remove(key);
        all.extend(status.map(|status| (key.clone(), [is_ready(status).into(), status.pending, status.dropped])));
    }

    /// Every series, in Prometheus' text format.
    pub fn render(&self) -> prometheus::Result<String> {
        let registry = Registry::new();
        self.controllers.register(&registry)?;
        rollouts::register(&registry, &self.reports.lock())?;
        fleet::register(&registry, &self.fleet.lock())?;
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}
