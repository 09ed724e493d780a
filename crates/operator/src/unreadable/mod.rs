//! Resources that the hub has and this release cannot parse, as when the CRDs are newer than the operator.
//!
//! Such a resource must not look deleted, or its objects would be taken off the members. So the store holds a placeholder
//! for it, with its metadata and an annotation that gives the cause. A placeholder has no loop of its own but
//! [`report`], and each rollout that may depend on it halts.

mod placeholder;

use std::sync::Arc;

use jiff::Timestamp;
use kube::{
    Api, Resource, ResourceExt,
    api::{PartialObjectMeta, Patch, PatchParams},
};
use serde_json::json;
use tokio::time::Instant;
use tranche_api::{Condition, ConditionStatus, Phase, RolloutStatus, marks};
use tranche_delivery::Backoff;
use tranche_plan::rollout::{Event, SpecError};

pub use self::placeholder::{Guarded, Placeholder, cause};
use crate::{
    events,
    hub::{Hub, HubError, HubKind},
    store::{Key, Store},
    wake::{self, Waker},
};

pub fn is_readable(resource: &impl Resource) -> bool {
    cause(resource).is_none()
}

fn message<K: HubKind>(resource: &K) -> Option<String> {
    let (kind, name) = (K::kind(&()), resource.name_any());
    Some(format!(
        "{kind} {name} cannot be read: {}. Correct it, or upgrade the operator if its CRDs are newer",
        cause(resource)?
    ))
}

/// What halts a rollout that may depend on this resource, if it cannot be read.
pub fn problem<K: HubKind>(resource: &K) -> Option<SpecError> {
    message(resource).map(|message| SpecError::invalid(&message))
}

/// Says why a resource cannot be read, in an Event and in its conditions, in place of whatever they last said.
pub async fn report<K: Placeholder>(hub: Arc<Hub>, key: Key) {
    let (waker, mut backoff, mut told) = (Waker::default(), Backoff::from_millis(250), None);
    let _series = Series::open::<K>(&hub, &key);
    loop {
        let mut retry_at = None;
        if let Some(resource) = K::store(&hub).get(&key, &waker)
            && let Some(message) = message(&*resource)
            && told != Some((resource.meta().generation, message.clone()))
        {
            match write_conditions(&hub, &*resource, &message).await {
                Ok(()) => {
                    told = Some((resource.meta().generation, message.clone()));
                    events::publish(
                        &hub,
                        &*resource,
                        vec![Event { warning: true, reason: "Unreadable".into(), message }],
                    );
                }
                Err(error) => {
                    error.log();
                    retry_at = Some(Instant::now() + backoff.wait());
                }
            }
        }
        wake::sleep(&waker, retry_at).await;
    }
}

async fn write_conditions<K: Placeholder>(hub: &Hub, resource: &K, message: &str) -> Result<(), HubError> {
    let (key, generation) = (Key::new(resource), resource.meta().generation.unwrap_or_default());
    let conditions =
        Condition::all(ConditionStatus::False, true, ("InvalidSpec", message), generation, &[], Timestamp::now());
    let Some(status) = resource.halted(json!({"observedGeneration": generation, "conditions": conditions})) else {
        return Ok(());
    };
    // Only the metadata of the answer can be parsed.
    let api = Api::<PartialObjectMeta<K>>::namespaced(hub.client.clone(), &key.namespace);
    let params = PatchParams { field_manager: Some(marks::FIELD_MANAGER.into()), ..PatchParams::default() };
    let patch = Patch::Merge(json!({"status": status}));
    hub.call::<K, _>("update", &key, api.patch_status(&key.name, &params, &patch)).await.map(drop)
}

/// The metrics of a rollout that cannot be read. They show it as halted, so that someone is paged.
struct Series<'a>(&'a Hub, &'a Key);

impl<'a> Series<'a> {
    fn open<K: HubKind>(hub: &'a Hub, key: &'a Key) -> Option<Self> {
        (K::kind(&()) == "ClusterGroupRollout").then(|| {
            let conditions =
                Condition::all(ConditionStatus::False, true, ("InvalidSpec", ""), 0, &[], Timestamp::now());
            let status = RolloutStatus { phase: Some(Phase::Halted), conditions, ..RolloutStatus::default() };
            hub.metrics.record(key, &status, &status);
            Self(hub, key)
        })
    }
}

impl Drop for Series<'_> {
    fn drop(&mut self) {
        self.0.metrics.forget(self.1);
    }
}

impl<K: Resource> Store<K> {
    /// The resource, unless it is gone or cannot be read. `waker` is woken when it next changes.
    pub fn get_readable(&self, key: &Key, waker: &Waker) -> Option<Arc<K>> {
        self.get(key, waker).filter(|resource| is_readable(&**resource))
    }
}
