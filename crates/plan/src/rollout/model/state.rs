//! Where a rollout stands as a whole. Its phase, its conditions and its message all come from this one value, so they cannot
//! disagree.

use jiff::Timestamp;
use tranche_api::{Phase, Rollback};

use super::{
    blocker::{Blocker, TurnKind},
    spec_error::SpecError,
};

/// The reason of a rollback that a person has asked for.
pub const REQUESTED: &str = "Requested";

pub enum RolloutState {
    /// The inputs have changed, and have not been quiet for long enough.
    Settling {
        until: Timestamp,
        error: Option<SpecError>,
    },
    Invalid(SpecError),
    Progressing,
    /// The next clusters may not start, though nothing has gone wrong.
    Waiting(Blocker),
    Halted(HaltReason),
    TimedOut,
    Succeeded,
    /// The run has succeeded, with a revision that upholds a rollback.
    Holding,
    RollingBack(RollbackProgress),
    RolledBack(RollbackProgress),
    /// The rollout has been deleted. These clusters have not finished their last turn, which is of this kind.
    Deleting {
        left: Vec<String>,
        turn: TurnKind,
    },
}

/// Which failures have stopped a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HaltReason {
    CanaryFailed(Vec<String>),
    TooManyFailures(usize),
    PreflightFailed(usize),
    PreCacheFailed(usize),
    /// A gate could not run for these clusters.
    GateInconclusive(Vec<String>),
}

/// A rollback, and how far it has to go.
pub struct RollbackProgress {
    pub rollback: Rollback,
    /// How many clusters wait for their turn.
    pub left: usize,
    /// The clusters that are suspended or offline.
    pub away: Vec<String>,
    /// The clusters whose stable revision cannot be read.
    pub stranded: Vec<String>,
}

impl HaltReason {
    /// The reason of the `Ready` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::CanaryFailed(_) => "CanaryFailed",
            Self::TooManyFailures(_) => "TooManyFailures",
            Self::PreflightFailed(_) => "PreflightFailed",
            Self::PreCacheFailed(_) => "PreCacheFailed",
            Self::GateInconclusive(_) => "GateInconclusive",
        }
    }

    /// Whether the clusters failed in their turns, and not in a check before anything was changed.
    pub fn is_of_turns(&self) -> bool {
        match self {
            Self::CanaryFailed(_) | Self::TooManyFailures(_) => true,
            Self::PreflightFailed(_) | Self::PreCacheFailed(_) | Self::GateInconclusive(_) => false,
        }
    }
}

impl RolloutState {
    pub fn phase(&self) -> Phase {
        match self {
            Self::Settling { .. } => Phase::Pending,
            Self::Progressing | Self::Deleting { .. } => Phase::Progressing,
            Self::Waiting(blocker) => blocker.phase(),
            Self::Invalid(error) if error.is_pending() => Phase::Pending,
            Self::Invalid(_) | Self::Halted(_) => Phase::Halted,
            Self::TimedOut => Phase::TimedOut,
            Self::Succeeded => Phase::Succeeded,
            Self::RollingBack(_) => Phase::RollingBack,
            Self::RolledBack(_) | Self::Holding => Phase::RolledBack,
        }
    }

    /// The kind of turn that may start in this state, if any may.
    pub fn turn_kind(&self) -> Option<TurnKind> {
        match self {
            // Asking for a turn is how a rollout joins the queue for a place.
            Self::Progressing | Self::Waiting(Blocker::Budget(_)) => Some(TurnKind::Batch),
            Self::RollingBack(_) => Some(TurnKind::Rollback),
            Self::Halted(_) | Self::RolledBack(_) => Some(TurnKind::Join),
            Self::Deleting { turn, .. } => Some(*turn),
            Self::Settling { .. }
            | Self::Invalid(_)
            | Self::Waiting(_)
            | Self::TimedOut
            | Self::Succeeded
            | Self::Holding => None,
        }
    }

    /// What it waits for, if it is `Waiting`.
    pub fn blocker(&self) -> Option<&Blocker> {
        if let Self::Waiting(blocker) = self { Some(blocker) } else { None }
    }

    /// Whether the current revision's run has ended well.
    pub fn has_succeeded(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Holding)
    }

    /// Whether it says nothing of the current revision's run.
    pub fn is_about_inputs(&self) -> bool {
        matches!(self, Self::Settling { .. } | Self::Invalid(_) | Self::Deleting { .. })
    }
}
