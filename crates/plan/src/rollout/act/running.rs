//! Changes to the turns that are already running: ending a soak, skipping an offline cluster, and holding a turn back from its
//! first write. Each is a flag in the cluster's pin, which its target reads.

use std::collections::HashSet;

use jiff::SignedDuration;
use tranche_api::{Action, Pin, State, microseconds};

use super::{
    decisions::{Decisions, Notice},
    pins::PinWrites,
};
use crate::rollout::{
    assess::assessment::Assessment,
    checks::gates::GateReport,
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{approvals::lacking, facts::RolloutFacts, role::PinRole},
    spec::freezes,
};

/// Acts on the reports of the offline, soak and gate checks.
pub fn follow_checks<'a>(
    facts: &RolloutFacts,
    Assessment { table, offline, soak, .. }: &Assessment<'a>,
    decisions: &mut Decisions<'a>,
) {
    let mut edit = |rows: &[usize], change: fn(&mut Pin)| {
        rows.iter()
            .filter_map(|index| table.rows[*index].target)
            .for_each(|target| decisions.pins.edit(target, change));
    };
    edit(&offline.to_skip, |pin| pin.skipped = true);
    edit(&soak.newly_soaking, |pin| pin.soaking = true);
    edit(&soak.passed, |pin| pin.soaking = false);
    let skipped: Vec<_> = offline.to_skip.iter().map(|index| table.rows[*index].cluster.name()).collect();
    decisions.notices.extend((!skipped.is_empty()).then_some(Notice::Skipped(skipped)));
    follow_gates(facts, table, &soak.gates, decisions);
    count_retries(facts, table, &mut decisions.pins);
}

fn follow_gates(
    facts: &RolloutFacts,
    table: &ClusterTable,
    gates: &GateReport,
    Decisions { plan, pins, .. }: &mut Decisions,
) {
    (plan.asks, plan.gate_sweeps) = (gates.queries.clone(), Some(gates.sweeps(facts)));
    for (target, record) in gates.records.iter().filter_map(|(index, it)| Some((table.rows[*index].target?, it))) {
        pins.edit(target, |pin| {
            pin.gates.retain(|other| other.answer.name != record.answer.name);
            pin.gates.push(record.clone());
        });
    }
    for target in gates.cleared.iter().filter_map(|index| table.rows[*index].target) {
        // The cluster's time begins now.
        let length = target.spec.pin.deadline.0.duration_since(target.spec.pin.started_at.0);
        pins.edit(target, |pin| (pin.gated, pin.deadline) = (false, microseconds(facts.after(length))));
    }
}

/// A retry is of the turns that had failed by then. So a turn that is in progress, or may yet be undone, counts as having begun
/// after it.
fn count_retries(facts: &RolloutFacts, table: &ClusterTable, pins: &mut PinWrites) {
    let retries = facts.run().retries;
    let in_progress = table.with(RowPhase::Started).filter(|row| {
        row.state() == State::InProgress
            || (row.state() == State::Compliant && row.target.is_some_and(|it| it.holds_undo()))
    });
    for target in in_progress.filter_map(|row| row.target) {
        let is_unknown = facts.predates_restore(&target.spec.pin) && target.answer().is_none();
        if !facts.is_rolled_back() && !is_unknown && target.spec.pin.retries < retries {
            pins.edit(target, |pin| pin.retries = retries);
        }
    }
}

/// Keeps a change from clusters that were given it but have had no write yet, once it is known to be bad or is no longer
/// wanted there; and lets it through again when that has passed.
pub fn hold_back(facts: &RolloutFacts, Assessment { table, health, soak, .. }: &Assessment, pins: &mut PinWrites) {
    let is_stopped = health.is_halted_by_the_change || facts.is_rolled_back();
    let in_time = table.indexed().filter(|(index, _)| !soak.gates.too_late.contains(index)).map(|(_, row)| row);
    let in_turn = in_time.filter(|row| row.phase == RowPhase::Started || row.is_retry);
    // A cluster may have moved to a stage that needs an approval since its turn began.
    let is_unapproved = |row: &ClusterRow| {
        let began_in = row.target.and_then(|target| PinRole::new(&target.spec.pin).batch()?.stage);
        lacking(facts, table.revision, row.stage).is_some_and(|stage| began_in != Some(stage))
    };
    // The target sees a freeze by itself. The flag is what wakes one that waits for its member.
    let is_frozen = |row: &ClusterRow| {
        row.action != Action::Release
            && !freezes::holding(facts, row.cluster, table.revision, SignedDuration::ZERO).is_empty()
    };
    let in_turn: HashSet<_> =
        in_turn.filter(|row| !is_unapproved(row) && !is_frozen(row)).map(|row| row.cluster.name()).collect();
    // The stable revision is never the wrong thing to have.
    for target in facts.targets.iter().filter(|target| !PinRole::new(&target.spec.pin).gives_stable()) {
        let (name, state) = (&*target.spec.cluster, target.state());
        let is_unfinished = state == State::InProgress || state.is_failure();
        let hold = is_stopped || !in_turn.contains(name);
        let is_unchecked = facts.unverified.contains(name) && target.answer().is_none() && !is_stopped;
        if is_unfinished && !target.touched() && !is_unchecked && target.spec.pin.hold != hold {
            pins.edit(target, |pin| pin.hold = hold);
        }
    }
}
