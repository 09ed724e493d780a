//! The hub's end of an agent's connection. The agent has dialled, and the hub is the HTTP/2 client.
//!
//! All of a member's sessions share the one connection. Each stream has its own window, so a stalled watch stalls nothing else.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use h2::client::SendRequest;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_io_timeout::TimeoutReader;
use tower::{BoxError, service_fn};
use tranche_api::{
    one_line,
    tunnel::{AGENT_HOST, HeldUndo, UNDO, UNREACHABLE, UndoOrder},
};

use super::{
    connection::{UNBOUNDED_WINDOW, exchange},
    fence::Fenced,
    service::{Incoming, Transport},
};

/// An agent pings when it has heard nothing for this long. It is a little more than a session's probes leave, so that a healthy
/// connection costs no pings.
pub const TUNNEL_PING: Duration = Duration::from_secs(40);
/// Either end closes a connection on which it has heard nothing for this long.
const SILENCE: Duration = Duration::from_secs(55);
/// How much one stream may send unasked. The receiver answers every half window, so the sender hears from it even while a large
/// object crosses a link of 128 kbit/s.
pub const TUNNEL_WINDOW: u32 = 256 << 10;
/// The most that is read of what an agent says for itself. It may not have joined yet.
const MAX_AGENT_BYTES: usize = 128 << 10;

/// A socket that fails once nothing has arrived on it for some time. A NAT drops a connection without telling either end.
pub fn until_silent<T: AsyncRead + AsyncWrite + Send>(socket: T) -> impl AsyncRead + AsyncWrite + Unpin + Send {
    let mut socket = TimeoutReader::new(socket);
    socket.set_timeout(Some(SILENCE));
    Box::pin(socket)
}

/// A socket that sends nothing once this process no longer leads. It goes below TLS.
pub fn fenced<T: AsyncRead + AsyncWrite + Unpin + Send>(socket: T) -> impl AsyncRead + AsyncWrite + Unpin + Send {
    TokioIo::new(Fenced(TokioIo::new(socket)))
}

/// One connection from an agent. It is never made again: the agent's next connection is another `Tunnel`.
#[derive(Clone)]
pub struct Tunnel {
    sender: SendRequest<Bytes>,
    undos: Arc<Mutex<Vec<HeldUndo>>>,
    changing: Arc<tokio::sync::Mutex<()>>,
}

/// Two are equal if they are the same connection.
impl PartialEq for Tunnel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.undos, &other.undos)
    }
}

impl Tunnel {
    /// Begins HTTP/2. The future carries the connection, returns why it has ended, and closes it when dropped.
    pub async fn open<T: AsyncRead + AsyncWrite + Unpin + Send>(
        socket: T,
    ) -> Result<(Self, impl Future<Output = String> + Send), BoxError> {
        let mut settings = h2::client::Builder::new();
        settings.enable_push(false).max_header_list_size(64 << 10);
        settings.initial_window_size(TUNNEL_WINDOW).initial_connection_window_size(UNBOUNDED_WINDOW);
        let (sender, connection) = settings.handshake(socket).await?;
        let ended = connection.map(|end| end.map_or_else(|error| error.to_string(), |()| "it was closed".into()));
        Ok((Self { sender, undos: Arc::default(), changing: Arc::default() }, ended))
    }

    /// Makes a request of the agent itself. The error of a refusal is the agent's own words.
    pub async fn ask(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Bytes, BoxError> {
        let request = Request::builder().method(method).uri(format!("https://{AGENT_HOST}{path}")).body(body.into())?;
        let answer = self.clone().send(request).await?;
        let (status, body) = (answer.status(), read(answer).await?);
        if status.is_success() { Ok(body) } else { Err(words(&body)) }
    }

    /// The undos that the agent last said it holds. It closes this connection before it carries one out.
    pub fn undos(&self) -> Vec<HeldUndo> {
        self.undos.lock().clone()
    }

    /// Takes note of what the agent says it holds.
    pub fn note_undos(&self, undos: Vec<HeldUndo>) {
        *self.undos.lock() = undos;
    }

    /// Has the agent keep what undoes a turn.
    pub async fn leave_undo(&self, order: &UndoOrder) -> Result<(), BoxError> {
        self.change_undos(Method::PUT, serde_json::to_vec(order)?).await
    }

    /// Asks the agent to drop a rollout's undo. [`Self::undos`] then says whether it has.
    pub async fn withdraw_undo(&self, rollout: &str) -> Result<(), BoxError> {
        self.change_undos(Method::DELETE, rollout.into()).await
    }

    async fn change_undos(&self, method: Method, body: Vec<u8>) -> Result<(), BoxError> {
        // One at a time, or an older list could be noted after a newer one.
        let _turn = self.changing.lock().await;
        self.note_undos(serde_json::from_slice(&self.ask(method, UNDO, body).await?)?);
        Ok(())
    }

    pub(crate) fn transport(&self) -> Transport {
        let tunnel = self.clone();
        Transport::new(service_fn(move |request| tunnel.clone().send(request).boxed()))
    }

    async fn send(self, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let sender = self.sender.ready().await.or(Err("its agent's connection has ended"))?;
        let answer = exchange(sender, request).await?;
        if !answer.headers().contains_key(UNREACHABLE) {
            return Ok(answer);
        }
        Err(format!("its agent cannot reach the API server: {}", words(&read(answer).await?)).into())
    }
}

async fn read(answer: Response<Incoming>) -> Result<Bytes, BoxError> {
    // Unboxed, the compiler cannot tell that it is `Send`.
    Ok(Limited::new(answer.into_body(), MAX_AGENT_BYTES).collect().boxed().await?.to_bytes())
}

fn words(body: &[u8]) -> BoxError {
    one_line(&String::from_utf8_lossy(body), 400).into()
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    /// A stand-in for an agent. It answers `/watch` with far more than a window, and anything else with a word.
    async fn agent(socket: tokio::io::DuplexStream) {
        let mut connection = h2::server::handshake(socket).await.unwrap();
        let flood = Bytes::from(vec![0; 8 << 20]);
        while let Some(Ok((request, mut answer))) = connection.accept().await {
            let body = if request.uri().path() == "/watch" { flood.clone() } else { "here".into() };
            answer.send_response(Response::new(()), false).unwrap().send_data(body, true).unwrap();
        }
    }

    #[tokio::test(start_paused = true)]
    async fn watches_that_nobody_reads_stall_no_other_request_and_silence_ends_the_connection() {
        let (near, far) = tokio::io::duplex(64 << 10);
        tokio::spawn(agent(far));
        let (tunnel, ended) = Tunnel::open(until_silent(near)).await.unwrap();
        let (ended, mut stalled) = (tokio::spawn(ended), Vec::new());
        for _ in 0..100 {
            let request = Request::get("https://kubernetes/watch").body(Body::empty()).unwrap();
            stalled.push(tunnel.clone().send(request).await.unwrap());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        let answer = timeout(Duration::from_secs(1), tunnel.ask(Method::GET, "/other", Vec::new())).await;
        assert_eq!(answer.unwrap().unwrap(), "here");
        assert!(timeout(SILENCE + Duration::from_secs(1), ended).await.is_ok());
    }
}
