//! A stand-in for the hub's API server, for unit tests of what a controller does when a call fails. It keeps objects in
//! memory, and validates nothing.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc};

use http::{Method, Request, Response, header::CONTENT_TYPE};
use kube::client::Body;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::{call::JSON_PATCH, client::Hub, kind::HubKind, ocm::Ocm, store::Store};
use crate::metrics::Metrics;

pub struct FakeHub {
    pub hub: Arc<Hub>,
    pub metrics: Arc<Metrics>,
    server: Arc<Mutex<FakeServer>>,
}

#[derive(Default)]
struct FakeServer {
    /// By path.
    objects: BTreeMap<String, Value>,
    version: u64,
    /// Each write that it has made, as `METHOD plural/name`.
    writes: Vec<String>,
    failing: Option<Failing>,
}

/// The calls that begin with `call` are answered with `code`. They are carried out all the same if they `land`.
struct Failing {
    call: String,
    code: u16,
    lands: bool,
}

impl FakeHub {
    pub fn new() -> Self {
        let server = Arc::<Mutex<FakeServer>>::default();
        let answering = server.clone();
        let service = tower::service_fn(move |request: Request<Body>| {
            let server = answering.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
                let (code, answer) = server.lock().answer(Request::from_parts(head, body));
                let status = json!({"status": "Failure", "code": code, "message": format!("status {code}")});
                let body = Body::from(serde_json::to_vec(if code == 200 { &answer } else { &status }).unwrap());
                Ok::<_, Infallible>(Response::builder().status(code).body(body).unwrap())
            }
        });
        let (client, metrics) = (kube::Client::new(service, "fleet"), Arc::new(Metrics::new().unwrap()));
        let hub = Arc::new(Hub::new(client, None, metrics.clone(), Arc::new(Ocm::new(Vec::new()))));
        Self { hub, metrics, server }
    }

    /// Creates a resource in the namespace `fleet`, and has the watch show it.
    pub async fn add<K: HubKind + Serialize>(&self, store: &Store<K>, name: &str, spec: Value) {
        let resource = json!({"metadata": {"namespace": "fleet", "name": name, "generation": 1}, "spec": spec});
        store.applied(self.hub.create(&serde_json::from_value::<K>(resource).unwrap()).await.unwrap());
    }

    pub fn refuse(&self, call: &str, code: u16) {
        self.server.lock().failing = Some(Failing { call: call.into(), code, lands: false });
    }

    /// Carries these calls out, and answers as a proxy does that has lost the answer.
    pub fn lose_answers(&self, call: &str) {
        self.server.lock().failing = Some(Failing { call: call.into(), code: 504, lands: true });
    }

    pub fn recover(&self) {
        self.server.lock().failing = None;
    }

    /// How many of the writes so far begin with these words.
    pub fn writes(&self, call: &str) -> usize {
        self.server.lock().writes.iter().filter(|write| write.starts_with(call)).count()
    }

    /// The objects whose paths have these words.
    pub fn objects(&self, path: &str) -> Vec<Value> {
        self.server.lock().objects.iter().filter(|(key, _)| key.contains(path)).map(|(_, it)| it.clone()).collect()
    }
}

impl FakeServer {
    fn answer(&mut self, request: Request<Value>) -> (u16, Value) {
        let mut path = request.uri().path().to_owned();
        if request.method() == Method::POST {
            path = format!("{path}/{}", request.body()["metadata"]["name"].as_str().unwrap());
        }
        let call = format!("{} {}", request.method(), path.split_once("/namespaces/fleet/").unwrap().1);
        let failing = self.failing.as_ref().filter(|failing| call.starts_with(&failing.call));
        let (failure, lands) = (failing.map(|failing| failing.code), failing.is_none_or(|failing| failing.lands));
        let (code, object) =
            if lands { self.act(path.trim_end_matches("/status"), &request) } else { (0, Value::Null) };
        if code == 200 && request.method() != Method::GET {
            self.writes.push(call);
        }
        (failure.unwrap_or(code), object)
    }

    fn act(&mut self, path: &str, request: &Request<Value>) -> (u16, Value) {
        let body = request.body();
        let mut object = match (request.method(), self.objects.get(path).cloned()) {
            (&Method::POST, Some(_)) => return (409, Value::Null),
            (&Method::POST, None) => body.clone(),
            (_, None) => return (404, Value::Null),
            (&Method::GET, Some(object)) => return (200, object),
            (&Method::DELETE, Some(_)) => return (200, self.objects.remove(path).unwrap()),
            (_, Some(mut object)) => {
                match request.headers()[CONTENT_TYPE] == JSON_PATCH {
                    true => json_patch::patch(&mut object, &serde_json::from_value::<Vec<_>>(body.clone()).unwrap())
                        .unwrap(),
                    false => json_patch::merge(&mut object, body),
                }
                object
            }
        };
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        object["metadata"]["uid"] = path.into();
        self.objects.insert(path.into(), object.clone());
        (200, object)
    }
}
