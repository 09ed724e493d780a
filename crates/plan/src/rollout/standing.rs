//! Where a rollout stands. Its phase, reason, conditions and sentence all come from this one value, so they cannot
//! disagree.

use jiff::Timestamp;
use tranche_api::{Condition, ConditionStatus, Phase, REMOVAL_STAGE, Rollback, State};

use super::{
    DryRuns, RolloutFacts, SpecError, approvals,
    health::{HaltReason, Health},
    precache,
    revisions::InputChange,
    rollback::RollbackQueue,
    rules::ResolvedStrategy,
    sentence::{self, Progress},
    soak::Soak,
    table::{ClusterRow, ClusterTable, RowPhase},
};

pub enum RolloutState {
    Settling {
        until: Timestamp,
        problem: Option<SpecError>,
    },
    Invalid(SpecError),
    Preflight,
    PreCaching,
    Progressing,
    Suspended,
    /// Nothing is under way, and the next clusters wait for this.
    Waiting(Blocker),
    Stopped(HaltReason),
    TimedOut,
    Succeeded,
    /// The run has succeeded, with a revision that upholds a rollback.
    Holding,
    RollingBack(RollbackProgress),
    RolledBack(RollbackProgress),
    /// The rollout is being deleted, and this is what is left to do.
    Deleting(String),
}

/// Why the next clusters may not start, though nothing has gone wrong.
pub enum Blocker {
    Dependency {
        name: String,
        state: String,
    },
    /// The approval of this stage.
    Stage(String),
    Window {
        opens: Option<Timestamp>,
        batch: u32,
    },
    /// An approval of removing the objects from these clusters.
    Removal {
        clusters: Vec<String>,
        /// Whether they are more than `maxRemovals`, and do not wait only for their stage's sake.
        too_many: bool,
    },
    /// More may be about to be deselected, and they must be counted together.
    MoreRemovals(Timestamp),
}

/// A rollback, and how far it has to go.
pub struct RollbackProgress {
    pub rollback: Rollback,
    pub left: usize,
    pub away: Vec<String>,
    pub stranded: Vec<String>,
}

impl RolloutState {
    pub fn new(
        facts: &RolloutFacts,
        change: InputChange,
        table: &ClusterTable,
        (health, returns): (&Health, &RollbackQueue),
        rules: &ResolvedStrategy,
        (wait, trials): (Option<Blocker>, &DryRuns),
    ) -> Self {
        let retreat = facts.run().rollback.map(|rollback| RollbackProgress {
            rollback,
            left: returns.left(),
            away: returns.away.clone(),
            stranded: returns.stranded.clone(),
        });
        let returning = returns.left() + returns.stranded.len() > 0
            || table.with(RowPhase::Returning).any(|row| row.state() == State::InProgress);
        let under_way = table.rows.iter().any(ClusterRow::is_active);
        // The last soak starts nobody, and ends by itself unless a cluster is below strength.
        let is_late = |row: &ClusterRow| {
            matches!(row.state(), State::NotApplied | State::InProgress) || row.soak == Some(Soak::Broken)
        };
        let out_of_time =
            rules.timeout.is_some_and(|timeout| facts.time_spent() >= timeout) && table.rows.iter().any(is_late);
        match (change, retreat, &health.stop) {
            // A fix with a typo in it must not keep a bad revision on the clusters.
            (InputChange::Invalid(_) | InputChange::None, Some(retreat), _) if returning => Self::RollingBack(retreat),
            (InputChange::Settling { until, problem }, ..) => Self::Settling { until, problem },
            (InputChange::Invalid(problem), ..) => Self::Invalid(problem),
            (InputChange::Revision(_), ..) => Self::Settling { until: facts.now, problem: None },
            (_, Some(retreat), _) => Self::RolledBack(retreat),
            (.., None) if !table.has_work() => match facts.current().and_then(|it| it.head.hold.as_ref()) {
                Some(_) => Self::Holding,
                None => Self::Succeeded,
            },
            _ if out_of_time => Self::TimedOut,
            (.., Some(stop)) => Self::Stopped(stop.clone()),
            _ if facts.rollout.spec.suspend => Self::Suspended,
            _ if !under_way && !trials.due.is_empty() => Self::Preflight,
            _ => match wait {
                Some(wait @ Blocker::Dependency { .. }) => Self::Waiting(wait),
                _ if under_way => Self::Progressing,
                _ if precache::holds_the_run(facts, table) => Self::PreCaching,
                // An approval that is being marked as used is no reason to report a pause.
                Some(Blocker::Stage(stage)) if approvals::on_offer(facts, &stage).is_some() => Self::Progressing,
                Some(Blocker::Removal { .. }) if approvals::on_offer(facts, REMOVAL_STAGE).is_some() => {
                    Self::Progressing
                }
                Some(Blocker::MoreRemovals(until)) => Self::Settling { until, problem: None },
                Some(wait) => Self::Waiting(wait),
                None => Self::Progressing,
            },
        }
    }

    /// Whether the current revision's run has ended well.
    pub fn has_succeeded(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Holding)
    }

    /// Whether it says nothing of the current revision's run.
    pub fn is_about_inputs(&self) -> bool {
        matches!(self, Self::Settling { .. } | Self::Invalid(_) | Self::Deleting(_))
    }

    /// When the passing of time alone ends it.
    pub fn ends_at(&self, facts: &RolloutFacts, rules: &ResolvedStrategy) -> Option<Timestamp> {
        match self {
            Self::Settling { until, .. } => Some(*until).filter(|until| *until > facts.now),
            Self::Progressing => rules
                .timeout
                .map(|timeout| facts.after(timeout.saturating_sub(facts.time_spent())))
                .filter(|end| *end > facts.now),
            _ => None,
        }
    }

    pub fn phase(&self) -> Phase {
        match self {
            Self::Settling { .. } | Self::Preflight | Self::PreCaching | Self::Waiting(Blocker::Dependency { .. }) => {
                Phase::Pending
            }
            Self::Progressing | Self::Deleting(_) => Phase::Progressing,
            Self::Suspended | Self::Waiting(_) => Phase::Paused,
            Self::Invalid(_) | Self::Stopped(_) => Phase::Halted,
            Self::TimedOut => Phase::TimedOut,
            Self::Succeeded => Phase::Succeeded,
            Self::RollingBack(_) => Phase::RollingBack,
            Self::RolledBack(_) | Self::Holding => Phase::RolledBack,
        }
    }

    pub fn conditions(
        &self,
        facts: &RolloutFacts,
        table: &ClusterTable,
        rules: &ResolvedStrategy,
        progress: &Progress,
    ) -> Vec<Condition> {
        let (reason, message) = sentence::of(self, facts, table, rules, progress);
        let generation = facts.rollout.metadata.generation.unwrap_or_default();
        let all = |ready, stopped| {
            Condition::all(ready, stopped, (reason, &message), generation, &facts.status.conditions, facts.now)
        };
        match self.phase() {
            phase if phase.is_stopped() => all(ConditionStatus::False, true),
            Phase::Succeeded if reason == "NotReady" => all(ConditionStatus::False, false),
            Phase::Succeeded => all(ConditionStatus::True, false),
            Phase::RollingBack => {
                let reconciling = all(ConditionStatus::Unknown, false).pop();
                all(ConditionStatus::False, false).into_iter().chain(reconciling).collect()
            }
            _ => all(ConditionStatus::Unknown, false),
        }
    }
}
