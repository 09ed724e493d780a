//! Dealing the waiting clusters into batches, and starting the next.

use std::collections::HashSet;

use jiff::Timestamp;
use tranche_api::{Action, BatchStatus, Pin, State, seconds};

use super::{
    Facts, Plan, events,
    roster::{Place, Roster, is_in_run},
    rules::Rules,
};

/// The batches of a run: those that have started are read from the pins, and the rest are a forecast.
pub struct Schedule {
    /// The last batch that has started; 0 if none has.
    latest: u32,
    latest_started_at: Option<Timestamp>,
    upcoming: Vec<Batch>,
}

struct Batch {
    number: u32,
    canary: bool,
    /// Its size, with any clusters that have started already.
    size: usize,
    /// Its waiting clusters, as indexes into the roster.
    rows: Vec<usize>,
}

impl Schedule {
    /// Gives each waiting row the batch that it can expect.
    pub fn of(facts: &Facts, roster: &mut Roster, rules: &Rules) -> Self {
        let pins = || facts.targets.iter().map(|target| &target.spec.pin).filter(|pin| is_in_run(pin, roster.revision));
        let reported = facts.same_run().and_then(|status| status.batch.as_ref());
        let latest = pins().map(|pin| pin.batch).chain(reported.map(|batch| batch.current)).max().unwrap_or(0);
        let members: Vec<&Pin> = pins().filter(|pin| pin.batch == latest).collect();
        let latest_started_at = (members.iter().map(|pin| pin.started_at.0))
            .chain(reported.filter(|batch| batch.current == latest).map(|batch| batch.started_at.0))
            .min();

        let (mut canaries, mut others) = queues(facts, roster, rules);
        let mut upcoming = Vec::new();
        // A batch is short if the operator stopped between its pins, or an older revision still held its places.
        if let Some(pin) = members.first().filter(|_| latest > facts.run().finished_batches) {
            let queue = if pin.canary { &mut canaries } else { &mut others };
            let size = pin.batch_size as usize;
            let rows: Vec<_> = queue.drain(..size.saturating_sub(members.len()).min(queue.len())).collect();
            upcoming.extend((!rows.is_empty()).then_some(Batch { number: latest, canary: pin.canary, size, rows }));
        }
        let canaries = canaries.chunks(rules.max_concurrency).map(|rows| (true, rows));
        let others = others.chunks(rules.max_concurrency).map(|rows| (false, rows));
        for (number, (canary, rows)) in (latest + 1..).zip(canaries.chain(others)) {
            upcoming.push(Batch { number, canary, size: rows.len(), rows: rows.to_vec() });
        }
        for batch in &upcoming {
            for &index in &batch.rows {
                (roster.rows[index].batch, roster.rows[index].canary) = (Some(batch.number), batch.canary);
            }
        }
        Self { latest, latest_started_at, upcoming }
    }

    pub fn total(&self) -> u32 {
        self.upcoming.last().map_or(self.latest, |batch| batch.number)
    }

    /// The batch that started last, counting one that this plan starts.
    pub fn current(&self, facts: &Facts, roster: &Roster) -> Option<BatchStatus> {
        let starting = roster.with(Place::Starting).find_map(|row| row.batch).filter(|number| *number > self.latest);
        let (current, started_at) = match starting {
            Some(number) => (number, facts.now),
            None => (self.latest, self.latest_started_at?),
        };
        Some(BatchStatus { current, total: self.total(), started_at: seconds(started_at) })
    }

    /// Starts as much of the next batch as there are places for, once the batch before it has ended.
    pub fn start(&self, facts: &Facts, roster: &mut Roster, rules: &Rules, plan: &mut Plan) {
        let Some(batch) = self.upcoming.first() else { return };
        let opens = batch.number > self.latest;
        if opens && roster.with(Place::Started).any(|row| row.state() == State::InProgress) {
            return;
        }
        let mut busy = busy(facts);
        let deadline = facts.after(rules.turn_length(facts.time_spent(), self.total() - batch.number + 1));
        for &index in &batch.rows {
            let row = &mut roster.rows[index];
            let name = row.cluster.name();
            // A cluster that is busy with an older revision brings its place along.
            if busy.len() - usize::from(busy.contains(name)) >= rules.max_concurrency {
                continue;
            }
            busy.insert(name);
            (row.place, row.started_at) = (Place::Starting, Some(facts.now));
            let (row, size) = (&roster.rows[index], u32::try_from(batch.size).unwrap_or(u32::MAX));
            let turn = row.target.map_or(0, |target| target.spec.pin.turn) + 1;
            let pin = Pin { batch_size: size, ..roster.pin(facts, row, turn, (facts.now, deadline)) };
            plan.pins.push((name.to_owned(), pin));
        }
        if opens && roster.with(Place::Starting).next().is_some() {
            let rows: Vec<_> = batch.rows.iter().map(|&index| &roster.rows[index]).collect();
            plan.events.push(events::batch(roster.revision, batch.number, self.total(), &rows));
        }
    }
}

/// The clusters that hold a place, on whichever revision, selected or not.
pub fn busy<'a>(facts: &Facts<'a>) -> HashSet<&'a str> {
    let in_progress = facts.targets.iter().filter(|target| target.state() == State::InProgress);
    in_progress.map(|target| &*target.spec.cluster).collect()
}

/// The waiting rows in the order of their turns: the canaries, and the others.
fn queues(facts: &Facts, roster: &Roster, rules: &Rules) -> (Vec<usize>, Vec<usize>) {
    let rows = &roster.rows;
    let waiting = (0..rows.len()).filter(|&index| rows[index].place == Place::Waiting);
    let (mut canaries, mut others): (Vec<_>, Vec<_>) = waiting.partition(|&index| rows[index].canary);
    others.sort_by_key(|&index| !rows[index].is_broken());

    // A canary that passed has done its job, even if it has been suspended or deselected since.
    let passed = facts.targets.iter().any(|target| {
        let pin = &target.spec.pin;
        pin.canary && is_in_run(pin, roster.revision) && target.state() == State::Compliant
    });
    let has_canary = passed || !canaries.is_empty() || roster.with(Place::Started).any(|row| row.canary);
    if rules.wants_canary
        && !has_canary
        && let Some(first) = others.iter().position(|&index| rows[index].action == Action::Apply)
    {
        canaries.push(others.remove(first));
    }
    (canaries, others)
}
