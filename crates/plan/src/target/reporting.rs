//! How soon a change of a cluster's status must be on the hub.
//!
//! Bad news cannot wait, since it may stop a run. Good news can, and a workload that flaps has a lot of both.

use tranche_api::{Reason, State, TargetStatus};

/// What a new status has to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusNews {
    /// The turn is still under way.
    Progress,
    /// The turn has ended, has ended otherwise than was said, or is ready for its gates.
    Outcome,
    /// The cluster is less ready, has drifted, or has been unready in between.
    Worse,
    /// The cluster is more ready, or its drift has gone.
    Better,
    /// Only details have changed.
    Details,
}

impl StatusNews {
    /// What `after` says that `before` does not.
    pub fn between(before: Option<&TargetStatus>, after: &TargetStatus) -> Self {
        let outcome = |status: &TargetStatus| (status.turn, status.state, status.touched);
        if after.state == Some(State::InProgress) {
            // The gates are asked only once the hub has this.
            let awaiting =
                |status: &TargetStatus| status.turn.filter(|_| status.reason == Some(Reason::WaitingForGate));
            let is_ready_for_gates = awaiting(after).is_some() && awaiting(after) != before.and_then(awaiting);
            return if is_ready_for_gates { Self::Outcome } else { Self::Progress };
        }
        let Some(before) = before.filter(|before| outcome(before) == outcome(after)) else { return Self::Outcome };
        // A time that has only gone may be the end of the soak.
        let was_interrupted = before.ready_since.as_ref().zip(after.ready_since.as_ref()).is_some_and(|(a, b)| a != b);
        let (was, is) = (before.readiness.unwrap_or_default(), after.readiness.unwrap_or_default());
        if is > was || (after.drifted && !before.drifted) || was_interrupted {
            Self::Worse
        } else if (was, before.drifted, &before.ready_since) != (is, after.drifted, &after.ready_since) {
            Self::Better
        } else {
            Self::Details
        }
    }
}
#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_interrupted_soak_is_bad_news_and_an_ended_one_is_not() {
        let status = |readiness: &str, second: Option<u32>| -> TargetStatus {
            let since = second.map(|second| format!("2026-01-01T00:00:0{second}.000000Z"));
            let status =
                json!({"observedGeneration": 1, "state": "compliant", "readiness": readiness, "readySince": since});
            serde_json::from_value(status).unwrap()
        };
        let news = |readiness, second| StatusNews::between(Some(&status("Ready", Some(1))), &status(readiness, second));
        assert_eq!(news("Ready", Some(1)), StatusNews::Details);
        assert_eq!(news("Ready", Some(2)), StatusNews::Worse);
        assert_eq!(news("Degraded", None), StatusNews::Worse);
        assert_eq!(news("Ready", None), StatusNews::Better);
    }
}
