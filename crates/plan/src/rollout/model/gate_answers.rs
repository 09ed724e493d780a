//! How a gate that answers once stands for one cluster: what the pin keeps, and what has come in since.
//!
//! A question is asked until it has a pass, a failure, or three inconclusive answers in a row. Only a retry, or an edit of the gate,
//! asks a new one. The next try always follows from the pin, so a restarted operator finds the Job that was running.

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    Failure, Gate, GateOutcome, GateRecord, GateStatus, GateTime, RolloutTarget, digest, microseconds, one_line,
};

use super::{
    facts::RolloutFacts,
    gate_log::{ANSWER_BYTES, GateQuery},
};

#[derive(Clone, Copy)]
pub struct GateQuestion<'a> {
    pub facts: &'a RolloutFacts<'a>,
    pub target: &'a RolloutTarget,
    pub gate: &'a Gate,
}

impl<'a> GateQuestion<'a> {
    fn last(self) -> Option<&'a GateRecord> {
        self.target.spec.pin.gates.iter().find(|record| record.answer.name == self.gate.name)
    }

    /// The pin's answer, unless a new question has taken its place. Before a turn, a retry brings a new pin instead.
    pub fn stored(self) -> Option<&'a GateRecord> {
        let is_retried = |record: &GateRecord| {
            self.gate.when == GateTime::Soak && record.failure().is_some() && record.retries != self.facts.run().retries
        };
        self.last().filter(|record| record.gate == self.gate.digest() && !is_retried(record))
    }

    fn number(self) -> u32 {
        let next = || self.last().map_or(0, |last| last.question.saturating_add(1));
        self.stored().map_or_else(next, |record| record.question)
    }

    /// The try that the pin has no answer to; `None` if the pin has the last word.
    pub fn open(self) -> Option<GateQuery> {
        let (stored, RolloutTarget { spec, .. }) = (self.stored(), self.target);
        if stored.is_some_and(|record| record.answer.result == GateOutcome::Pass || record.failure().is_some()) {
            return None;
        }
        let turn =
            (&self.facts.rollout.metadata.uid, &spec.cluster, spec.pin.turn, spec.pin.revision, &spec.pin.started_at);
        Some(GateQuery {
            cluster: spec.cluster.clone(),
            turn: spec.pin.turn,
            gate: self.gate.clone(),
            id: digest(&(turn, self.gate.digest(), self.number())),
            misses: stored.map_or(0, |record| record.misses),
        })
    }

    /// When the open try was last answered, and how.
    fn news(self) -> Option<(Timestamp, &'a GateStatus)> {
        let entry = self.facts.gates.entry(self.target, self.gate)?;
        (entry.query == self.open()?).then_some((entry.asked_at, &entry.answer))
    }

    /// When a webhook's time to say `Wait` is up.
    fn expires_at(self) -> Option<Timestamp> {
        self.stored()?.waiting_since.as_ref()?.0.checked_add(self.gate.timeout.get()?).ok()
    }

    /// The answer as the pin is to have it.
    pub fn record(self) -> Option<GateRecord> {
        let Some((asked_at, answer)) = self.news() else { return self.stored().cloned() };
        let mut record = self.stored().cloned().unwrap_or_default();
        (record.gate, record.question, record.retries) = (self.gate.digest(), self.number(), self.facts.run().retries);
        let is_miss = answer.result == GateOutcome::Inconclusive;
        record.misses = if is_miss { record.misses.saturating_add(1) } else { 0 };
        (record.answer, record.missed_at) = (answer.clone(), is_miss.then(|| microseconds(self.facts.now)));
        if answer.result == GateOutcome::Wait {
            record.waiting_since.get_or_insert(microseconds(asked_at));
            if self.expires_at().is_some_and(|end| asked_at >= end) {
                let why = answer.message.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
                let message = one_line(&format!("it still says Wait after {}{why}", self.gate.timeout), ANSWER_BYTES);
                record.answer = GateStatus::new(&self.gate.name, GateOutcome::Fail, &message);
            }
        }
        Some(record)
    }

    pub fn has_passed(self) -> bool {
        self.record().is_some_and(|record| record.answer.result == GateOutcome::Pass)
    }

    /// When the open try is to be made; `None` if it has its answer, which the pin must get first.
    pub fn due_at(self, interval: SignedDuration) -> Option<Timestamp> {
        let later = |time: Timestamp| time.checked_add(interval).unwrap_or(Timestamp::MAX);
        match self.news() {
            None => Some(self.stored().and_then(|it| it.missed_at.as_ref()).map_or(Timestamp::MIN, |at| later(at.0))),
            Some(_) if self.record().as_ref() != self.stored() => None,
            Some((asked_at, _)) => Some(later(asked_at).min(self.expires_at().unwrap_or(Timestamp::MAX))),
        }
    }
}

/// Why a soaking cluster is stopped by a gate. A failure comes before a check that could not run.
pub fn soak_failure(facts: &RolloutFacts, target: &RolloutTarget) -> Option<Failure> {
    let failure = |gate: &Gate| match gate.is_periodic() {
        true => facts.gates.entry(target, gate)?.failure(),
        false => GateQuestion { facts, target, gate }.record()?.failure(),
    };
    let gates = facts.rollout.spec.gates.iter().filter(|gate| gate.when == GateTime::Soak);
    gates.filter_map(failure).min_by_key(|failure| failure.reason)
}

/// Whether a turn was stopped before its first write by a gate that has since been edited or removed.
pub fn is_stopped_by_a_former_gate(facts: &RolloutFacts, target: &RolloutTarget) -> bool {
    let is_gone = |record: &GateRecord| facts.rollout.spec.gates.iter().all(|gate| gate.digest() != record.gate);
    target.spec.pin.gated && target.spec.pin.gates.iter().any(|record| record.failure().is_some() && is_gone(record))
}
