//! Each gate's last answer for one cluster.

use tranche_api::{Gate, GateObjects, GateOutcome, GateStatus};

use crate::rollout::{
    clusters::row::{ClusterRow, RowPhase},
    model::{facts::RolloutFacts, gate_answers::GateQuestion},
};

/// In the order of the gates. One that has not been asked in the cluster's turn is left out.
pub fn answers(facts: &RolloutFacts, row: &ClusterRow) -> Vec<GateStatus> {
    let Some(target) = row.target.filter(|_| matches!(row.phase, RowPhase::Started | RowPhase::Unaffected)) else {
        return Vec::new();
    };
    let answer = |gate: &Gate| {
        let question = GateQuestion { facts, target, gate };
        if gate.is_periodic() {
            let stored = || question.stored().map(|record| record.answer.clone());
            return facts.gates.entry(target, gate).map(|entry| entry.answer.clone()).or_else(stored);
        }
        question.record().map(|record| record.answer).or_else(|| {
            let run = question.open()?.run();
            let running = || GateStatus::new(&gate.name, GateOutcome::Wait, "it has not ended");
            GateObjects::of(target).any(|objects| objects.run == run).then(running)
        })
    };
    facts.rollout.spec.gates.iter().filter_map(answer).collect()
}
