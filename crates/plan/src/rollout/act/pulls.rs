//! Says which pre-caching task the operator is to be running on each cluster: counting its images, pulling them, or removing
//! the pods that pulled. At most `preCache.maxConcurrency` clusters pull at once.

use std::collections::HashSet;

use tranche_api::State;

use crate::rollout::{
    assess::assessment::{Assessment, Begun},
    checks::precache,
    clusters::row::{ClusterRow, PullState},
    model::{
        blocker::Pulls,
        facts::RolloutFacts,
        plan::RolloutPlan,
        precache_log::{PreCacheAction, PreCacheEvent, PreCacheTask, PullFailure, TaskSubject},
        precache_record,
        state::RolloutState,
    },
};

/// The order in which clusters get a slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PullPriority {
    Interrupted,
    First,
    Again,
}

pub fn assign(facts: &RolloutFacts, assessment: &Assessment, begun: &mut Begun, plan: &mut RolloutPlan) {
    let (table, mut tasks) = (&assessment.table, Vec::new());
    // The clusters whose pods, if they have any, are not to be swept away.
    let mut spared = HashSet::new();
    if let Some(spec) = facts.rollout.spec.pre_cache.as_ref().filter(|_| precache::is_on(facts)) {
        let about =
            |row: &ClusterRow| TaskSubject(facts.pulls.run.clone().unwrap_or_default(), row.rendered.digest.clone());
        let task =
            |row: &ClusterRow, task| PreCacheTask { cluster: row.cluster.name().to_owned(), task, about: about(row) };
        let mut slots = spec.max_concurrency.of(table.rows.len()).unwrap_or(1).max(1);
        let mut queue = Vec::new();
        for (index, row) in table.indexed().filter(|(_, row)| !row.cluster.spec.suspend) {
            let Some(state) = row.pre_cache.as_ref().map(PullState::state) else { continue };
            let name = row.cluster.name();
            let (entry, is_unswept) =
                (facts.pulls.entry(name, &row.rendered.digest), facts.pulls.unswept.contains(name));
            let action = match entry.and_then(|entry| entry.news.as_ref()) {
                Some(PreCacheEvent::Offline) => PreCacheAction::Look,
                Some(_) | None if matches!(state, State::Compliant | State::Skipped) => continue,
                None => PreCacheAction::Look,
                Some(PreCacheEvent::Pulling(_)) => PreCacheAction::Pull,
                Some(_) if row.frozen_by.is_some() => continue,
                Some(
                    PreCacheEvent::Queued(_) | PreCacheEvent::Done(_) | PreCacheEvent::Failed(_) | PreCacheEvent::Swept,
                ) => {
                    let failure = entry.and_then(|entry| entry.failure.as_ref());
                    let priority = priority(facts, &assessment.state, failure, is_unswept, plan);
                    queue.extend(priority.map(|priority| (priority, row.batch, index)));
                    continue;
                }
            };
            // The pods of an operator before this one go on pulling.
            if action == PreCacheAction::Pull || (is_unswept && state == State::InProgress) {
                slots = slots.saturating_sub(1);
            }
            spared.insert(name);
            tasks.push(task(row, action));
        }
        if slots > 0 && !queue.is_empty() {
            queue.sort_unstable();
            let stored = precache_record::stored_as_unswept(facts);
            for &(.., index) in queue.iter().take(slots) {
                let row = &table.rows[index];
                begun.may_pull.push(index);
                spared.insert(row.cluster.name());
                // That it needs sweeping is on the hub before anything is put on it.
                if stored.contains(row.cluster.name()) {
                    tasks.push(task(row, PreCacheAction::Pull));
                    begun.pulls.push(index);
                }
            }
        }
    }
    tasks.extend(sweeps(facts).filter(|task| !spared.contains(&*task.cluster)));
    plan.errands = Some(tasks);
}

/// `None` if the cluster may not begin to pull now.
fn priority(
    facts: &RolloutFacts,
    state: &RolloutState,
    failure: Option<&PullFailure>,
    is_unswept: bool,
    plan: &mut RolloutPlan,
) -> Option<PullPriority> {
    let is_suspended = facts.rollout.spec.suspend;
    let pulls = match state {
        RolloutState::Waiting(blocker) => blocker.pulls(),
        // An image with a typo in it is not asked of the registry by the whole fleet.
        RolloutState::Halted(_) if failure.is_none() => Pulls::Forbidden,
        RolloutState::Halted(_) | RolloutState::Succeeded | RolloutState::Holding if is_suspended => Pulls::OnlyResumed,
        RolloutState::Halted(_) | RolloutState::Succeeded | RolloutState::Holding | RolloutState::Progressing => {
            Pulls::Allowed
        }
        RolloutState::Settling { .. }
        | RolloutState::Invalid(_)
        | RolloutState::TimedOut
        | RolloutState::RollingBack(_)
        | RolloutState::RolledBack(_)
        | RolloutState::Deleting { .. } => Pulls::OnlyResumed,
    };
    match (pulls, failure) {
        (Pulls::Allowed | Pulls::OnlyResumed, None) if is_unswept && !is_suspended => Some(PullPriority::Interrupted),
        (Pulls::Forbidden | Pulls::OnlyResumed, _) => None,
        (Pulls::Allowed, None) => Some(PullPriority::First),
        (Pulls::Allowed, Some(failure)) if failure.again_at <= facts.now || failure.retries < facts.run().retries => {
            Some(PullPriority::Again)
        }
        (Pulls::Allowed, Some(failure)) => {
            plan.wake_by(Some(failure.again_at));
            None
        }
    }
}

/// A sweep of each cluster that may need one. Nothing is written to a suspended cluster.
pub fn sweeps<'a>(facts: &RolloutFacts<'a>) -> impl Iterator<Item = PreCacheTask> + use<'a> {
    let unswept = &facts.pulls.unswept;
    let clusters = if unswept.is_empty() { &[] } else { facts.clusters };
    let due = clusters.iter().filter(|cluster| !cluster.spec.suspend && unswept.contains(cluster.name()));
    due.map(|cluster| PreCacheTask {
        cluster: cluster.name().to_owned(),
        task: PreCacheAction::Sweep,
        about: TaskSubject::default(),
    })
}
