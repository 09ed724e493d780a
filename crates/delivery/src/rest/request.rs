//! Sends one request to a member and reads its answer, within a deadline and a limit on its size.

use std::time::Duration;

use futures::FutureExt;
use http::{Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{client::Body, core::Status};
use serde_json::Value;
use tokio::time::timeout;
use tower::ServiceExt;
use tranche_api::Failure;

use crate::{
    error::{
        network::{MAX_BYTES, not_kubernetes, silent, too_large, unreachable},
        refusal::{Refusal, Subject},
    },
    transport::service::{Incoming, Transport},
};

/// A little over the 30 s that an admission webhook may take.
pub(crate) const CALL_DEADLINE: Duration = Duration::from_secs(35);

/// A member's answer.
pub(crate) enum Reply {
    Done(StatusCode, Value),
    Refused(Box<Refusal>),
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
