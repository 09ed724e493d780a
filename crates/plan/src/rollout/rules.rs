//! A strategy, with its amounts and durations worked out.

use jiff::SignedDuration;
use tranche_api::{Amount, Duration, Strategy};

use super::Problem;

/// A cluster's time when neither `batchTimeout` nor `timeout` says: Kubernetes' own progress deadline.
const DEFAULT_BATCH_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

pub struct Rules {
    pub max_concurrency: usize,
    pub max_failures: usize,
    pub max_removals: usize,
    pub batch_timeout: Option<SignedDuration>,
    pub timeout: Option<SignedDuration>,
    pub settle: SignedDuration,
    /// Whether the run must begin with a canary.
    pub wants_canary: bool,
    /// A field that got past the schema. Its most careful value stands in for it.
    pub problem: Option<Problem>,
}

impl Rules {
    pub fn of(strategy: &Strategy, selected: usize) -> Self {
        let mut faults = Vec::new();
        let mut amount = |field: &str, amount: &Amount| {
            amount.of(selected).unwrap_or_else(|| {
                faults.push(format!("strategy.{field}: {amount} is neither a count nor a share such as \"25%\""));
                0
            })
        };
        let max_concurrency = amount("maxConcurrency", &strategy.max_concurrency).max(1);
        let max_failures = amount("maxFailures", &strategy.max_failures);
        let max_removals = amount("maxRemovals", &strategy.max_removals).max(1);
        let mut duration = |field: &str, duration: Option<&Duration>| {
            let duration = duration?;
            duration.get().or_else(|| {
                faults.push(format!("strategy.{field}: {duration} is not a duration such as 90s or 1h30m"));
                None
            })
        };
        Self {
            max_concurrency,
            max_failures,
            max_removals,
            batch_timeout: duration("batchTimeout", strategy.batch_timeout.as_ref()),
            timeout: duration("timeout", strategy.timeout.as_ref()),
            settle: duration("settle", Some(&strategy.settle)).unwrap_or_default(),
            wants_canary: !strategy.canaries.is_empty() || strategy.canary_selector.is_some(),
            problem: faults.first().map(|fault| Problem::invalid(fault)),
        }
    }

    /// How long each cluster of the next batch has.
    pub fn turn_length(&self, spent: SignedDuration, batches_left: u32) -> SignedDuration {
        let batches = i32::try_from(batches_left.max(1)).unwrap_or(i32::MAX);
        let share = self.timeout.map(|timeout| timeout.saturating_sub(spent) / batches);
        self.batch_timeout.or(share).unwrap_or(DEFAULT_BATCH_TIMEOUT)
    }
}
