//! Leader election by Lease.
//!
//! No clock is compared with another machine's. A standby waits until the Lease has not changed for its duration, and
//! the leader stops well before that, counting from when it *sent* its last renewal. Each write names the version that
//! it replaces, so only one of two candidates wins.

use std::{pin::pin, str::FromStr, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, PostParams},
    runtime::{WatchStreamExt, watcher},
};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tranche_api::{microseconds, names};
use tranche_delivery::{Backoff, fence, root_cause};

/// How long a standby waits for a silent leader.
const DURATION: Duration = Duration::from_secs(15);
/// How long a renewal lets the leader act. The rest of the duration is for writes that are already on their way.
const TERM: Duration = Duration::from_secs(11);
const RENEWAL: Duration = Duration::from_secs(2);
const CALL_DEADLINE: Duration = Duration::from_secs(4);

/// A Lease on the hub. It is written `NAMESPACE/NAME`.
#[derive(Clone, Debug)]
pub struct LeaseName {
    namespace: String,
    name: String,
}

impl FromStr for LeaseName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.split_once('/').filter(|(namespace, name)| names::is_valid(namespace) && names::is_valid(name));
        let (namespace, name) = parts.ok_or("give NAMESPACE/NAME, such as tranche-system/tranche")?;
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }
}

#[derive(Clone)]
pub struct Candidate {
    api: Api<Lease>,
    name: String,
    identity: String,
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

impl Candidate {
    pub fn new(client: Client, lease: &LeaseName) -> Self {
        // A restarted container has the same host name, and must wait for its predecessor's writes like anyone else.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tranche".into());
        let identity = format!("{host}_{:x}-{:x}", std::process::id(), Timestamp::now().as_nanosecond());
        Self { api: Api::namespaced(client, &lease.namespace), name: lease.name.clone(), identity }
    }

    /// Returns once this process leads. `standing_by` is called when another is seen to.
    pub async fn acquire(&self, standing_by: impl Fn()) -> Lease {
        let config = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        let mut events = pin!(watcher(self.api.clone(), config).default_backoff());
        let (mut known, mut due, mut backoff) = (None::<Lease>, None, Backoff::from_millis(250));
        let mut listed = false;
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    match self.take(known.clone()).await {
                        Ok(lease) => return lease,
                        Err(cause) => tracing::warn!("cannot take the Lease {}: {cause}", self.name),
                    }
                    due = Some(Instant::now() + backoff.wait());
                    continue;
                }
            };
            match event {
                Some(Ok(watcher::Event::Apply(lease) | watcher::Event::InitApply(lease))) => {
                    listed = true;
                    if known.as_ref().is_some_and(|known| known.resource_version() == lease.resource_version()) {
                        continue;
                    }
                    let leader = holder(&lease).filter(|holder| *holder != self.identity);
                    if leader.is_some() && leader != known.as_ref().and_then(holder) {
                        tracing::info!(leader, "standing by");
                        standing_by();
                    }
                    let asked = lease.spec.as_ref().and_then(|spec| u64::try_from(spec.lease_duration_seconds?).ok());
                    let wait = leader.map(|_| DURATION.max(Duration::from_secs(asked.unwrap_or_default())));
                    (due, known) = (Some(Instant::now() + wait.unwrap_or_default()), Some(lease));
                }
                // Its holder does not know yet, so the wait goes on.
                Some(Ok(watcher::Event::Delete(_))) => known = None,
                Some(Ok(watcher::Event::Init)) => listed = false,
                // It may just have been deleted, which its holder finds out when it next renews.
                Some(Ok(watcher::Event::InitDone)) if !listed => {
                    (known, due) = (None, due.max(Some(Instant::now() + RENEWAL * 2)))
                }
                Some(Err(error)) => tracing::warn!("cannot watch the Lease {}: {}", self.name, root_cause(&error)),
                Some(Ok(watcher::Event::InitDone)) | None => {}
            }
        }
    }

    async fn take(&self, known: Option<Lease>) -> Result<Lease, String> {
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
        let mut lease = known.unwrap_or(Lease { metadata, spec: None });
        let transitions = lease.spec.map(|spec| spec.lease_transitions.unwrap_or(0).saturating_add(1));
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: DURATION.as_secs().try_into().ok(),
            acquire_time: Some(microseconds(Timestamp::now())),
            lease_transitions: transitions.or(Some(0)),
            ..LeaseSpec::default()
        });
        let lease = self.renew(lease).await?;
        tracing::info!(identity = self.identity, "leading");
        Ok(lease)
    }

    /// Writes the Lease, and lets this process act for a term from now.
    async fn renew(&self, mut lease: Lease) -> Result<Lease, String> {
        let until = fence::Deadline::after(TERM);
        lease.spec.get_or_insert_default().renew_time = Some(microseconds(Timestamp::now()));
        let lease = self.write(&lease).await?;
        fence::allow_until(until);
        Ok(lease)
    }

    async fn write(&self, lease: &Lease) -> Result<Lease, String> {
        let params = PostParams::default();
        match lease.metadata.resource_version {
            Some(_) => call(self.api.replace(&self.name, &params, lease)).await,
            None => call(self.api.create(&params, lease)).await,
        }
    }

    /// Renews the Lease, and returns why once this process no longer leads.
    pub async fn keep(self, mut lease: Lease) -> String {
        let (mut wait, mut fault) = (RENEWAL, "this process was held up".to_owned());
        let renewing = async {
            loop {
                sleep(wait).await;
                match self.renew(lease.clone()).await {
                    Ok(renewed) => (lease, wait) = (renewed, RENEWAL),
                    Err(cause) if fence::is_open() => {
                        tracing::warn!("cannot renew the Lease {}: {cause}", self.name);
                        (fault, wait) = (cause, Duration::from_millis(500));
                        // The answer may have been lost, or someone has edited it.
                        match call(self.api.get_opt(&self.name)).await {
                            Ok(Some(found)) if holder(&found) == Some(&self.identity) => lease = found,
                            Ok(Some(found)) => return format!("it is held by {}", holder(&found).unwrap_or("nobody")),
                            Ok(None) => return "it has been deleted".into(),
                            Err(_) => {}
                        }
                    }
                    Err(_) => std::future::pending().await,
                }
            }
        };
        let why = tokio::select! {
            why = renewing => why,
            () = fence::closed() => format!("it was not renewed for {} s ({fault})", TERM.as_secs()),
        };
        fence::allow_until(fence::Deadline::after(Duration::ZERO));
        why
    }

    /// Lets a standby take over at once.
    pub async fn release(&self) {
        // A renewal that was under way may land between the read and the write.
        for _ in 0..2 {
            let found = call(self.api.get(&self.name)).await;
            let Some(mut lease) = found.ok().filter(|lease| holder(lease) == Some(&self.identity)) else { return };
            lease.spec.get_or_insert_default().holder_identity = None;
            if self.write(&lease).await.is_ok() {
                break;
            }
        }
        fence::allow_until(fence::Deadline::after(Duration::ZERO));
    }
}

async fn call<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    let answer = timeout(CALL_DEADLINE, call).await.map_err(|_| "the hub does not answer")?;
    answer.map_err(|error| root_cause(&error))
}
