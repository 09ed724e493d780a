//! Lists a kind on a member, and then follows its changes.
//!
//! kube's watcher is not used: it keeps a 16 KiB buffer for each watch, and makes a typed object that would only be turned
//! back into JSON. A fleet has tens of thousands of watches.

use std::time::Duration;

use http::{Method, Request};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::time::{Instant, timeout_at};
use tranche_api::Failure;

use super::{
    request::{CALL_DEADLINE, Caller, Reply},
    resource::escape,
};
use crate::{
    error::{
        network::{MAX_BYTES, not_kubernetes, silent, too_large, unreachable},
        refusal::{Refusal, Subject},
    },
    transport::service::Incoming,
};

/// The objects in a page, and what is tried when that is too large. Each try that fails wastes [`MAX_BYTES`] of what may be
/// a thin link, so the second already fits with etcd's usual limit of 1.5 MiB for an object.
const PAGES: [usize; 3] = [500, 16, 1];

/// What a member says of a kind.
pub(crate) enum WatchEvent {
    /// An object of the list.
    Listed(Value),
    /// The list is complete.
    Current,
    Changed(Value),
    Deleted(Value),
    /// Nothing has changed.
    Quiet,
}

/// Why it can be followed no further: the status code, or 0 if there is none.
pub(crate) type ListError = (u16, Failure);

fn refused(refusal: Refusal) -> ListError {
    (refusal.code, refusal.failure)
}

/// Hands on all that happens to the list at `path`, which has a query, until something fails. With `bookmarks`, the
/// member says once a minute how far the watch has got.
pub(crate) async fn follow(
    caller: Caller<'_>,
    path: &str,
    bookmarks: bool,
    mut tell: impl FnMut(WatchEvent),
) -> Result<std::convert::Infallible, ListError> {
    let mut version = Box::pin(list(caller, path, &mut tell)).await?;
    loop {
        // Spread out, or a fleet's watches would all be renewed in the same second for ever.
        let (life, began) = (fastrand::u64(600..1200), Instant::now());
        let query = format!(
            "&watch=true&allowWatchBookmarks={bookmarks}&timeoutSeconds={life}&resourceVersion={}",
            escape(&version)
        );
        let mut body = Box::pin(open(caller, format!("{path}{query}"))).await?;
        let (deadline, mut partial) = (began + Duration::from_secs(life) + CALL_DEADLINE, Vec::new());
        while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| (0, silent()))? {
            let frame = frame.map_err(|error| (0, unreachable(&*error)))?;
            for piece in frame.data_ref().into_iter().flat_map(|bytes| bytes.split_inclusive(|byte| *byte == b'\n')) {
                caller.traffic.received(piece.len());
                partial.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    tell(event(&std::mem::take(&mut partial), &mut version)?);
                } else if partial.len() > MAX_BYTES {
                    return Err((0, too_large()));
                }
            }
        }
        // A server that ends each watch at once must not make this spin.
        tokio::time::sleep_until(began + Duration::from_secs(1)).await;
    }
}

/// One page of a list. Its objects are parsed one at a time, since a parsed object is up to 19 times its text.
#[derive(Deserialize)]
struct Page<'a> {
    /// It may be null, but not missing.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
    metadata: Value,
}

/// Returns the version that the list is of.
async fn list(caller: Caller<'_>, path: &str, tell: &mut impl FnMut(WatchEvent)) -> Result<String, ListError> {
    let (mut next, mut limit) = (String::new(), PAGES[0]);
    loop {
        let path = format!("{path}&limit={limit}{next}");
        let json = match caller.call_unparsed(Subject::Secret, Method::GET, &path, None).await {
            Ok(Reply::Done(_, json)) => json,
            Ok(Reply::Refused(refusal)) => return Err(refused(*refusal)),
            // A page of large objects is asked for again, in parts.
            Err(failure) if failure == too_large() => {
                limit = PAGES.into_iter().find(|smaller| *smaller < limit).ok_or((0, failure))?;
                continue;
            }
            Err(failure) => return Err((0, failure)),
        };
        let page: Page = serde_json::from_slice(&json).or(Err((0, not_kubernetes())))?;
        for item in page.items.into_iter().flatten() {
            let object: Value = serde_json::from_str(item.get()).or(Err((0, not_kubernetes())))?;
            if object.is_object() {
                tell(WatchEvent::Listed(object));
            }
        }
        let text = |field: &str| page.metadata[field].as_str().filter(|text| !text.is_empty());
        if let Some(token) = text("continue") {
            if std::mem::replace(&mut next, format!("&continue={}", escape(token))) == next {
                return Err((0, not_kubernetes()));
            }
            continue;
        }
        let version = text("resourceVersion").ok_or((0, not_kubernetes()))?.to_owned();
        tell(WatchEvent::Current);
        return Ok(version);
    }
}

async fn open(caller: Caller<'_>, path: String) -> Result<Incoming, ListError> {
    let answer = caller.send(Request::get(path), Vec::new()).await.map_err(|failure| (0, failure))?;
    if answer.status().is_success() {
        return Ok(answer.into_body());
    }
    Err(match caller.read(answer, Subject::Secret).await {
        Ok(Reply::Refused(refusal)) => refused(*refusal),
        _ => (0, silent()),
    })
}

/// Reads one line of a watch, and notes the version that it has reached.
fn event(line: &[u8], version: &mut String) -> Result<WatchEvent, ListError> {
    let mut event: Value = serde_json::from_slice(line).map_err(|_| (0, not_kubernetes()))?;
    let object = event.get_mut("object").filter(|it| it.is_object()).map(Value::take).ok_or((0, not_kubernetes()))?;
    if event["type"] == "ERROR" {
        return Err(refused(Refusal::new(serde_json::from_value(object).unwrap_or_default(), Subject::Secret)));
    }
    object["metadata"]["resourceVersion"].as_str().ok_or((0, not_kubernetes()))?.clone_into(version);
    Ok(match event["type"].as_str() {
        Some("ADDED" | "MODIFIED") => WatchEvent::Changed(object),
        Some("DELETED") => WatchEvent::Deleted(object),
        _ => WatchEvent::Quiet,
    })
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};
    use http::Response;
    use http_body_util::{Full, StreamBody};
    use hyper::body::{Bytes, Frame};
    use kube::client::Body;
    use serde_json::json;

    use super::*;
    use crate::{rest::traffic::Traffic, transport::service::Transport};

    fn whole(text: impl ToString) -> Incoming {
        Full::from(text.to_string()).map_err(Into::into).boxed_unsync()
    }

    /// More than any limit should let through.
    fn flood() -> Incoming {
        let pieces = stream::repeat(Bytes::from(vec![b' '; 1 << 20])).take(64);
        StreamBody::new(pieces.map(|piece| Ok(Frame::data(piece)))).boxed_unsync()
    }

    /// Follows a stand-in for a member, which answers by the query. Returns the objects listed, and why it ended.
    async fn followed(answer: impl Fn(&str) -> Incoming + Clone + Send + Sync + 'static) -> (Vec<Value>, String) {
        let member = tower::service_fn(move |request: Request<Body>| {
            std::future::ready(Ok(Response::new(answer(request.uri().query().unwrap()))))
        });
        let (transport, traffic) = (&Transport::new(member), &Traffic::default());
        let (caller, mut listed) = (Caller { transport, traffic, patience: CALL_DEADLINE }, Vec::new());
        let note = |event| match event {
            WatchEvent::Listed(object) => listed.push(object),
            WatchEvent::Current => listed.push("current".into()),
            _ => {}
        };
        let Err((_, failure)) = follow(caller, "/things?a=b", false, note).await;
        (listed, failure.message)
    }

    #[tokio::test]
    async fn a_malformed_list_is_never_taken_for_a_complete_one() {
        for page in [
            "<html>",
            "[]",
            r#"{"metadata": {"resourceVersion": "1"}}"#,
            r#"{"items": 1, "metadata": {"resourceVersion": "1"}}"#,
            r#"{"items": []}"#,
            r#"{"items": [], "metadata": {"resourceVersion": "1", "continue": "for ever"}}"#,
        ] {
            assert_eq!(followed(move |_| whole(page)).await, (vec![], not_kubernetes().message), "{page}");
        }
    }

    #[tokio::test]
    async fn a_list_or_an_event_that_is_too_large_is_given_up_on() {
        let message = "the member's answer is larger than 32 MiB".to_owned();
        assert_eq!(followed(|_| flood()).await, (vec![], message.clone()));
        let empty = r#"{"items": null, "metadata": {"resourceVersion": "1"}}"#;
        let found = followed(move |query| if query.contains("watch") { flood() } else { whole(empty) }).await;
        assert_eq!(found, (vec![json!("current")], message));
    }

    #[tokio::test]
    async fn a_page_that_is_too_large_is_asked_for_in_parts_from_where_it_began() {
        let page =
            |n, next| whole(json!({"items": [{"n": n}], "metadata": {"resourceVersion": "1", "continue": next}}));
        let (listed, _) = followed(move |query| match query {
            "a=b&limit=500" => page(1, "x"),
            "a=b&limit=16&continue=x" => page(2, "y"),
            "a=b&limit=16&continue=y" => page(3, ""),
            _ => flood(),
        })
        .await;
        assert_eq!(listed, [json!({"n": 1}), json!({"n": 2}), json!({"n": 3}), json!("current")]);
    }

    #[test]
    fn a_line_is_an_event_or_ends_the_watch() {
        let mut version = String::new();
        let bookmark = br#"{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "7"}}}"#;
        assert!(matches!(event(bookmark, &mut version), Ok(WatchEvent::Quiet)));
        let expired = br#"{"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "code": 410}}"#;
        assert!(matches!(event(expired, &mut version), Err((410, _))));
        for line in
            ["<html>", "[]", r#"{"type": "ADDED", "object": 1}"#, r#"{"type": "ADDED", "object": {"metadata": 1}}"#]
        {
            assert!(matches!(event(line.as_bytes(), &mut version), Err((0, _))), "{line}");
        }
        assert_eq!(version, "7");
    }
}
