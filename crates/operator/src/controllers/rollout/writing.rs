//! The rollout controller's writes to the hub.

use futures::{StreamExt, stream};
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use tranche_api::{ApprovalStatus, ClusterGroupRollout, LabelChange, Pin, RolloutTarget, TargetSpec, marks};

use super::{
    pacing,
    reading::Reading,
    state::{RolloutController, headline},
};
use crate::{
    hub::{
        client::{Guard, has_finalizer},
        error::HubError,
        queue::CALLS_AT_ONCE,
    },
    runtime::key::Key,
};

impl RolloutController {
    pub(super) async fn write_approvals(
        &self,
        reading: &Reading,
        statuses: Vec<(String, ApprovalStatus)>,
    ) -> Result<(), HubError> {
        for (name, status) in statuses {
            if let Some(approval) = reading.approvals.iter().find(|approval| approval.name_any() == name) {
                self.hub.set(&self.hub.approvals, approval, Guard::Version, "/status", status).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn write_labels(&self, changes: Vec<(String, LabelChange)>) -> Result<(), HubError> {
        let writes = stream::iter(changes).map(|(cluster, LabelChange { add, remove })| async move {
            let removed = remove.into_iter().map(|key| (key, Value::Null));
            let labels: Map<_, _> = removed.chain(add.into_iter().map(|(key, value)| (key, value.into()))).collect();
            self.hub
                .merge(&self.hub.clusters, &self.key.sibling(cluster), json!({"metadata": {"labels": labels}}))
                .await
        });
        writes.buffer_unordered(CALLS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    pub(super) async fn write_pins(&mut self, pins: Vec<(String, Pin)>) -> Result<(), HubError> {
        let this = &*self;
        let writes =
            stream::iter(pins).map(|(cluster, pin)| async move { (this.write_pin(&cluster, pin).await, cluster) });
        let mut outcome = Ok(());
        for (result, cluster) in writes.buffer_unordered(CALLS_AT_ONCE).collect::<Vec<_>>().await {
            if result.is_err() {
                self.doubts.insert(cluster);
                outcome = result;
            }
        }
        outcome
    }

    async fn write_pin(&self, cluster: &str, pin: Pin) -> Result<(), HubError> {
        let key = self.target_key(cluster);
        if let Some(target) = self.hub.targets.peek(&key) {
            return self.hub.set(&self.hub.targets, &target, Guard::Uid, "/spec/pin", pin).await;
        }
        // No ownerReference: a foreground deletion would take the inventory before the finalizer could use it.
        let labels = [(marks::ROLLOUT.into(), self.key.name.clone()), (marks::CLUSTER.into(), cluster.to_owned())];
        let metadata = ObjectMeta {
            namespace: Some(key.namespace),
            name: Some(key.name),
            labels: Some(labels.into()),
            finalizers: Some(vec![marks::FINALIZER.into()]),
            ..Default::default()
        };
        let spec =
            TargetSpec { rollout: self.key.name.clone(), cluster: cluster.to_owned(), pin, inventory: String::new() };
        self.hub.targets.answered(self.hub.create(&RolloutTarget { metadata, spec, status: None }).await?);
        Ok(())
    }

    pub(super) async fn resolve_doubts(&mut self) -> Result<(), HubError> {
        while let Some(cluster) = self.doubts.first() {
            let key = self.target_key(cluster);
            match self.hub.fetch(&key).await? {
                Some(target) => self.hub.targets.answered(target),
                None => self.hub.targets.forget(&key),
            }
            self.doubts.pop_first();
        }
        Ok(())
    }

    pub(super) async fn drop_targets(&self, clusters: Vec<String>) -> Result<(), HubError> {
        let deletes = stream::iter(clusters).map(|cluster| async move {
            let key = self.target_key(&cluster);
            if let Some(target) = self.hub.targets.peek(&key).filter(|target| has_finalizer(&**target)) {
                self.hub.set_finalizer(&self.hub.targets, &target, false).await?;
            }
            self.hub.delete::<RolloutTarget>(&key).await.map(|()| self.hub.targets.forget(&key))
        });
        deletes.buffer_unordered(CALLS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    /// Writes the status if it differs, or returns when it will.
    pub(super) async fn write_status(&mut self, rollout: &ClusterGroupRollout) -> Result<Option<Instant>, HubError> {
        let Some(stored) = self.hub.rollouts.peek(&self.key) else { return Ok(None) };
        if stored.status.as_ref() == Some(&self.status) {
            return Ok(None);
        }
        if stored.status.as_ref().map(headline) == Some(headline(&self.status)) && Instant::now() < self.status_due {
            return Ok(Some(self.status_due));
        }
        self.hub.set(&self.hub.rollouts, rollout, Guard::Uid, "/status", &self.status).await?;
        // A cluster begins to pull only once the hub has it down for sweeping.
        if stored.status.as_ref().map(|status| &status.pre_cached) != Some(&self.status.pre_cached)
            && self.status.pre_cached.is_some()
        {
            self.waker.notify_one();
        }
        let rollouts = self.hub.rollouts.all();
        self.status_due = Instant::now()
            + pacing::interval(&self.status, rollouts.iter().filter_map(|rollout| rollout.status.as_ref()));
        Ok(None)
    }

    /// Gives the finalizer to targets that lack it, such as an earlier release's. Deleting one then loses neither its pin
    /// nor its inventory: it stays in use until the plan drops it.
    pub(super) async fn protect_targets(&self, reading: &Reading, dropped: &[String]) -> Result<(), HubError> {
        let bare = reading.targets.iter().filter(|target| {
            !has_finalizer(&***target)
                && target.metadata.deletion_timestamp.is_none()
                && !dropped.contains(&target.spec.cluster)
        });
        let bare: Vec<_> = bare.filter_map(|target| self.hub.targets.peek(&Key::new(&**target))).collect();
        let writes = stream::iter(bare)
            .map(|target| async move { self.hub.set_finalizer(&self.hub.targets, &target, true).await });
        writes.buffer_unordered(CALLS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }
}
