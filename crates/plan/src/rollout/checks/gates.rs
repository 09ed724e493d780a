//! `gates`: while a cluster soaks, each gate is queried at its interval, and once more when the soak's time is up. The operator
//! makes the queries in the background, and the results come back as facts.

use jiff::Timestamp;
use tranche_api::State;

use crate::rollout::{
    clusters::row::ClusterRow,
    model::{
        facts::RolloutFacts,
        gate_log::{GateQuery, GateResult},
    },
    spec::strategy::ResolvedStrategy,
};

#[derive(Default)]
pub struct GateReport {
    /// The queries to make now.
    pub queries: Vec<GateQuery>,
    /// When the next query is due.
    pub next_due: Option<Timestamp>,
}

impl GateReport {
    /// Notes the queries that are due for a cluster whose soak ends at `end`. Returns the time since which every gate has passed.
    pub fn poll(
        &mut self,
        facts: &RolloutFacts,
        strategy: &ResolvedStrategy,
        row: &ClusterRow,
        end: Option<Timestamp>,
    ) -> Option<Timestamp> {
        let target = row.target.filter(|target| target.spec.pin.soaking && row.state() == State::Compliant)?;
        let mut all = Some(Timestamp::MAX);
        for (gate, interval) in facts.rollout.spec.gates.iter().zip(&strategy.gates) {
            let last = facts.gates.entry(target, gate);
            all = all.min(last.filter(|last| last.answer == GateResult::Pass).map(|last| last.asked_at));
            let due = last.map(|last| {
                let next = last.asked_at.checked_add(*interval).unwrap_or(Timestamp::MAX);
                end.filter(|end| *end > last.asked_at).map_or(next, |end| end.min(next))
            });
            let query =
                || GateQuery { cluster: target.spec.cluster.clone(), turn: target.spec.pin.turn, gate: gate.clone() };
            match due.filter(|due| *due > facts.now) {
                Some(later) => self.next_due = self.next_due.into_iter().chain([later]).min(),
                // A gate that is wrongly set up is not the cluster's failure.
                None => self.queries.extend(strategy.error.is_none().then(query)),
            }
        }
        all
    }
}
