//! The `RollbackComplete` condition.

use tranche_api::{Condition, ConditionStatus, ConditionType, State, count, one_line, some_names};

use super::{
    RolloutFacts,
    rollback::RollbackQueue,
    standing::RolloutState,
    table::{ClusterRow, ClusterTable, RowPhase},
};

/// How many clusters have their cause given.
const MAX_CAUSES: usize = 3;

/// `None` unless a rollback holds.
pub fn condition(facts: &RolloutFacts, standing: &RolloutState, table: &ClusterTable) -> Option<Condition> {
    let hold = facts.current().and_then(|current| current.head.hold.as_ref());
    let (is_under_way, behind) = match hold {
        _ if facts.is_rolled_back() => after_rollback(facts, table),
        Some(hold) => {
            let behind =
                table.rows.iter().filter_map(|row| Some((row.cluster.name(), kept_by(facts, row, hold.forced)?)));
            (hold.forced && !standing.phase().is_stopped(), behind.collect())
        }
        None => return None,
    };
    let (status, reason, message) = match &behind[..] {
        _ if is_under_way => (ConditionStatus::Unknown, "RollingBack", "Clusters are still to go back.".into()),
        [] => (ConditionStatus::True, "Complete", "Every cluster has gone back.".into()),
        _ => {
            let causes = behind.iter().take(MAX_CAUSES).map(|(name, why)| format!(" {name}: {}.", one_line(why, 280)));
            let (how_many, names) = (count(behind.len(), "cluster"), some_names(behind.iter().map(|(name, _)| name)));
            (
                ConditionStatus::False,
                "Incomplete",
                format!("The rollback is incomplete on {how_many} ({names}).{}", causes.collect::<String>()),
            )
        }
    };
    let (which, generation) = ((ConditionType::RollbackComplete, status), facts.rollout.metadata.generation);
    Some(Condition::new(which, (reason, &message), generation.unwrap_or_default(), &facts.status.conditions, facts.now))
}

/// Whether clusters are still to return, and those that have not, each with why.
fn after_rollback<'a>(facts: &RolloutFacts, table: &ClusterTable<'a>) -> (bool, Vec<(&'a str, String)>) {
    let returns = RollbackQueue::new(facts, table);
    let is_among = |names: &[String], row: &ClusterRow| names.iter().any(|name| name == row.cluster.name());
    let why = |row: &ClusterRow| match row.target?.state() {
        state if row.place == RowPhase::Returning && state.is_failure() => Some(cause(row)),
        _ if row.place == RowPhase::Returning
            && let Some(left) = left_changed(row) =>
        {
            Some(left)
        }
        _ if is_among(&returns.stranded, row) => Some("the revision to go back to cannot be read".to_owned()),
        _ if row.cluster.spec.suspend && is_among(&returns.away, row) && may_have_it(facts, row) => Some(cause(row)),
        _ => None,
    };
    let is_returning = |row: &ClusterRow| {
        matches!(row.place, RowPhase::Returning | RowPhase::Starting) && row.state() == State::InProgress
    };
    // The revision that a request has just named is read in the next pass.
    let is_unread = facts.stable().is_none()
        && facts.status.stable_revision.is_some_and(|it| facts.stored.contains(&it))
        && facts
            .rollout
            .status
            .as_ref()
            .is_some_and(|on_hub| on_hub.last_handled_request != facts.status.last_handled_request);
    let is_under_way =
        (is_unread && !returns.stranded.is_empty()) || returns.left() > 0 || table.rows.iter().any(is_returning);
    (is_under_way, table.rows.iter().filter_map(|row| Some((row.cluster.name(), why(row)?))).collect())
}

fn may_have_it(facts: &RolloutFacts, row: &ClusterRow) -> bool {
    row.has_been_given(facts.status.stable_revision)
        || row.target.is_some_and(|target| target.spec.pin.rolls_back.is_some())
}

/// Why a cluster still has some of what was rolled back, while a later revision upholds that rollback.
fn kept_by(facts: &RolloutFacts, row: &ClusterRow, is_forced: bool) -> Option<String> {
    let (pin, undone) = (&row.target?.spec.pin, facts.current()?.head.hold.as_ref()?.revision);
    let has_it = |revision| revision == undone && row.status().is_some_and(|status| status.revision == Some(undone));
    let is_stuck =
        pin.rolls_back.is_some() || pin.was_behind || pin.earlier.iter().any(|earlier| earlier.revision == undone);
    let has_failed = row.target?.state().is_failure();
    let is_behind = row.state() != State::Compliant && (is_forced || has_it(pin.revision) || (is_stuck && has_failed));
    let is_of_this_hold = pin.rolls_back.as_ref().map_or(pin.upholds, |it| it.revision >= undone);
    is_behind.then(|| cause(row)).or_else(|| left_changed(row).filter(|_| is_of_this_hold))
}

fn left_changed(row: &ClusterRow) -> Option<String> {
    let names = some_names(&row.status()?.left_changed);
    let advice = "it was there before the rollout took it, so its earlier values are not known. Put them into a policy";
    (!names.is_empty()).then(|| format!("{names} stays as it was changed: {advice}"))
}

fn cause(row: &ClusterRow) -> String {
    row.cause().message.unwrap_or("it waits for its turn").trim_end_matches('.').to_owned()
}
