//! FleetBudget: a turn starts only if each budget that covers it still holds afterwards.

use jiff::Timestamp;
use tranche_api::{Bypass, HoldKind};

use crate::{
    fleet::places::Places,
    rollout::{
        clusters::row::ClusterRow,
        model::{approvals, blocker::Blocker, facts::RolloutFacts},
    },
};

/// The places that are left for this rollout.
pub fn places<'a>(facts: &RolloutFacts<'a>) -> Places<'a> {
    if facts.budgets.is_empty() || approvals::bypasses(facts, Bypass::Budget) {
        return Places::default();
    }
    Places::new(facts.budgets, facts.clusters, facts.load).after_those_ahead_of(
        facts.load,
        facts.name(),
        waiting_since(facts),
    )
}

pub fn waiting_since(facts: &RolloutFacts) -> Option<Timestamp> {
    facts.status.held_by.iter().find(|hold| hold.kind == HoldKind::FleetBudget).map(|hold| hold.since.0)
}

pub fn check(facts: &RolloutFacts, places: &Places, row: &ClusterRow) -> Option<Blocker> {
    places.refusal(facts.name(), row.cluster.name()).map(|refusal| Blocker::Budget(refusal.into()))
}
