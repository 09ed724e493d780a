//! Says how each member can be reached at present. The cluster controller writes it, and the other controllers wait on it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tranche_api::{Failure, ServiceAccountRef};
use tranche_delivery::Session;

use crate::{hub::client::Hub, runtime::key::Key};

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

    /// The member as a rollout's `serviceAccount` sees it, once it is known whether it answers. It is for background
    /// work, outside the cluster's turn.
    pub async fn reach(&self, hub: &Hub, rollout: &Key, cluster: &str) -> Reach {
        let mut reach = self.get(&rollout.sibling(cluster)).reach.subscribe();
        let known = reach.wait_for(|reach| !matches!(reach, Reach::Connecting)).await.map(|reach| reach.clone());
        let known = known.unwrap_or_default();
        match hub.rollouts.peek(rollout) {
            Some(rollout) => known.acting_as(rollout.spec.service_account.as_ref()).await,
            None => Reach::Connecting,
        }
    }

    /// Drops a cluster's session, and tells whoever holds its link to ask again.
    pub fn close(&self, cluster: &Key) {
        if let Some(link) = self.0.lock().remove(cluster) {
            link.reach.send_replace(Reach::Connecting);
        }
    }
}

/// A member that takes longer than this is offline, as far as its turn is concerned.
pub const FIRST_DEADLINE: Duration = Duration::from_secs(5);

/// A ManagedCluster that is available, and that the fleet may use.
#[derive(Clone, PartialEq)]
pub struct Agent(pub Arc<str>);
