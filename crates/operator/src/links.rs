//! Where the cluster loop leaves each member's session for the target loops.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tranche_api::{Failure, ServiceAccountRef};
use tranche_delivery::Session;

use crate::{ocm::Agent, store::Key};

#[derive(Clone, Default)]
pub enum Reach {
    /// It is not known yet, or not any more, whether the member answers.
    #[default]
    Connecting,
    Up(Arc<Session>),
    /// The hub has no session with it, and writes ManifestWorks for its agent.
    Relayed(Agent),
    Down(Failure),
}

impl Reach {
    /// The same, for a rollout with this `serviceAccount`.
    pub async fn acting_as(self, account: Option<&ServiceAccountRef>) -> Self {
        match (self, account) {
            (Self::Up(session), Some(account)) => session.acting_as(account).await.map_or_else(Self::Down, Self::Up),
            (reach, _) => reach,
        }
    }
}

#[derive(Default)]
pub struct MemberLink {
    pub reach: watch::Sender<Reach>,
    /// Asks for another try at once: the member's turn has come.
    pub retry: Notify,
}

#[derive(Default)]
pub struct MemberRegistry(Mutex<HashMap<Key, Arc<MemberLink>>>);

impl MemberRegistry {
    pub fn get(&self, cluster: &Key) -> Arc<MemberLink> {
        self.0.lock().entry(cluster.clone()).or_default().clone()
    }

    /// Drops a cluster's session, and tells whoever holds its link to ask again.
    pub fn close(&self, cluster: &Key) {
        if let Some(link) = self.0.lock().remove(cluster) {
            link.reach.send_replace(Reach::Connecting);
        }
    }
}
