//! The type of whatever carries requests, whichever way it reaches its server.

use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Bytes;
use kube::client::Body;
use tower::{BoxError, util::BoxCloneSyncService};

/// What carries a client's requests. Members are called through it directly: kube's client adds a task and a queue to each.
pub type Transport = BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>;
/// The body of an answer.
pub type Incoming = UnsyncBoxBody<Bytes, BoxError>;
