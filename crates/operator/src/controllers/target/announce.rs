//! Telling of drift: a log line for a log store, an Event on the rollout, and one on the member's object.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use tracing::Instrument;
use tranche_api::{DriftEntry, DriftOutcome, one_line};
use tranche_delivery::Session;
use tranche_plan::{
    rollout::Event,
    target::{DriftNews, ObjectState},
};

use super::{deps::TargetDeps, inputs::TargetInputs};
use crate::{member::observed::Observed, notify::events};

pub fn announce(
    deps: &TargetDeps,
    inputs: &TargetInputs,
    session: Option<&Arc<Session>>,
    observed: &Observed,
    news: Vec<DriftNews>,
) {
    let (cluster, mut on_hub, mut on_member) = (inputs.cluster.name(), Vec::new(), Vec::new());
    for news in &news {
        let (reason, entry) = match news {
            DriftNews::Detected(entry) => ("DriftDetected", entry),
            DriftNews::Setback(entry) if entry.outcome == DriftOutcome::Contested => ("RepairContested", entry),
            DriftNews::Setback(entry) => ("RepairFailed", entry),
        };
        if matches!(news, DriftNews::Detected(_)) {
            deps.metrics.drift_detected(&inputs.rollout, &entry.kind);
        }
        log(inputs, reason, entry);
        let why = entry.message.as_ref().map(|why| format!(": {}", why.trim_end_matches('.'))).unwrap_or_default();
        let event = |message: String| Event { warning: true, reason: reason.into(), message: one_line(&message, 1000) };
        on_hub.push(event(format!("{cluster}: {entry}. {}{why}.", entry.outcome)));

        let id = entry.id();
        let uid = if let Some(ObjectState::Present(live)) = observed.object_states.get(&id) {
            Some(live.uid.clone())
        } else {
            None
        };
        let object = ObjectReference {
            api_version: observed.resources.get(&id).map(|resource| resource.api_version()),
            kind: Some(id.kind),
            namespace: Some(id.namespace).filter(|namespace| !namespace.is_empty()),
            name: Some(id.name),
            uid,
            ..ObjectReference::default()
        };
        let message = format!("{entry}. It belongs to the rollout {}. {}{why}.", inputs.rollout, entry.outcome);
        on_member.extend((!inputs.cluster.spec.suspend).then(|| events::event(object, event(message))));
    }
    tell(deps, inputs, on_hub);
    let Some(session) = session.cloned() else { return };
    let send = async move {
        for event in on_member {
            let namespace = event.metadata.namespace.clone().unwrap_or_default();
            if let Err(refusal) = session.create_event(&namespace, &serde_json::json!(event)).await {
                tracing::debug!("the member does not take an Event: {}", refusal.message);
            }
        }
    };
    deps.events.sending.spawn(send.in_current_span());
}

/// Puts Events on the rollout.
pub fn tell(deps: &TargetDeps, inputs: &TargetInputs, news: Vec<Event>) {
    if !news.is_empty() {
        deps.hub.rollouts.peek(&inputs.rollout).inspect(|rollout| deps.events.send(&rollout.object_ref(&()), news));
    }
}

fn log(inputs: &TargetInputs, reason: &str, entry: &DriftEntry) {
    tracing::warn!(
        reason,
        namespace = inputs.rollout.namespace,
        rollout = inputs.rollout.name,
        cluster = inputs.cluster.name(),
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
