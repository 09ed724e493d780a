//! Carries the hub's requests to the member's API server, with the agent's own credential.
//!
//! Only a request's path and query say where it goes. Its host is never looked at.

use std::sync::Arc;

use http::{
    Request, Response, StatusCode, Version,
    header::{AUTHORIZATION, HOST},
};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use parking_lot::Mutex;
use tower::ServiceExt;
use tranche_api::tunnel::UNREACHABLE;
use tranche_delivery::{Endpoint, Incoming, Transport, root_cause};

/// An API server allows a connection 100 streams, and a watch holds one for many minutes. The hub sends all of its over one tunnel.
const STREAMS_A_CONNECTION: usize = 90;

pub struct Pipe {
    endpoint: Endpoint,
    /// Each answer that is being read holds a clone of its connection.
    connections: Mutex<Vec<Arc<Transport>>>,
}

impl Pipe {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, connections: Mutex::default() }
    }

    pub async fn carry(&self, request: Request<Bytes>) -> Response<Incoming> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(AUTHORIZATION);
        head.headers.remove(HOST);
        // The connection chooses.
        head.version = Version::default();
        let connection = self.connection();
        match Transport::clone(&connection).oneshot(Request::from_parts(head, body.into())).await {
            Ok(answer) => answer.map(|body| {
                let hold = move |error| {
                    let _in_use = &connection;
                    error
                };
                body.map_err(hold).boxed_unsync()
            }),
            Err(error) => {
                let mut answer = plain(StatusCode::BAD_GATEWAY, root_cause(&*error));
                answer.headers_mut().insert(UNREACHABLE, 1.into());
                answer
            }
        }
    }

    fn connection(&self) -> Arc<Transport> {
        let mut connections = self.connections.lock();
        if let Some(free) = connections.iter().find(|connection| Arc::strong_count(connection) <= STREAMS_A_CONNECTION)
        {
            return free.clone();
        }
        let new = Arc::new(self.endpoint.connection());
        connections.push(new.clone());
        new
    }
}

/// An answer of the agent's own.
pub fn plain(status: StatusCode, body: impl Into<Bytes>) -> Response<Incoming> {
    let mut answer = Response::new(Full::new(body.into()).map_err(Into::into).boxed_unsync());
    *answer.status_mut() = status;
    answer
}
