//! One connection to a member, for as long as it answers. All of the member's rollouts share it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use http::{HeaderValue, Method};
use kube::Config;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::{Instant, sleep, timeout, timeout_at},
};
use tranche_api::{Failure, ObjectId, Reason, ServiceAccountRef};

use crate::{
    cache::watches::Watches,
    error::{
        network::{not_kubernetes, silent, unreachable},
        refusal::Subject,
    },
    object::{inspectors::Inspectors, live::Judge},
    rest::{
        discovery::Discovery,
        endpoint::Endpoint,
        request::Reply,
        resource::{Resource, escape},
        rest_client::RestClient,
        subscription::Subscription,
        traffic::LONGEST_STALL,
    },
    transport::{requests::Peer, tunnel::Tunnel},
};

/// A watch cannot tell a quiet member from a silent one, so one that has said nothing for this long is asked whether
/// it is live. With [`PROBE_DEADLINE`] and one try at reconnecting, silence shows within a minute.
const PROBE_INTERVAL: Duration = Duration::from_secs(35);
/// Every member is asked for its version this often, since a watch outlives the credentials that opened it.
const LONGEST_UNPROBED: Duration = Duration::from_secs(120);
const PROBE_DEADLINE: Duration = Duration::from_secs(10);
/// The writes that a member's rollouts may have in flight between them, beyond one each. With 80 watches, they fit in the
/// 100 streams that an API server allows a connection.
const EXTRA_WRITES: usize = 19;
/// A write counts as one more for each of these bytes, so that large objects do not compete for a thin link.
const BYTES_A_WRITE: usize = 16 << 10;

/// A member that has answered.
pub struct Session {
    pub(crate) rest: RestClient,
    pub(crate) judge: Judge,
    pub(crate) discovery: Discovery,
    pub(crate) watches: Watches,
    pub(crate) inspectors: Arc<Inspectors>,
    /// The objects that are being written now.
    pub(crate) writing: Arc<Mutex<HashSet<ObjectId>>>,
    extra_writes: Arc<Semaphore>,
    version: String,
    /// Why it has been given up on.
    given_up: watch::Sender<Option<Failure>>,
    /// The sessions that impersonate someone with these credentials, by user name.
    impersonations: Mutex<HashMap<String, Weak<Session>>>,
}

impl Session {
    /// Connects, if the member answers within `deadline`.
    pub async fn connect(config: Config, judge: Judge, deadline: Duration) -> Result<Self, Failure> {
        let endpoint = Endpoint::new(Peer::Member, config).map_err(|error| {
            Failure::permanent(Reason::Unreachable, format!("the kubeconfig cannot be used: {error}"))
        })?;
        Self::connect_to(&endpoint, judge, deadline).await
    }

    /// The same, for a member that may be connected to again. `deadline` begins once there is a credential. Every
    /// failure is transient.
    pub async fn connect_to(endpoint: &Endpoint, judge: Judge, deadline: Duration) -> Result<Self, Failure> {
        endpoint.credential().await.map_err(|error| unreachable(&error))?;
        let rest = RestClient::new(endpoint);
        let version = version(&rest, deadline).await.map_err(|(_, failure)| failure)?;
        Ok(Self {
            rest,
            judge,
            discovery: Discovery::default(),
            watches: Watches::default(),
            inspectors: Arc::default(),
            writing: Arc::default(),
            extra_writes: Arc::new(Semaphore::new(EXTRA_WRITES)),
            impersonations: Mutex::default(),
            version,
            given_up: watch::Sender::new(None),
        })
    }

    /// A session that reads and writes as this ServiceAccount, and so shares no watch with this one.
    pub async fn acting_as(&self, account: &ServiceAccountRef) -> Result<Arc<Self>, Failure> {
        let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
        if let Some(session) = self.impersonations.lock().get(&user).and_then(Weak::upgrade) {
            return Ok(session);
        }
        // That is how the kubeconfig's author has narrowed it, and another name would be a way out.
        if self.rest.endpoint.impersonates() || self.rest.impersonated.is_some() {
            let message = "the kubeconfig impersonates someone already, so the rollout cannot have a serviceAccount";
            return Err(Failure::permanent(Reason::Forbidden, message));
        }
        let impersonated = HeaderValue::try_from(&user).map_err(|_| {
            Failure::permanent(
                Reason::Forbidden,
                "the rollout's serviceAccount has a line break or a control character",
            )
        })?;
        let session = Arc::new(Self {
            rest: self.rest.acting_as(impersonated),
            judge: self.judge,
            discovery: Discovery::default(),
            watches: Watches::default(),
            inspectors: Arc::default(),
            writing: self.writing.clone(),
            extra_writes: self.extra_writes.clone(),
            version: self.version.clone(),
            given_up: self.given_up.clone(),
            impersonations: Mutex::default(),
        });
        let mut known = self.impersonations.lock();
        known.retain(|_, session| session.strong_count() > 0);
        Ok(known.entry(user).or_insert(Arc::downgrade(&session)).upgrade().unwrap_or(session))
    }

    /// The member's Kubernetes version.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The connection from the member's agent, if it is reached through one.
    pub fn tunnel(&self) -> Option<&Tunnel> {
        self.rest.endpoint.tunnel()
    }

    /// Is marked whenever a watched object changes in a way that matters.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.rest.signals.subscribers.to_everything.subscribe()
    }

    /// For the changes of some objects only.
    pub fn subscribe(&self) -> Subscription {
        self.rest.signals.subscribers.subscribe()
    }

    /// Room for a write of this size beside a rollout's others, if there is any now. A rollout needs none for its first
    /// write, so one whose writes hang holds up no other.
    pub fn room_for_write(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.extra_writes.clone().try_acquire_many_owned((1 + bytes / BYTES_A_WRITE).try_into().ok()?).ok()
    }

    /// Whether the member answers within `deadline`, or longer on a busy link. If it does not, the session is given up on.
    pub async fn answers(&self, deadline: Duration) -> bool {
        match version(&self.rest, deadline).await {
            Ok(_) => true,
            // That one account may not be impersonated must not take the member from its other rollouts.
            Err((403, _)) if self.rest.impersonated.is_some() => true,
            Err((_, failure)) => {
                self.given_up.send_replace(Some(failure));
                false
            }
        }
    }

    /// Returns once [`Self::answers`] has found that it does not.
    pub async fn given_up(&self) -> Failure {
        let mut changes = self.given_up.subscribe();
        changes.wait_for(Option::is_some).await.ok().and_then(|failure| failure.clone()).unwrap_or_else(silent)
    }

    /// Returns once the member has stopped answering, or has been upgraded and may serve other kinds.
    pub async fn lost(&self) {
        loop {
            if self.until_doubted().await.is_err() {
                return;
            }
            match version(&self.rest, PROBE_DEADLINE).await {
                Ok(version) if version == self.version => {}
                // A new session would list everything again, and make a busy member busier.
                Err((429, _)) => {}
                Ok(_) | Err(_) => return,
            }
            // One broken kind raises doubt again and again.
            sleep(Duration::from_millis(250)).await;
        }
    }

    /// Returns when it is time to ask for the version, and fails if the member goes silent first. `/livez` answers in a third
    /// of the bytes. A proxy may not serve it, so a refusal is only a doubt.
    async fn until_doubted(&self) -> Result<(), Failure> {
        let (mut probed, signals) = (Instant::now(), &self.rest.signals);
        let version_due = probed + LONGEST_UNPROBED;
        loop {
            let due = || (probed.max(*signals.heard.lock()) + PROBE_INTERVAL).min(version_due);
            if timeout_at(due(), signals.doubt.notified()).await.is_ok() {
                return Ok(());
            } else if Instant::now() < due() {
                continue;
            } else if Instant::now() + PROBE_INTERVAL > version_due {
                return Ok(());
            }
            let call = self.rest.caller(PROBE_DEADLINE).call_unparsed(Subject::Plain, Method::GET, "/livez", None);
            match timeout(LONGEST_STALL, Box::pin(call)).await.map_err(|_| silent())?? {
                Reply::Done(..) => probed = Instant::now(),
                Reply::Refused(_) => return Ok(()),
            }
        }
    }

    /// The resource for a kind at a version; `None` if the member does not serve it.
    pub async fn resolve(&self, group: &str, version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Failure> {
        self.discovery.resolve(&self.rest, group, version, kind).await
    }

    /// The resource for a kind at `version`, or else at any other. An object outlives the version that it was made at.
    pub async fn resolve_any(&self, group: &str, version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Failure> {
        self.discovery.resolve_any(&self.rest, group, version, kind).await
    }

    /// Creates an Event in this namespace.
    pub async fn create_event(&self, namespace: &str, event: &Value) -> Result<(), Failure> {
        let path = format!("/api/v1/namespaces/{}/events", escape(namespace));
        match self.rest.call(Subject::Plain, Method::POST, &path, Some(("application/json", event))).await? {
            Reply::Done(..) => Ok(()),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }
}

/// With the failure comes the status code, or 0 if there is none. No failure is permanent: it cannot be a change's fault.
async fn version(rest: &RestClient, deadline: Duration) -> Result<String, (u16, Failure)> {
    let call = rest.caller(deadline).call(Subject::Plain, Method::GET, "/version", None);
    let refusal = match timeout(LONGEST_STALL, call).await.unwrap_or_else(|_| Err(silent())) {
        Ok(Reply::Done(_, body)) => {
            return body["gitVersion"].as_str().map(str::to_owned).ok_or((0, not_kubernetes()));
        }
        Ok(Reply::Refused(refusal)) => refusal,
        Err(failure) => return Err((0, failure)),
    };
    let failure = match refusal.code {
        401 | 403 => Failure::transient(Reason::Forbidden, refusal.failure.message).blameless(),
        429 => Failure::transient(Reason::Unreachable, "the member is busy (status 429)").blameless(),
        code => Failure::transient(Reason::Unreachable, format!("the member answers with status {code}")),
    };
    Err((refusal.code, failure))
}
