//! One agent's connection, from its greeting to its end: joining, admission, and the renewal of its certificate.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{Instant, timeout},
};
use tranche_api::{
    marks, names, one_line,
    tunnel::{self, Hello},
};
use tranche_delivery::{Backoff, Tunnel};
use tranche_plan::agent::{self, AgentCertificate, AgentRefusal};

use super::{
    authority::{Authority, requested_key},
    registry::{Agents, ConnectedAgent},
};
use crate::{
    hub::{client::Hub, unreadable::is_readable},
    runtime::{
        key::Key,
        wake::{self, Waker},
    },
};

/// How long the agent has to take a certificate, a refusal or a withdrawal.
const CALL_DEADLINE: Duration = Duration::from_secs(30);
/// How often an agent's undos are checked for a rollout that has left its cluster, and so will never withdraw them.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct AgentConnection {
    pub agents: Arc<Agents>,
    pub hub: Arc<Hub>,
    pub fleet: String,
    pub authority: Arc<Authority>,
}

/// A connection that speaks for a cluster.
pub struct Admitted {
    connection: AgentConnection,
    tunnel: Tunnel,
    ended: BoxFuture<'static, String>,
    hello: Hello,
    certificate: AgentCertificate,
}

impl AgentConnection {
    /// `None` if the agent has joined or is refused. One that has joined dials again, with its certificate.
    pub async fn greet(
        self,
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        certificate: Option<AgentCertificate>,
    ) -> Option<Admitted> {
        let (tunnel, ended) = Tunnel::open(socket).await.ok()?;
        let mut ended = ended.boxed();
        let greeting = async {
            let hello = tunnel.ask(Method::GET, tunnel::HELLO, Vec::new()).await.ok()?;
            let hello = serde_json::from_slice::<Hello>(&hello).ok().filter(|it| names::is_valid(&it.cluster))?;
            let Some(certificate) = certificate else {
                let joined = self.join(&tunnel, &hello).await;
                joined.unwrap_or_else(|fault| self.agents.log_refusal(&self.fleet, Some(&hello.cluster), &fault));
                return None;
            };
            self.check(&tunnel, &hello, &certificate, &Waker::default()).await.then_some((hello, certificate))
        };
        let (hello, certificate) = tokio::select! {
            greeted = greeting => greeted?,
            _ = &mut ended => return None,
        };
        Some(Admitted { connection: self, tunnel, ended, hello, certificate })
    }

    fn key(&self, hello: &Hello) -> Key {
        Key { namespace: self.fleet.clone(), name: hello.cluster.clone() }
    }

    fn lifetime(&self) -> SignedDuration {
        self.agents.service.as_ref().and_then(|it| it.certificate_lifetime.try_into().ok()).unwrap_or_default()
    }

    async fn refuse(&self, tunnel: &Tunnel, hello: &Hello, refusal: &AgentRefusal) {
        self.agents.log_refusal(&self.fleet, Some(&hello.cluster), refusal);
        let _ =
            timeout(Duration::from_secs(2), tunnel.ask(Method::PUT, tunnel::REFUSAL, refusal.to_string().into())).await;
    }

    async fn join(&self, tunnel: &Tunnel, hello: &Hello) -> Result<(), String> {
        let (key, token) = (self.key(hello), hello.token.as_deref().unwrap_or_default());
        let public_key = requested_key(&hello.request).ok_or("its certificate signing request cannot be read")?;
        let cluster = self.hub.clusters.peek(&key);
        let joined = match agent::join(cluster.as_deref(), token, &public_key, Timestamp::now()) {
            Ok(joined) => joined,
            Err(refusal) => {
                self.refuse(tunnel, hello, &refusal).await;
                return Ok(());
            }
        };
        // With the version, only one of two agents that have the same token gets in.
        let version = cluster.and_then(|cluster| cluster.metadata.resource_version.clone());
        let patch =
            json!({"metadata": {"resourceVersion": version, "annotations": {marks::AGENT_KEY: joined.to_string()}}});
        self.hub.merge(&self.hub.clusters, &key, patch).await.map_err(|error| error.to_string())?;
        self.certify(tunnel, hello).await?;
        tracing::info!(fleet = self.fleet, cluster = hello.cluster, "an agent has joined");
        Ok(())
    }

    async fn certify(&self, tunnel: &Tunnel, hello: &Hello) -> Result<AgentCertificate, String> {
        let signed = self.authority.sign(&hello.cluster, &hello.request, self.lifetime());
        let (pem, certificate) = signed.map_err(|fault| fault.to_string())?;
        let stored = timeout(CALL_DEADLINE, tunnel.ask(Method::PUT, tunnel::CERTIFICATE, pem.into())).await;
        stored.or(Err("the agent does not answer"))?.map_err(|fault| fault.to_string())?;
        Ok(certificate)
    }

    /// Whether the agent may speak for its cluster now. If not, it is told why. `waker` is woken when that may have changed.
    async fn check(&self, tunnel: &Tunnel, hello: &Hello, certificate: &AgentCertificate, waker: &Waker) -> bool {
        let cluster = self.hub.clusters.get(&self.key(hello), waker);
        // A FleetCluster that cannot be read has not been deleted, and the agent must not be told so.
        if cluster.as_deref().is_some_and(|cluster| !is_readable(cluster)) {
            return false;
        }
        match agent::admit(cluster.as_deref(), &hello.cluster, certificate, Timestamp::now()) {
            Ok(()) => true,
            Err(refusal) => {
                self.refuse(tunnel, hello, &refusal).await;
                false
            }
        }
    }

    async fn withdraw_orphans(&self, tunnel: &Tunnel, cluster: &Key) {
        for undo in tunnel.undos() {
            let rollout = undo.turn.rollout;
            if self.hub.targets.peek(&cluster.sibling(names::target(&rollout, &cluster.name))).is_none() {
                if undo.reverted.is_some() {
                    tracing::warn!(
                        cluster = cluster.name,
                        rollout,
                        "its agent has undone a turn of a rollout that has left it"
                    );
                }
                let _ = timeout(CALL_DEADLINE, tunnel.withdraw_undo(&rollout)).await;
            }
        }
    }
}

impl Admitted {
    /// Offers the tunnel until it ends, another replaces it, or its FleetCluster no longer accepts it.
    pub async fn hold(self) {
        let Self { connection, tunnel, ended, mut hello, mut certificate } = self;
        let (key, waker, agents) = (connection.key(&hello), Waker::default(), &connection.agents);
        tunnel.note_undos(std::mem::take(&mut hello.undos));
        let mut agent = ConnectedAgent {
            tunnel: tunnel.clone(),
            version: one_line(&hello.version, 64),
            since: Timestamp::now(),
            greeted_at: Instant::now(),
            certificate_expires: certificate.expires,
            waker: waker.clone(),
        };
        agents.attach(&key, agent.clone());
        let keep = async {
            let mut backoff = Backoff::from_millis(1000);
            loop {
                if !agents.peek(&key).is_some_and(|newest| newest.tunnel == tunnel) {
                    return "a newer connection has replaced it".to_owned();
                } else if !connection.check(&tunnel, &hello, &certificate, &waker).await {
                    return "it is no longer accepted".to_owned();
                }
                let mut renews_at = wake::instant(agent::renews_at(&certificate, connection.lifetime()));
                if renews_at <= Instant::now() {
                    match connection.certify(&tunnel, &hello).await {
                        Ok(renewed) => {
                            (agent.certificate_expires, certificate) = (renewed.expires, renewed);
                            agents.update(&key, &tunnel, Some(agent.clone()));
                            backoff.reset();
                        }
                        Err(fault) => {
                            tracing::warn!(cluster = key.name, "cannot renew its agent's certificate: {fault}")
                        }
                    }
                    renews_at = Instant::now() + backoff.wait();
                }
                connection.withdraw_orphans(&tunnel, &key).await;
                wake::sleep(&waker, Some(renews_at.min(Instant::now() + SWEEP_INTERVAL))).await;
            }
        };
        let cause = tokio::select! {
            cause = ended => cause,
            cause = Box::pin(keep) => cause,
        };
        agents.update(&key, &tunnel, None);
        tracing::info!(fleet = key.namespace, cluster = key.name, "its agent's connection has ended: {cause}");
    }
}
