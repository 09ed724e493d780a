//! Events on a rollout, a policy or an override. Each is also a log line.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource};
use kube::{ResourceExt, api::ObjectMeta};
use tracing::Instrument;
use tranche_api::{marks, seconds};
use tranche_plan::rollout;

use crate::hub::{Hub, Kind};

/// Sends Events in the background, in order. One that the hub does not take is only in the log.
///
/// kube's recorder is not used: it folds Events of one reason into the first, and each batch has its own message.
pub fn publish(hub: &Arc<Hub>, resource: &impl Kind, events: Vec<rollout::Event>) {
    if events.is_empty() {
        return;
    }
    let (sender, events): (_, Vec<_>) = (hub.clone(), events.into_iter().map(|it| event(resource, it)).collect());
    let send = async move {
        for event in events {
            sender.create(&event).await.map(drop).unwrap_or_else(|error| error.log());
        }
    };
    hub.events.spawn(send.in_current_span());
}

fn event(resource: &impl Kind, rollout::Event { warning, reason, message }: rollout::Event) -> Event {
    match warning {
        true => tracing::warn!(reason, "{message}"),
        false => tracing::info!(reason, "{message}"),
    }
    let now = Timestamp::now();
    Event {
        metadata: ObjectMeta {
            namespace: resource.namespace(),
            name: Some(format!("{}.{:x}", resource.name_any(), now.as_nanosecond())),
            ..ObjectMeta::default()
        },
        involved_object: resource.object_ref(&()),
        type_: Some(if warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason),
        message: Some(message),
        count: Some(1),
        first_timestamp: Some(seconds(now)),
        last_timestamp: Some(seconds(now)),
        source: Some(EventSource { component: Some(marks::FIELD_MANAGER.into()), host: None }),
        reporting_component: Some(marks::FIELD_MANAGER.into()),
        ..Event::default()
    }
}
