//! What the gates have said of each cluster. It is not stored: after a restart they are asked again.

use std::collections::HashMap;

use jiff::Timestamp;
use tranche_api::{Gate, Reason, RolloutTarget, Trouble, one_line};

/// One lost scrape or dropped connection must not roll a fleet back, and a gate that never answers must not hang it.
const MOST_MISSES: u8 = 3;

/// A gate to ask about a cluster now.
#[derive(Clone, Debug, PartialEq)]
pub struct Ask {
    /// The FleetCluster's name.
    pub cluster: String,
    /// The turn that is soaking.
    pub turn: u64,
    /// The gate.
    pub gate: Gate,
}

/// What a gate said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// There are series, and none is zero.
    Pass,
    /// A series is zero, or the query can never be answered.
    Fail(String),
    /// There are no series, or no answer.
    Miss(String),
}

/// The last answer of each gate about each soaking cluster.
#[derive(Debug, Default)]
pub struct GateLog(HashMap<String, Vec<Entry>>);

#[derive(Debug)]
pub(super) struct Entry {
    ask: Ask,
    pub asked_at: Timestamp,
    pub answer: Answer,
    misses: u8,
    failing: bool,
    /// When it passed again after failing. The soak counts from then.
    pub mended_at: Option<Timestamp>,
}

impl GateLog {
    /// Takes in the answer to a question that was put at `asked_at`.
    pub fn record(&mut self, ask: Ask, asked_at: Timestamp, answer: Answer) {
        let entries = self.0.entry(ask.cluster.clone()).or_default();
        let before = entries.extract_if(.., |it| it.ask.gate.name == ask.gate.name).last().filter(|it| it.ask == ask);
        let (misses, was_failing, mended_at) =
            before.map_or((0, false, None), |it| (it.misses, it.failing, it.mended_at));
        let (misses, failing) = match answer {
            Answer::Pass => (0, false),
            Answer::Fail(_) => (0, true),
            Answer::Miss(_) => (misses.saturating_add(1), was_failing || misses >= MOST_MISSES - 1),
        };
        let mended_at = if was_failing && !failing { Some(asked_at) } else { mended_at };
        entries.push(Entry { ask, asked_at, answer, misses, failing, mended_at });
    }

    /// Forgets the clusters that are no longer soaking.
    pub fn keep(&mut self, targets: &[std::sync::Arc<RolloutTarget>]) {
        if self.0.is_empty() {
            return;
        }
        let soaking = targets.iter().filter(|target| target.spec.pin.soaking);
        self.0 = soaking.filter_map(|target| self.0.remove_entry(&target.spec.cluster)).collect();
    }

    pub(super) fn entry(&self, target: &RolloutTarget, gate: &Gate) -> Option<&Entry> {
        self.0.get(&target.spec.cluster)?.iter().find(|it| it.ask.turn == target.spec.pin.turn && it.ask.gate == *gate)
    }

    /// Why a cluster fails the first of these gates that it does.
    pub(super) fn failure(&self, target: &RolloutTarget, gates: &[Gate]) -> Option<Trouble> {
        let failing = gates.iter().filter_map(|gate| self.entry(target, gate)).find(|entry| entry.failing)?;
        Some(Trouble::passing(Reason::GateFailed, failing.complaint()?))
    }
}

impl Entry {
    pub fn complaint(&self) -> Option<String> {
        let (Answer::Fail(why) | Answer::Miss(why)) = &self.answer else { return None };
        Some(one_line(&format!("gate {}: {why}", self.ask.gate.name), crate::MESSAGE_BYTES))
    }
}
