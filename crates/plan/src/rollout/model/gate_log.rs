//! The last result of each gate for each cluster that is soaking. It is kept in memory only: after a restart, the gates are
//! queried again.

use std::collections::HashMap;

use jiff::Timestamp;
use tranche_api::{Failure, Gate, Reason, RolloutTarget, one_line};

use crate::limits::MESSAGE_BYTES;

/// One lost scrape or dropped connection must not roll a fleet back, and a gate that never answers must not hang it.
const MAX_MISSES: u8 = 3;

/// A gate to ask about a cluster now.
#[derive(Clone, Debug, PartialEq)]
pub struct GateQuery {
    /// The FleetCluster's name.
    pub cluster: String,
    /// The turn that is soaking.
    pub turn: u64,
    /// The gate.
    pub gate: Gate,
}

/// What a gate said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateResult {
    /// There are series, and none is zero.
    Pass,
    /// A series is zero, or the query can never be answered.
    Fail(String),
    /// There are no series, or no answer.
    Miss(String),
}

/// The last answer of each gate about each soaking cluster.
#[derive(Debug, Default)]
pub struct GateLog(HashMap<String, Vec<GateEntry>>);

#[derive(Debug)]
pub(crate) struct GateEntry {
    query: GateQuery,
    pub asked_at: Timestamp,
    pub answer: GateResult,
    misses: u8,
    failing: bool,
    /// When it passed again after failing. The soak counts from then.
    pub recovered_at: Option<Timestamp>,
}

impl GateLog {
    /// Takes in the answer to a question that was put at `asked_at`.
    pub fn record(&mut self, query: GateQuery, asked_at: Timestamp, answer: GateResult) {
        let entries = self.0.entry(query.cluster.clone()).or_default();
        let before =
            entries.extract_if(.., |it| it.query.gate.name == query.gate.name).last().filter(|it| it.query == query);
        let (misses, was_failing, recovered_at) =
            before.map_or((0, false, None), |it| (it.misses, it.failing, it.recovered_at));
        let (misses, failing) = match answer {
            GateResult::Pass => (0, false),
            GateResult::Fail(_) => (0, true),
            GateResult::Miss(_) => (misses.saturating_add(1), was_failing || misses >= MAX_MISSES - 1),
        };
        let recovered_at = if was_failing && !failing { Some(asked_at) } else { recovered_at };
        entries.push(GateEntry { query, asked_at, answer, misses, failing, recovered_at });
    }

    /// Forgets the clusters that are no longer soaking.
    pub fn keep(&mut self, targets: &[std::sync::Arc<RolloutTarget>]) {
        if self.0.is_empty() {
            return;
        }
        let soaking = targets.iter().filter(|target| target.spec.pin.soaking);
        self.0 = soaking.filter_map(|target| self.0.remove_entry(&target.spec.cluster)).collect();
    }

    pub(crate) fn entry(&self, target: &RolloutTarget, gate: &Gate) -> Option<&GateEntry> {
        self.0
            .get(&target.spec.cluster)?
            .iter()
            .find(|it| it.query.turn == target.spec.pin.turn && it.query.gate == *gate)
    }

    /// Why a cluster fails the first of these gates that it does.
    pub(crate) fn failure(&self, target: &RolloutTarget, gates: &[Gate]) -> Option<Failure> {
        let failing = gates.iter().filter_map(|gate| self.entry(target, gate)).find(|entry| entry.failing)?;
        Some(Failure::transient(Reason::GateFailed, failing.complaint()?))
    }
}

impl GateEntry {
    pub fn complaint(&self) -> Option<String> {
        let (GateResult::Fail(why) | GateResult::Miss(why)) = &self.answer else { return None };
        Some(one_line(&format!("gate {}: {why}", self.query.gate.name), MESSAGE_BYTES))
    }
}
