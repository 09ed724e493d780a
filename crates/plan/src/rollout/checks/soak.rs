//! `soak`: a compliant cluster holds up the next batch until it has been Ready for some time and its gates have passed. Its pin
//! says `soaking` until then.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tranche_api::State;

use super::gates::{self, GateReport};
use crate::rollout::{
    clusters::{
        row::{ClusterRow, RowPhase, Soak},
        table::ClusterTable,
    },
    model::facts::RolloutFacts,
    spec::strategy::ResolvedStrategy,
};

/// The numbers are indexes into the table.
#[derive(Default)]
pub struct SoakReport {
    /// What each compliant cluster still holds the run up for.
    waiting: Vec<(usize, Soak)>,
    /// The clusters that have passed.
    pub passed: Vec<usize>,
    /// The clusters in progress that must soak, and whose pin does not say so: the strategy has changed since their turn began.
    pub newly_soaking: Vec<usize>,
    pub gates: GateReport,
    /// When the next soak ends.
    pub ends_at: Option<Timestamp>,
}

pub fn check(facts: &RolloutFacts, table: &ClusterTable, strategy: &ResolvedStrategy) -> SoakReport {
    let (mut report, finished) = (
        SoakReport { gates: gates::check(facts, table, strategy), ..SoakReport::default() },
        facts.run().finished_batches,
    );
    if facts.is_rolled_back() {
        return report;
    }
    // A batch soaks as one. Outside batches, and once the run has succeeded, each cluster soaks alone.
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, row) in table.indexed().filter(|(_, row)| row.phase == RowPhase::Started) {
        let Some(pin) = row.target.map(|target| &target.spec.pin) else { continue };
        let is_in_progress = row.state() == State::InProgress;
        if is_in_progress && !pin.soaking && !facts.predates_restore(pin) && row.must_soak(strategy) {
            report.newly_soaking.push(index);
        }
        if row.is_unhealthy(facts.now) {
            report.gates.poll(facts, strategy, row, None);
        } else if is_in_progress || pin.soaking {
            let is_alone = (strategy.sliding && !row.canary) || row.batch <= Some(finished);
            groups.entry((row.batch, is_alone.then_some(index))).or_default().push((index, row));
        } else if row.target.is_some_and(|target| target.holds_undo()) && row.batch > Some(finished) {
            // An old connection outlives a broken DNS or firewall, so being compliant shows too little.
            report.waiting.push((index, Soak::Reconnecting));
        }
    }
    for ((batch, _), rows) in groups {
        let ends: Vec<_> = rows.iter().map(|(_, row)| end(facts, strategy, row)).collect();
        let together = ends.iter().try_fold(Timestamp::MIN, |latest, end| Some(latest.max((*end)?)));
        let mut has_passed = together.is_some_and(|end| end <= facts.now);
        for (&(index, row), own) in rows.iter().zip(ends).filter(|((_, row), _)| row.state() == State::Compliant) {
            let passing_since = report.gates.poll(facts, strategy, row, together);
            let is_tested = gates::has_passed_tests(facts, row);
            has_passed &= is_tested && passing_since.is_some() && passing_since >= together;
            let soak = match together.or(own) {
                None => Soak::Broken,
                Some(_) if passing_since.is_none() => Soak::Unanswered,
                Some(_) if !is_tested => Soak::Testing,
                Some(end) if end > facts.now => Soak::Until(end),
                Some(_) => Soak::Ending,
            };
            report.waiting.extend((batch > Some(finished)).then_some((index, soak)));
        }
        report.ends_at = report.ends_at.into_iter().chain(together.filter(|end| *end > facts.now)).min();
        if has_passed {
            for (index, target) in rows.iter().filter_map(|(index, row)| Some((*index, row.target?))) {
                report.passed.push(index);
                report.gates.keep_last_answers(facts, index, target);
            }
        }
    }
    report
}

/// When the cluster will have been seen Ready for long enough, if it stays so. `None` if it is not Ready now, or has not
/// been settled since.
fn end(facts: &RolloutFacts, strategy: &ResolvedStrategy, row: &ClusterRow) -> Option<Timestamp> {
    let target = row
        .target
        .filter(|target| row.state() == State::Compliant && !facts.unverified.contains(&target.spec.cluster))?;
    let length = row.soak_time(strategy);
    if length.is_zero() {
        return Some(Timestamp::MIN);
    }
    let periodic = facts.rollout.spec.gates.iter().filter(|gate| gate.is_periodic());
    let recoveries = periodic.filter_map(|gate| facts.gates.entry(target, gate)?.recovered_at);
    // What happened while the operator was down was not seen.
    let since = recoveries.fold(row.answer()?.ready_since.as_ref()?.0.max(facts.watching_since), Timestamp::max);
    let end = since.checked_add(length).ok()?;
    // A controller that is at work has yet to say how that went. Work that began after the end is not waited for: in a
    // large batch, some cluster always has some.
    row.answer()?.unsettled_since.as_ref().is_none_or(|unsettled| unsettled.0 > end).then_some(end)
}

impl SoakReport {
    pub fn mark(&self, table: &mut ClusterTable) {
        self.waiting.iter().for_each(|&(index, soak)| table.rows[index].soak = Some(soak));
    }
}
