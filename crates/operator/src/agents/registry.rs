//! The agents that are connected now, and the fleets' certificate authorities.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::Uri;
use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::Instant;
use tranche_api::AgentInvitation;
use tranche_delivery::Tunnel;

use super::authority::Authority;
use crate::{
    hub::client::Hub,
    runtime::{key::Key, wake::Waker},
};

/// Enough for every refused agent of a large fleet to show within a minute or two.
const MAX_REFUSALS_A_SECOND: u32 = 20;

/// Where and how the operator accepts agents.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AgentService {
    /// Where it listens while it leads.
    pub addr: SocketAddr,
    /// The address that agents dial.
    pub url: Uri,
    /// The image that `tranche join --agent` gives agents.
    pub image: Option<String>,
    /// How long an agent's certificate is good for.
    pub certificate_lifetime: Duration,
}

impl AgentService {
    /// With certificates that last a year.
    pub fn new(addr: SocketAddr, url: Uri) -> Self {
        Self { addr, url, image: None, certificate_lifetime: Duration::from_secs(365 * 24 * 3600) }
    }
}

/// An agent that has been admitted.
#[derive(Clone)]
pub struct ConnectedAgent {
    pub tunnel: Tunnel,
    pub version: String,
    pub since: Timestamp,
    pub greeted_at: Instant,
    pub certificate_expires: Timestamp,
    /// Wakes the task that holds the connection.
    pub waker: Waker,
}

/// With the UID of the Secret that it was read from.
type KnownAuthority = (Option<String>, Arc<Authority>);

pub struct Agents {
    /// `None` if the operator accepts no agents.
    pub service: Option<AgentService>,
    /// Since when it has accepted them.
    pub listening_since: OnceLock<Instant>,
    authorities: tokio::sync::Mutex<HashMap<String, KnownAuthority>>,
    connected: Mutex<HashMap<Key, ConnectedAgent>>,
    /// Each cluster's controller.
    followers: Mutex<HashMap<Key, Waker>>,
    /// When the present second began, and how many refusals it has had.
    refusals: Mutex<(Instant, u32)>,
}

impl Agents {
    pub fn new(service: Option<AgentService>) -> Self {
        let (authorities, connected, followers) = Default::default();
        Self {
            service,
            listening_since: OnceLock::new(),
            authorities,
            connected,
            followers,
            refusals: Mutex::new((Instant::now(), 0)),
        }
    }

    /// The cluster's agent. `waker` is woken when that connects, leaves or is given a certificate.
    pub fn get(&self, cluster: &Key, waker: &Waker) -> Option<ConnectedAgent> {
        self.followers.lock().insert(cluster.clone(), waker.clone());
        self.peek(cluster)
    }

    pub fn peek(&self, cluster: &Key) -> Option<ConnectedAgent> {
        self.connected.lock().get(cluster).cloned()
    }

    /// Anyone can cause a refusal, so the log takes only some each second.
    pub(super) fn log_refusal(&self, fleet: &str, cluster: Option<&str>, why: &dyn std::fmt::Display) {
        let mut refusals = self.refusals.lock();
        *refusals = if refusals.0.elapsed().as_secs() > 0 { (Instant::now(), 1) } else { (refusals.0, refusals.1 + 1) };
        if refusals.1 <= MAX_REFUSALS_A_SECOND {
            tracing::warn!(fleet, cluster, "an agent is refused: {why}");
        }
    }

    pub fn unfollow(&self, cluster: &Key) {
        self.followers.lock().remove(cluster);
    }

    /// The newest connection wins, since the one before it may have died silently.
    pub(super) fn attach(&self, cluster: &Key, agent: ConnectedAgent) {
        let before = self.connected.lock().insert(cluster.clone(), agent);
        before.inspect(|before| before.waker.notify_one());
        self.tell(cluster);
    }

    /// Changes what is known of this connection, or with `None` forgets it, unless another has replaced it.
    pub(super) fn update(&self, cluster: &Key, tunnel: &Tunnel, agent: Option<ConnectedAgent>) {
        let mut connected = self.connected.lock();
        if connected.get(cluster).is_some_and(|known| known.tunnel == *tunnel) {
            connected.remove(cluster);
            connected.extend(agent.map(|agent| (cluster.clone(), agent)));
            self.tell(cluster);
        }
    }

    fn tell(&self, cluster: &Key) {
        self.followers.lock().get(cluster).inspect(|waker| waker.notify_one());
    }

    /// The fleet's authority. Only a FleetCluster that awaits an agent `may_create` one, and never a connection.
    pub(super) async fn authority(
        &self,
        hub: &Hub,
        fleet: &str,
        may_create: bool,
    ) -> Result<Option<Arc<Authority>>, String> {
        let uid = hub.secrets.peek(&Authority::key(fleet)).and_then(|secret| secret.uid());
        let Some(service) = self.service.as_ref().filter(|_| uid.is_some() || may_create) else { return Ok(None) };
        let mut known = self.authorities.lock().await;
        if let Some((_, authority)) = known.get(fleet).filter(|(read_from, _)| uid.is_some() && *read_from == uid) {
            return Ok(Some(authority.clone()));
        }
        let host = service.url.host().unwrap_or_default().trim_matches(['[', ']']);
        let authority = Authority::load(hub, fleet, host, may_create).await?.map(Arc::new);
        known.extend(authority.clone().map(|authority| (fleet.to_owned(), (uid, authority))));
        Ok(authority)
    }

    /// What an agent of this fleet needs to find the hub.
    pub async fn invitation(&self, hub: &Hub, fleet: &str) -> Result<Option<AgentInvitation>, String> {
        let found = self.service.as_ref().zip(self.authority(hub, fleet, true).await?);
        Ok(found.map(|(service, authority)| AgentInvitation {
            url: service.url.to_string().trim_end_matches('/').into(),
            authority: authority.pem.clone(),
            image: service.image.clone(),
        }))
    }
}
