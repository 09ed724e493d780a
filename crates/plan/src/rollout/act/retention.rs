//! Deletes what a rollout no longer needs: the targets of clusters that have gone or been emptied, and the revisions beyond
//! `revisionHistoryLimit` that no pin refers to.

use std::collections::{BTreeSet, HashSet};

use tranche_api::{Action, GateObjects, Pin, RolloutStatus, State};

use super::{decisions::Decisions, pins};
use crate::rollout::{
    clusters::{row::RowPhase, stable, table::ClusterTable},
    model::facts::RolloutFacts,
};

/// `status` is the one that this pass is about to write.
pub fn tidy(
    facts: &RolloutFacts,
    table: &ClusterTable,
    status: &RolloutStatus,
    Decisions { plan, pins, .. }: &mut Decisions,
) {
    let fleet: HashSet<_> = facts.clusters.iter().map(|cluster| cluster.name()).collect();
    let listed: HashSet<_> = table.rows.iter().map(|row| row.cluster.name()).collect();
    // A batch is counted by its targets, so an emptied cluster's stays until the batch is over.
    let is_over = |pin: &Pin| {
        status.completed_at.is_some()
            || pin.revision != table.revision
            || status.batch.as_ref().is_some_and(|it| it.current > pin.batch)
    };
    let gone = facts.targets.iter().filter(|target| {
        let (name, pin) = (&*target.spec.cluster, &target.spec.pin);
        let emptied = pin.action == Action::Remove && target.state() == State::Compliant && !listed.contains(name);
        let emptied = emptied && !target.holds_undo();
        !fleet.contains(name) || (emptied && is_over(pin) && GateObjects::of(target).next().is_none())
    });
    plan.dropped_targets = gone.map(|target| target.spec.cluster.clone()).collect();

    let stable = status.stable_revision;
    let limit = facts.rollout.spec.revision_history_limit.max(1) as usize;
    let kept: BTreeSet<u64> = facts.stored.iter().rev().take(limit).copied().chain(stable).collect();
    for row in table.rows.iter().filter(|row| row.phase == RowPhase::Unaffected) {
        let Some(pin) = row.target.map(|target| &target.spec.pin) else { continue };
        let is_leaving = !kept.contains(&pin.revision) && !facts.is_rolled_back();
        if is_leaving || !facts.stored.contains(&pin.revision) {
            // The same turn, and the same objects: only the revision that they are read from changes.
            let same = pins::current(facts, row, pin.turn, (pin.started_at.0, pin.deadline.0));
            let earlier = if pin.frozen.is_empty() { same.earlier.clone() } else { pin.earlier.clone() };
            let (frozen, upholds) = (pin.frozen.clone(), same.upholds && pin.goes_back());
            pins.set(
                row.cluster.name(),
                Pin { rules: pin.rules, gates: pin.gates.clone(), earlier, frozen, upholds, ..same },
            );
        }
    }
    let mut pinned = BTreeSet::new();
    for (target, pin) in facts.targets.iter().map(|target| (target, &target.spec.pin)) {
        let way_back = pin.stable.iter().filter(|_| !stable::has_passed(stable, target));
        let left = pin.left_over(target.state() == State::Compliant).iter();
        pinned.extend(way_back.chain(left).map(|earlier| earlier.revision).chain([pin.revision]));
    }
    plan.dropped_revisions =
        facts.stored.iter().copied().filter(|number| !kept.contains(number) && !pinned.contains(number)).collect();
}
