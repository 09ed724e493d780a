//! The operator's own series. They are all there from the start, whatever the fleet.

use std::time::Instant;

use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result, exponential_buckets,
};

use crate::runtime::reconcile::PassError;

#[derive(Clone, Copy)]
pub enum Loop {
    Rollout,
    Target,
    Input,
}

const LOOPS: [&str; 3] = ["rollout", "target", "input"];

pub struct Controllers {
    depth: IntGaugeVec,
    durations: HistogramVec,
    errors: IntCounterVec,
    leader: IntGauge,
}

/// Counts one more in a queue, until it is dropped.
pub struct QueueEntry(IntGauge);

impl Drop for QueueEntry {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Controllers {
    pub(super) fn new() -> Result<Self> {
        let depth = Opts::new(
            "tranche_queue_depth",
            "Passes under way in each loop, and calls that wait for their turn at the hub.",
        );
        let durations = HistogramOpts::new("tranche_reconcile_duration_seconds", "How long one pass of a loop takes.");
        let errors =
            Opts::new("tranche_reconcile_errors_total", "Passes that a call to the hub has failed, lost races aside.");
        let this = Self {
            depth: IntGaugeVec::new(depth, &["queue"])?,
            durations: HistogramVec::new(durations.buckets(exponential_buckets(0.001, 4.0, 9)?), &["controller"])?,
            errors: IntCounterVec::new(errors, &["controller"])?,
            leader: IntGauge::new("tranche_leader", "1 while this replica runs the loops, and 0 while it stands by.")?,
        };
        for name in LOOPS {
            drop((this.queue(name), this.durations.with_label_values(&[name]), this.errors.with_label_values(&[name])));
        }
        drop(this.wait_for_hub());
        Ok(this)
    }

    fn queue(&self, name: &str) -> QueueEntry {
        let depth = self.depth.with_label_values(&[name]);
        depth.inc();
        QueueEntry(depth)
    }

    pub fn lead(&self) {
        self.leader.set(1);
    }

    pub fn wait_for_hub(&self) -> QueueEntry {
        self.queue("hub")
    }

    /// Runs one pass of a loop.
    pub async fn pass<T, E: PassError>(
        &self,
        of: Loop,
        pass: impl Future<Output = std::result::Result<T, E>>,
    ) -> std::result::Result<T, E> {
        let name = LOOPS[of as usize];
        let (_queued, began) = (self.queue(name), Instant::now());
        let outcome = pass.await;
        self.durations.with_label_values(&[name]).observe(began.elapsed().as_secs_f64());
        self.errors.with_label_values(&[name]).inc_by(outcome.as_ref().is_err_and(|error| !error.is_race()).into());
        outcome
    }

    pub(super) fn register(&self, registry: &Registry) -> Result<()> {
        let build = Opts::new("tranche_build_info", "1, for as long as the operator runs.");
        let build = IntGauge::with_opts(build.const_label("version", env!("CARGO_PKG_VERSION")))?;
        build.set(1);
        let requests =
            IntCounterVec::new(Opts::new("tranche_requests_total", "Requests made."), &["peer", "verb", "result"])?;
        tranche_delivery::requests().for_each(|(labels, count)| requests.with_label_values(&labels).inc_by(count));
        registry.register(Box::new(build))?;
        registry.register(Box::new(self.leader.clone()))?;
        registry.register(Box::new(requests))?;
        registry.register(Box::new(self.depth.clone()))?;
        registry.register(Box::new(self.durations.clone()))?;
        registry.register(Box::new(self.errors.clone()))
    }
}
