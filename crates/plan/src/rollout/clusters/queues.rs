//! The order in which the waiting clusters take their turns: canaries, then retries, then each stage. Within a stage, broken
//! clusters go first, and `spreadBy` mixes the values of a label.

use std::collections::{BTreeMap, HashMap};

use tranche_api::{Action, State};

use super::{
    row::{ClusterRow, RowPhase},
    table::ClusterTable,
};
use crate::rollout::{
    model::{facts::RolloutFacts, role::batch_in_run},
    spec::strategy::ResolvedStrategy,
};

/// Clusters that may share a batch. Those of one queue have all finished before the next begins, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queue {
    /// False for the unhealthy clusters that go before all others, since they fill a budget.
    pub in_order: bool,
    /// Whether they are not canaries.
    pub regular: bool,
    /// Whether it is their first turn. A retry must be seen to work before any other cluster is risked.
    pub fresh: bool,
    pub stage: usize,
}

/// Each queue's rows, as indexes into the table.
pub fn waiting(facts: &RolloutFacts, table: &ClusterTable, strategy: &ResolvedStrategy) -> BTreeMap<Queue, Vec<usize>> {
    let (rows, mut queues) = (&table.rows, BTreeMap::<_, Vec<_>>::new());
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.phase == RowPhase::Waiting) {
        queues
            .entry(Queue {
                in_order: !row.is_early,
                regular: if row.is_early { row.action != Action::Apply } else { !row.canary },
                fresh: !row.is_retry,
                stage: row.stage,
            })
            .or_default()
            .push(index);
    }
    let dealt = facts.strategy().spread_by.as_ref().map(|key| deal(rows, key));
    // Once the run is under way, a cluster that is still pulling lets the others of its stage go first.
    let has_begun = facts.rollout.spec.pre_cache.is_some() && table.has_begun(facts);
    let is_late = |index: usize| has_begun && rows[index].awaits_images();
    for queue in queues.iter_mut().filter(|(queue, _)| queue.regular).map(|(_, rows)| rows) {
        queue
            .sort_by_key(|&index| (is_late(index), !rows[index].is_broken(), dealt.as_ref().map(|dealt| dealt[index])));
    }

    // A canary that passed has done its job, even if it has been suspended or deselected since.
    let passed = facts.targets.iter().any(|target| {
        let pin = &target.spec.pin;
        batch_in_run(pin, table.revision).is_some_and(|slot| slot.canary)
            && !pin.soaking
            && target.state() == State::Compliant
    });
    let has_canary =
        passed || rows.iter().any(|row| row.canary && matches!(row.phase, RowPhase::Waiting | RowPhase::Started));
    if strategy.wants_canary && !has_canary && queues.keys().all(|queue| queue.in_order) {
        let stand_in = queues.iter_mut().find_map(|(queue, waiting)| {
            let able = waiting.iter().enumerate().filter(|(_, index)| rows[**index].action == Action::Apply);
            let (position, _) = able.min_by_key(|(_, index)| rows[**index].frozen_by.is_some())?;
            Some((*queue, waiting.remove(position)))
        });
        queues.extend(stand_in.map(|(queue, index)| (Queue { regular: false, ..queue }, vec![index])));
        queues.retain(|_, waiting| !waiting.is_empty());
    }
    queues
}

/// Each row's round and seat, when its stage is dealt out like cards across a label's values. Clusters that have
/// started keep theirs, so that the deal goes on where it left off.
fn deal(rows: &[ClusterRow], key: &str) -> Vec<(usize, usize)> {
    let mut hands = HashMap::new();
    let place = |row: &'_ ClusterRow| {
        if row.canary || !matches!(row.phase, RowPhase::Waiting | RowPhase::Started) {
            return (0, 0);
        }
        let seat = hands.len();
        let (round, seat) = hands.entry((row.stage, row.cluster.labels().get(key).cloned())).or_insert((0, seat));
        *round += 1;
        (*round, *seat)
    };
    rows.iter().map(place).collect()
}
