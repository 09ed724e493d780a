//! The last result of each gate for each cluster that waits for one. It is kept in memory only: after a restart, the periodic
//! gates are queried again. The pins keep the other gates' answers.

use std::collections::HashMap;

use jiff::Timestamp;
use tranche_api::{Failure, Gate, GateOutcome, GateStatus, MAX_GATE_MISSES, Reason, RolloutTarget, one_line};

use crate::limits::MESSAGE_BYTES;

/// Room for a gate's name before its message.
pub(crate) const ANSWER_BYTES: usize = MESSAGE_BYTES - 90;

/// A gate to ask about a cluster now.
#[derive(Clone, Debug, PartialEq)]
pub struct GateQuery {
    /// The FleetCluster's name.
    pub cluster: String,
    /// The turn that waits for the answer.
    pub turn: u64,
    /// The gate.
    pub gate: Gate,
    /// It is the same whenever this question is repeated. Empty for a periodic gate.
    pub id: String,
    /// How many inconclusive answers in a row the question has had.
    pub misses: u32,
}

impl GateQuery {
    /// What tells this try's Job from every other.
    pub fn run(&self) -> String {
        format!("{}-{}", self.id, self.misses + 1)
    }
}

/// What a gate said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateResult {
    /// The cluster passes.
    Pass,
    /// The cluster fails, or the query can never be answered.
    Fail(String),
    /// The check could not run.
    Miss(String),
    /// A webhook has not decided yet.
    Wait(String),
}

/// The last answer of each gate about each cluster that waits for one.
#[derive(Debug, Default)]
pub struct GateLog(HashMap<String, Vec<GateEntry>>);

#[derive(Debug)]
pub(crate) struct GateEntry {
    pub query: GateQuery,
    pub asked_at: Timestamp,
    pub answer: GateStatus,
    misses: u32,
    /// Why it stops the cluster.
    stops: Option<Reason>,
    /// When it passed again after failing. The soak counts from then.
    pub recovered_at: Option<Timestamp>,
}

impl GateLog {
    /// Takes in the answer to a question that was put at `asked_at`.
    pub fn record(&mut self, query: GateQuery, asked_at: Timestamp, answer: GateResult) {
        self.record_with(query, asked_at, answer, "");
    }

    /// The same, with what a gate that passes has said, such as a query's value.
    pub fn record_with(&mut self, query: GateQuery, asked_at: Timestamp, answer: GateResult, value: &str) {
        let entries = self.0.entry(query.cluster.clone()).or_default();
        let before =
            entries.extract_if(.., |it| it.query.gate.name == query.gate.name).last().filter(|it| it.query == query);
        let (misses, stopped, recovered_at) =
            before.map_or((0, None, None), |it| (it.misses, it.stops, it.recovered_at));
        let (outcome, message, misses, stops) = match &answer {
            GateResult::Pass => (GateOutcome::Pass, value, 0, None),
            GateResult::Wait(why) => (GateOutcome::Wait, &**why, 0, None),
            GateResult::Fail(why) => (GateOutcome::Fail, &**why, 0, Some(Reason::GateFailed)),
            GateResult::Miss(why) => {
                // The operator's own Prometheus is held to a stricter rule, which releases have had from the start.
                let is_failure = query.gate.service.is_none();
                let reason = if is_failure { Reason::GateFailed } else { Reason::GateInconclusive };
                let stops = stopped.or((misses >= MAX_GATE_MISSES - 1).then_some(reason));
                (GateOutcome::Inconclusive, &**why, misses.saturating_add(1), stops)
            }
        };
        let recovered_at = if stopped.is_some() && stops.is_none() { Some(asked_at) } else { recovered_at };
        let answer = GateStatus::new(&query.gate.name, outcome, &one_line(message, ANSWER_BYTES));
        entries.push(GateEntry { query, asked_at, answer, misses, stops, recovered_at });
    }

    /// Forgets the clusters that no longer wait for a gate.
    pub fn keep(&mut self, targets: &[std::sync::Arc<RolloutTarget>]) {
        if self.0.is_empty() {
            return;
        }
        let waiting = targets.iter().filter(|target| target.spec.pin.soaking || target.spec.pin.gated);
        self.0 = waiting.filter_map(|target| self.0.remove_entry(&target.spec.cluster)).collect();
    }

    pub(crate) fn entry(&self, target: &RolloutTarget, gate: &Gate) -> Option<&GateEntry> {
        self.0
            .get(&target.spec.cluster)?
            .iter()
            .find(|it| it.query.turn == target.spec.pin.turn && it.query.gate == *gate)
    }
}

impl GateEntry {
    /// Why a periodic gate stops its cluster, if it does.
    pub fn failure(&self) -> Option<Failure> {
        Some(Failure::transient(self.stops?, self.complaint()?))
    }

    pub fn complaint(&self) -> Option<String> {
        let GateStatus { name, result, message, .. } = &self.answer;
        match result {
            GateOutcome::Pass => None,
            _ if self.stops == Some(Reason::GateInconclusive) => Some(self.answer.complaint()),
            GateOutcome::Fail | GateOutcome::Inconclusive | GateOutcome::Wait => {
                Some(format!("gate {name}: {}", message.as_deref().unwrap_or_default()))
            }
        }
    }
}
