//! `gates`: which to ask now, which answers to store, and which clusters they let through. The operator asks in the background,
//! and the results come back as facts.
//!
//! While a cluster soaks, each query is asked at its interval, and once more when the soak's time is up. Every other gate answers
//! once. Those of a soak are asked side by side, and those before a turn in order.

use std::collections::HashSet;

use jiff::Timestamp;
use tranche_api::{Action, GateObjects, GateOutcome, GateRecord, GateTime, Readiness, Reason, RolloutTarget, State};

use super::{freeze, window};
use crate::rollout::{
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{
        blocker::{Blocker, ProposedTurn},
        facts::RolloutFacts,
        gate_answers::GateQuestion,
        gate_log::GateQuery,
        plan::GateSweep,
    },
    spec::{gates::interval, strategy::ResolvedStrategy},
};

/// The numbers are indexes into the table.
#[derive(Default)]
pub struct GateReport {
    /// The queries to make now.
    pub queries: Vec<GateQuery>,
    /// When the next query is due.
    pub next_due: Option<Timestamp>,
    /// The answers that the pins lack.
    pub records: Vec<(usize, GateRecord)>,
    /// The clusters whose turn may now write.
    pub cleared: Vec<usize>,
    /// The clusters that have passed, but whose turn may no longer start. They give their place back.
    pub too_late: HashSet<usize>,
    /// The runs that have no stored answer yet.
    open_runs: HashSet<String>,
}

/// Looks at the gates that answer once.
pub fn check(facts: &RolloutFacts, table: &ClusterTable, strategy: &ResolvedStrategy) -> GateReport {
    let mut report = GateReport::default();
    for (index, row) in table.indexed().filter(|(_, row)| row.phase == RowPhase::Started) {
        let Some(target) = row.target else { continue };
        let (pin, is_compliant) = (&target.spec.pin, row.state() == State::Compliant);
        if facts.is_rolled_back() {
            // A cluster with nothing to take back keeps its pin, and a retry asks anew only what the pin has as failed.
            let unstored = questions(facts, target, GateTime::Soak).filter(|it| it.stored() != it.record().as_ref());
            let failures = unstored.filter_map(GateQuestion::record).filter(|record| record.failure().is_some());
            report.records.extend(failures.map(|record| (index, record)));
        } else if pin.gated && !is_compliant && pin.gates.iter().all(|record| record.failure().is_none()) {
            report.before_turn(facts, strategy, (index, row), target);
        } else if pin.soaking && is_compliant {
            // A test that began on a cluster that is down would fail, and stay failed once that has passed.
            let may_ask = row.readiness() != Readiness::NotReady && !row.is_unreachable();
            for question in questions(facts, target, GateTime::Soak) {
                report.follow(strategy, index, question, may_ask);
            }
        }
    }
    report
}

fn questions<'a>(
    facts: &'a RolloutFacts,
    target: &'a RolloutTarget,
    when: GateTime,
) -> impl Iterator<Item = GateQuestion<'a>> {
    let gates = facts.rollout.spec.gates.iter().filter(move |gate| gate.when == when && !gate.is_periodic());
    gates.map(move |gate| GateQuestion { facts, target, gate })
}

/// Whether a soaking cluster has passed the gates that answer once.
pub fn has_passed_tests(facts: &RolloutFacts, row: &ClusterRow) -> bool {
    row.target.is_some_and(|target| questions(facts, target, GateTime::Soak).all(GateQuestion::has_passed))
}

impl GateReport {
    fn before_turn(
        &mut self,
        facts: &RolloutFacts,
        strategy: &ResolvedStrategy,
        (index, row): (usize, &ClusterRow),
        target: &RolloutTarget,
    ) {
        let pin = &target.spec.pin;
        let may_ask = !pin.hold && row.answer().is_some_and(|status| status.reason == Some(Reason::WaitingForGate));
        for question in questions(facts, target, GateTime::BeforeTurn) {
            self.follow(strategy, index, question, may_ask);
            if !question.has_passed() {
                return;
            }
        }
        // The gates may have taken long, and the whole turn is still to come.
        let turn = ProposedTurn { revision: pin.revision, length: pin.deadline.0.duration_since(pin.started_at.0) };
        let suspended = facts.rollout.spec.suspend.then_some(Blocker::Suspended);
        match suspended
            .or_else(|| freeze::check(facts, row, turn))
            .or_else(|| window::check(facts, strategy, row, turn))
        {
            Some(blocker) => {
                self.too_late.insert(index);
                self.due_by(blocker.ends_at());
            }
            None => self.cleared.push(index),
        }
    }

    /// Lets no further cluster through, since the run has stopped. One that has timed out may be what stops it, and so may mend.
    pub fn stop(&mut self, table: &ClusterTable) {
        self.too_late.extend(self.cleared.extract_if(.., |index| !table.rows[*index].state().is_failure()));
    }

    fn follow(&mut self, strategy: &ResolvedStrategy, index: usize, question: GateQuestion, may_ask: bool) {
        let Some(query) = question.open() else { return };
        self.open_runs.insert(query.run());
        self.records.extend(question.record().filter(|it| Some(it) != question.stored()).map(|it| (index, it)));
        if let Some(due) = question.due_at(interval(question.gate)).filter(|_| may_ask) {
            self.ask(question.facts, strategy, query, due);
        }
    }

    fn ask(&mut self, facts: &RolloutFacts, strategy: &ResolvedStrategy, query: GateQuery, due: Timestamp) {
        match due > facts.now {
            true => self.due_by(Some(due)),
            // A gate that is wrongly set up is not the cluster's failure.
            false => self.queries.extend(strategy.error.is_none().then_some(query)),
        }
    }

    fn due_by(&mut self, time: Option<Timestamp>) {
        self.next_due = self.next_due.into_iter().chain(time).min();
    }

    /// Notes the periodic queries that are due for a cluster whose soak ends at `end`. Returns the time since which each has passed.
    pub fn poll(
        &mut self,
        facts: &RolloutFacts,
        strategy: &ResolvedStrategy,
        row: &ClusterRow,
        end: Option<Timestamp>,
    ) -> Option<Timestamp> {
        let target = row.target.filter(|target| target.spec.pin.soaking && row.state() == State::Compliant)?;
        let mut all = Some(Timestamp::MAX);
        for gate in facts.rollout.spec.gates.iter().filter(|gate| gate.is_periodic()) {
            let last = facts.gates.entry(target, gate);
            all = all.min(last.filter(|last| last.answer.result == GateOutcome::Pass).map(|last| last.asked_at));
            let due = last.map_or(Timestamp::MIN, |last| {
                let next = last.asked_at.checked_add(interval(gate)).unwrap_or(Timestamp::MAX);
                end.filter(|end| *end > last.asked_at).map_or(next, |end| end.min(next))
            });
            let (cluster, turn) = (target.spec.cluster.clone(), target.spec.pin.turn);
            self.ask(
                facts,
                strategy,
                GateQuery { cluster, turn, gate: gate.clone(), id: String::new(), misses: 0 },
                due,
            );
        }
        all
    }

    /// Has a cluster's pin keep the last answers of the periodic gates, as its soak ends.
    pub fn keep_last_answers(&mut self, facts: &RolloutFacts, index: usize, target: &RolloutTarget) {
        for gate in facts.rollout.spec.gates.iter().filter(|gate| gate.is_periodic()) {
            let Some(entry) = facts.gates.entry(target, gate) else { continue };
            let mut record = GateRecord::default();
            (record.answer, record.gate) = (entry.answer.clone(), gate.digest());
            self.records.push((index, record));
        }
    }

    /// The gates' objects that are to be deleted: all but those of a run that is open, and of each gate's last failed run.
    pub fn sweeps(&self, facts: &RolloutFacts) -> Vec<GateSweep> {
        let is_deleted = facts.rollout.metadata.deletion_timestamp.is_some();
        let is_kept = |target: &RolloutTarget, left: &GateObjects| {
            let has_gate =
                facts.rollout.spec.gates.iter().any(|gate| gate.name == left.gate && gate.runs_on_the_member());
            let may_be_read = left.failed && has_gate && !is_deleted && target.spec.pin.action == Action::Apply;
            may_be_read || self.open_runs.contains(&left.run)
        };
        let unwanted = facts.targets.iter().flat_map(|target| {
            let left = GateObjects::of(target).filter(|left| !is_kept(target, left));
            left.map(|objects| GateSweep { cluster: target.spec.cluster.clone(), objects })
        });
        let mut sweeps: Vec<_> = unwanted.collect();
        if !sweeps.is_empty() {
            let writable: HashSet<_> =
                facts.clusters.iter().filter(|it| !it.spec.suspend).map(|it| it.name()).collect();
            sweeps.retain(|sweep| writable.contains(&*sweep.cluster));
        }
        sweeps
    }
}
