//! FleetFreeze: no turn starts on a frozen cluster. With `effect: Skip` the run goes on without it, and so do the runs that depend
//! on this one.

use jiff::SignedDuration;
use tranche_api::{Bypass, FreezeEffect, Phase};

use super::{dependency, early};
use crate::rollout::{
    clusters::{
        row::{ClusterRow, FrozenBy, RowPhase},
        table::ClusterTable,
    },
    model::{
        approvals,
        blocker::{Blocker, ProposedTurn},
        facts::RolloutFacts,
        frozen_record,
    },
    spec::freezes,
};

/// Notes what freezes each waiting cluster now, and takes those that are skipped out of the queue.
pub fn mark<'a>(facts: &RolloutFacts<'a>, table: &mut ClusterTable<'a>) {
    let awaited = if approvals::bypasses(facts, Bypass::Dependency) { &[][..] } else { &facts.rollout.spec.depends_on };
    let peers = facts.peers.iter().filter(|peer| awaited.iter().any(|name| name == peer.name()));
    let behind: Vec<_> = peers
        .filter_map(|peer| {
            let status = peer.rollout.status.as_ref()?;
            let clusters = frozen_record::behind(facts, status.frozen.as_ref()?)?;
            Some((
                peer.name(),
                clusters,
                status.phase != Some(Phase::Succeeded) && !dependency::has_begun(facts, table),
            ))
        })
        .collect();
    if (facts.freezes.is_empty() && behind.is_empty()) || facts.is_rolled_back() {
        return;
    }
    for row in table.rows.iter_mut().filter(|row| row.phase == RowPhase::Waiting) {
        let active = freezes::holding(facts, row.cluster, table.revision, SignedDuration::ZERO);
        // Of two freezes, the one that stops more is heeded.
        let waits = active.iter().find(|freeze| freeze.spec.effect == FreezeEffect::Wait);
        // An unhealthy cluster waits for a dependency that is at work, since it may be what fills that one's budget.
        let inherited = || {
            let mut skipping = behind.iter().filter(|(.., is_awaited)| !(*is_awaited && early::needs_mending(row)));
            skipping.find(|(_, clusters, _)| clusters.contains(row.cluster.name()))
        };
        row.frozen_by = match waits.or(active.first()) {
            Some(freeze) => Some(FrozenBy::Freeze(freeze)),
            None => inherited().map(|(name, ..)| FrozenBy::Dependency(name)),
        };
        if row.frozen_by.is_some() && waits.is_none() {
            row.phase = RowPhase::Frozen;
        }
    }
}

pub fn check(facts: &RolloutFacts, row: &ClusterRow, turn: ProposedTurn) -> Option<Blocker> {
    let found = freezes::holding(facts, row.cluster, turn.revision, turn.length);
    let until = found.first()?.spec.until.as_ref().map(|until| until.0);
    Some(Blocker::Frozen { freezes: found.iter().filter_map(|freeze| freeze.metadata.name.clone()).collect(), until })
}
