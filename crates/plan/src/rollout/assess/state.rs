//! Chooses the one [`RolloutState`] of a rollout. Several things can be true at once, and the order here says which is reported:
//! a rollback, then the inputs, then the end of the run, then what it waits for.

use jiff::Timestamp;
use tranche_api::State;

use crate::rollout::{
    clusters::{
        health::Health,
        rollback::RollbackQueue,
        row::{ClusterRow, Soak},
        table::ClusterTable,
    },
    model::{
        approvals,
        blocker::Blocker,
        facts::RolloutFacts,
        state::{RollbackProgress, RolloutState},
    },
    revision::change::InputChange,
    spec::strategy::ResolvedStrategy,
};

/// `None` if the inputs are current and nothing has been rolled back.
pub fn of_inputs_or_rollback(
    facts: &RolloutFacts,
    change: InputChange,
    table: &ClusterTable,
    queue: &RollbackQueue,
) -> Option<RolloutState> {
    let is_returning = queue.is_under_way(table) || !queue.stranded.is_empty();
    let progress = |rollback| RollbackProgress {
        rollback,
        left: queue.left(),
        away: queue.away.clone(),
        stranded: queue.stranded.clone(),
    };
    match (change, facts.run().rollback.map(progress)) {
        // A fix with a typo in it must not keep a bad revision on the clusters.
        (InputChange::Invalid(_) | InputChange::None, Some(progress)) if is_returning => {
            Some(RolloutState::RollingBack(progress))
        }
        (InputChange::Settling { until, error }, _) => Some(RolloutState::Settling { until, error }),
        (InputChange::Invalid(error), _) => Some(RolloutState::Invalid(error)),
        (InputChange::Revision(_), _) => Some(RolloutState::Settling { until: facts.now, error: None }),
        (InputChange::None, progress) => progress.map(RolloutState::RolledBack),
    }
}

/// The state of a run that goes forward. `blockers` hold up its next batch.
pub fn of_run(
    facts: &RolloutFacts,
    table: &ClusterTable,
    strategy: &ResolvedStrategy,
    health: &Health,
    mut blockers: impl Iterator<Item = Blocker>,
) -> RolloutState {
    if health.halt.is_none() && !table.has_work() {
        return if facts.hold().is_some() { RolloutState::Holding } else { RolloutState::Succeeded };
    }
    // The last soak starts nobody, and ends by itself unless a cluster is not Ready.
    let is_late = |row: &ClusterRow| {
        matches!(row.state(), State::NotApplied | State::InProgress) || row.soak == Some(Soak::Broken)
    };
    if strategy.timeout.is_some_and(|timeout| facts.time_spent() >= timeout) && table.rows.iter().any(is_late) {
        return RolloutState::TimedOut;
    }
    if let Some(reason) = &health.halt {
        return RolloutState::Halted(reason.clone());
    }
    let is_under_way = table.rows.iter().any(ClusterRow::is_active);
    // An approval that is being marked as used is no reason to report a pause.
    let is_being_approved =
        |blocker: &Blocker| blocker.awaited_approval().is_some_and(|stage| approvals::on_offer(facts, stage).is_some());
    match blockers.find(|blocker| blocker.is_reported(is_under_way)).filter(|blocker| !is_being_approved(blocker)) {
        Some(Blocker::RemovalsSettling { until }) => RolloutState::Settling { until, error: None },
        Some(blocker) => RolloutState::Waiting(blocker),
        None => RolloutState::Progressing,
    }
}

/// When the passing of time alone ends a state.
pub fn ends_at(state: &RolloutState, facts: &RolloutFacts, strategy: &ResolvedStrategy) -> Option<Timestamp> {
    let end = match state {
        RolloutState::Settling { until, .. } => Some(*until),
        RolloutState::Progressing => {
            strategy.timeout.map(|timeout| facts.after(timeout.saturating_sub(facts.time_spent())))
        }
        RolloutState::Invalid(_)
        | RolloutState::Waiting(_)
        | RolloutState::Halted(_)
        | RolloutState::TimedOut
        | RolloutState::Succeeded
        | RolloutState::Holding
        | RolloutState::RollingBack(_)
        | RolloutState::RolledBack(_)
        | RolloutState::Deleting { .. } => None,
    };
    end.filter(|end| *end > facts.now)
}
