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

    /// Whether fewer than `limit` are taken. A cluster that is busy with an older turn brings its own.
    pub fn has_room(&self, cluster: &str, limit: usize) -> bool {
        self.0.len() - usize::from(self.0.contains(cluster)) < limit
    }

    /// Gives a cluster a slot, if there is room.
    pub fn take(&mut self, cluster: &'a str, limit: usize) -> bool {
        let is_free = self.has_room(cluster, limit);
        self.0.extend(is_free.then_some(cluster));
        is_free
    }
}
