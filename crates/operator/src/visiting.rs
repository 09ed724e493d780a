//! The session with which a rollout's background work reaches a member, outside its turn.

use crate::{hub::Hub, links::Reach, store::Key};

impl Hub {
    /// The member as the rollout's `serviceAccount` sees it, once it is known whether it answers.
    pub async fn visit(&self, rollout: &Key, cluster: &str) -> Reach {
        let mut reach = self.links.get(&rollout.sibling(cluster)).reach.subscribe();
        let known = reach.wait_for(|reach| !matches!(reach, Reach::Connecting)).await.map(|reach| reach.clone());
        let known = known.unwrap_or_default();
        match self.rollouts.peek(rollout) {
            Some(rollout) => known.acting_as(rollout.spec.service_account.as_ref()).await,
            None => Reach::Connecting,
        }
    }
}
