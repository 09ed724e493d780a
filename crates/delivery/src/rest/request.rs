//! Sends one request to a member and reads its answer. A call fails when it makes no progress, however long it has taken,
//! or when its answer is too large.

use std::{io::Read, time::Duration};

use flate2::read::GzDecoder;
use futures::FutureExt;
use http::{
    Method, Request, Response, StatusCode,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE},
};
use http_body_util::BodyExt;
use kube::core::Status;
use serde_json::Value;
use tower::ServiceExt;
use tranche_api::Failure;

use super::traffic::Traffic;
use crate::{
    error::{
        network::{MAX_BYTES, not_kubernetes, too_large, unreachable},
        refusal::{Refusal, Subject},
    },
    transport::service::{Incoming, Transport},
};

/// How long a call may make no progress: a little over the 30 s that an admission webhook may take.
pub(crate) const CALL_DEADLINE: Duration = Duration::from_secs(35);

/// A member's answer.
pub(crate) enum Reply<Body = Value> {
    Done(StatusCode, Body),
    Refused(Box<Refusal>),
}

/// Makes calls on one connection.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub transport: &'a Transport,
    pub traffic: &'a Traffic,
    /// How long a call may make no progress.
    pub patience: Duration,
}

impl Caller<'_> {
    /// `body` is a content type and the JSON to send as that.
    pub async fn call(
        self,
        subject: Subject,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Reply, Failure> {
        // Boxed, so that the loops which call it are small while they wait for something else.
        match Box::pin(self.call_unparsed(subject, method, path, body)).await? {
            Reply::Done(code, json) => Ok(Reply::Done(code, serde_json::from_slice(&json).or(Err(not_kubernetes()))?)),
            Reply::Refused(refusal) => Ok(Reply::Refused(refusal)),
        }
    }

    pub async fn call_unparsed(
        self,
        subject: Subject,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Reply<Vec<u8>>, Failure> {
        let mut request = Request::builder().method(method).uri(path).header(ACCEPT_ENCODING, "gzip");
        let mut json = Vec::new();
        if let Some((content_type, body)) = body {
            (request, json) =
                (request.header(CONTENT_TYPE, content_type), serde_json::to_vec(body).unwrap_or_default());
        }
        self.read(self.send(request, json).await?, subject).await
    }

    /// Returns as soon as the answer begins.
    pub async fn send(self, request: http::request::Builder, body: Vec<u8>) -> Result<Response<Incoming>, Failure> {
        let _upload = self.traffic.sending(body.len());
        let request = request.body(body.into()).map_err(|error| unreachable(&error))?;
        // Unboxed, the compiler cannot tell that it is `Send`.
        let answer = self.transport.clone().oneshot(request).boxed();
        self.traffic.unless_stalled(self.patience, answer).await?.map_err(|error| unreachable(&*error))
    }

    /// The status and the body, whatever they are.
    pub async fn read_raw(self, answer: Response<Incoming>) -> Result<(StatusCode, Vec<u8>), Failure> {
        let ((head, mut body), mut bytes) = (answer.into_parts(), Vec::new());
        while let Some(frame) = self.traffic.unless_stalled(self.patience, body.frame().boxed()).await? {
            let piece = frame.map_err(|error| unreachable(&*error))?.into_data().unwrap_or_default();
            self.traffic.received(piece.len());
            if bytes.len() + piece.len() > MAX_BYTES {
                return Err(too_large());
            }
            bytes.extend_from_slice(&piece);
        }
        if head.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
            bytes = gunzip(&bytes)?;
        }
        Ok((head.status, bytes))
    }

    pub async fn read(self, answer: Response<Incoming>, subject: Subject) -> Result<Reply<Vec<u8>>, Failure> {
        let (code, bytes) = self.read_raw(answer).await?;
        if code.is_success() {
            return Ok(Reply::Done(code, bytes));
        }
        // What is not a Status may come from any server that a kubeconfig points at, and is not repeated.
        let status = serde_json::from_slice::<Status>(&bytes).ok().filter(Status::is_failure).unwrap_or_default();
        Ok(Reply::Refused(Box::new(Refusal::new(status.with_code(code.as_u16()), subject))))
    }
}

fn gunzip(packed: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut plain = Vec::new();
    GzDecoder::new(packed).take(MAX_BYTES as u64 + 1).read_to_end(&mut plain).or(Err(not_kubernetes()))?;
    if plain.len() > MAX_BYTES { Err(too_large()) } else { Ok(plain) }
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, read::GzEncoder};
    use futures::{StreamExt, stream};
    use http_body_util::StreamBody;
    use hyper::body::{Bytes, Frame};
    use kube::client::Body;

    use super::*;
    use crate::error::network::silent;

    fn gzip(plain: impl Read) -> Vec<u8> {
        let mut packed = Vec::new();
        GzEncoder::new(plain, Compression::fast()).read_to_end(&mut packed).unwrap();
        packed
    }

    /// Calls a stand-in for a member, which sends this gzip in ten pieces with a pause before each.
    async fn answered(packed: Vec<u8>, pause: Duration) -> Result<Value, Failure> {
        let member = tower::service_fn(move |request: Request<Body>| {
            assert_eq!(request.headers()[ACCEPT_ENCODING], "gzip");
            let pieces: Vec<_> = packed.chunks(packed.len().div_ceil(10)).map(Bytes::copy_from_slice).collect();
            let frames =
                stream::iter(pieces).then(move |piece| tokio::time::sleep(pause).map(|()| Ok(Frame::data(piece))));
            let answer =
                Response::builder().header(CONTENT_ENCODING, "gzip").body(StreamBody::new(frames).boxed_unsync());
            std::future::ready(Ok(answer.unwrap()))
        });
        let caller =
            Caller { transport: &Transport::new(member), traffic: &Traffic::default(), patience: CALL_DEADLINE };
        match caller.call(Subject::Plain, Method::GET, "/things", None).await? {
            Reply::Done(_, body) => Ok(body),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_fails_for_making_no_progress_and_not_for_being_long() {
        let packed = gzip(&b"[1, 2, 3]"[..]);
        assert_eq!(answered(packed.clone(), Duration::from_secs(30)).await, Ok(serde_json::json!([1, 2, 3])));
        assert_eq!(answered(packed, Duration::from_secs(40)).await, Err(silent()));
    }

    #[tokio::test(start_paused = true)]
    async fn gzip_that_is_damaged_or_unpacks_to_too_much_is_refused() {
        let bomb = gzip(std::io::repeat(b' ').take(MAX_BYTES as u64 + 1));
        assert_eq!(answered(bomb[..100].to_vec(), Duration::ZERO).await, Err(not_kubernetes()));
        assert_eq!(answered(bomb, Duration::ZERO).await, Err(too_large()));
    }
}
