//! Returning the clusters that got a revision to their last stable pin.

use tranche_api::{Action, OnFailure, Part, Pin, Rollback, RolloutStatus, RolloutTarget, Run, Snapshot, State, Undone};

use super::{
    RevisionRef, RolloutFacts,
    batches::Slots,
    health::{HaltReason, Health, is_unhealthy},
    pins::PinWrites,
    restore,
    rules::ResolvedStrategy,
    sentence, stable,
    standing::RolloutState,
    status,
    table::{ClusterRow, ClusterTable, RowPhase},
};

/// The status must stay small, and these are in it twice.
const MAX_GROUPS_KEPT: usize = 3;

/// The status that decides on a rollback, if failures call for one. The ill health of a revision that has succeeded
/// never does.
pub fn on_failure(
    facts: &RolloutFacts,
    table: &ClusterTable,
    health: &Health,
    standing: &RolloutState,
) -> Option<RolloutStatus> {
    let stop = health
        .stop
        .as_ref()
        .filter(|stop| !matches!(stop, HaltReason::PreflightFailed(_) | HaltReason::PreCacheFailed(_)))?;
    let is_due = facts.strategy().on_failure == OnFailure::Rollback
        && health.calls_for_rollback
        && !facts.is_rolled_back()
        && matches!(standing, RolloutState::Stopped(_) | RolloutState::TimedOut | RolloutState::Invalid(_))
        && facts.stable().is_some_and(|stable| stable.head.number < table.revision)
        // A restored run may be one that had succeeded, until it gives another turn.
        && table.with(RowPhase::Started).filter_map(|row| row.target).any(|it| !restore::predates(facts, &it.spec.pin))
        // What was stored before a restart may have mended since.
        && table.with(RowPhase::Started).all(|row| !facts.unverified.contains(row.cluster.name()));
    is_due.then(|| {
        let (reason, cause) = sentence::stop(facts, stop);
        let failing: Vec<_> = table.rows.iter().filter(|row| is_unhealthy(row, facts.now)).collect();
        decide(facts, Rollback { reason: reason.into(), cause, all: false, failures: status::failures(&failing) })
    })
}

pub fn decide(facts: &RolloutFacts, mut rollback: Rollback) -> RolloutStatus {
    rollback.failures.truncate(MAX_GROUPS_KEPT);
    facts.status_with(Run { rollback: Some(rollback), forced: None, lifted: false, ..facts.run() })
}

/// The turns that a rollback has still to give.
#[derive(Default)]
pub struct RollbackQueue {
    /// Indexes into the roster, in order, each with where it goes.
    due: Vec<(usize, Snapshot)>,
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
        // One that cannot be reached would keep a place for its whole time.
        returns.due.sort_by_key(|&(index, _)| {
            let row = &table.rows[index];
            (row.is_unreachable(), !is_unhealthy(row, facts.now) && !row.is_broken(), row.state() != State::InProgress)
        });
        returns
    }

    /// Where each cluster that can return now is to go.
    pub fn goals(self, table: &ClusterTable) -> Vec<(String, Snapshot)> {
        self.due.into_iter().map(|(index, goal)| (table.rows[index].cluster.name().to_owned(), goal)).collect()
    }

    pub fn left(&self) -> usize {
        self.due.len()
    }

    /// Starts as many as there are places for.
    pub fn start(self, facts: &RolloutFacts, table: &mut ClusterTable, rules: &ResolvedStrategy, pins: &mut PinWrites) {
        let (mut places, frozen, retries) = (Slots::new(facts), frozen(facts), facts.run().retries);
        for (index, goal) in self.due {
            let row = &mut table.rows[index];
            if !places.take(row.cluster.name(), rules.pace(row.stage).max_concurrency) {
                continue;
            }
            let undone = Undone { revision: table.revision, digest: row.holding.digest.clone() };
            let pin = Pin::new(row.next_turn(), goal.clone(), (facts.now, facts.after(rules.lone_turn_length())));
            let earlier = row.target.map(stable::earlier).unwrap_or_default();
            let pin =
                Pin { earlier, stable: Some(goal), rolls_back: Some(undone), frozen: frozen.clone(), retries, ..pin };
            pins.set(row.cluster.name(), pin);
            (row.place, row.started_at, row.gate) = (RowPhase::Starting, Some(facts.now), None);
        }
    }
}

/// Whether a cluster has been given what it should not keep, and is not on its way back.
fn must_move(facts: &RolloutFacts, rollback: &Rollback, row: &ClusterRow, target: &RolloutTarget) -> bool {
    let (pin, stable) = (&target.spec.pin, facts.status.stable_revision);
    let gave_up =
        target.state() == State::Skipped || (row.place == RowPhase::Skipped && target.state() != State::Compliant);
    let is_astray = match rollback.all {
        true => Some(pin.revision) != stable,
        false => Some(pin.revision) > stable || stable::has_failed(facts, pin),
    };
    pin.action == Action::Apply && (is_astray || (gave_up && pin.rolls_back.is_some()))
}

/// Where a cluster must go; `None` if that revision cannot be read.
fn goal(facts: &RolloutFacts, rollback: &Rollback, row: &ClusterRow, target: &RolloutTarget) -> Option<Snapshot> {
    let (pin, name, number) = (&target.spec.pin, row.cluster.name(), facts.status.stable_revision?);
    let last = stable::last(facts, target).filter(|last| last.revision <= number);
    let of_stable = |cluster_values| {
        facts.stable().map(|stable| Snapshot::new(number, cluster_values, &(stable.render)(cluster_values)))
    };
    match &last {
        Some(last) if !rollback.all && facts.stored.contains(&last.revision) => Some(last.clone()),
        // With the labels and variables that the cluster had then, where they are known.
        Some(last) if pin.revision < number => of_stable(last.cluster_values(name)),
        _ => {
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
