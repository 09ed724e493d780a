//! Counts the clusters that are being changed at once, against `maxConcurrency`. A cluster that is busy with an older
//! revision's turn takes a slot too.

use std::collections::HashSet;

use tranche_api::State;

use crate::rollout::model::facts::RolloutFacts;

/// The clusters that hold a slot, on whichever revision, selected or not.
pub struct Slots<'a>(pub HashSet<&'a str>);

impl<'a> Slots<'a> {
    pub fn new(facts: &RolloutFacts<'a>) -> Self {
        let in_progress = facts.targets.iter().filter(|target| target.state() == State::InProgress);
        Self(in_progress.map(|target| &*target.spec.cluster).collect())
    }

    /// Gives a cluster a slot, if fewer than `limit` are taken. One that is busy with an older turn brings its own.
    pub fn take(&mut self, cluster: &'a str, limit: usize) -> bool {
        let is_free = self.0.len() - usize::from(self.0.contains(cluster)) < limit;
        self.0.extend(is_free.then_some(cluster));
        is_free
    }
}
