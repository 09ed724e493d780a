//! The metrics. They are read off the rollouts' statuses, so a deleted rollout's series go with it.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus::{IntGaugeVec, Opts, Registry, TextEncoder};
use tranche_api::RolloutStatus;

use crate::store::Key;

/// The latest status of each rollout.
#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<Key, RolloutStatus>>);

impl Metrics {
    pub fn record(&self, rollout: &Key, status: &RolloutStatus) {
        self.0.lock().insert(rollout.clone(), status.clone());
    }

    pub fn forget(&self, rollout: &Key) {
        self.0.lock().remove(rollout);
    }

    /// Every series, in Prometheus' text format.
    pub fn render(&self) -> prometheus::Result<String> {
        let registry = Registry::new();
        let gauge = |name: &str, help: &str, labels: &[&str]| {
            let gauge = IntGaugeVec::new(Opts::new(name, help), &[&["namespace", "rollout"], labels].concat())?;
            registry.register(Box::new(gauge.clone())).map(|()| gauge)
        };
        let phase =
            gauge("tranche_rollout_phase", "1 for the rollout's present phase and reason.", &["phase", "reason"])?;
        let states = gauge("tranche_rollout_clusters", "The rollout's clusters in each state.", &["state"])?;
        let readiness =
            gauge("tranche_rollout_clusters_readiness", "The rollout's clusters of each readiness.", &["readiness"])?;

        for (Key { namespace, name }, status) in self.0.lock().iter() {
            if let Some((current, ready)) = status.phase.zip(status.ready()) {
                phase.get_metric_with_label_values(&[namespace, name, &current.to_string(), &ready.reason])?.set(1);
            }
            for (state, count) in status.summary.iter().flat_map(|summary| summary.counts()) {
                states.get_metric_with_label_values(&[namespace, name, &state.to_string()])?.set(count.into());
            }
            for (level, count) in status.readiness.iter().flat_map(|rollup| rollup.counts()) {
                readiness.get_metric_with_label_values(&[namespace, name, &level.to_string()])?.set(count.into());
            }
        }
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}
