//! `preCache`: which clusters pull their images now, and which may not start until they have.

use std::collections::HashSet;

use tranche_api::{Action, Failure, Reason, State, StepStatus, one_line};

use super::{
    RolloutFacts, RolloutPlan,
    pull_log::{self, PreCacheAction, PreCacheEvent, PreCacheTask, PullEntry, TaskSubject},
    standing::{Blocker, RolloutState},
    table::{ClusterRow, ClusterTable, RowPhase},
};
use crate::{MESSAGE_BYTES, precache::tally};

/// Between a failure and the progress of the next try.
pub const AGAIN: &str = ". Trying again: ";

fn is_on(facts: &RolloutFacts) -> bool {
    facts.rollout.spec.pre_cache.is_some() && facts.current().is_some() && !facts.is_rolled_back()
}

fn entry<'a>(facts: &RolloutFacts<'a>, row: &ClusterRow) -> Option<&'a PullEntry> {
    facts.pulls.entry(row.cluster.name(), &row.holding.digest)
}

/// Says how far each cluster has got, and takes those that cannot pull out of the queue.
pub fn judge(facts: &RolloutFacts, table: &mut ClusterTable) {
    if !is_on(facts) {
        return;
    }
    for row in table.rows.iter_mut().filter(|row| row.action == Action::Apply && row.place != RowPhase::Unaffected) {
        let entry = entry(facts, row);
        let (state, message) = match (entry.and_then(|it| it.failure.as_ref()), entry.and_then(|it| it.news.as_ref())) {
            _ if row.cluster.spec.open_cluster_management.is_some() => {
                (State::Skipped, Some("nothing is pulled ahead through Open Cluster Management".into()))
            }
            (_, Some(PreCacheEvent::Done(message))) => (State::Compliant, Some(message.clone())),
            (None, Some(PreCacheEvent::Offline)) => (State::Skipped, Some("it did not answer".into())),
            _ if row.place != RowPhase::Waiting => continue,
            (Some(failure), news) => {
                let message = one_line(&failure.message, MESSAGE_BYTES);
                row.refusal = Some(Failure::permanent(Reason::PreCacheFailed, &message));
                row.place = RowPhase::Refused;
                match news {
                    Some(PreCacheEvent::Pulling(again)) => {
                        (State::Failed, Some(one_line(&format!("{message}{AGAIN}{again}"), 2 * MESSAGE_BYTES)))
                    }
                    _ => (State::Failed, Some(message)),
                }
            }
            (_, Some(PreCacheEvent::Pulling(message))) => (State::InProgress, Some(one_line(message, MESSAGE_BYTES))),
            (_, Some(PreCacheEvent::Queued(images))) => (State::NotApplied, Some(tally(0, *images))),
            _ if facts.pulls.unswept.contains(row.cluster.name()) => (State::InProgress, None),
            _ => (State::NotApplied, None),
        };
        row.pre_cache = Some(StepStatus { state, message });
    }
}

/// Whether a batch has started since the run began, or last succeeded.
pub fn has_begun(facts: &RolloutFacts, table: &ClusterTable) -> bool {
    let (finished, reported) = (facts.run().finished_batches, facts.same_run().and_then(|it| it.batch.as_ref()));
    reported.is_some_and(|batch| batch.current > finished)
        || table.with(RowPhase::Started).any(|row| row.batch > Some(finished))
}

/// Whether the first batch waits for images. After that, a cluster that lacks them holds up only its own turn.
pub fn holds_the_run(facts: &RolloutFacts, table: &ClusterTable) -> bool {
    is_on(facts) && table.rows.iter().any(ClusterRow::awaits_images) && !has_begun(facts, table)
}

/// Says what the operator is to be doing on each cluster.
pub fn assign(facts: &RolloutFacts, table: &mut ClusterTable, standing: &RolloutState, plan: &mut RolloutPlan) {
    let mut errands = Vec::new();
    // The clusters whose pods, if they have any, are not to be swept away.
    let mut spared = HashSet::new();
    if let Some(spec) = facts.rollout.spec.pre_cache.as_ref().filter(|_| is_on(facts)) {
        let about =
            |row: &ClusterRow| TaskSubject(facts.pulls.run.clone().unwrap_or_default(), row.holding.digest.clone());
        let errand =
            |row: &ClusterRow, task| PreCacheTask { cluster: row.cluster.name().to_owned(), task, about: about(row) };
        let mut places = spec.max_concurrency.of(table.rows.len()).unwrap_or(1).max(1);
        let mut queue = Vec::new();
        for (index, row) in table.rows.iter().enumerate().filter(|(_, row)| !row.cluster.spec.suspend) {
            let Some(step) = row.pre_cache.as_ref() else { continue };
            let (name, entry) = (row.cluster.name(), entry(facts, row));
            let is_unswept = facts.pulls.unswept.contains(name);
            let task = match entry.and_then(|entry| entry.news.as_ref()) {
                Some(PreCacheEvent::Offline) => PreCacheAction::Look,
                _ if matches!(step.state, State::Compliant | State::Skipped) => continue,
                None => PreCacheAction::Look,
                Some(PreCacheEvent::Pulling(_)) => PreCacheAction::Pull,
                Some(_) => {
                    let turn = admission(facts, standing, entry, is_unswept, plan);
                    queue.extend(turn.map(|turn| (turn, row.batch, index)));
                    continue;
                }
            };
            // The pods of an operator before this one go on pulling.
            if task == PreCacheAction::Pull || (is_unswept && step.state == State::InProgress) {
                places = places.saturating_sub(1);
            }
            spared.insert(name);
            errands.push(errand(row, task));
        }
        if places > 0 && !queue.is_empty() {
            queue.sort_unstable();
            let stored = pull_log::stored_as_unswept(facts);
            for &(.., index) in queue.iter().take(places) {
                let row = &mut table.rows[index];
                row.may_pull = true;
                spared.insert(row.cluster.name());
                // That it needs sweeping is on the hub before anything is put on it.
                if stored.contains(row.cluster.name()) {
                    errands.push(errand(row, PreCacheAction::Pull));
                    let queued = row.pre_cache.iter_mut().filter(|step| step.state == State::NotApplied);
                    queued.for_each(|step| step.state = State::InProgress);
                }
            }
        }
    }
    errands.extend(sweeps(facts).filter(|errand| !spared.contains(&*errand.cluster)));
    plan.errands = Some(errands);
}

/// The order in which clusters get a place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Admission {
    Interrupted,
    First,
    Again,
}

/// On what ground a cluster may begin to pull now, if on any.
fn admission(
    facts: &RolloutFacts,
    standing: &RolloutState,
    entry: Option<&PullEntry>,
    is_unswept: bool,
    plan: &mut RolloutPlan,
) -> Option<Admission> {
    let failure = entry.and_then(|entry| entry.failure.as_ref());
    let is_running = match standing {
        // It may bring the pull Secret, or the mirror.
        RolloutState::Waiting(Blocker::Dependency { .. }) => return None,
        // An image with a typo in it is not asked of the registry by the whole fleet.
        RolloutState::Stopped(_) if failure.is_none() => return None,
        RolloutState::Stopped(_) => !facts.rollout.spec.suspend,
        RolloutState::PreCaching | RolloutState::Progressing | RolloutState::Waiting(_) => true,
        RolloutState::Succeeded | RolloutState::Holding => !facts.rollout.spec.suspend,
        _ => false,
    };
    match failure {
        None if is_unswept && !facts.rollout.spec.suspend => Some(Admission::Interrupted),
        _ if !is_running => None,
        None => Some(Admission::First),
        Some(failure) if failure.again_at <= facts.now || failure.retries < facts.run().retries => {
            Some(Admission::Again)
        }
        Some(failure) => {
            plan.wake_by(Some(failure.again_at));
            None
        }
    }
}

/// A sweep of each cluster that may need one. Nothing is written to a suspended one.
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
