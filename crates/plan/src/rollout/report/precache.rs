//! Reads pre-caching's log back from the status after a restart, with the messages that the status showed, and keeps the log in
//! step with the run.

use std::collections::HashMap;

use tranche_api::{Reason, State};

use super::messages::clusters::{AGAIN, NOT_PULLED, PULLED};
use crate::{
    precache::tally,
    rollout::model::{
        bits,
        facts::RolloutFacts,
        precache_log::{PreCacheAction, PreCacheEvent, PreCacheLog, PreCacheTask, PullEntry, PullFailure, RETRY_WAITS},
        precache_record::{MAX_BITS, names_in, oldest_first, run_of},
    },
};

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
                (true, false) => (Some(PreCacheEvent::Done(said(State::Compliant).unwrap_or(PULLED.into()))), None),
                (true, true) => {
                    let mut groups = facts.status.failures.iter().filter(|it| it.reason == Reason::PreCacheFailed);
                    let only = groups.next().filter(|_| groups.next().is_none()).map(|group| group.message.clone());
                    let failure = said(State::Failed).and_then(|said| Some(said.split(AGAIN).next()?.to_owned()));
                    let message = failure.or(only).unwrap_or(NOT_PULLED.into());
                    (None, Some(PullFailure { message, again_at: facts.now, wait: RETRY_WAITS.0, retries: 0 }))
                }
            };
            self.entries.insert(name.to_owned(), PullEntry { holding: None, news, failure });
        }
    }

    /// Notes that a task has been taken up.
    pub fn began(&mut self, task: &PreCacheTask) {
        if task.task == PreCacheAction::Pull {
            self.unswept.insert(task.cluster.clone());
            if let Some(entry) = self.entry_of(task) {
                let images = if let Some(PreCacheEvent::Queued(images)) = entry.news { images } else { 0 };
                entry.news = Some(PreCacheEvent::Pulling(tally(0, images)));
            }
        }
    }
}
