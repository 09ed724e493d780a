//! A view as server-sent events: all of it at first, and then the parts that change.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::response::{
    IntoResponse,
    sse::{Event, KeepAlive, Sse},
};
use futures::stream;
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;

use super::mirror::Mirror;

/// Changes that come closer together than this go out as one.
const MIN_GAP: Duration = Duration::from_millis(200);
/// The page takes three of these in silence to mean that it has lost the server.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// What a page shows, as named parts in JSON.
#[derive(Default)]
pub struct View(BTreeMap<String, String>);

impl View {
    pub fn set(&mut self, name: impl Into<String>, part: &impl Serialize) -> serde_json::Result<()> {
        self.0.insert(name.into(), serde_json::to_string(part)?);
        Ok(())
    }

    /// A JSON object of the parts that differ from `before`, with null for those that have gone; none if there are none.
    fn since(&self, before: &Self) -> Option<String> {
        let changed = self.0.iter().filter(|(name, part)| before.0.get(*name) != Some(part));
        let gone = before.0.keys().filter(|name| !self.0.contains_key(*name));
        let parts = changed.map(|(name, part)| (name, &**part)).chain(gone.map(|name| (name, "null")));
        let fields: Vec<_> = parts.map(|(name, part)| format!("{}:{part}", json!(name))).collect();
        (!fields.is_empty()).then(|| format!("{{{}}}", fields.join(",")))
    }
}

pub trait Draw: Fn(&Mirror, &mut View) -> serde_json::Result<()> + Send + 'static {}

impl<F: Fn(&Mirror, &mut View) -> serde_json::Result<()> + Send + 'static> Draw for F {}

struct Feed<F> {
    mirror: Arc<Mirror>,
    draw: F,
    changes: watch::Receiver<()>,
    sent: View,
    rest_until: Instant,
}

/// A reader that is slow gets fewer, larger events: nothing queues for it.
pub fn feed(mirror: Arc<Mirror>, draw: impl Draw) -> impl IntoResponse {
    let mut changes = mirror.changes.clone();
    changes.mark_changed();
    let feed = Feed { mirror, draw, changes, sent: View::default(), rest_until: Instant::now() };
    let heartbeat = KeepAlive::new().interval(HEARTBEAT).event(Event::default().data("{}"));
    Sse::new(stream::try_unfold(feed, Feed::next)).keep_alive(heartbeat)
}

impl<F: Draw> Feed<F> {
    async fn next(mut self) -> anyhow::Result<Option<(Event, Self)>> {
        loop {
            tokio::time::sleep_until(self.rest_until.into()).await;
            self.changes.changed().await?;
            let (news, feed) = tokio::task::spawn_blocking(move || (self.redraw(), self)).await?;
            self = feed;
            if let Some(news) = news? {
                return Ok(Some((Event::default().data(news), self)));
            }
        }
    }

    fn redraw(&mut self) -> serde_json::Result<Option<String>> {
        let (began, mirror, mut view) = (Instant::now(), &*self.mirror, View::default());
        let is_complete = mirror.is_complete();
        let hub = json!({
            "host": mirror.host,
            "namespace": mirror.namespace,
            "complete": is_complete,
            "fault": mirror.fault(),
            "eventsFault": mirror.events_fault(),
        });
        view.set("hub", &hub)?;
        if is_complete {
            (self.draw)(mirror, &mut view)?;
        }
        let news = view.since(&self.sent);
        self.sent = view;
        // However large and busy the fleet, a feed takes at most half a core.
        self.rest_until = Instant::now() + MIN_GAP.max(began.elapsed());
        Ok(news)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(parts: &[(&str, u32)]) -> View {
        let mut view = View::default();
        parts.iter().for_each(|(name, part)| view.set(*name, part).unwrap());
        view
    }

    #[test]
    fn only_what_changed_came_or_went_is_sent() {
        let before = view(&[("same", 1), ("changed", 1), ("gone", 1)]);
        let after = view(&[("same", 1), ("changed", 2), ("\"new\"", 3)]);
        assert_eq!(after.since(&before).unwrap(), r#"{"\"new\"":3,"changed":2,"gone":null}"#);
        assert_eq!(after.since(&after), None);
    }
}
