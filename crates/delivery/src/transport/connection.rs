//! A session's own HTTP/2 connection, made again when it is lost. It sends no pings, since the session probes it.
//!
//! hyper's client would do, but for the queue, the pool and the tasks that it keeps for each: an eighth of what a member
//! costs in memory. It is used for a server that speaks only HTTP/1.1.

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture, stream};
use h2::client::SendRequest;
use http::{Request, Response, Uri, Version, header::CONTENT_LENGTH};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    body::{Bytes, Frame},
    rt::{Read, Write},
};
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::client::Body;
use tower::{BoxError, Service, ServiceExt};

use super::service::{Incoming, Transport};

/// How much a stream, and the connection, may send unasked: enough for a long list over a slow link.
const WINDOWS: (u32, u32) = (2 << 20, 5 << 20);

/// A connection's window that the streams' own windows never fill, so that a stream which nobody reads stalls no other.
pub const UNBOUNDED_WINDOW: u32 = 1 << 30;

/// What makes a socket, with its TLS.
pub(crate) trait Connector:
    Service<
        Uri,
        Response: Read + Write + legacy::connect::Connection + Unpin + Send,
        Error = BoxError,
        Future: Unpin + Send,
    > + Clone
    + Send
    + Sync
    + 'static
{
}

impl<D> Connector for D where
    D: Service<
            Uri,
            Response: Read + Write + legacy::connect::Connection + Unpin + Send,
            Error = BoxError,
            Future: Unpin + Send,
        > + Clone
        + Send
        + Sync
        + 'static
{
}

#[derive(Clone)]
enum Negotiated {
    Http2(SendRequest<Bytes>),
    Http1(Transport),
}

#[derive(Clone)]
pub(crate) struct Http2Connection<D>(Arc<(D, tokio::sync::Mutex<Option<Negotiated>>)>);

impl<D: Connector> Http2Connection<D> {
    pub fn new(dialer: D) -> Self {
        Self(Arc::new((dialer, tokio::sync::Mutex::default())))
    }

    async fn link(&self, server: &Uri) -> Result<Negotiated, BoxError> {
        let (dialer, mut known) = (&self.0.0, self.0.1.lock().await);
        match known.clone() {
            // It is not ready once it has broken, or the server has said that it is going away.
            Some(Negotiated::Http2(sender)) => match sender.ready().await {
                Ok(sender) => return Ok(Negotiated::Http2(sender)),
                Err(_) => *known = None,
            },
            Some(link) => return Ok(link),
            None => {}
        }
        Ok(known.insert(Box::pin(dial(dialer.clone(), server.clone())).await?).clone())
    }

    async fn send(self, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        match self.link(request.uri()).await? {
            Negotiated::Http2(sender) => exchange(sender, request).await,
            Negotiated::Http1(transport) => transport.oneshot(request).await,
        }
    }
}

/// Sends a request on a connection that is ready, and returns as soon as the answer begins.
pub(super) async fn exchange(
    mut sender: SendRequest<Bytes>,
    request: Request<Body>,
) -> Result<Response<Incoming>, BoxError> {
    let (mut head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    head.version = Version::HTTP_2;
    head.headers.extend((!body.is_empty()).then(|| (CONTENT_LENGTH, body.len().into())));
    let (answer, mut sending) = sender.send_request(Request::from_parts(head, ()), body.is_empty())?;
    if !body.is_empty() {
        // If this fails, the answer says why.
        let _ = sending.send_data(body, true);
    }
    Ok(answer.await?.map(|mut body| {
        let frames = stream::poll_fn(move |context| {
            body.poll_data(context).map(|bytes| {
                let release =
                    |bytes: Bytes| body.flow_control().release_capacity(bytes.len()).map(|()| Frame::data(bytes));
                Some(bytes?.and_then(release).map_err(BoxError::from))
            })
        });
        StreamBody::new(frames).boxed_unsync()
    }))
}

async fn dial(dialer: impl Connector, server: Uri) -> Result<Negotiated, BoxError> {
    let socket = dialer.clone().oneshot(server).await?;
    if !legacy::connect::Connection::connected(&socket).is_negotiated_h2() {
        return Ok(Negotiated::Http1(pooled(dialer)));
    }
    let mut settings = h2::client::Builder::new();
    settings.enable_push(false).initial_window_size(WINDOWS.0).initial_connection_window_size(WINDOWS.1);
    let (sender, connection) = settings.handshake(TokioIo::new(socket)).await?;
    // It ends when the sender and the last stream have been dropped.
    tokio::spawn(connection);
    Ok(Negotiated::Http2(sender))
}

impl<D: Connector> Service<Request<Body>> for Http2Connection<D> {
    type Response = Response<Incoming>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response<Incoming>, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.clone().send(request).boxed()
    }
}

/// How long a connection may be silent before it is tested. It is only a backstop: sessions notice silence sooner.
const PING: Duration = Duration::from_secs(45);

pub fn pooled(dialer: impl Connector) -> Transport {
    let mut http = legacy::Client::builder(TokioExecutor::new());
    http.timer(TokioTimer::new()).pool_timer(TokioTimer::new()).http2_keep_alive_interval(PING);
    http.http2_initial_connection_window_size(UNBOUNDED_WINDOW);
    let boxed = |answer: Response<hyper::body::Incoming>| answer.map(|body| body.map_err(Into::into).boxed_unsync());
    Transport::new(ServiceExt::<Request<Body>>::map_response(http.build(dialer), boxed).map_err(BoxError::from))
}
