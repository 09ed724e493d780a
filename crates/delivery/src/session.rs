//! One connection to a member, for as long as it answers. All of the member's rollouts share it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use futures::FutureExt;
use http::{HeaderValue, Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{Config, client::Body, core::Status};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};
use tower::ServiceExt;
use tranche_api::{Failure, ObjectId, Reason, ServiceAccountRef};

use crate::{
    Endpoint, Judge, Peer,
    discovery::{Discovery, escape},
    inspectors::Inspectors,
    refusal::{Refusal, Subject},
    root_cause,
    transport::{Incoming, Liveness, Transport},
    watch::Watches,
};

/// A watch cannot tell a quiet member from a silent one, so one that has said nothing for this long is asked for its
/// version. With [`PROBE_DEADLINE`] and one try at reconnecting, silence shows within a minute.
const PROBE_INTERVAL: Duration = Duration::from_secs(35);
/// And so is a talkative one after this long, since a watch outlives the credentials that opened it.
const LONGEST_UNPROBED: Duration = Duration::from_secs(120);
const PROBE_DEADLINE: Duration = Duration::from_secs(10);
/// A little over the 30 s that an admission webhook may take.
pub(crate) const CALL_DEADLINE: Duration = Duration::from_secs(35);
/// The most that is held of one answer or watch event. It is many times the largest object that etcd takes.
pub(crate) const MAX_BYTES: usize = 32 << 20;

/// A member that has answered.
pub struct Session {
    endpoint: Endpoint,
    /// The user that its requests are made as, if not the credentials' own.
    impersonated: Option<HeaderValue>,
    pub(crate) client: Transport,
    pub(crate) judge: Judge,
    pub(crate) signals: Arc<Signals>,
    pub(crate) discovery: Discovery,
    pub(crate) watches: Watches,
    pub(crate) inspectors: Arc<Inspectors>,
    /// The objects that are being written now.
    pub(crate) writing: Arc<Mutex<HashSet<ObjectId>>>,
    version: String,
    /// Why it has been given up on.
    given_up: watch::Sender<Option<Failure>>,
    /// The sessions that impersonate someone with these credentials, by user name.
    impersonations: Mutex<HashMap<String, Weak<Session>>>,
}

/// What the watches tell the session's users.
pub(crate) struct Signals {
    pub changed: watch::Sender<()>,
    /// A call has failed in a way that the whole member might have.
    pub doubt: Notify,
    /// When a watch last had anything from the member.
    pub heard: Mutex<Instant>,
}

/// A member's answer.
pub(crate) enum Reply {
    Done(StatusCode, Value),
    Refused(Box<Refusal>),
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
    /// trouble is a passing one.
    pub async fn connect_to(endpoint: &Endpoint, judge: Judge, deadline: Duration) -> Result<Self, Failure> {
        endpoint.sign_in().await.map_err(|error| unreachable(&error).blameless())?;
        let client = endpoint.transport(Liveness::Probed, None);
        let version = version(&client, deadline).await.map_err(|(_, failure)| failure)?;
        Ok(Self {
            endpoint: endpoint.clone(),
            impersonated: None,
            client,
            judge,
            signals: Arc::new(Signals {
                changed: watch::Sender::new(()),
                doubt: Notify::new(),
                heard: Mutex::new(Instant::now()),
            }),
            discovery: Discovery::default(),
            watches: Watches::default(),
            inspectors: Arc::default(),
            writing: Arc::default(),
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
        if self.endpoint.impersonates() || self.impersonated.is_some() {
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
            client: self.endpoint.transport(Liveness::Pinged, Some(impersonated.clone())),
            endpoint: self.endpoint.clone(),
            impersonated: Some(impersonated),
            judge: self.judge,
            signals: self.signals.clone(),
            discovery: Discovery::default(),
            watches: Watches::default(),
            inspectors: Arc::default(),
            writing: self.writing.clone(),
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

    /// Is marked whenever a watched object changes in a way that matters.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.signals.changed.subscribe()
    }

    /// Whether the member answers within `deadline`. If it does not, the session is given up on.
    pub async fn answers(&self, deadline: Duration) -> bool {
        match version(&self.client, deadline).await {
            Ok(_) => true,
            // That one account may not be impersonated must not take the member from its other rollouts.
            Err((403, _)) if self.impersonated.is_some() => true,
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
            let probed = Instant::now();
            let due = || (probed.max(*self.signals.heard.lock()) + PROBE_INTERVAL).min(probed + LONGEST_UNPROBED);
            while timeout_at(due(), self.signals.doubt.notified()).await.is_err() && Instant::now() < due() {}
            match version(&self.client, PROBE_DEADLINE).await {
                Ok(version) if version == self.version => {}
                // A new session would list everything again, and make a busy member busier.
                Err((429, _)) => {}
                Ok(_) | Err(_) => return,
            }
            // One broken kind raises doubt again and again.
            sleep(Duration::from_millis(250)).await;
        }
    }

    /// Creates an Event in this namespace.
    pub async fn create_event(&self, namespace: &str, event: &Value) -> Result<(), Failure> {
        let path = format!("/api/v1/namespaces/{}/events", escape(namespace));
        match self.call(Subject::Plain, Method::POST, &path, Some(("application/json", event))).await? {
            Reply::Done(..) => Ok(()),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }

    /// Another connection, as the same user.
    pub(crate) fn new_connection(&self) -> Transport {
        self.endpoint.transport(Liveness::Pinged, self.impersonated.clone())
    }

    pub(crate) async fn call(
        &self,
        subject: Subject,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Reply, Failure> {
        let answer = call(&self.client, subject, method, path, body, CALL_DEADLINE).await;
        if !matches!(&answer, Ok(Reply::Done(..))) && !matches!(&answer, Ok(Reply::Refused(it)) if it.code != 401) {
            self.signals.doubt.notify_one();
        }
        answer
    }
}

/// With the trouble comes the status code, or 0 if there is none. No trouble is lasting: it cannot be a change's fault.
async fn version(client: &Transport, deadline: Duration) -> Result<String, (u16, Failure)> {
    let refusal = match call(client, Subject::Plain, Method::GET, "/version", None, deadline).await {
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

pub(crate) fn not_kubernetes() -> Failure {
    Failure::transient(Reason::Unreachable, "the server does not answer as Kubernetes does")
}

pub(crate) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Failure {
    let blameless = matches!(error.downcast_ref(), Some(kube::Error::Auth(_)));
    Failure {
        blameless,
        ..Failure::transient(Reason::Unreachable, format!("cannot reach the member: {}", root_cause(error)))
    }
}

pub(crate) fn too_large() -> Failure {
    Failure::transient(Reason::Unreachable, format!("the member's answer is larger than {} MiB", MAX_BYTES >> 20))
}

pub(crate) fn silent() -> Failure {
    Failure::transient(Reason::Unreachable, "the member does not answer")
}

/// `body` is a content type and the JSON to send as that.
pub(crate) async fn send(
    client: &Transport,
    method: Method,
    path: &str,
    body: Option<(&str, &Value)>,
) -> Result<Response<Incoming>, Failure> {
    let request = Request::builder().method(method).uri(path);
    let request = match body {
        Some((content_type, body)) => {
            request.header(CONTENT_TYPE, content_type).body(serde_json::to_vec(body).unwrap_or_default().into())
        }
        None => request.body(Body::empty()),
    };
    client.clone().oneshot(request.map_err(|error| unreachable(&error))?).await.map_err(|error| unreachable(&*error))
}

pub(crate) async fn call(
    client: &Transport,
    subject: Subject,
    method: Method,
    path: &str,
    body: Option<(&str, &Value)>,
    deadline: Duration,
) -> Result<Reply, Failure> {
    // Boxed, so that the loops which call it are small while they wait for something else.
    let exchange = Box::pin(async { read(send(client, method, path, body).await?, subject).await });
    timeout(deadline, exchange).await.map_err(|_| silent())?
}

pub(crate) async fn read(answer: Response<Incoming>, subject: Subject) -> Result<Reply, Failure> {
    let code = answer.status();
    // Unboxed, the compiler cannot tell that it is `Send`.
    let body = Limited::new(answer.into_body(), MAX_BYTES).collect().boxed().await;
    let bytes = body
        .map_err(|error| if error.is::<LengthLimitError>() { too_large() } else { unreachable(&*error) })?
        .to_bytes();
    if code.is_success() {
        return serde_json::from_slice(&bytes).map(|body| Reply::Done(code, body)).map_err(|_| not_kubernetes());
    }
    // What is not a Status may come from any server that a kubeconfig points at, and is not repeated.
    let status = serde_json::from_slice::<Status>(&bytes).ok().filter(Status::is_failure).unwrap_or_default();
    Ok(Reply::Refused(Box::new(Refusal::new(status.with_code(code.as_u16()), subject))))
}
