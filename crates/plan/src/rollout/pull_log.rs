//! What the operator has heard of each cluster's images, and the part of that which outlives it in the status.

use std::collections::{BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{ClusterGroupRollout, FleetCluster, PreCacheRecord, Reason, State, digest};

use super::{RolloutFacts, bits, precache::AGAIN};

/// Beyond this many clusters, the bits would crowd the failures out of a status.
const MAX_BITS: usize = 12_000;
/// A cluster that has failed is tried again after the first, and then ever less often, down to the second.
const RETRY_WAITS: (SignedDuration, SignedDuration) = (SignedDuration::from_secs(5), SignedDuration::from_mins(10));

/// Something that the operator is to be doing on one cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreCacheTask {
    /// The FleetCluster's name.
    pub cluster: String,
    /// What to do.
    pub task: PreCacheAction,
    /// What it is about. If that changes, it is another errand.
    pub about: TaskSubject,
}

/// The run that an errand is for, and a digest of what the revision gives its cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskSubject(pub(super) String, pub(super) String);

/// The kinds of errand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreCacheAction {
    /// Count its images, and wait until it answers. This writes nothing.
    Look,
    /// Pull them, and then sweep.
    Pull,
    /// Remove whatever pods and Secrets a pull has left on it.
    Sweep,
}

/// What an errand reports.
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
    pub(super) run: Option<String>,
    entries: HashMap<String, PullEntry>,
    /// The clusters that may have a pull's pods or Secrets on them, from whichever run.
    pub(super) unswept: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct PullEntry {
    /// A digest of what the revision gave the cluster; `None` if the entry is from the status.
    holding: Option<String>,
    pub news: Option<PreCacheEvent>,
    /// It stands until a later pull succeeds.
    pub failure: Option<PullFailure>,
}

#[derive(Clone, Debug)]
pub(super) struct PullFailure {
    pub message: String,
    pub again_at: Timestamp,
    wait: SignedDuration,
    /// How many times the run had been retried.
    pub retries: u32,
}

/// What a run's pulls depend on. Another pace or timeout leaves them as they are.
fn run_of(rollout: &ClusterGroupRollout, revision: u64) -> String {
    let asked = |it: &tranche_api::PreCache| {
        digest(&(revision, &it.images, &it.additional_images, &it.namespace, &it.pull_secrets))
    };
    rollout.spec.pre_cache.as_ref().map(asked).unwrap_or_default()
}

/// The fleet's names, oldest first, so that a cluster which joins moves no other's bit.
fn oldest_first<'a>(facts: &RolloutFacts<'a>) -> Vec<&'a str> {
    let age = |it: &'a FleetCluster| (it.metadata.creation_timestamp.as_ref().map(|time| time.0), it.name());
    let mut clusters: Vec<_> = facts.clusters.iter().map(|cluster| age(cluster)).collect();
    clusters.sort_unstable();
    clusters.into_iter().map(|(_, name)| name).collect()
}

/// The names that a record's bits stand for, unless one of those clusters has since gone.
fn names_in<'a, 'b>(record: &PreCacheRecord, fleet: &'b [&'a str]) -> Option<&'b [&'a str]> {
    fleet.get(..record.clusters as usize).filter(|names| digest(names) == record.names)
}

impl PreCacheLog {
    /// Keeps up with the run: it reads the status at first, and later forgets what was about another.
    pub fn follow(&mut self, facts: &RolloutFacts) {
        let run = run_of(facts.rollout, facts.newest.as_ref().map_or(0, |newest| newest.head.number));
        match &self.run {
            None => self.read(facts, &run),
            Some(known) if *known != run => self.entries.clear(),
            Some(_) => {}
        }
        self.run = Some(run);
        if !self.unswept.is_empty() {
            let kept = facts.clusters.iter().filter_map(|cluster| self.unswept.take(cluster.name()));
            self.unswept = kept.collect();
        }
    }

    fn read(&mut self, facts: &RolloutFacts, run: &str) {
        let Some(record) = &facts.status.pre_cached else { return };
        let fleet = oldest_first(facts);
        let names = names_in(record, &fleet).unwrap_or_default();
        // A sweep of a cluster that needs none only reads.
        let is_unknown = |index| if names.is_empty() { !record.unswept.is_empty() } else { index >= MAX_BITS };
        let unswept =
            fleet.iter().enumerate().filter(|&(index, _)| is_unknown(index) || bits::is_set(&record.unswept, index));
        self.unswept = unswept.map(|(_, name)| (*name).to_owned()).collect();

        let listed: HashMap<_, _> = facts.status.clusters.iter().map(|it| (&*it.name, it)).collect();
        for (index, &name) in names.iter().enumerate().filter(|_| record.of == run) {
            let step = listed.get(name).and_then(|cluster| cluster.pre_cache.as_ref());
            let said = |state| step.filter(|step| step.state == state).and_then(|step| step.message.clone());
            let (news, failure) = match (bits::is_set(&record.ended, index), bits::is_set(&record.lacking, index)) {
                (false, false) => continue,
                (false, true) => (Some(PreCacheEvent::Offline), None),
                (true, false) => {
                    (Some(PreCacheEvent::Done(said(State::Compliant).unwrap_or("it has its images".into()))), None)
                }
                (true, true) => {
                    let mut groups = facts.status.failures.iter().filter(|it| it.reason == Reason::PreCacheFailed);
                    let only = groups.next().filter(|_| groups.next().is_none()).map(|group| group.message.clone());
                    let failure = said(State::Failed).and_then(|said| Some(said.split(AGAIN).next()?.to_owned()));
                    let message = failure.or(only).unwrap_or("it cannot pull an image".into());
                    (None, Some(PullFailure { message, again_at: facts.now, wait: RETRY_WAITS.0, retries: 0 }))
                }
            };
            self.entries.insert(name.to_owned(), PullEntry { holding: None, news, failure });
        }
    }

    /// Notes that an errand has been taken up.
    pub fn began(&mut self, errand: &PreCacheTask) {
        if errand.task == PreCacheAction::Pull {
            self.unswept.insert(errand.cluster.clone());
            if let Some(entry) = self.entry_of(errand) {
                let images = if let Some(PreCacheEvent::Queued(images)) = entry.news { images } else { 0 };
                entry.news = Some(PreCacheEvent::Pulling(crate::precache::tally(0, images)));
            }
        }
    }

    /// Notes that an errand has been dropped, whether or not it had ended.
    pub fn dropped(&mut self, errand: &PreCacheTask) {
        if let Some(entry) = self.entries.get_mut(&errand.cluster) {
            entry.news.take_if(|news| matches!(news, PreCacheEvent::Pulling(_)));
        }
    }

    /// Takes in what an errand has reported, at a time when the run had been retried so often.
    pub fn hear(&mut self, errand: &PreCacheTask, news: PreCacheEvent, now: Timestamp, retries: u32) {
        if news == PreCacheEvent::Swept {
            self.unswept.remove(&errand.cluster);
            return;
        }
        let Some(entry) = self.entry_of(errand) else { return };
        match &news {
            PreCacheEvent::Done(_) => entry.failure = None,
            PreCacheEvent::Failed(message) => {
                let wait = entry.failure.as_ref().map_or(RETRY_WAITS.0, |last| (last.wait * 2).min(RETRY_WAITS.1));
                let again_at = now.checked_add(wait).unwrap_or(Timestamp::MAX);
                entry.failure = Some(PullFailure { message: message.clone(), again_at, wait, retries });
            }
            _ => {}
        }
        entry.news = Some(news);
    }

    fn entry_of(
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
    pub(super) fn entry(&self, cluster: &str, holding: &str) -> Option<&PullEntry> {
        self.entries.get(cluster).filter(|entry| entry.holding.as_ref().is_none_or(|known| known == holding))
    }
}

/// The log as a status keeps it. The `admitted` clusters are about to be written to.
pub fn record<'a>(facts: &RolloutFacts, admitted: impl Iterator<Item = &'a str>) -> Option<PreCacheRecord> {
    let log = facts.pulls;
    if log.entries.is_empty() && log.unswept.is_empty() {
        return None;
    }
    let (mut names, admitted): (_, BTreeSet<_>) = (oldest_first(facts), admitted.collect());
    names.truncate(MAX_BITS);
    let failed_or = |is: fn(&PreCacheEvent) -> bool| {
        let is_set = |entry: &PullEntry| entry.failure.is_some() || entry.news.as_ref().is_some_and(is);
        bits::encode(names.iter().map(|name| log.entries.get(*name).is_some_and(is_set)))
    };
    Some(PreCacheRecord {
        of: log.run.clone().unwrap_or_default(),
        clusters: names.len() as u32,
        names: digest(&names),
        ended: failed_or(|news| matches!(news, PreCacheEvent::Done(_))),
        lacking: failed_or(|news| *news == PreCacheEvent::Offline),
        unswept: bits::encode(names.iter().map(|name| log.unswept.contains(*name) || admitted.contains(name))),
    })
}

/// The clusters that an operator would sweep if it started now, going by the status that is on the hub.
pub fn stored_as_unswept<'a>(facts: &RolloutFacts<'a>) -> BTreeSet<&'a str> {
    let Some(record) = facts.rollout.status.as_ref().and_then(|status| status.pre_cached.as_ref()) else {
        return BTreeSet::new();
    };
    let fleet = oldest_first(facts);
    let is_read = names_in(record, &fleet).is_some();
    let is_stored = |index| is_read && (index >= MAX_BITS || bits::is_set(&record.unswept, index));
    fleet.iter().enumerate().filter(|&(index, _)| is_stored(index)).map(|(_, name)| *name).collect()
}
