//! Events on a rollout, a policy, an override or a member's object.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use kube::api::ObjectMeta;
use tokio_util::task::TaskTracker;
use tracing::Instrument;
use tranche_api::{marks, seconds};
use tranche_plan::rollout;

use crate::{
    hub::{client::Hub, kind::HubKind},
    runtime::reconcile::PassError,
};

/// Sends Events in the background, in order. One that the hub does not take is only in the log.
///
/// kube's recorder is not used: it folds Events of one reason into the first, and each batch has its own message.
#[derive(Clone)]
pub struct EventRecorder {
    pub hub: Arc<Hub>,
    /// What is still being sent. A shutdown waits for it.
    pub sending: TaskTracker,
}

impl EventRecorder {
    /// Logs Events, and sends them.
    pub fn publish(&self, resource: &impl HubKind, events: Vec<rollout::Event>) {
        for rollout::Event { warning, reason, message } in &events {
            match warning {
                true => tracing::warn!(reason, "{message}"),
                false => tracing::info!(reason, "{message}"),
            }
        }
        self.send(&resource.object_ref(&()), events);
    }

    /// Sends Events that have been logged in another form.
    pub fn send(&self, about: &ObjectReference, events: Vec<rollout::Event>) {
        if events.is_empty() {
            return;
        }
        let (hub, events): (_, Vec<_>) =
            (self.hub.clone(), events.into_iter().map(|it| event(about.clone(), it)).collect());
        let send = async move {
            for event in events {
                hub.create(&event).await.map(drop).unwrap_or_else(|error| error.log());
            }
        };
        self.sending.spawn(send.in_current_span());
    }
}

pub fn event(about: ObjectReference, rollout::Event { warning, reason, message }: rollout::Event) -> Event {
    let now = Timestamp::now();
    // A member's object may have a name that an Event cannot, such as one with a colon.
    let name =
        about.name.iter().flat_map(|name| name.split(|c: char| !c.is_ascii_alphanumeric())).filter(|it| !it.is_empty());
    let name: String = name.collect::<Vec<_>>().join("-").to_lowercase().chars().take(200).collect();
    Event {
        metadata: ObjectMeta {
            namespace: about.namespace.clone().or(Some("default".into())),
            name: Some(format!("{}.{:x}", name.trim_end_matches('-'), now.as_nanosecond())),
            ..ObjectMeta::default()
        },
        involved_object: about,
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
