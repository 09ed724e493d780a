//! A kube client on an [`Endpoint`], for the hub and for the command line's own calls.
//!
//! What a server says when it refuses a secret object is replaced before kube reads it. So no `kube::Error` of such a client
//! holds those words, whichever call it comes from and wherever it is shown.

use futures::FutureExt;
use http::{Request, Response, header::CONTENT_LENGTH};
use http_body_util::{BodyExt, Full, Limited};
use kube::{
    Client, Config,
    client::{AuthError, Body},
    core::Status,
    runtime::watcher,
};
use tower::{BoxError, ServiceExt, service_fn};

use crate::{
    Endpoint, Peer,
    auth::ExecError,
    refusal::{Subject, Withheld},
    session::MAX_BYTES,
    transport::{Incoming, Liveness, Transport},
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

/// What went wrong with a call, without the layers around it and without a credential plugin's output.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let mut cause = error;
    loop {
        match cause.downcast_ref::<kube::Error>() {
            Some(kube::Error::Api(status)) => return status.message.clone(),
            Some(kube::Error::Auth(AuthError::AuthExecStart(error)))
                if error.get_ref().is_some_and(|error| error.is::<ExecError>()) =>
            {
                return error.to_string();
            }
            Some(kube::Error::Auth(_)) => return "the kubeconfig's auth-provider does not work".into(),
            Some(kube::Error::SerdeError(_)) => return "the server's answer cannot be understood".into(),
            _ => {}
        }
        // It comes inside a watch that was granted, and nothing says which kind that is of.
        if let Some(watcher::Error::WatchError(status)) = cause.downcast_ref() {
            return Withheld::new(status).message("the server");
        }
        match cause.source() {
            Some(source) => cause = source,
            None => return cause.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_that_end_a_watch_are_not_repeated() {
        let status = Status::failure("cannot decode hunter2", "InternalError").with_code(500);
        let message = root_cause(&watcher::Error::WatchError(status.boxed()));
        assert!(message.contains("500") && !message.contains("hunter2"), "{message}");
    }
}
