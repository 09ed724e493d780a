//! Whether a rollback has reached every cluster. A phase of `RolledBack` says only that no turn is left to give, and a cluster
//! may have refused its turn.

use tranche_api::{Hold, State};

use crate::rollout::{
    clusters::{
        rollback::RollbackQueue,
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{facts::RolloutFacts, state::RolloutState},
};

pub enum Completeness<'t, 'a> {
    UnderWay,
    /// These clusters still have some of what was rolled back. It is complete if there are none.
    Ended(Vec<(&'t ClusterRow<'a>, Shortfall)>),
}

/// Why a cluster has not wholly gone back.
#[derive(Clone, Copy)]
pub enum Shortfall {
    /// Its turn has failed, or has not come.
    Turn,
    /// An object that was there before the rollout took it keeps the values that were rolled back.
    LeftChanged,
    /// The revision that it should go back to cannot be read.
    Stranded,
}

/// `None` unless a rollback holds.
pub fn assess<'t, 'a>(
    facts: &RolloutFacts,
    state: &RolloutState,
    table: &'t ClusterTable<'a>,
) -> Option<Completeness<'t, 'a>> {
    if facts.is_rolled_back() {
        return Some(after_rollback(facts, table));
    }
    let hold = facts.hold()?;
    Some(match hold.forced && !state.phase().is_stopped() {
        true => Completeness::UnderWay,
        false => {
            Completeness::Ended(table.rows.iter().filter_map(|row| Some((row, during_hold(hold, row)?))).collect())
        }
    })
}

fn after_rollback<'t, 'a>(facts: &RolloutFacts, table: &'t ClusterTable<'a>) -> Completeness<'t, 'a> {
    let queue = RollbackQueue::new(facts, table);
    let is_returning = |row: &ClusterRow| {
        matches!(row.phase, RowPhase::Returning | RowPhase::Starting) && row.state() == State::InProgress
    };
    // The revision that a request has just named is read in the next pass.
    let is_unread = facts.stable().is_none()
        && facts.status.stable_revision.is_some_and(|number| facts.stored.contains(&number))
        && facts
            .rollout
            .status
            .as_ref()
            .is_some_and(|on_hub| on_hub.last_handled_request != facts.status.last_handled_request);
    let is_rendering = facts.inputs.as_ref().is_err_and(|error| error.is_pending());
    if ((is_unread || is_rendering) && !queue.stranded.is_empty())
        || queue.left() > 0
        || table.rows.iter().any(is_returning)
    {
        return Completeness::UnderWay;
    }
    let is_among = |names: &[String], row: &ClusterRow| names.iter().any(|name| name == row.cluster.name());
    let shortfall = |row: &ClusterRow| {
        let (target, has_returned) = (row.target?, row.phase == RowPhase::Returning);
        let may_have_it = row.has_been_given(facts.status.stable_revision) || target.spec.pin.rolls_back.is_some();
        if has_returned && target.state().is_failure() {
            Some(Shortfall::Turn)
        } else if has_returned && has_left_changed(row) {
            Some(Shortfall::LeftChanged)
        } else if is_among(&queue.stranded, row) {
            Some(Shortfall::Stranded)
        } else {
            (row.cluster.spec.suspend && is_among(&queue.away, row) && may_have_it).then_some(Shortfall::Turn)
        }
    };
    Completeness::Ended(table.rows.iter().filter_map(|row| Some((row, shortfall(row)?))).collect())
}

/// Why a cluster still has some of what was rolled back, while a later revision upholds that rollback.
fn during_hold(hold: &Hold, row: &ClusterRow) -> Option<Shortfall> {
    let (target, undone) = (row.target?, hold.revision);
    let pin = &target.spec.pin;
    let has_it = pin.revision == undone && row.status().is_some_and(|status| status.revision == Some(undone));
    let is_stuck =
        pin.rolls_back.is_some() || pin.was_behind || pin.earlier.iter().any(|earlier| earlier.revision == undone);
    if row.state() != State::Compliant && (hold.forced || has_it || (is_stuck && target.state().is_failure())) {
        return Some(Shortfall::Turn);
    }
    let is_of_this_hold = pin.rolls_back.as_ref().map_or(pin.upholds, |taken_off| taken_off.revision >= undone);
    (is_of_this_hold && has_left_changed(row)).then_some(Shortfall::LeftChanged)
}

fn has_left_changed(row: &ClusterRow) -> bool {
    row.status().is_some_and(|status| !status.left_changed.is_empty())
}
