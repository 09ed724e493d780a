//! Runs in place of a resource's controller while this release cannot parse the resource. It says why, in an Event and in
//! the conditions, and shows a rollout as halted in the metrics, so that someone is paged.

use std::{marker::PhantomData, sync::Arc};

use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;
use tranche_api::{Condition, ConditionStatus, Phase, RolloutStatus};
use tranche_plan::rollout::Event;

use crate::{
    hub::{
        call::{Call, MERGE_PATCH},
        client::Hub,
        error::HubError,
        placeholder::Placeholder,
        unreadable,
    },
    metrics::Metrics,
    notify::events::EventRecorder,
    runtime::{
        key::Key,
        reconcile::{self, Reconciler},
        wake::Waker,
    },
};

pub struct UnreadableDeps {
    pub hub: Arc<Hub>,
    pub events: EventRecorder,
    pub metrics: Arc<Metrics>,
}

struct UnreadableController<K> {
    deps: Arc<UnreadableDeps>,
    key: Key,
    waker: Waker,
    /// The generation and the message that were last reported.
    told: Option<(Option<i64>, String)>,
    has_metrics: bool,
    kind: PhantomData<K>,
}

pub async fn run<K: Placeholder>(deps: Arc<UnreadableDeps>, key: Key) {
    let has_metrics = K::kind(&()) == "ClusterGroupRollout";
    if has_metrics {
        let conditions = Condition::all(ConditionStatus::False, true, ("InvalidSpec", ""), 0, &[], Timestamp::now());
        let status = RolloutStatus { phase: Some(Phase::Halted), conditions, ..RolloutStatus::default() };
        deps.metrics.record(&key, &status, &status);
    }
    let waker = Waker::default();
    reconcile::run(&mut UnreadableController::<K> { deps, key, waker, told: None, has_metrics, kind: PhantomData })
        .await;
}

impl<K: Placeholder> Reconciler for UnreadableController<K> {
    type Error = HubError;
    const FIRST_RETRY: u64 = 250;

    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let Some(resource) = K::store(&self.deps.hub).get(&self.key, &self.waker) else { return Ok(None) };
        let Some(message) = unreadable::message(&*resource) else { return Ok(None) };
        let news = Some((resource.meta().generation, message.clone()));
        if self.told == news {
            return Ok(None);
        }
        let generation = resource.meta().generation.unwrap_or_default();
        let conditions =
            Condition::all(ConditionStatus::False, true, ("InvalidSpec", &message), generation, &[], Timestamp::now());
        if let Some(status) = resource.halted(json!({"observedGeneration": generation, "conditions": conditions})) {
            // The answer could not be parsed either.
            self.deps
                .hub
                .send(Call::patch::<K>("update", &self.key, true, MERGE_PATCH, json!({"status": status})))
                .await?;
        }
        self.told = news;
        self.deps.events.publish(&*resource, vec![Event { warning: true, reason: "Unreadable".into(), message }]);
        Ok(None)
    }

    async fn changed(&mut self) {
        self.waker.notified().await;
    }
}

impl<K> Drop for UnreadableController<K> {
    fn drop(&mut self) {
        if self.has_metrics {
            self.deps.metrics.forget(&self.key);
        }
    }
}
