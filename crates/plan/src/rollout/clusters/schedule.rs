//! Deals the waiting clusters into batches. Batches that have started are read back from the pins, and the rest are a forecast,
//! so an operator that was killed in the middle of a batch fills that batch up.

use std::collections::{BTreeMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{BatchStatus, State, seconds};

use super::{
    queues::{self, Queue},
    room,
    row::{ClusterRow, RowPhase, is_paused},
    table::ClusterTable,
};
use crate::{
    fleet::places::Places,
    rollout::{
        model::{facts::RolloutFacts, role::batch_in_run},
        spec::{freezes, strategy::ResolvedStrategy, windows::Fit},
    },
};

/// The batches of a run: those that have started are read from the pins, and the rest are a forecast.
pub struct Schedule {
    /// The last batch that has started; 0 if none has.
    pub latest: u32,
    latest_started_at: Option<Timestamp>,
    latest_stage: Option<String>,
    pub upcoming: Vec<Batch>,
    /// The rows that would be next, but for a budget.
    pub unplaced: Vec<usize>,
    /// The unhealthy rows that fill that budget, and that could go first with their stage's approval.
    pub stand_ins: Vec<usize>,
    /// How many batches the run had when it was rolled back.
    abandoned: Option<u32>,
    /// How long each cluster of the next batch has.
    pub turn_length: SignedDuration,
    /// When a window next opens for a cluster whose turn it is.
    pub changes_at: Option<Timestamp>,
}

pub struct Batch {
    pub number: u32,
    pub queue: Queue,
    standing: Standing,
    /// Its size, with any clusters that have started already.
    pub size: usize,
    /// Its waiting clusters, as indexes into the table.
    pub rows: Vec<usize>,
}

/// Whether a waiting cluster may start now. Within a queue, clusters go in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Open,
    NoPlace,
    /// Until its window opens.
    Closed(Timestamp),
    Frozen,
    NeverOpen,
}

impl Schedule {
    /// Gives each waiting row the batch that it can expect.
    pub fn new<'a>(
        facts: &RolloutFacts<'a>,
        table: &mut ClusterTable<'a>,
        strategy: &ResolvedStrategy,
        places: &Places<'a>,
    ) -> Self {
        let in_run = || {
            facts.targets.iter().filter_map(|target| Some((&**target, batch_in_run(&target.spec.pin, table.revision)?)))
        };
        let reported = facts.same_run().and_then(|status| status.batch.as_ref());
        let latest =
            in_run().map(|(_, slot)| slot.number).chain(reported.map(|batch| batch.current)).max().unwrap_or(0);
        let reported = reported.filter(|batch| batch.current == latest);
        let (members, slots): (Vec<_>, Vec<_>) = in_run().filter(|(_, slot)| slot.number == latest).unzip();
        let started =
            members.iter().map(|target| target.spec.pin.started_at.0).chain(reported.map(|batch| batch.started_at.0));
        let last = slots.first();

        let mut queues = if facts.is_rolled_back() { BTreeMap::new() } else { queues::waiting(facts, table, strategy) };
        // A batch is short if the operator stopped between its pins, an older revision still held its slots, or a
        // cluster turned out to be offline or paused.
        let taken =
            members.iter().filter(|it| !(is_paused(it) || it.spec.pin.skipped && it.state() == State::Skipped)).count();
        let short = last.zip(queues.keys().next()).filter(|(slot, queue)| {
            let is_same = slot.canary != queue.regular
                && queue.fresh
                && (slot.canary || slot.stage == strategy.pace(queue.stage).name.as_deref());
            is_same && latest > facts.run().finished_batches
        });
        let mut room =
            short.and_then(|(slot, _)| slot.size).map_or(0, |size| (size.get() as usize).saturating_sub(taken));
        let size_of = |queue: &Queue| strategy.pace(queue.stage).max_concurrency;
        let spare = |index| if index == 0 { room } else { 0 };
        let batches = queues
            .iter()
            .enumerate()
            .map(|(index, (queue, rows))| rows.len().saturating_sub(spare(index)).div_ceil(size_of(queue)));
        let batches = batches.sum::<usize>() + usize::from(room > 0);
        let turn_length = strategy.turn_length(facts.time_spent(), u32::try_from(batches).unwrap_or(u32::MAX));

        let standing = |index: usize| {
            let cluster = table.rows[index].cluster;
            match strategy.windows.fit(cluster, facts.now, turn_length) {
                _ if !freezes::holding(facts, cluster, table.revision, turn_length).is_empty() => Standing::Frozen,
                Fit::Now => Standing::Open,
                Fit::Later(Some(opens)) => Standing::Closed(opens),
                Fit::Later(None) => Standing::NeverOpen,
            }
        };
        let (mut unplaced, mut stand_ins) = (Vec::new(), Vec::new());
        if let Some((queue, next)) = queues.first_key_value().filter(|_| !places.is_unlimited()) {
            let is_open = |index: &usize| standing(*index) == Standing::Open;
            let open: Vec<_> = next.iter().copied().filter(is_open).map(|index| (index, &table.rows[index])).collect();
            unplaced = room::lacking(facts, places, &open, if room > 0 { room } else { size_of(queue) });
            if let Some(blocked) = unplaced.first().filter(|_| queue.in_order && unplaced.len() == open.len()) {
                stand_ins = room::stand_ins(facts, places, &table.rows, *blocked, queues.values().flatten().copied());
                stand_ins.retain(is_open);
            }
            if room::put_first(facts, &table.rows, &mut queues, &stand_ins) {
                room = 0;
            }
        }

        let (mut upcoming, mut number, lacks_place) = (Vec::new(), latest, HashSet::<_>::from_iter(&unplaced));
        for (&queue, rows) in &queues {
            // A cluster that may not start takes no slot: those that can start now go first.
            let standing =
                |index: &usize| if lacks_place.contains(index) { Standing::NoPlace } else { standing(*index) };
            let mut rows: Vec<_> = rows.iter().map(|index| (standing(index), *index)).collect();
            rows.sort_by_key(|(standing, _)| *standing);
            for together in rows.chunk_by(|a, b| a.0 == b.0) {
                let standing = together.first().map_or(Standing::Open, |(standing, _)| *standing);
                let together: Vec<_> = together.iter().map(|(_, index)| *index).collect();
                let filling = if standing == Standing::Open { room.min(together.len()) } else { 0 };
                let (filling, others) = together.split_at(filling);
                if !filling.is_empty() {
                    upcoming.push(Batch { number, queue, standing, size: taken + room, rows: filling.to_vec() });
                }
                room = 0;
                for rows in others.chunks(size_of(&queue)) {
                    number += 1;
                    upcoming.push(Batch { number, queue, standing, size: rows.len(), rows: rows.to_vec() });
                }
            }
        }
        let latest_started_at = started.min();
        for batch in &upcoming {
            for &index in &batch.rows {
                (table.rows[index].batch, table.rows[index].canary) = (Some(batch.number), !batch.queue.regular);
            }
        }
        let opens = |batch: &Batch| if let Standing::Closed(time) = batch.standing { Some(time) } else { None };
        Self {
            latest,
            latest_started_at,
            latest_stage: last
                .map_or(reported.and_then(|batch| batch.stage.clone()), |slot| slot.stage.map(str::to_owned)),
            changes_at: upcoming.iter().filter_map(opens).min(),
            abandoned: reported.filter(|_| facts.is_rolled_back()).map(|batch| batch.total),
            upcoming,
            unplaced,
            stand_ins,
            turn_length,
        }
    }

    pub fn total(&self) -> u32 {
        self.upcoming.last().map(|batch| batch.number).or(self.abandoned).unwrap_or(self.latest)
    }

    /// The next batch and the table's row of its first cluster.
    pub fn next<'t, 'a>(&self, table: &'t ClusterTable<'a>) -> Option<(&Batch, &'t ClusterRow<'a>)> {
        let batch = self.upcoming.first()?;
        Some((batch, table.rows.get(*batch.rows.first()?)?))
    }

    /// The batch that started last, counting one that this plan starts.
    pub fn current(
        &self,
        facts: &RolloutFacts,
        table: &ClusterTable,
        strategy: &ResolvedStrategy,
    ) -> Option<BatchStatus> {
        let starting =
            table.with(RowPhase::Starting).filter(|row| row.batch > Some(self.latest)).max_by_key(|row| row.batch);
        let (current, stage, started_at) = match starting {
            Some(row) => (row.batch?, strategy.pace(row.stage).name.clone(), facts.now),
            None => (self.latest, self.latest_stage.clone(), self.latest_started_at?),
        };
        Some(BatchStatus { current, total: self.total(), stage, started_at: seconds(started_at) })
    }
}
