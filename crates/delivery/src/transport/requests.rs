//! Counting this process's requests. The set of counters is fixed, so that it does not grow with the fleet.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    task::{Context, Poll},
};

use futures::{FutureExt, future::BoxFuture};
use http::{Method, Request, Response};
use tower::Service;

/// Whom a client talks to.
#[derive(Clone, Copy, Debug)]
pub enum Peer {
    /// The hub.
    Hub,
    /// A member.
    Member,
    /// A gate's Prometheus.
    Prometheus,
    /// A gate's webhook.
    Webhook,
}

const PEERS: [&str; 4] = ["hub", "member", "prometheus", "webhook"];
const VERBS: [&str; 5] = ["get", "watch", "post", "patch", "delete"];
const RESULTS: [&str; 6] = ["success", "notFound", "conflict", "refused", "serverError", "noAnswer"];

type Results = [AtomicU64; RESULTS.len()];
static COUNTS: [[Results; VERBS.len()]; PEERS.len()] = [const { [const { [const { AtomicU64::new(0) }; _] }; _] }; _];

/// How many requests have been made, by peer, verb and result.
pub fn requests() -> impl Iterator<Item = ([&'static str; 3], u64)> {
    let of_verb = |peer, (verb, counts): (&'static str, &'static Results)| {
        RESULTS
            .into_iter()
            .zip(counts)
            .map(move |(result, count)| ([peer, verb, result], count.load(Ordering::Relaxed)))
    };
    PEERS
        .into_iter()
        .zip(&COUNTS)
        .flat_map(move |(peer, verbs)| VERBS.into_iter().zip(verbs).flat_map(move |it| of_verb(peer, it)))
}

/// Counts a request when it is dropped, so that one which is given up on counts too.
struct Pending(&'static Results, usize);

impl Drop for Pending {
    fn drop(&mut self) {
        self.0[self.1].fetch_add(1, Ordering::Relaxed);
    }
}

#[derive(Clone)]
pub(crate) struct Counted<S>(pub Peer, pub S);

impl<S, Sent, Got> Service<Request<Sent>> for Counted<S>
where
    S: Service<Request<Sent>, Response = Response<Got>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.1.poll_ready(context)
    }

    fn call(&mut self, request: Request<Sent>) -> Self::Future {
        let verb = match *request.method() {
            Method::GET => usize::from(request.uri().query().is_some_and(|query| query.contains("watch=true"))),
            Method::POST => 2,
            Method::DELETE => 4,
            _ => 3,
        };
        let pending = Pending(&COUNTS[self.0 as usize][verb], 5);
        let count = move |answer: &Result<S::Response, S::Error>| {
            let mut pending = pending;
            pending.1 = match answer.as_ref().map(|answer| answer.status().as_u16()) {
                Ok(..400) => 0,
                Ok(404) => 1,
                Ok(409) => 2,
                Ok(..500) => 3,
                Ok(_) => 4,
                Err(_) => 5,
            };
        };
        self.1.call(request).inspect(count).boxed()
    }
}
