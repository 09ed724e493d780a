//! A member's answers.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::{StreamExt, stream};
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Frame, Incoming};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout_at},
};

use super::{discovery, objects::Selection, state::Member};

/// The path at which any member gives its process's `[reads, writes]`.
pub const COUNTS: &str = "/counts";
/// Each member refuses an image with this tag, at length and in words of its own.
pub const REFUSED_TAG: &str = "refused";
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);

type Answer = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Even a sleep of no time takes a millisecond.
pub async fn pause(delay: Duration) {
    if !delay.is_zero() {
        sleep(delay).await;
    }
}

pub(super) async fn answer(member: &Arc<Member>, request: Request<Incoming>) -> Answer {
    let (head, body) = request.into_parts();
    let Ok(body) = body.collect().await else {
        return refusal(400, "BadRequest", "the body is incomplete", Value::Null);
    };
    let (body, network) = (body.to_bytes(), &member.network);
    if head.uri.path() == COUNTS {
        return json(
            200,
            json!([&network.reads, &network.writes].map(|count| count.load(Ordering::Relaxed))).to_string(),
        );
    }
    if head.method == Method::GET { &network.reads } else { &network.writes }.fetch_add(1, Ordering::Relaxed);
    network.probes.fetch_add(u64::from(head.uri.path() == "/livez"), Ordering::Relaxed);
    let answer = match head.headers.get(header::AUTHORIZATION) {
        Some(given) if *given == member.authorization => route(member, &head, &body),
        _ => refusal(401, "Unauthorized", "Unauthorized", Value::Null),
    };
    let writes = u64::from(head.method != Method::GET);
    let in_flight = network.writes_in_flight.fetch_add(writes, Ordering::Relaxed) + writes;
    network.most_writes_in_flight.fetch_max(in_flight, Ordering::Relaxed);
    pause(network.delay).await;
    network.writes_in_flight.fetch_sub(writes, Ordering::Relaxed);
    answer
}

fn route(member: &Arc<Member>, head: &http::request::Parts, body: &[u8]) -> Answer {
    let path = head.uri.path();
    if let Some(document) = discovery::at(path).or((path == "/livez").then(|| "ok".into())) {
        return json(200, document);
    }
    let pairs = head.uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let query: HashMap<_, _> = pairs.map(|(key, value)| (key, percent_decode_str(value).decode_utf8_lossy())).collect();
    let rest = path.strip_prefix("/api/v1/").or(path.strip_prefix("/apis/apps/v1/")).unwrap_or_default();
    match (&head.method, &rest.split('/').collect::<Vec<_>>()[..]) {
        (&Method::GET, &([resource] | ["namespaces", _, resource @ ("pods" | "secrets")])) => {
            let (api_version, kind) = match resource {
                "deployments" => ("apps/v1", "Deployment"),
                "configmaps" => ("v1", "ConfigMap"),
                "secrets" => ("v1", "Secret"),
                _ => ("v1", "Pod"),
            };
            let label = query.get("labelSelector").and_then(|it| it.split_once('=')).map(|(k, v)| (k.into(), v.into()));
            let selection = Selection { resource: resource.into(), label };
            let number = |name| query.get(name).and_then(|text| text.parse().ok());
            if query.contains_key("watch") {
                let (since, life) = (number("resourceVersion").unwrap_or(0), number("timeoutSeconds").unwrap_or(1800));
                let bookmarks = query.get("allowWatchBookmarks").is_some_and(|it| it == "true");
                return watch(
                    member,
                    selection,
                    bookmarks.then_some((api_version, kind)),
                    since,
                    Duration::from_secs(life),
                );
            }
            let objects = member.objects.lock();
            let mut items = objects.list(&selection);
            items
                .iter_mut()
                .for_each(|it| it.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion"));
            let metadata = json!({"resourceVersion": objects.version.to_string()});
            json(
                200,
                json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": metadata, "items": items})
                    .to_string(),
            )
        }
        (&Method::GET, &["namespaces", namespace, resource, name]) => {
            match member.objects.lock().get(&(resource.into(), namespace.into(), name.into())) {
                Some(object) => json(200, object),
                None => refusal(
                    404,
                    "NotFound",
                    &format!("{resource} \"{name}\" not found"),
                    json!({"name": name, "kind": resource}),
                ),
            }
        }
        (&Method::PATCH, &["namespaces", namespace, resource, name]) if !query.contains_key("dryRun") => {
            let applied: Value = serde_json::from_slice(body).unwrap();
            let image = applied["spec"]["template"]["spec"]["containers"][0]["image"].as_str();
            if image.is_some_and(|image| image.ends_with(REFUSED_TAG)) {
                let words = format!("the admission policy of {} refuses <this> image. ", member.address).repeat(20);
                return refusal(400, "BadRequest", &words, Value::Null);
            }
            let key = (resource.into(), namespace.into(), name.into());
            let (is_new, object) = member.objects.lock().apply(&key, &query["fieldManager"], applied);
            json(if is_new { 201 } else { 200 }, object)
        }
        _ => refusal(405, "MethodNotAllowed", "a simulated member does not serve this", Value::Null),
    }
}

fn watch(
    member: &Arc<Member>,
    selection: Selection,
    bookmarks_of: Option<(&'static str, &'static str)>,
    since: u64,
    life: Duration,
) -> Answer {
    let (sender, events) = mpsc::unbounded_channel();
    member.objects.lock().watch(selection, since, sender);
    let lines = stream::unfold((events, member.clone()), move |(mut events, member)| async move {
        let quiet_for = if bookmarks_of.is_some() { BOOKMARK_INTERVAL } else { life };
        let line = match timeout_at(Instant::now() + quiet_for, events.recv()).await {
            Ok(event) => {
                let (made, line) = event?;
                if !member.network.delay.is_zero() {
                    sleep_until(made + member.network.delay).await;
                }
                line
            }
            Err(_) => {
                let kind = bookmarks_of?;
                let metadata = json!({"resourceVersion": member.objects.lock().version.to_string()});
                let object = json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata});
                format!("{}\n", json!({"type": "BOOKMARK", "object": object})).into()
            }
        };
        Some((Ok(Frame::data(line)), (events, member)))
    });
    Response::new(StreamBody::new(lines.take_until(sleep(life))).boxed_unsync())
}

fn json(code: u16, body: impl Into<Bytes>) -> Answer {
    let answer = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    answer.body(Full::new(body.into()).boxed_unsync()).unwrap()
}

fn refusal(code: u16, reason: &str, message: &str, details: Value) -> Answer {
    let mut status = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": code,
        "reason": reason, "message": message});
    if !details.is_null() {
        status["details"] = details;
    }
    json(code, status.to_string())
}
