//! Watching compliant clusters until they have passed their soak and gates. A pin says that its cluster has yet to.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tranche_api::{Gate, RolloutTarget, Run, State};

use super::{
    GateQuery, GateResult, RolloutFacts, RolloutPlan,
    health::is_unhealthy,
    pins::PinWrites,
    restore,
    rules::ResolvedStrategy,
    table::{ClusterRow, ClusterTable, RowPhase},
};

/// What a compliant cluster still holds the run up for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Soak {
    /// It is not Ready, so its time does not run; or not settled, so its time does not end.
    Broken,
    /// A gate has not passed for it when last asked.
    Unanswered,
    /// Its time, or that of its batch.
    Until(Timestamp),
    /// The rest of its batch, or the gates' last word.
    Ending,
}

/// Asks the gates that are due, and lets go of the clusters that have passed.
pub fn watch(
    facts: &RolloutFacts,
    table: &mut ClusterTable,
    rules: &ResolvedStrategy,
    plan: &mut RolloutPlan,
    pins: &mut PinWrites,
) {
    if facts.is_rolled_back() {
        return;
    }
    let Run { finished_batches: finished, retries, .. } = facts.run();
    // A batch soaks as one. Outside batches, and once the run has succeeded, each cluster soaks alone.
    let mut groups: BTreeMap<_, Vec<&mut ClusterRow>> = BTreeMap::new();
    for (index, row) in table.rows.iter_mut().enumerate().filter(|(_, row)| row.place == RowPhase::Started) {
        let Some(target) = row.target else { continue };
        let may_have_passed = restore::predates(facts, &target.spec.pin);
        if row.state() == State::InProgress && !target.spec.pin.soaking && !may_have_passed && rules.must_soak(row) {
            pins.edit(target, |pin| pin.soaking = true);
        }
        // A retry is of the turns that had failed by then.
        let is_unknown = may_have_passed && target.answer().is_none();
        if row.state() == State::InProgress && !is_unknown && target.spec.pin.retries < retries {
            pins.edit(target, |pin| pin.retries = retries);
        }
        if is_unhealthy(row, facts.now) {
            ask(facts, rules, row, None, plan);
        } else if row.state() == State::InProgress || target.spec.pin.soaking {
            let alone = (rules.sliding && !row.canary) || row.batch <= Some(finished);
            groups.entry((row.batch, alone.then_some(index))).or_default().push(row);
        }
    }
    for ((batch, _), mut rows) in groups {
        let ends: Vec<_> = rows.iter().map(|row| end(facts, rules, row)).collect();
        let together = ends.iter().try_fold(Timestamp::MIN, |latest, end| Some(latest.max((*end)?)));
        let mut passed = together.is_some_and(|end| end <= facts.now);
        for (row, own) in rows.iter_mut().zip(ends).filter(|(row, _)| row.state() == State::Compliant) {
            let last_passes = ask(facts, rules, row, together, plan);
            passed &= last_passes.is_some() && last_passes >= together;
            let soak = match together.or(own) {
                None => Soak::Broken,
                _ if last_passes.is_none() => Soak::Unanswered,
                Some(end) if end > facts.now => Soak::Until(end),
                Some(_) => Soak::Ending,
            };
            row.soak = Some(soak).filter(|_| batch > Some(finished));
        }
        plan.wake_by(together.filter(|end| *end > facts.now));
        for target in rows.iter().filter(|_| passed).filter_map(|row| row.target) {
            pins.edit(target, |pin| pin.soaking = false);
        }
    }
}

/// When the cluster will have been seen Ready for long enough, if it stays so. `None` if it is not Ready now, or has not
/// been settled since.
fn end(facts: &RolloutFacts, rules: &ResolvedStrategy, row: &ClusterRow) -> Option<Timestamp> {
    let target =
        row.target.filter(|it| row.state() == State::Compliant && !facts.unverified.contains(&it.spec.cluster))?;
    let length = rules.soak_of(row);
    if length.is_zero() {
        return Some(Timestamp::MIN);
    }
    let mended = facts.rollout.spec.gates.iter().filter_map(|gate| facts.gates.entry(target, gate)?.recovered_at);
    // What happened while the operator was down was not seen.
    let since = mended.fold(row.answer()?.ready_since.as_ref()?.0.max(facts.watching_since), Timestamp::max);
    let end = since.checked_add(length).ok()?;
    // A controller that is at work has yet to say how that went. Work that began after the end is not waited for: in a
    // large batch, some cluster always has some.
    row.answer()?.unsettled_since.as_ref().is_none_or(|unsettled| unsettled.0 > end).then_some(end)
}

/// Asks each gate at its interval, and once more at the `end`. Returns the time since which all have passed.
fn ask(
    facts: &RolloutFacts,
    rules: &ResolvedStrategy,
    row: &ClusterRow,
    end: Option<Timestamp>,
    plan: &mut RolloutPlan,
) -> Option<Timestamp> {
    let target = row.target.filter(|target| target.spec.pin.soaking && row.state() == State::Compliant)?;
    let mut all = Some(Timestamp::MAX);
    for (gate, interval) in facts.rollout.spec.gates.iter().zip(&rules.gates) {
        let last = facts.gates.entry(target, gate);
        all = all.min(last.filter(|last| last.answer == GateResult::Pass).map(|last| last.asked_at));
        let due = last.map(|last| {
            let next = last.asked_at.checked_add(*interval).unwrap_or(Timestamp::MAX);
            end.filter(|end| *end > last.asked_at).map_or(next, |end| end.min(next))
        });
        match due.filter(|due| *due > facts.now) {
            Some(later) => plan.wake_by(Some(later)),
            // A gate that is wrongly set up is not the cluster's failure.
            None => plan.asks.extend(rules.problem.is_none().then(|| question(target, gate))),
        }
    }
    all
}

fn question(target: &RolloutTarget, gate: &Gate) -> GateQuery {
    GateQuery { cluster: target.spec.cluster.clone(), turn: target.spec.pin.turn, gate: gate.clone() }
}
