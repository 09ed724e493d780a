//! Dealing the waiting clusters into batches, and starting the next.

use std::collections::{BTreeMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{BatchStatus, Pin, State, seconds};

use super::{
    RolloutFacts, RolloutPlan, approvals, events,
    pins::PinWrites,
    queues::{self, Queue},
    removals,
    rules::ResolvedStrategy,
    soak::Soak,
    standing::Blocker,
    table::{ClusterRow, ClusterTable, RowPhase, is_in_run, is_paused},
    windows::Fit,
};

/// The batches of a run: those that have started are read from the pins, and the rest are a forecast.
pub struct Schedule {
    /// The last batch that has started; 0 if none has.
    latest: u32,
    latest_started_at: Option<Timestamp>,
    latest_stage: Option<String>,
    upcoming: Vec<Batch>,
    /// How many batches the run had when it was rolled back.
    abandoned: Option<u32>,
    /// How long each cluster of the next batch has.
    turn_length: SignedDuration,
    /// When a window next opens for a cluster whose turn it is.
    pub changes_at: Option<Timestamp>,
}

struct Batch {
    number: u32,
    queue: Queue,
    fit: Fit,
    /// Its size, with any clusters that have started already.
    size: usize,
    /// Its waiting clusters, as indexes into the roster.
    rows: Vec<usize>,
}

impl Schedule {
    /// Gives each waiting row the batch that it can expect.
    pub fn new(facts: &RolloutFacts, table: &mut ClusterTable, rules: &ResolvedStrategy) -> Self {
        let in_run = || facts.targets.iter().filter(|target| is_in_run(&target.spec.pin, table.revision));
        let reported = facts.same_run().and_then(|status| status.batch.as_ref());
        let latest = in_run().map(|it| it.spec.pin.batch).chain(reported.map(|batch| batch.current)).max().unwrap_or(0);
        let reported = reported.filter(|batch| batch.current == latest);
        let members: Vec<_> = in_run().filter(|target| target.spec.pin.batch == latest).collect();
        let started = members.iter().map(|it| it.spec.pin.started_at.0).chain(reported.map(|batch| batch.started_at.0));
        let last = members.first().map(|target| &target.spec.pin);

        let mut queues = if facts.is_rolled_back() { BTreeMap::new() } else { queues::of(facts, table, rules) };
        // A batch is short if the operator stopped between its pins, an older revision still held its places, or a
        // cluster turned out to be offline or paused.
        let taken =
            members.iter().filter(|it| !(is_paused(it) || it.spec.pin.skipped && it.state() == State::Skipped)).count();
        let short = last.zip(queues.keys().next()).filter(|(pin, queue)| {
            let is_same =
                pin.canary != queue.regular && queue.fresh && (pin.canary || pin.stage == rules.pace(queue.stage).name);
            is_same && latest > facts.run().finished_batches
        });
        let mut room = short.map_or(0, |(pin, _)| (pin.batch_size as usize).saturating_sub(taken));
        let size_of = |queue: &Queue| rules.pace(queue.stage).max_concurrency;
        let spare = |index| if index == 0 { room } else { 0 };
        let batches = queues
            .iter()
            .enumerate()
            .map(|(index, (queue, rows))| rows.len().saturating_sub(spare(index)).div_ceil(size_of(queue)));
        let batches = batches.sum::<usize>() + usize::from(room > 0);
        let turn_length = rules.turn_length(facts.time_spent(), u32::try_from(batches).unwrap_or(u32::MAX));

        let (mut upcoming, mut number) = (Vec::new(), latest);
        for (&queue, rows) in &mut queues {
            // A cluster outside its window takes no place: those that can start now go first.
            let fit = |index: &usize| rules.windows.fit(table.rows[*index].cluster, facts.now, turn_length);
            rows.sort_by_cached_key(|index| (fit(index) == Fit::Later(None), fit(index)));
            for together in rows.chunk_by(|a, b| fit(a) == fit(b)) {
                let fit = together.first().map_or(Fit::Now, fit);
                let filling = if fit == Fit::Now { room.min(together.len()) } else { 0 };
                let (filling, others) = together.split_at(filling);
                if !filling.is_empty() {
                    upcoming.push(Batch { number, queue, fit, size: taken + room, rows: filling.to_vec() });
                }
                room = 0;
                for rows in others.chunks(size_of(&queue)) {
                    number += 1;
                    upcoming.push(Batch { number, queue, fit, size: rows.len(), rows: rows.to_vec() });
                }
            }
        }
        let latest_started_at = started.min();
        for batch in &upcoming {
            for &index in &batch.rows {
                (table.rows[index].batch, table.rows[index].canary) = (Some(batch.number), !batch.queue.regular);
            }
        }
        let opens = |batch: &Batch| if let Fit::Later(time) = batch.fit { time } else { None };
        Self {
            latest,
            latest_started_at,
            latest_stage: last.map_or(reported.and_then(|batch| batch.stage.clone()), |pin| pin.stage.clone()),
            changes_at: upcoming.iter().filter_map(opens).min(),
            abandoned: reported.filter(|_| facts.is_rolled_back()).map(|batch| batch.total),
            upcoming,
            turn_length,
        }
    }

    pub fn total(&self) -> u32 {
        self.upcoming.last().map(|batch| batch.number).or(self.abandoned).unwrap_or(self.latest)
    }

    pub fn is_done(&self) -> bool {
        self.upcoming.is_empty()
    }

    /// The batch that started last, counting one that this plan starts.
    pub fn current(&self, facts: &RolloutFacts, table: &ClusterTable, rules: &ResolvedStrategy) -> Option<BatchStatus> {
        let starting =
            table.with(RowPhase::Starting).filter(|row| row.batch > Some(self.latest)).max_by_key(|row| row.batch);
        let (current, stage, started_at) = match starting {
            Some(row) => (row.batch?, rules.pace(row.stage).name.clone(), facts.now),
            None => (self.latest, self.latest_stage.clone(), self.latest_started_at?),
        };
        Some(BatchStatus { current, total: self.total(), stage, started_at: seconds(started_at) })
    }

    /// What keeps the next batch from starting, other than the clusters before it.
    pub fn wait(&self, facts: &RolloutFacts, rules: &ResolvedStrategy) -> Option<Blocker> {
        let batch = self.upcoming.first()?;
        let pace = rules.pace(batch.queue.stage);
        match (pace.name.as_ref().filter(|name| pace.needs_approval && !approvals::has_stage(facts, name)), batch.fit) {
            (Some(stage), _) => Some(Blocker::Stage(stage.clone())),
            (None, Fit::Later(opens)) => Some(Blocker::Window { opens, batch: batch.number }),
            (None, Fit::Now) => None,
        }
    }

    /// Starts as many clusters as there are places for, once those that must come before them have passed.
    pub fn start(
        &self,
        facts: &RolloutFacts,
        table: &mut ClusterTable,
        rules: &ResolvedStrategy,
        plan: &mut RolloutPlan,
        pins: &mut PinWrites,
    ) {
        let Some(first) = self.upcoming.first().filter(|_| self.wait(facts, rules).is_none()) else { return };
        // That an offline cluster is no failure must be on the hub before anything rests on it.
        if table.rows.iter().any(|row| row.yielding && row.target.is_some_and(|target| !target.spec.pin.skipped)) {
            return;
        }
        let (queue, mut places) = (first.queue, Slots::new(facts));
        let slides = rules.sliding && queue.regular && queue.fresh;
        for row in table.with(RowPhase::Started).filter(|row| row.is_active()) {
            let is_retry = row.target.is_some_and(|target| target.spec.pin.batch_size == 0);
            let is_alongside = match slides {
                true => !row.canary && !is_retry && row.stage == queue.stage && row.soak != Some(Soak::Unanswered),
                false => row.batch == Some(first.number),
            };
            if !is_alongside {
                return;
            }
            places.0.insert(row.cluster.name());
        }
        let due = self.upcoming.iter().take_while(|batch| batch.queue == queue && batch.fit == Fit::Now);
        for batch in due.take(if slides { usize::MAX } else { 1 }) {
            let (mut started, mut losing) = (0, Vec::new());
            for &index in &batch.rows {
                let row = &mut table.rows[index];
                if !row.awaits_images() && places.take(row.cluster.name(), rules.pace(queue.stage).max_concurrency) {
                    (row.place, row.started_at, started) = (RowPhase::Starting, Some(facts.now), started + 1);
                    pins.set(row.cluster.name(), self.pin(facts, table.revision, row, batch, rules));
                    losing.extend(removals::loses_by_deselection(facts, row).then(|| row.cluster.name()));
                }
            }
            if started > 0 && batch.number > self.latest {
                let rows: Vec<_> = batch.rows.iter().map(|&index| &table.rows[index]).collect();
                plan.events.push(events::batch(table.revision, batch.number, self.total(), &rows));
            }
            plan.events.extend((!losing.is_empty()).then(|| events::removing(&losing)));
            if started < batch.rows.len() {
                return;
            }
        }
    }

    fn pin(
        &self,
        facts: &RolloutFacts,
        revision: u64,
        row: &ClusterRow,
        batch: &Batch,
        rules: &ResolvedStrategy,
    ) -> Pin {
        let is_labelled =
            facts.rollout.spec.cluster_labels.as_ref().is_some_and(|labels| labels.on_compliant.is_some());
        Pin {
            batch: batch.number,
            // A batch of retries is never filled up with other clusters.
            batch_size: if batch.queue.fresh { u32::try_from(batch.size).unwrap_or(u32::MAX) } else { 0 },
            canary: row.canary,
            stage: rules.pace(row.stage).name.clone(),
            retries: facts.run().retries,
            soaking: rules.must_soak(row),
            unlabelled: is_labelled && row.action == tranche_api::Action::Apply,
            skippable: rules.max_unreachable > 0,
            ..row.pin(facts, revision, row.next_turn(), (facts.now, facts.after(self.turn_length)))
        }
    }
}

/// The clusters that hold a place, on whichever revision, selected or not.
pub struct Slots<'a>(pub HashSet<&'a str>);

impl<'a> Slots<'a> {
    pub fn new(facts: &RolloutFacts<'a>) -> Self {
        let in_progress = facts.targets.iter().filter(|target| target.state() == State::InProgress);
        Self(in_progress.map(|target| &*target.spec.cluster).collect())
    }

    /// Gives a cluster a place, if fewer than `most` are taken. One that is busy with an older turn brings its own.
    pub fn take(&mut self, cluster: &'a str, most: usize) -> bool {
        let is_free = self.0.len() - usize::from(self.0.contains(cluster)) < most;
        self.0.extend(is_free.then_some(cluster));
        is_free
    }
}
