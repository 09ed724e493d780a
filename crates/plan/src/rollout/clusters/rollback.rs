//! Which clusters a rollback has still to return, in what order, and to which pin each goes. Unhealthy clusters go first, and
//! unreachable clusters last.

use tranche_api::{Action, Part, Rollback, RolloutTarget, Snapshot, State};

use super::{
    row::{ClusterRow, RowPhase},
    stable,
    table::ClusterTable,
};
use crate::rollout::model::facts::{RevisionRef, RolloutFacts};

/// The turns that a rollback has still to give.
#[derive(Default)]
pub struct RollbackQueue {
    /// Indexes into the table, in order, each with where it goes.
    pub due: Vec<(usize, Snapshot)>,
    /// The clusters that cannot have theirs now: suspended, or offline since before the revision could reach them.
    pub away: Vec<String>,
    /// The clusters whose way back is a revision that is not at hand.
    pub stranded: Vec<String>,
}

impl RollbackQueue {
    pub fn new(facts: &RolloutFacts, table: &ClusterTable) -> Self {
        let (Some(rollback), mut returns) = (facts.run().rollback, Self::default()) else { return Self::default() };
        for (index, row) in table.rows.iter().enumerate() {
            let Some(target) = row.target.filter(|it| must_move(facts, &rollback, row, it)) else { continue };
            let name = row.cluster.name().to_owned();
            let is_away = row.is_unreachable() && !row.has_been_given(facts.status.stable_revision);
            match goal(facts, &rollback, row, target) {
                Some(goal) if goal.digest == target.spec.pin.digest && target.state() == State::Compliant => {}
                _ if row.cluster.spec.suspend || is_away => returns.away.push(name),
                Some(goal) => returns.due.push((index, goal)),
                None => returns.stranded.push(name),
            }
        }
        // One that cannot be reached would keep a slot for its whole time.
        returns.due.sort_by_key(|&(index, _)| {
            let row = &table.rows[index];
            (row.is_unreachable(), !row.is_unhealthy(facts.now) && !row.is_broken(), row.state() != State::InProgress)
        });
        returns
    }

    /// Where each cluster that can return now is to go.
    pub fn goals(self, table: &ClusterTable) -> Vec<(String, Snapshot)> {
        self.due.into_iter().map(|(index, goal)| (table.rows[index].cluster.name().to_owned(), goal)).collect()
    }

    /// Whether a cluster that can return has not yet done so.
    pub fn is_under_way(&self, table: &ClusterTable) -> bool {
        self.left() > 0 || table.with(RowPhase::Returning).any(|row| row.state() == State::InProgress)
    }

    pub fn left(&self) -> usize {
        self.due.len()
    }
}

/// Whether a cluster has been given what it should not keep, and is not on its way back.
fn must_move(facts: &RolloutFacts, rollback: &Rollback, row: &ClusterRow, target: &RolloutTarget) -> bool {
    let (pin, stable) = (&target.spec.pin, facts.status.stable_revision);
    let gave_up =
        target.state() == State::Skipped || (row.phase == RowPhase::Suspended && target.state() != State::Compliant);
    let is_astray = match rollback.all {
        true => Some(pin.revision) != stable,
        false => Some(pin.revision) > stable || stable::has_failed(facts, pin),
    };
    pin.action == Action::Apply && (is_astray || (gave_up && pin.rolls_back.is_some()))
}

/// Where a cluster must go; `None` if that revision cannot be read, or its chart is yet to be rendered.
fn goal(facts: &RolloutFacts, rollback: &Rollback, row: &ClusterRow, target: &RolloutTarget) -> Option<Snapshot> {
    let (pin, name, number) = (&target.spec.pin, row.cluster.name(), facts.status.stable_revision?);
    let last = stable::last(facts, target).filter(|last| last.revision <= number);
    let of_stable = |cluster_values| {
        let summary = (facts.stable()?.render)(cluster_values);
        (!summary.is_pending()).then(|| Snapshot::new(number, cluster_values, &summary))
    };
    match &last {
        Some(last) if !rollback.all && facts.stored.contains(&last.revision) => Some(last.clone()),
        // With the labels and variables that the cluster had then, where they are known.
        Some(last) if pin.revision < number => of_stable(last.cluster_values(name)),
        Some(_) | None => {
            let then = pin.stable.as_ref().filter(|it| it.revision <= number || pin.revision == facts.last_number());
            let own = if stable::has_failed(facts, pin) {
                facts.cluster_values(row.cluster)
            } else {
                target.cluster_values()
            };
            of_stable(then.map_or(own, |it| it.cluster_values(name)))
        }
    }
}

/// The policies with `rollback: Never`, in either revision or as they are now.
pub fn frozen(facts: &RolloutFacts) -> Vec<String> {
    let stored =
        [facts.current(), facts.stable()].into_iter().flatten().map(|RevisionRef { head, .. }| &head.parts[..]);
    let parts = stored.chain(facts.inputs.iter().map(|inputs| inputs.parts)).flatten();
    let mut names: Vec<_> = parts.filter(|part| part.irreversible).map(|Part { name, .. }| name.clone()).collect();
    names.sort();
    names.dedup();
    names
}
