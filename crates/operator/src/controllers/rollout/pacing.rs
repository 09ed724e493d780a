//! How often a rollout's mere progress is written to its status. A change of phase, reason or condition is written at once.
//!
//! A status that lists a hundred clusters costs the hub as much as twenty turns. So the rollouts that are running share a few
//! such writes a second.

use std::time::Duration;

use tranche_api::{Phase, RolloutStatus};

use super::state::STATUS_INTERVAL;

/// A status that lists more clusters than this is large.
const MAX_SMALL: usize = 50;
/// The bounds for a large status. Beyond the second, someone who watches would take the rollout for stuck.
const LARGE_INTERVALS: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(10));

/// How long after this status the next may be written, given the statuses of all the hub's rollouts.
pub(super) fn interval<'a>(status: &RolloutStatus, all: impl Iterator<Item = &'a RolloutStatus>) -> Duration {
    let is_large = |status: &RolloutStatus| status.clusters.len() > MAX_SMALL;
    if !is_large(status) {
        return STATUS_INTERVAL;
    }
    // A cluster begins to pull only once the status has it down.
    if status.pre_cached.is_some() {
        return LARGE_INTERVALS.0;
    }
    let running = all.filter(|other| is_large(other) && other.phase == Some(Phase::Progressing));
    running.map(|_| STATUS_INTERVAL).sum::<Duration>().clamp(LARGE_INTERVALS.0, LARGE_INTERVALS.1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(phase: Phase, clusters: usize) -> RolloutStatus {
        let cluster = serde_json::from_value(
            json!({"name": "edge", "canary": false, "state": "notApplied", "readiness": "Unknown"}),
        )
        .unwrap();
        RolloutStatus { phase: Some(phase), clusters: vec![cluster; clusters], ..RolloutStatus::default() }
    }

    #[test]
    fn large_statuses_are_written_less_often_while_many_are_changing() {
        let (small, large) = (status(Phase::Progressing, 50), status(Phase::Progressing, 100));
        let beside = |own, other, count| interval(own, std::iter::repeat_n(other, count)).as_millis();
        assert_eq!([1, 10, 30].map(|count| beside(&large, &large, count)), [2000, 5000, 10_000]);
        let settled = status(Phase::Succeeded, 100);
        assert_eq!([beside(&large, &settled, 30), beside(&large, &small, 30)], [2000; 2]);
        assert_eq!(beside(&small, &large, 30), 500);
        let pulling = RolloutStatus { pre_cached: Some(Default::default()), ..large.clone() };
        assert_eq!(beside(&pulling, &large, 30), 2000);
    }
}
