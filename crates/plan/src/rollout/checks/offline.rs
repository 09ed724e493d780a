//! `maxUnreachable`: a cluster that is offline when its turn comes is skipped, and is no failure. It gets its turn when it is
//! back.

use tranche_api::{Action, Reason, State};

use crate::rollout::{
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::facts::RolloutFacts,
    spec::strategy::ResolvedStrategy,
};

/// Indexes into the table.
#[derive(Default)]
pub struct OfflineReport {
    /// The clusters that are now to be told to give up their turn.
    pub to_skip: Vec<usize>,
    /// The clusters that have been told, and have not yet done so.
    told: Vec<usize>,
}

pub fn check(facts: &RolloutFacts, table: &ClusterTable, strategy: &ResolvedStrategy) -> OfflineReport {
    if facts.is_rolled_back() {
        return OfflineReport::default();
    }
    let offline = table.indexed().filter(|(_, row)| is_offline(row)).map(|(index, _)| index);
    let (told, mut to_skip): (Vec<_>, Vec<_>) =
        offline.partition(|index| table.rows[*index].target.is_some_and(|target| target.spec.pin.skipped));
    to_skip.truncate(strategy.max_unreachable.saturating_sub(table.with(RowPhase::Offline).count() + told.len()));
    OfflineReport { to_skip, told }
}

/// Whether the member has not answered, or not taken its credentials, since its turn began. A member that the revision has
/// reached may have been cut off by it, and is never skipped.
fn is_offline(row: &ClusterRow) -> bool {
    let (Some(target), Some(status), RowPhase::Started) = (row.target, row.answer(), row.phase) else { return false };
    matches!(target.state(), State::InProgress | State::TimedOut)
        && matches!(status.reason, Some(Reason::Unreachable | Reason::Forbidden))
        && status.unreachable_since.is_some()
        && !(status.reached || status.touched)
        && (row.action != Action::Apply || status.revision != Some(target.spec.pin.revision))
}

impl OfflineReport {
    pub fn mark(&self, table: &mut ClusterTable) {
        self.to_skip.iter().chain(&self.told).for_each(|index| table.rows[*index].is_yielding = true);
    }
}
