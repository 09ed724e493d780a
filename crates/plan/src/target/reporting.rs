//! How soon a change of a cluster's status must be on the hub.
//!
//! Bad news cannot wait, since it may stop a run. Good news can, and a workload that flaps has a lot of both.

use tranche_api::{State, TargetStatus};

/// What a new status has to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusNews {
    /// The turn is still under way.
    Progress,
    /// The turn has ended, or has ended otherwise than was said.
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
            return Self::Progress;
        }
        let Some(before) = before.filter(|before| outcome(before) == outcome(after)) else { return Self::Outcome };
        let was_interrupted = before.ready_since.is_some() && before.ready_since != after.ready_since;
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
