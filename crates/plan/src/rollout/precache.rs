//! `preCache`: which clusters pull their images now, and which may not start until they have.

use std::collections::HashSet;

use tranche_api::{Action, Reason, State, StepStatus, Trouble, one_line};

use super::{
    Facts, Plan,
    pull_log::{self, About, Entry, Errand, News, Task},
    roster::{Place, Roster, Row},
    standing::{Standing, Wait},
};
use crate::{MESSAGE_BYTES, pull::tally};

/// Between a failure and the progress of the next try.
pub const AGAIN: &str = ". Trying again: ";

fn is_on(facts: &Facts) -> bool {
    facts.rollout.spec.pre_cache.is_some() && facts.current().is_some() && !facts.is_rolled_back()
}

fn entry<'a>(facts: &Facts<'a>, row: &Row) -> Option<&'a Entry> {
    facts.pulls.entry(row.cluster.name(), &row.holding.digest)
}

/// Says how far each cluster has got, and takes those that cannot pull out of the queue.
pub fn judge(facts: &Facts, roster: &mut Roster) {
    if !is_on(facts) {
        return;
    }
    for row in roster.rows.iter_mut().filter(|row| row.action == Action::Apply && row.place != Place::Unaffected) {
        let entry = entry(facts, row);
        let (state, message) = match (entry.and_then(|it| it.failure.as_ref()), entry.and_then(|it| it.news.as_ref())) {
            _ if row.cluster.spec.open_cluster_management.is_some() => {
                (State::Skipped, Some("nothing is pulled ahead through Open Cluster Management".into()))
            }
            (_, Some(News::Done(message))) => (State::Compliant, Some(message.clone())),
            (None, Some(News::Offline)) => (State::Skipped, Some("it did not answer".into())),
            _ if row.place != Place::Waiting => continue,
            (Some(failure), news) => {
                let message = one_line(&failure.message, MESSAGE_BYTES);
                row.refusal = Some(Trouble::lasting(Reason::PreCacheFailed, &message));
                row.place = Place::Refused;
                match news {
                    Some(News::Pulling(again)) => {
                        (State::Failed, Some(one_line(&format!("{message}{AGAIN}{again}"), 2 * MESSAGE_BYTES)))
                    }
                    _ => (State::Failed, Some(message)),
                }
            }
            (_, Some(News::Pulling(message))) => (State::InProgress, Some(one_line(message, MESSAGE_BYTES))),
            (_, Some(News::Queued(images))) => (State::NotApplied, Some(tally(0, *images))),
            _ if facts.pulls.unswept.contains(row.cluster.name()) => (State::InProgress, None),
            _ => (State::NotApplied, None),
        };
        row.pre_cache = Some(StepStatus { state, message });
    }
}

/// Whether a batch has started since the run began, or last succeeded.
pub fn has_begun(facts: &Facts, roster: &Roster) -> bool {
    let (finished, reported) = (facts.run().finished_batches, facts.same_run().and_then(|it| it.batch.as_ref()));
    reported.is_some_and(|batch| batch.current > finished)
        || roster.with(Place::Started).any(|row| row.batch > Some(finished))
}

/// Whether the first batch waits for images. After that, a cluster that lacks them holds up only its own turn.
pub fn holds_the_run(facts: &Facts, roster: &Roster) -> bool {
    is_on(facts) && roster.rows.iter().any(Row::awaits_images) && !has_begun(facts, roster)
}

/// Says what the operator is to be doing on each cluster.
pub fn assign(facts: &Facts, roster: &mut Roster, standing: &Standing, plan: &mut Plan) {
    let mut errands = Vec::new();
    // The clusters whose pods, if they have any, are not to be swept away.
    let mut spared = HashSet::new();
    if let Some(spec) = facts.rollout.spec.pre_cache.as_ref().filter(|_| is_on(facts)) {
        let about = |row: &Row| About(facts.pulls.run.clone().unwrap_or_default(), row.holding.digest.clone());
        let errand = |row: &Row, task| Errand { cluster: row.cluster.name().to_owned(), task, about: about(row) };
        let mut places = spec.max_concurrency.of(roster.rows.len()).unwrap_or(1).max(1);
        let mut queue = Vec::new();
        for (index, row) in roster.rows.iter().enumerate().filter(|(_, row)| !row.cluster.spec.suspend) {
            let Some(step) = row.pre_cache.as_ref() else { continue };
            let (name, entry) = (row.cluster.name(), entry(facts, row));
            let is_unswept = facts.pulls.unswept.contains(name);
            let task = match entry.and_then(|entry| entry.news.as_ref()) {
                Some(News::Offline) => Task::Look,
                _ if matches!(step.state, State::Compliant | State::Skipped) => continue,
                None => Task::Look,
                Some(News::Pulling(_)) => Task::Pull,
                Some(_) => {
                    let turn = admission(facts, standing, entry, is_unswept, plan);
                    queue.extend(turn.map(|turn| (turn, row.batch, index)));
                    continue;
                }
            };
            // The pods of an operator before this one go on pulling.
            if task == Task::Pull || (is_unswept && step.state == State::InProgress) {
                places = places.saturating_sub(1);
            }
            spared.insert(name);
            errands.push(errand(row, task));
        }
        if places > 0 && !queue.is_empty() {
            queue.sort_unstable();
            let stored = pull_log::stored_as_unswept(facts);
            for &(.., index) in queue.iter().take(places) {
                let row = &mut roster.rows[index];
                row.may_pull = true;
                spared.insert(row.cluster.name());
                // That it needs sweeping is on the hub before anything is put on it.
                if stored.contains(row.cluster.name()) {
                    errands.push(errand(row, Task::Pull));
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
    facts: &Facts,
    standing: &Standing,
    entry: Option<&Entry>,
    is_unswept: bool,
    plan: &mut Plan,
) -> Option<Admission> {
    let failure = entry.and_then(|entry| entry.failure.as_ref());
    let is_running = match standing {
        // It may bring the pull Secret, or the mirror.
        Standing::Waiting(Wait::Dependency { .. }) => return None,
        // An image with a typo in it is not asked of the registry by the whole fleet.
        Standing::Stopped(_) if failure.is_none() => return None,
        Standing::Stopped(_) => !facts.rollout.spec.suspend,
        Standing::PreCaching | Standing::Progressing | Standing::Waiting(_) => true,
        Standing::Succeeded | Standing::Holding => !facts.rollout.spec.suspend,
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
pub fn sweeps<'a>(facts: &Facts<'a>) -> impl Iterator<Item = Errand> + use<'a> {
    let unswept = &facts.pulls.unswept;
    let clusters = if unswept.is_empty() { &[] } else { facts.clusters };
    let due = clusters.iter().filter(|cluster| !cluster.spec.suspend && unswept.contains(cluster.name()));
    due.map(|cluster| Errand { cluster: cluster.name().to_owned(), task: Task::Sweep, about: About::default() })
}
