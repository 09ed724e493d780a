//! Where a rollout stands. Its phase, reason, conditions and sentence all come from this one value, so they cannot
//! disagree.

use jiff::Timestamp;
use tranche_api::{Condition, ConditionStatus, Phase, REMOVAL_STAGE, Rollback, State};

use super::{
    Facts, Problem, Trials, approvals,
    health::{Health, Stop},
    precache,
    revisions::Change,
    rollback::Returns,
    roster::{Place, Roster, Row},
    rules::Rules,
    sentence::{self, Progress},
    soak::Soak,
};

pub enum Standing {
    Settling {
        until: Timestamp,
        problem: Option<Problem>,
    },
    Invalid(Problem),
    Preflight,
    PreCaching,
    Progressing,
    Suspended,
    /// Nothing is under way, and the next clusters wait for this.
    Waiting(Wait),
    Stopped(Stop),
    TimedOut,
    Succeeded,
    /// The run has succeeded, with a revision that upholds a rollback.
    Holding,
    RollingBack(Retreat),
    RolledBack(Retreat),
    /// The rollout is being deleted, and this is what is left to do.
    Deleting(String),
}

/// Why the next clusters may not start, though nothing has gone wrong.
pub enum Wait {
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
pub struct Retreat {
    pub rollback: Rollback,
    pub left: usize,
    pub away: Vec<String>,
    pub stranded: Vec<String>,
}

impl Standing {
    pub fn of(
        facts: &Facts,
        change: Change,
        roster: &Roster,
        (health, returns): (&Health, &Returns),
        rules: &Rules,
        (wait, trials): (Option<Wait>, &Trials),
    ) -> Self {
        let retreat = facts.run().rollback.map(|rollback| Retreat {
            rollback,
            left: returns.left(),
            away: returns.away.clone(),
            stranded: returns.stranded.clone(),
        });
        let returning = returns.left() + returns.stranded.len() > 0
            || roster.with(Place::Returning).any(|row| row.state() == State::InProgress);
        let under_way = roster.rows.iter().any(Row::is_active);
        // The last soak starts nobody, and ends by itself unless a cluster is below strength.
        let is_late =
            |row: &Row| matches!(row.state(), State::NotApplied | State::InProgress) || row.soak == Some(Soak::Broken);
        let out_of_time =
            rules.timeout.is_some_and(|timeout| facts.time_spent() >= timeout) && roster.rows.iter().any(is_late);
        match (change, retreat, &health.stop) {
            // A fix with a typo in it must not keep a bad revision on the clusters.
            (Change::Invalid(_) | Change::None, Some(retreat), _) if returning => Self::RollingBack(retreat),
            (Change::Settling { until, problem }, ..) => Self::Settling { until, problem },
            (Change::Invalid(problem), ..) => Self::Invalid(problem),
            (Change::Revision(_), ..) => Self::Settling { until: facts.now, problem: None },
            (_, Some(retreat), _) => Self::RolledBack(retreat),
            (.., None) if !roster.has_work() => match facts.current().and_then(|it| it.head.hold.as_ref()) {
                Some(_) => Self::Holding,
                None => Self::Succeeded,
            },
            _ if out_of_time => Self::TimedOut,
            (.., Some(stop)) => Self::Stopped(stop.clone()),
            _ if facts.rollout.spec.suspend => Self::Suspended,
            _ if !under_way && !trials.due.is_empty() => Self::Preflight,
            _ => match wait {
                Some(wait @ Wait::Dependency { .. }) => Self::Waiting(wait),
                _ if under_way => Self::Progressing,
                _ if precache::holds_the_run(facts, roster) => Self::PreCaching,
                // An approval that is being marked as used is no reason to report a pause.
                Some(Wait::Stage(stage)) if approvals::on_offer(facts, &stage).is_some() => Self::Progressing,
                Some(Wait::Removal { .. }) if approvals::on_offer(facts, REMOVAL_STAGE).is_some() => Self::Progressing,
                Some(Wait::MoreRemovals(until)) => Self::Settling { until, problem: None },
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
    pub fn ends_at(&self, facts: &Facts, rules: &Rules) -> Option<Timestamp> {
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
            Self::Settling { .. } | Self::Preflight | Self::PreCaching | Self::Waiting(Wait::Dependency { .. }) => {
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

    pub fn conditions(&self, facts: &Facts, roster: &Roster, rules: &Rules, progress: &Progress) -> Vec<Condition> {
        let (reason, message) = sentence::of(self, facts, roster, rules, progress);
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
