//! `maxUnreachable`: passing over the clusters that are offline when their turn comes.

use tranche_api::{Action, Reason, State};

use super::{
    RolloutPlan, events,
    pins::PinWrites,
    rules::ResolvedStrategy,
    table::{ClusterRow, ClusterTable, RowPhase},
};

/// Whether the member has not answered, or not taken its credentials, since its turn began. One that the revision has
/// reached may have been cut off by it, and is never passed over.
fn is_offline(row: &ClusterRow) -> bool {
    let Some((target, status)) = row.target.zip(row.answer()).filter(|_| row.place == RowPhase::Started) else {
        return false;
    };
    matches!(target.state(), State::InProgress | State::TimedOut)
        && matches!(status.reason, Some(Reason::Unreachable | Reason::Forbidden))
        && status.unreachable_since.is_some()
        && !(status.reached || status.touched)
        && (row.action != Action::Apply || status.revision != Some(target.spec.pin.revision))
}

/// Tells as many offline clusters as are allowed to give up their turn.
pub fn skip(table: &mut ClusterTable, rules: &ResolvedStrategy, plan: &mut RolloutPlan, pins: &mut PinWrites) {
    let was_told = |row: &ClusterRow| row.target.is_some_and(|target| target.spec.pin.skipped);
    let skipped = table.rows.iter().filter(|row| row.place == RowPhase::Offline || (is_offline(row) && was_told(row)));
    let (mut room, mut names) = (rules.max_unreachable.saturating_sub(skipped.count()), Vec::new());
    for row in table.rows.iter_mut().filter(|row| is_offline(row)) {
        if let Some(target) = row.target.filter(|_| !was_told(row) && room > 0) {
            room -= 1;
            names.push(row.cluster.name());
            pins.edit(target, |pin| pin.skipped = true);
            row.yielding = true;
        }
        row.yielding |= was_told(row);
    }
    plan.events.extend((!names.is_empty()).then(|| events::skipped(&names)));
}
