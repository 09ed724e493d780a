//! The tasks that pre-caching runs on the members, what those tasks report, and the latest report of each cluster. The
//! operator runs the tasks in the background, and hands the log to each pass.

use std::collections::{BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};

/// A cluster that has failed is tried again after the first, and then ever less often, down to the second.
pub const RETRY_WAITS: (SignedDuration, SignedDuration) = (SignedDuration::from_secs(5), SignedDuration::from_mins(10));

/// Something that the operator is to be doing on one cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreCacheTask {
    /// The FleetCluster's name.
    pub cluster: String,
    /// What to do.
    pub task: PreCacheAction,
    /// What it is about. If that changes, it is another task.
    pub about: TaskSubject,
}

/// The run that a task is for, and a digest of what the revision gives its cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskSubject(pub(crate) String, pub(crate) String);

/// The kinds of task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreCacheAction {
    /// Count its images, and wait until it answers. This writes nothing.
    Look,
    /// Pull them, and then sweep.
    Pull,
    /// Remove whatever pods and Secrets a pull has left on it.
    Sweep,
}

/// What a task reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PreCacheEvent {
    /// It answers, and has this many images to pull.
    Queued(usize),
    /// It does not answer.
    Offline,
    /// It has got this far.
    Pulling(String),
    /// It has every image.
    Done(String),
    /// It cannot pull one.
    Failed(String),
    /// Nothing of a pull is left on it.
    Swept,
}

/// The latest news of each cluster.
#[derive(Clone, Debug, Default)]
pub struct PreCacheLog {
    /// What the entries are about; `None` until the status has been read.
    pub(crate) run: Option<String>,
    pub(crate) entries: HashMap<String, PullEntry>,
    /// The clusters that may have a pull's pods or Secrets on them, from whichever run.
    pub(crate) unswept: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PullEntry {
    /// A digest of what the revision gave the cluster; `None` if the entry is from the status.
    pub(crate) holding: Option<String>,
    pub news: Option<PreCacheEvent>,
    /// It stands until a later pull succeeds.
    pub failure: Option<PullFailure>,
}

#[derive(Clone, Debug)]
pub(crate) struct PullFailure {
    pub message: String,
    pub again_at: Timestamp,
    pub(crate) wait: SignedDuration,
    /// How many times the run had been retried.
    pub retries: u32,
}

impl PreCacheLog {
    /// Notes that a task has been dropped, whether or not it had ended.
    pub fn dropped(&mut self, task: &PreCacheTask) {
        if let Some(entry) = self.entries.get_mut(&task.cluster) {
            entry.news.take_if(|news| matches!(news, PreCacheEvent::Pulling(_)));
        }
    }

    /// Takes in what a task has reported, at a time when the run had been retried so often.
    pub fn hear(&mut self, task: &PreCacheTask, news: PreCacheEvent, now: Timestamp, retries: u32) {
        if news == PreCacheEvent::Swept {
            self.unswept.remove(&task.cluster);
            return;
        }
        let Some(entry) = self.entry_of(task) else { return };
        match &news {
            PreCacheEvent::Done(_) => entry.failure = None,
            PreCacheEvent::Failed(message) => {
                let wait = entry.failure.as_ref().map_or(RETRY_WAITS.0, |last| (last.wait * 2).min(RETRY_WAITS.1));
                let again_at = now.checked_add(wait).unwrap_or(Timestamp::MAX);
                entry.failure = Some(PullFailure { message: message.clone(), again_at, wait, retries });
            }
            PreCacheEvent::Queued(_) | PreCacheEvent::Offline | PreCacheEvent::Pulling(_) | PreCacheEvent::Swept => {}
        }
        entry.news = Some(news);
    }

    pub(crate) fn entry_of(
        &mut self,
        PreCacheTask { cluster, about: TaskSubject(run, holding), .. }: &PreCacheTask,
    ) -> Option<&mut PullEntry> {
        self.run.as_ref().filter(|known| *known == run)?;
        let entry = self.entries.entry(cluster.clone()).or_default();
        if entry.holding.as_ref().is_some_and(|known| known != holding) {
            *entry = PullEntry::default();
        }
        entry.holding = Some(holding.clone());
        Some(entry)
    }

    /// What is known of a cluster to which the revision gives this.
    pub(crate) fn entry(&self, cluster: &str, holding: &str) -> Option<&PullEntry> {
        self.entries.get(cluster).filter(|entry| entry.holding.as_ref().is_none_or(|known| known == holding))
    }
}
