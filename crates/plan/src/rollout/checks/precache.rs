//! `preCache`: clusters pull their images before their turn. The first batch waits for every cluster. After that, a cluster
//! that lacks its images holds up only its own turn.

use tranche_api::{Action, Failure, Reason, one_line};

use crate::{
    limits::MESSAGE_BYTES,
    rollout::{
        clusters::{
            row::{ClusterRow, PullState, RowPhase},
            table::ClusterTable,
        },
        model::{blocker::Blocker, facts::RolloutFacts, precache_log::PreCacheEvent},
    },
};

/// How far each cluster has got, by the index of its row.
pub struct PreCacheReport(Vec<(usize, PullState)>);

pub fn is_on(facts: &RolloutFacts) -> bool {
    facts.rollout.spec.pre_cache.is_some() && facts.current().is_some() && !facts.is_rolled_back()
}

pub fn check(facts: &RolloutFacts, table: &ClusterTable) -> PreCacheReport {
    if !is_on(facts) {
        return PreCacheReport(Vec::new());
    }
    let affected = table.indexed().filter(|(_, row)| row.action == Action::Apply && row.phase != RowPhase::Unaffected);
    PreCacheReport(affected.filter_map(|(index, row)| Some((index, pull_state(facts, row)?))).collect())
}

/// `None` if the cluster no longer waits, and has not finished a pull.
fn pull_state(facts: &RolloutFacts, row: &ClusterRow) -> Option<PullState> {
    if row.cluster.spec.open_cluster_management.is_some() {
        return Some(PullState::Unsupported);
    }
    let entry = facts.pulls.entry(row.cluster.name(), &row.rendered.digest);
    let (failure, news) = (entry.and_then(|entry| entry.failure.as_ref()), entry.and_then(|entry| entry.news.as_ref()));
    let state = match news {
        Some(PreCacheEvent::Done(progress)) => return Some(PullState::Done(progress.clone())),
        Some(PreCacheEvent::Offline) if failure.is_none() => return Some(PullState::Offline),
        Some(PreCacheEvent::Pulling(progress)) => PullState::Pulling(progress.clone()),
        Some(PreCacheEvent::Queued(images)) => PullState::Queued(Some(*images)),
        Some(PreCacheEvent::Offline | PreCacheEvent::Failed(_) | PreCacheEvent::Swept) | None => {
            if facts.pulls.unswept.contains(row.cluster.name()) {
                PullState::Starting(None)
            } else {
                PullState::Queued(None)
            }
        }
    };
    (row.phase == RowPhase::Waiting).then(|| match failure {
        Some(failure) => {
            let next_try = if let PullState::Pulling(progress) = state { Some(progress) } else { None };
            PullState::Failed { cause: one_line(&failure.message, MESSAGE_BYTES), next_try }
        }
        None => state,
    })
}

impl PreCacheReport {
    /// Notes each cluster's progress, and takes the clusters that cannot pull out of the queue.
    pub fn mark(self, table: &mut ClusterTable) {
        for (index, state) in self.0 {
            let row = &mut table.rows[index];
            if let PullState::Failed { cause, .. } = &state {
                (row.phase, row.refusal) = (RowPhase::Refused, Some(Failure::permanent(Reason::PreCacheFailed, cause)));
            }
            row.pre_cache = Some(state);
        }
    }
}

/// Whether the first batch waits for images.
pub fn check_run(facts: &RolloutFacts, table: &ClusterTable) -> Option<Blocker> {
    let is_awaited = |row: &ClusterRow| row.awaits_images() && row.frozen_by.is_none();
    (is_on(facts) && table.rows.iter().any(is_awaited) && !table.has_begun(facts)).then_some(Blocker::PreCache)
}

pub fn check_cluster(row: &ClusterRow) -> Option<Blocker> {
    row.awaits_images().then_some(Blocker::Images)
}
