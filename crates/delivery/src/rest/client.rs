//! A kube client on an [`Endpoint`], for the hub and for the command line's own calls.
//!
//! What a server says when it refuses a secret object is replaced before kube reads it. So no `kube::Error` of such a client
//! holds those words, whichever call it comes from and wherever it is shown.

use futures::FutureExt;
use http::{Request, Response, header::CONTENT_LENGTH};
use http_body_util::{BodyExt, Full, Limited};
use kube::{Client, Config, client::Body, core::Status};
use tower::{BoxError, ServiceExt, service_fn};

use super::endpoint::Endpoint;
use crate::{
    error::{network::MAX_BYTES, refusal::Subject, withheld::Withheld},
    transport::{
        requests::Peer,
        route::Liveness,
        service::{Incoming, Transport},
    },
};

/// A client that carries all its calls and watches on one HTTP/2 connection. It does not log, and repeats a request only
/// when a 429 says when to, or once with a plugin's new credential after a 401.
///
/// kube's own client opens a connection for each watch, which a large fleet cannot afford.
pub fn client(config: Config) -> Result<Client, BoxError> {
    client_of(Peer::Hub, config)
}

/// The same, with its requests counted as ones to this peer.
pub fn client_of(peer: Peer, config: Config) -> Result<Client, BoxError> {
    let namespace = config.default_namespace.clone();
    Ok(Endpoint::new(peer, config)?.client(namespace))
}

impl Endpoint {
    /// What [`client`] makes, with this default namespace.
    pub fn client(&self, namespace: String) -> Client {
        let transport = self.transport(Liveness::Pinged, None);
        Client::new(service_fn(move |request| send(transport.clone(), request).boxed()), namespace)
    }
}

async fn send(transport: Transport, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
    let subject = Subject::at(request.uri().path());
    let answer = transport.oneshot(request).await?;
    if subject == Subject::Plain || answer.status().is_success() {
        return Ok(answer);
    }
    let (mut head, body) = answer.into_parts();
    // Unboxed, the compiler cannot tell that it is `Send`.
    let said = Limited::new(body, MAX_BYTES).collect().boxed().await?.to_bytes();
    let said = serde_json::from_slice::<Status>(&said).unwrap_or_default().with_code(head.status.as_u16());
    let ours = serde_json::to_vec(&Withheld::new(&said).into_status())?;
    head.headers.remove(CONTENT_LENGTH);
    Ok(Response::from_parts(head, Full::from(ours).map_err(Into::into).boxed_unsync()))
}
