//! Telling of drift: a log line for a log store, an Event on the rollout, and one on the member's object.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use tracing::Instrument;
use tranche_api::{DriftEntry, DriftOutcome, one_line};
use tranche_plan::{
    rollout::Event,
    target::{News, Sight},
};

use super::{
    orders::Orders,
    view::{Observed, View},
};
use crate::{events, hub::Hub};

pub fn announce(hub: &Arc<Hub>, orders: &Orders, view: Option<&View>, observed: &Observed, news: Vec<News>) {
    let (cluster, mut on_hub, mut on_member) = (orders.cluster.name(), Vec::new(), Vec::new());
    for news in &news {
        let (reason, entry) = match news {
            News::Detected(entry) => ("DriftDetected", entry),
            News::Setback(entry) if entry.outcome == DriftOutcome::Contested => ("RepairContested", entry),
            News::Setback(entry) => ("RepairFailed", entry),
        };
        if matches!(news, News::Detected(_)) {
            hub.metrics.drift_detected(&orders.rollout, &entry.kind);
        }
        log(orders, reason, entry);
        let why = entry.message.as_ref().map(|why| format!(": {}", why.trim_end_matches('.'))).unwrap_or_default();
        let event = |message: String| Event { warning: true, reason: reason.into(), message: one_line(&message, 1000) };
        on_hub.push(event(format!("{cluster}: {entry}. {}{why}.", entry.outcome)));

        let id = entry.id();
        let uid = if let Some(Sight::Present(live)) = observed.sights.get(&id) { Some(live.uid.clone()) } else { None };
        let object = ObjectReference {
            api_version: observed.resources.get(&id).map(|resource| resource.api_version()),
            kind: Some(id.kind),
            namespace: Some(id.namespace).filter(|namespace| !namespace.is_empty()),
            name: Some(id.name),
            uid,
            ..ObjectReference::default()
        };
        let message = format!("{entry}. It belongs to the rollout {}. {}{why}.", orders.rollout, entry.outcome);
        on_member.extend((!orders.cluster.spec.suspend).then(|| events::event(object, event(message))));
    }
    tell(hub, orders, on_hub);
    let Some(session) = view.map(|view| view.session.clone()) else { return };
    let send = async move {
        for event in on_member {
            let namespace = event.metadata.namespace.clone().unwrap_or_default();
            if let Err(refusal) = session.create_event(&namespace, &serde_json::json!(event)).await {
                tracing::debug!("the member does not take an Event: {}", refusal.message);
            }
        }
    };
    hub.events.spawn(send.in_current_span());
}

/// Puts Events on the rollout.
pub fn tell(hub: &Arc<Hub>, orders: &Orders, news: Vec<Event>) {
    if !news.is_empty() {
        hub.rollouts.peek(&orders.rollout).inspect(|rollout| events::send(hub, &**rollout, news));
    }
}

fn log(orders: &Orders, reason: &str, entry: &DriftEntry) {
    tracing::warn!(
        reason,
        namespace = orders.rollout.namespace,
        rollout = orders.rollout.name,
        cluster = orders.cluster.name(),
        policy = entry.policy,
        kind = entry.kind,
        object_namespace = entry.namespace,
        name = entry.name,
        change = %entry.change,
        paths = entry.paths.join(","),
        manager = entry.manager,
        time = %entry.time.0,
        changed_at = entry.changed_at.as_ref().map(|time| time.0.to_string()),
        outcome = %entry.outcome,
        detail = entry.message,
        "{entry}"
    );
}
