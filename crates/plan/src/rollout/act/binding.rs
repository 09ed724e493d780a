//! Decisions that only the status holds: a rollback, a retry, or what is known after a restore. Such a status is written to the
//! hub in a pass of its own, before any pin that follows from it.

use tranche_api::{FailureGroup, OnFailure, Rollback, RolloutStatus, Run};

use crate::rollout::{
    assess::assessment::Assessment,
    clusters::{health::failure_groups, row::RowPhase},
    model::{
        facts::RolloutFacts,
        state::{HaltReason, RolloutState},
    },
};

/// The status must stay small, and a rollback's failures are in it twice.
const MAX_GROUPS_KEPT: usize = 3;

/// A status that decides something. The report adds the words for its ground.
pub struct Binding {
    pub status: RolloutStatus,
    pub ground: Ground,
}

pub enum Ground {
    /// The hub has been restored from a backup without statuses.
    Restored,
    /// These failures call for a rollback.
    Failures(HaltReason),
    Request(Result<Grant, RequestRefusal>),
}

/// What an accepted request does.
pub enum Grant {
    /// The change of this revision, which was rolled back, goes out as a new revision.
    LiftHold { undone: u64 },
    /// `is_stuck` is false if no cluster has failed, so that only the timeout starts again.
    Retry { is_stuck: bool },
    /// A revision that never succeeded goes out as a new run.
    Force { to: u64 },
    /// The run gives way to the queued change, which has this cause.
    Supersede { cause: String },
    /// `last_stable` is where a rollback that named no revision would have gone.
    RollBack { to: u64, last_stable: Option<u64> },
}

pub enum RequestRefusal {
    /// With the parser's words.
    Unreadable(String),
    NoRevision,
    OtherRevision {
        asked: u64,
    },
    ForceWithoutTarget,
    RetryWithTarget,
    SupersedeWithTarget,
    NothingQueued,
    AlreadyRolledBack,
    NoneSucceeded,
    NotEarlier {
        to: u64,
    },
    Gone {
        to: u64,
    },
    NeverSucceeded {
        to: u64,
        proven: Vec<u64>,
    },
}

/// Rolls the run back, if `onFailure` says so and its failures call for it. The ill health of a revision that has succeeded
/// never does.
pub fn on_failure(facts: &RolloutFacts, Assessment { table, health, state, .. }: &Assessment) -> Option<Binding> {
    let halt = health.halt.as_ref().filter(|halt| halt.is_of_turns())?;
    let is_due = facts.strategy().on_failure == OnFailure::Rollback
        && health.calls_for_rollback
        && !facts.is_rolled_back()
        && matches!(state, RolloutState::Halted(_) | RolloutState::TimedOut | RolloutState::Invalid(_))
        && facts.stable().is_some_and(|stable| stable.head.number < table.revision)
        // A restored run may be one that had succeeded, until it gives another turn.
        && table.with(RowPhase::Started).filter_map(|row| row.target).any(|target| !facts.predates_restore(&target.spec.pin))
        // A failure that was stored before a restart may have ended since.
        && table.with(RowPhase::Started).all(|row| !facts.unverified.contains(row.cluster.name()));
    is_due.then(|| {
        let failing: Vec<_> = table.rows.iter().filter(|row| row.is_unhealthy(facts.now)).collect();
        Binding {
            status: roll_back(facts, halt.reason(), false, failure_groups(&failing)),
            ground: Ground::Failures(halt.clone()),
        }
    })
}

/// The last status, with a rollback in it. It returns `all` clusters, or only those that got the current revision.
pub fn roll_back(facts: &RolloutFacts, reason: &str, all: bool, mut failures: Vec<FailureGroup>) -> RolloutStatus {
    failures.truncate(MAX_GROUPS_KEPT);
    let rollback = Rollback { reason: reason.to_owned(), cause: String::new(), all, failures };
    facts.status_with(Run { rollback: Some(rollback), forced: None, lifted: false, ..facts.run() })
}
