//! Dials the hub, and dials again for ever. While it holds an undo, the agent also tries new connections beside the one that it has.

use std::{
    convert::Infallible,
    sync::{Arc, Once},
    time::Duration,
};

use kube::Config;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Notify,
    time::{Instant, sleep, timeout},
};
use tranche_api::{names, one_line, tunnel::DialPurpose};
use tranche_delivery::{Backoff, Endpoint, HubDialer, Peer, root_cause};

use crate::{
    connection::{AgentState, HubConnection},
    identity::AgentIdentity,
    pipe::Pipe,
    secrets::AgentSecrets,
    settings::AgentSettings,
    undo::Undos,
};

/// Enough for a handshake that waits behind other traffic on a thin link.
const DIAL_DEADLINE: Duration = Duration::from_secs(20);
/// Only the leader listens, and a Service also sends connections to a standby. So a try that fails at once is repeated at once.
const TRIES_AT_ONCE: usize = 4;
/// A try that has an answer within this time has it at once.
const PROMPT: Duration = Duration::from_secs(2);
/// For this long after it has lost the hub, an agent waits at most [`EAGER_WAIT`] between tries. A failover is over by then.
const EAGER_FOR: Duration = Duration::from_secs(120);
const EAGER_WAIT: Duration = Duration::from_secs(4);
/// A connection that ends sooner is not dialled again at once. Two agents with one key would take turns for ever.
const STEADY: Duration = Duration::from_secs(10);

/// How an agent is run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AgentOptions {
    /// The proxy to reach the hub through, as in `HTTPS_PROXY`; empty for none.
    pub proxy: String,
    /// The hosts that are reached without it, as in `NO_PROXY`.
    pub no_proxy: String,
}

struct RunningAgent {
    endpoint: Endpoint,
    options: AgentOptions,
    state: Arc<AgentState>,
    settings: AgentSettings,
    dialer: HubDialer,
    /// A join token that the hub has refused. An agent that has a certificate goes on with that.
    refused_token: Option<String>,
}

/// How one connection has ended.
enum Ending {
    NotMade(String),
    Lost(String),
    Refused(String),
    Joined,
    /// No new connection has succeeded for so long that an undo is due.
    CutOff(String),
}

/// Runs the agent whose Secrets are in the default namespace of `config`. It returns only if that has no settings that can be used.
pub async fn run(config: Config, options: AgentOptions) -> Result<Infallible, String> {
    let namespace = config.default_namespace.clone();
    let endpoint =
        Endpoint::new(Peer::Member, config).map_err(|error| format!("the kubeconfig cannot be used: {error}"))?;
    let secrets = AgentSecrets::new(endpoint.client(namespace.clone()));
    let mut backoff = Backoff::from_millis(250);
    let (settings, state) = loop {
        match load(&endpoint, &secrets).await {
            Ok(loaded) => break loaded,
            Err(cause) => tracing::warn!("{cause}"),
        }
        sleep(backoff.wait()).await;
    };
    let settings = settings.ok_or_else(|| {
        format!(
            "the namespace {namespace} has no Secret {}. Apply what `tranche join NAME --agent` prints, and give its namespace with -n",
            names::AGENT
        )
    })?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), hub = settings.url, cluster = settings.cluster, "starting");
    let dialer = HubDialer::new(&settings.url, &settings.authority, &options.proxy, &options.no_proxy)?;
    Ok(Box::pin(
        RunningAgent { endpoint, options, state: Arc::new(state), settings, dialer, refused_token: None }
            .keep_dialling(),
    )
    .await)
}

async fn load(endpoint: &Endpoint, secrets: &AgentSecrets) -> Result<(Option<AgentSettings>, AgentState), String> {
    let (settings, identity) = (AgentSettings::read(secrets).await?, AgentIdentity::read(secrets).await?);
    let undos = Undos::load(endpoint.clone(), secrets.clone()).await?;
    Ok((settings, AgentState { secrets: secrets.clone(), identity: Mutex::new(identity), undos }))
}

fn log(outcome: Result<(), String>) {
    outcome.unwrap_or_else(|cause| tracing::warn!("{cause}"));
}

impl RunningAgent {
    async fn keep_dialling(mut self) -> Infallible {
        let (mut backoff, mut lost_at, mut told) = (Backoff::from_millis(500), Instant::now(), String::new());
        // What a restart has interrupted.
        self.state.undos.carry_out(None).await;
        loop {
            let began = Instant::now();
            let (news, is_eager) = match self.connect().await {
                Ending::Joined => continue,
                Ending::CutOff(cause) => {
                    self.state.undos.carry_out(Some(&cause)).await;
                    (lost_at, backoff) = (Instant::now(), Backoff::from_millis(500));
                    continue;
                }
                Ending::NotMade(cause) => {
                    self.state.undos.failed(began).await;
                    self.state.undos.carry_out(Some(&cause)).await;
                    (format!("cannot reach the hub at {}: {cause}", self.settings.url), lost_at.elapsed() < EAGER_FOR)
                }
                Ending::Lost(cause) => {
                    if began.elapsed() > STEADY {
                        (lost_at, backoff, told) = (Instant::now(), Backoff::from_millis(500), String::new());
                    }
                    (format!("the connection to the hub has ended: {cause}"), lost_at.elapsed() < EAGER_FOR)
                }
                Ending::Refused(why) => (format!("the hub refuses this agent: {why}"), false),
            };
            if news != told {
                tracing::warn!("{news}");
                told = news;
            }
            let most = probe_interval(self.state.undos.shortest_wait().await)
                .into_iter()
                .chain(is_eager.then_some(EAGER_WAIT));
            let wait = most.fold(backoff.wait(), Duration::min);
            // From half to all of it, so that a whole fleet does not come back at one instant.
            sleep(wait.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            log(self.read_settings().await);
        }
    }

    /// Takes up a new join token or address without a restart. An agent that holds an undo has no time to wait for its API server.
    async fn read_settings(&mut self) -> Result<(), String> {
        if let Ok(Ok(Some(settings))) = timeout(Duration::from_secs(1), AgentSettings::read(&self.state.secrets)).await
        {
            let AgentOptions { proxy, no_proxy } = &self.options;
            (self.dialer, self.settings) =
                (HubDialer::new(&settings.url, &settings.authority, proxy, no_proxy)?, settings);
        }
        Ok(())
    }

    async fn connect(&mut self) -> Ending {
        let (identity, token) = (self.state.identity.lock().clone(), self.settings.token.clone());
        let is_joining =
            identity.certified().is_none() || !(identity.has_used(&token) || self.refused_token == Some(token.clone()));
        if is_joining && let Err(cause) = self.prepare_key(&identity).await {
            return Ending::Lost(cause);
        }
        let socket = match self.dial(DialPurpose::Tunnel, identity.certified().filter(|_| !is_joining)).await {
            Ok(socket) => socket,
            Err(cause) => return Ending::NotMade(cause),
        };
        let pipe = (!is_joining).then(|| Pipe::new(self.endpoint.clone()));
        let (state, settings) = (self.state.clone(), self.settings.clone());
        let connection =
            Arc::new(HubConnection { state, settings, pipe, refusal: Mutex::default(), accepted: Once::new() });
        let ending = tokio::select! {
            cause = connection.clone().serve(socket) => Ending::Lost(cause),
            cause = self.probe_until_cut_off() => Ending::CutOff(cause),
        };
        let refusal = connection.refusal.lock().take();
        match refusal {
            Some(why) if is_joining => {
                self.refused_token = Some(token);
                Ending::Refused(why)
            }
            Some(why) => {
                log(self.state.undos.forget().await);
                Ending::Refused(why)
            }
            None if is_joining && self.state.identity.lock().has_used(&token) => Ending::Joined,
            None => ending,
        }
    }

    async fn prepare_key(&self, identity: &AgentIdentity) -> Result<(), String> {
        if let Some(prepared) = identity.prepared()? {
            prepared.write(&self.state.secrets).await?;
            *self.state.identity.lock() = prepared;
        }
        Ok(())
    }

    /// Makes a new connection. If it does, that counts for the undos.
    async fn dial(
        &self,
        purpose: DialPurpose,
        identity: Option<(&str, &str)>,
    ) -> Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>, String> {
        let wait = self.state.undos.shortest_wait().await;
        let (began, deadline) =
            (Instant::now(), wait.map_or(DIAL_DEADLINE, |wait| wait.clamp(EAGER_WAIT, DIAL_DEADLINE)));
        let mut tries = 1;
        loop {
            let is_over = Notify::new();
            let dial = async {
                let outcome =
                    timeout(deadline, self.dialer.dial(purpose.protocol(&self.settings.fleet), identity)).await;
                is_over.notify_one();
                outcome
            };
            // A try that hangs is noted as failing meanwhile, or a restart would lose its time.
            let note = async {
                if timeout(PROMPT, is_over.notified()).await.is_err() {
                    self.state.undos.failed(began).await;
                }
            };
            match tokio::join!(dial, note).0 {
                Ok(Ok(socket)) => {
                    log(self.state.undos.connected(began).await);
                    return Ok(socket);
                }
                Ok(Err(_)) if tries < TRIES_AT_ONCE && began.elapsed() < PROMPT => tries += 1,
                Ok(Err(error)) => return Err(one_line(&root_cause(&*error), 200)),
                Err(_) => return Err("the hub does not answer".into()),
            }
        }
    }

    /// Returns why new connections fail, once they have for so long that an undo is due.
    async fn probe_until_cut_off(&self) -> String {
        let undos = &self.state.undos;
        loop {
            match probe_interval(undos.shortest_wait().await) {
                Some(interval) => drop(timeout(interval, undos.probe_now.notified()).await),
                None => undos.probe_now.notified().await,
            }
            let began = Instant::now();
            if let Err(cause) = self.dial(DialPurpose::Probe, None).await
                && undos.failed(began).await
            {
                return cause;
            }
        }
    }
}

/// Often enough that one lost try does not matter, and that an undo is little later than its time.
fn probe_interval(shortest_wait: Option<Duration>) -> Option<Duration> {
    shortest_wait.map(|wait| (wait / 10).clamp(Duration::from_millis(500), Duration::from_secs(30)))
}
