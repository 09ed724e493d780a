//! Calls one member as one user, and tells the session what the calls show about the member.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Method};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::Notify, time::Instant};
use tranche_api::Failure;

use super::{
    endpoint::Endpoint,
    request::{CALL_DEADLINE, Caller, Reply},
    subscription::Subscribers,
    traffic::Traffic,
};
use crate::{
    error::refusal::Subject,
    transport::{route::Liveness, service::Transport},
};

/// What the watches tell the session's users.
pub(crate) struct Signals {
    pub subscribers: Subscribers,
    pub traffic: Traffic,
    /// A call has failed in a way that the whole member might have.
    pub doubt: Notify,
    /// When a watch last had anything from the member.
    pub heard: Mutex<Instant>,
}

/// A connection to a member, as one user.
pub(crate) struct RestClient {
    pub endpoint: Endpoint,
    /// The user that its requests are made as, if not the credentials' own.
    pub impersonated: Option<HeaderValue>,
    pub transport: Transport,
    pub signals: Arc<Signals>,
}

impl RestClient {
    pub fn new(endpoint: &Endpoint) -> Self {
        let signals = Signals {
            subscribers: Subscribers::default(),
            traffic: Traffic::default(),
            doubt: Notify::new(),
            heard: Mutex::new(Instant::now()),
        };
        let transport = endpoint.transport(Liveness::Probed, None);
        Self { endpoint: endpoint.clone(), impersonated: None, transport, signals: Arc::new(signals) }
    }

    /// A connection of its own to the same member, as this user.
    pub fn acting_as(&self, user: HeaderValue) -> Self {
        let transport = self.endpoint.transport(Liveness::Pinged, Some(user.clone()));
        Self { endpoint: self.endpoint.clone(), impersonated: Some(user), transport, signals: self.signals.clone() }
    }

    /// Another connection, as the same user.
    pub fn new_connection(&self) -> Transport {
        self.endpoint.transport(Liveness::Pinged, self.impersonated.clone())
    }

    /// Calls on its own connection.
    pub fn caller(&self, patience: Duration) -> Caller<'_> {
        Caller { transport: &self.transport, traffic: &self.signals.traffic, patience }
    }

    pub async fn call(
        &self,
        subject: Subject,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Reply, Failure> {
        let answer = self.caller(CALL_DEADLINE).call(subject, method, path, body).await;
        if !matches!(&answer, Ok(Reply::Done(..))) && !matches!(&answer, Ok(Reply::Refused(it)) if it.code != 401) {
            self.signals.doubt.notify_one();
        }
        answer
    }
}
