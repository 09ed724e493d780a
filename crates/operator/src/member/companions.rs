//! The verdicts that an object cannot give alone, since they rest on a companion: a Subscription's on its
//! ClusterServiceVersion, and a claim's on its StorageClass.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;
use tranche_api::{LiveObject, ObjectId, Readiness, Verdict};
use tranche_delivery::{Listed, Session, Watch};
use tranche_plan::target::ObjectState;

pub const COMPANION_VERSION: &str = "v1alpha1";

/// Holds each object back by its companion. Returns the watches that this takes.
pub async fn accompany(session: &Session, object_states: &mut HashMap<ObjectId, ObjectState>) -> Vec<Arc<Watch>> {
    let mut watches = Vec::new();
    for object_state in object_states.values_mut() {
        let ObjectState::Present(live) = object_state else { continue };
        let Some(companion) = &live.verdict.companion else { continue };
        let (watch, verdict) = accompanied(session, live, companion).await;
        Arc::make_mut(live).verdict = verdict;
        watches.extend(watch);
    }
    watches
}

pub fn unsettled(readiness: Readiness, message: impl Into<String>) -> Verdict {
    Verdict { readiness, settled: false, message: message.into(), ..Verdict::READY }
}

async fn accompanied(session: &Session, live: &LiveObject, id: &ObjectId) -> (Option<Arc<Watch>>, Verdict) {
    let is_class = id.is("storage.k8s.io", "StorageClass");
    let inspect = move |whole: &Value, live: &mut LiveObject| {
        live.verdict.settled &= !is_class || tranche_health::waits_for_a_consumer(whole);
    };
    let watch = match session.resolve_any(&id.group, if is_class { "v1" } else { COMPANION_VERSION }, &id.kind).await {
        Ok(Some(resource)) => session.watch_one(&resource, id, ("", Arc::new(inspect))).await.map(Some),
        other => other.map(|_| None),
    };
    let theirs = match watch.clone().and_then(|watch| watch.map_or(Ok(None), |watch| watch.get(id))) {
        Ok(Some(Listed::Present(companion))) => Some(companion.verdict.clone()),
        Ok(_) => None,
        Err(failure) => Some(unsettled(Readiness::Unknown, failure.message)),
    };
    let verdict = if is_class { unbound(&live.verdict, theirs) } else { held_back(&live.verdict, id, theirs) };
    (watch.ok().flatten(), verdict)
}

/// The verdict on a claim that has no volume. Its class passes if it makes none until a pod needs it.
fn unbound(own: &Verdict, class: Option<Verdict>) -> Verdict {
    match class.is_some_and(|class| class.passes()) {
        true if own.settled => Verdict::READY,
        _ => Verdict { settled: false, ..own.clone() },
    }
}

/// An object's verdict, given that on its companion `id` if that exists.
pub fn held_back(own: &Verdict, id: &ObjectId, theirs: Option<Verdict>) -> Verdict {
    let theirs = theirs.unwrap_or_else(|| unsettled(Readiness::NotReady, "it does not exist yet"));
    match own.passes() && !theirs.passes() {
        true => Verdict { message: format!("{id}: {}", theirs.message), ..theirs },
        false => own.clone(),
    }
}
