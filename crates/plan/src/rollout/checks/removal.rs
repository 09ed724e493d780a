//! The guard on deselection. A mistyped selector looks just like a decision to take a workload off the whole fleet. So removing
//! objects from more than `maxRemovals` clusters, or from a stage with `approval: Required`, needs an approval.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use tranche_api::Action;

use crate::rollout::{
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{approvals, blocker::Blocker, facts::RolloutFacts},
    spec::{selection, strategy::ResolvedStrategy},
};

#[derive(Default)]
pub struct RemovalReport {
    pub blocker: Option<Blocker>,
    /// The clusters whose turn may not come yet.
    deferred: Vec<String>,
    /// The deselected clusters, and when the last of them was deselected.
    pub leaving: Option<(BTreeSet<String>, Timestamp)>,
}

pub fn check(facts: &RolloutFacts, table: &ClusterTable, strategy: &ResolvedStrategy) -> RemovalReport {
    let name = |row: &ClusterRow| row.cluster.name().to_owned();
    let leaving: BTreeSet<_> =
        table.with(RowPhase::Waiting).filter(|row| row.action == Action::Remove).map(name).collect();
    let known = facts.settling.leaving.as_ref().filter(|(known, _)| leaving.is_subset(known));
    let since = known.map_or(facts.now, |(_, since)| *since);
    let quiet_at = since.checked_add(strategy.settle).unwrap_or(Timestamp::MAX);
    let is_settling = !leaving.is_empty() && facts.now < quiet_at;

    let approved: HashSet<_> =
        approvals::serving(facts).flat_map(|(_, status)| &status.clusters).map(String::as_str).collect();
    let unapproved = |phase| table.with(phase).filter(|row| !approved.contains(row.cluster.name()));
    let waiting: Vec<_> = unapproved(RowPhase::Waiting).filter(|row| row.loses_by_deselection(facts)).collect();
    let under_way = unapproved(RowPhase::Started).filter(|row| row.action == Action::Remove).count();
    let frozen = unapproved(RowPhase::Frozen).filter(|row| row.loses_by_deselection(facts)).count();
    let too_many = waiting.len() + under_way + frozen > strategy.max_removals;

    let deferred: Vec<_> = waiting
        .into_iter()
        .filter(|row| is_settling || too_many || is_guarded(facts, strategy, row))
        .map(name)
        .collect();
    let blocker = match is_settling {
        true => Some(Blocker::RemovalsSettling { until: quiet_at }),
        false => (!deferred.is_empty()).then(|| Blocker::RemovalApproval { clusters: deferred.clone(), too_many }),
    };
    RemovalReport { blocker, deferred, leaving: (!leaving.is_empty()).then_some((leaving, since)) }
}

/// Whether a cluster that is to lose objects is, or was until now, in a stage that needs approval.
fn is_guarded(facts: &RolloutFacts, strategy: &ResolvedStrategy, row: &ClusterRow) -> bool {
    match row.action {
        Action::Apply => strategy.pace(row.stage).needs_approval,
        Action::Remove | Action::Release => {
            let former = row.target.and_then(|target| selection::former_stage(facts.strategy(), target));
            former.or(selection::guarded_stage(facts.strategy(), row.cluster.labels())).is_some()
        }
    }
}

impl RemovalReport {
    /// Takes the deferred clusters out of the queue.
    pub fn mark(&self, table: &mut ClusterTable) {
        let deferred: HashSet<_> = self.deferred.iter().map(String::as_str).collect();
        for row in table.rows.iter_mut().filter(|row| deferred.contains(row.cluster.name())) {
            row.phase = RowPhase::Deferred;
        }
    }

    /// The clusters that wait for an approval of removals.
    pub fn unapproved(&self) -> &[String] {
        if let Some(Blocker::RemovalApproval { clusters, .. }) = &self.blocker { clusters } else { &[] }
    }
}
