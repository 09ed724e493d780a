//! Answers the hub on one connection. The agent has dialled, and is the HTTP/2 server.

use std::{
    convert::Infallible,
    sync::{Arc, Once},
    time::Duration,
};

use futures::FutureExt;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::{body::Bytes, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinSet,
};
use tranche_api::{
    one_line,
    tunnel::{self, AGENT_HOST, Hello},
};
use tranche_delivery::{Incoming, TUNNEL_PING, TUNNEL_WINDOW, UNBOUNDED_WINDOW, root_cause};

use crate::{
    identity::AgentIdentity,
    pipe::{Pipe, plain},
    secrets::AgentSecrets,
    settings::AgentSettings,
    undo::Undos,
};

/// Many times what an API server takes.
const MAX_REQUEST_BYTES: usize = 32 << 20;
/// On a thin link, a ping waits behind a large object. It is silence that ends a connection, so this only has to be long.
const PING_DEADLINE: Duration = Duration::from_secs(3600);

/// What outlives each connection.
pub struct AgentState {
    pub secrets: AgentSecrets,
    pub identity: Mutex<AgentIdentity>,
    pub undos: Undos,
}

pub struct HubConnection {
    pub state: Arc<AgentState>,
    pub settings: AgentSettings,
    /// `None` on a connection that is for joining, which carries nothing.
    pub pipe: Option<Pipe>,
    /// Why the hub does not accept the agent, if it has said so.
    pub refusal: Mutex<Option<String>>,
    /// The hub's first request for the API server shows that it accepts the agent.
    pub accepted: Once,
}

/// Runs the streams of one connection, and ends them with it. No write of the hub's may start once an undo has.
#[derive(Clone)]
struct Streams(std::sync::Weak<Mutex<JoinSet<()>>>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, stream: F) {
        if let Some(streams) = self.0.upgrade() {
            let mut streams = streams.lock();
            while streams.try_join_next().is_some() {}
            streams.spawn(stream);
        }
    }
}

impl HubConnection {
    /// Returns why the connection has ended.
    pub async fn serve(self: Arc<Self>, socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> String {
        let streams = Arc::default();
        let mut server = http2::Builder::new(Streams(Arc::downgrade(&streams)));
        server.timer(TokioTimer::new()).keep_alive_interval(TUNNEL_PING).keep_alive_timeout(PING_DEADLINE);
        server.initial_stream_window_size(TUNNEL_WINDOW).initial_connection_window_size(UNBOUNDED_WINDOW);
        // The hub ends many watches at once when a session ends.
        server.max_concurrent_streams(None).max_pending_accept_reset_streams(10_000).auto_date_header(false);
        let answer = service_fn(move |request| self.clone().answer(request).map(Ok::<_, Infallible>).boxed());
        match server.serve_connection(TokioIo::new(socket), answer).await {
            Ok(()) => "the hub has closed it".into(),
            Err(error) => root_cause(&error),
        }
    }

    async fn answer(self: Arc<Self>, request: Request<hyper::body::Incoming>) -> Response<Incoming> {
        let (head, body) = request.into_parts();
        // Nothing is passed on until it is whole. A leader that was replaced may have sent half.
        let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().boxed().await.map(|body| body.to_bytes()) else {
            return plain(StatusCode::PAYLOAD_TOO_LARGE, "the request is too large, or incomplete");
        };
        match (head.uri.host(), &self.pipe) {
            (Some(AGENT_HOST), _) => match self.obey(&head.method, head.uri.path(), body).await {
                Ok(Some(json)) => plain(StatusCode::OK, json.to_string()),
                Ok(None) => plain(StatusCode::NOT_FOUND, "the agent is too old for this request"),
                Err(cause) => plain(StatusCode::SERVICE_UNAVAILABLE, cause),
            },
            (_, Some(pipe)) => {
                self.accepted.call_once(|| tracing::info!("connected to the hub"));
                pipe.carry(Request::from_parts(head, body)).await
            }
            (_, None) => plain(StatusCode::FORBIDDEN, "the agent has not joined"),
        }
    }

    /// `None` for a request that this release does not know.
    async fn obey(&self, method: &Method, path: &str, body: Bytes) -> Result<Option<serde_json::Value>, String> {
        let (state, text) = (self.state.clone(), String::from_utf8_lossy(&body).into_owned());
        let token = self.pipe.is_none().then(|| self.settings.token.clone());
        match (method, path) {
            (&Method::GET, tunnel::HELLO) => {
                let request = state.identity.lock().request(token.is_some())?;
                let (version, cluster) = (env!("CARGO_PKG_VERSION").into(), self.settings.cluster.clone());
                let undos = if token.is_some() { Vec::new() } else { state.undos.held().await };
                return Ok(Some(serde_json::json!(Hello { version, cluster, request, token, undos })));
            }
            (&Method::PUT, tunnel::CERTIFICATE) => {
                let identity = state.identity.lock().with(text, token.as_deref());
                identity.write(&state.secrets).await?;
                *state.identity.lock() = identity;
                tracing::info!("{}", if token.is_some() { "joined" } else { "the certificate is renewed" });
            }
            (&Method::PUT, tunnel::REFUSAL) => *self.refusal.lock() = Some(one_line(&text, 400)),
            (&Method::PUT | &Method::DELETE, tunnel::UNDO) => {
                let (is_order, fleet) = (method == Method::PUT, self.settings.fleet.clone());
                // A task of its own: if the connection ends between two of its writes, the Secrets and the memory would differ.
                let change = async move {
                    match is_order {
                        true => {
                            state.undos.leave(&fleet, serde_json::from_str(&text).map_err(|it| it.to_string())?).await?
                        }
                        false => state.undos.withdraw(&text).await?,
                    }
                    Ok(Some(serde_json::json!(state.undos.held().await)))
                };
                return tokio::spawn(change).await.map_err(|error| error.to_string())?;
            }
            _ => return Ok(None),
        }
        Ok(Some(serde_json::Value::Null))
    }
}
