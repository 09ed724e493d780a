//! Which of the clusters that are next may start now, as far as freezes and budgets go. A batch is made of those alone, so it
//! holds no place while it waits for another.

use std::collections::{BTreeMap, HashSet};

use tranche_api::Action;

use super::{queues::Queue, row::ClusterRow};
use crate::{
    fleet::places::Places,
    rollout::model::{approvals, facts::RolloutFacts},
};

/// The rows among `open` that are passed over for want of a place, while a batch of this size is filled.
pub fn lacking<'a>(
    facts: &RolloutFacts<'a>,
    places: &Places<'a>,
    open: &[(usize, &ClusterRow<'a>)],
    size: usize,
) -> Vec<usize> {
    let (mut places, mut taken, mut left_out) = (places.clone(), 0, Vec::new());
    for (index, row) in open {
        if taken == size {
            break;
        }
        match places.take(facts.name(), row.cluster.name()) {
            true => taken += 1,
            false => left_out.push(*index),
        }
    }
    left_out
}

/// The rows that could go first, if unhealthy clusters fill the budget that `blocked` waits for. Starting on one of those costs
/// nothing, and may be the fix.
pub fn stand_ins(
    facts: &RolloutFacts,
    places: &Places,
    rows: &[ClusterRow],
    blocked: usize,
    waiting: impl Iterator<Item = usize>,
) -> Vec<usize> {
    let stuck = places.refusal(facts.name(), rows[blocked].cluster.name()).map(|refusal| refusal.stuck);
    let stuck: HashSet<_> = stuck.iter().flatten().map(String::as_str).collect();
    let could_start =
        |row: &ClusterRow| stuck.contains(row.cluster.name()) && places.fits(facts.name(), row.cluster.name());
    waiting.filter(|index| could_start(&rows[*index])).collect()
}

/// Makes canaries of the first stage's stand-ins that have an approval. Returns whether there are any.
pub fn put_first(
    facts: &RolloutFacts,
    rows: &[ClusterRow],
    queues: &mut BTreeMap<Queue, Vec<usize>>,
    stand_ins: &[usize],
) -> bool {
    let is_approved = |stage: &usize| {
        approvals::lacking(facts, facts.last_number(), *stage)
            .is_none_or(|name| approvals::on_offer(facts, name).is_some())
    };
    // A removal proves nothing of the revision, so it is no canary.
    let queue = |index: &usize| {
        let row = &rows[*index];
        Queue { in_order: false, regular: row.action != Action::Apply, fresh: true, stage: row.stage }
    };
    let Some(first) = stand_ins.iter().map(queue).filter(|queue| is_approved(&queue.stage)).min() else { return false };
    let chosen: Vec<_> = stand_ins.iter().copied().filter(|index| queue(index) == first).collect();
    let moved: HashSet<_> = chosen.iter().collect();
    queues.values_mut().for_each(|waiting| waiting.retain(|index| !moved.contains(index)));
    queues.retain(|_, waiting| !waiting.is_empty());
    queues.insert(first, chosen);
    true
}
