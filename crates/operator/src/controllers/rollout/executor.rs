//! Carries a plan's effects out on the hub. Their order is the planner's: see `tranche_plan::rollout::carry_out`.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;
use tranche_api::{ApprovalStatus, ClusterGroupRollout, LabelChange, Pin, RevisionHead, RolloutStatus};
use tranche_plan::rollout::{DryRuns, Event, Executor, GateQuery, GateSweep, PreCacheTask, Settling};
use tranche_render::Content;

use super::{
    reading::Reading,
    state::{RolloutController, headline},
};
use crate::{
    hub::{client::Guard, error::HubError, unreadable::is_readable},
    runtime::wake,
    storage::{backups, revisions::Revision},
};

/// The writing half of one pass.
pub(super) struct HubExecutor<'a> {
    controller: &'a mut RolloutController,
    rollout: &'a Arc<ClusterGroupRollout>,
    reading: &'a Reading,
    /// No turn of this pass began earlier.
    began: Timestamp,
    /// Whether it is the last pass of a deleted rollout, in which all that is stored for it goes.
    is_last: bool,
    /// When the next pass is due, if nothing changes.
    pub wake_at: Option<Instant>,
}

impl<'a> HubExecutor<'a> {
    pub fn new(
        controller: &'a mut RolloutController,
        rollout: &'a Arc<ClusterGroupRollout>,
        reading: &'a Reading,
        began: Timestamp,
        is_last: bool,
    ) -> Self {
        Self { controller, rollout, reading, began, is_last, wake_at: None }
    }

    fn wake_by(&mut self, time: Option<Instant>) {
        self.wake_at = wake::earliest([self.wake_at, time]);
    }

    /// A target that cannot be read may be pinned to any of the revisions and secret variables.
    fn knows_every_pin(&self) -> bool {
        self.is_last || self.reading.targets.iter().all(|target| is_readable(&**target))
    }

    /// The policies and overrides of a new revision.
    fn content_for(&self, head: &RevisionHead) -> Option<Arc<Content>> {
        match &head.hold {
            Some(hold) => {
                self.controller.revisions().find(|it| it.head.number == hold.content_of).map(|it| it.content.clone())
            }
            None => self.reading.inputs.resolved.as_ref().ok().map(|inputs| inputs.content.clone()),
        }
    }
}

impl Executor for HubExecutor<'_> {
    type Error = HubError;

    async fn store_revision(&mut self, head: RevisionHead) -> Result<(), HubError> {
        let Some(content) = self.content_for(&head) else { return Ok(()) };
        let revision = Arc::new(Revision { head, content });
        self.controller.deps.revisions.save(&self.controller.key, &revision).await?;
        self.controller.newest = Some(revision);
        self.wake_by(Some(Instant::now()));
        Ok(())
    }

    fn remember(&mut self, settling: Settling) {
        self.controller.settling = settling;
    }

    async fn record_decision(&mut self, status: RolloutStatus) -> Result<(), HubError> {
        let hub = &self.controller.hub;
        hub.set(&hub.rollouts, self.rollout, Guard::Uid, "/status", &status).await
    }

    fn query_gates(&mut self, queries: Vec<GateQuery>) {
        if let RolloutController { gates, deps, key, waker, newest: Some(newest), .. } = self.controller {
            gates.start((&deps.checks, key, waker), newest, queries);
        }
    }

    fn sweep_gates(&mut self, sweeps: Vec<GateSweep>) {
        let RolloutController { gates, deps, key, .. } = self.controller;
        gates.sweep(&deps.checks, key, sweeps);
    }

    fn run_pre_cache_tasks(&mut self, tasks: Vec<PreCacheTask>) {
        let RolloutController { pre_caching, deps, key, waker, newest, variables, .. } = self.controller;
        pre_caching.run((&deps.checks, key, waker), (self.rollout, newest.as_ref()), &variables.renderer, tasks);
    }

    async fn set_approvals(&mut self, statuses: Vec<(String, ApprovalStatus)>) -> Result<(), HubError> {
        self.controller.write_approvals(self.reading, statuses).await
    }

    async fn label_clusters(&mut self, changes: Vec<(String, LabelChange)>) -> Result<(), HubError> {
        self.controller.write_labels(changes).await
    }

    /// The secret variables that a pin names are stored before it.
    async fn set_pins(&mut self, pins: Vec<(String, Pin)>) -> Result<(), HubError> {
        let all = self.reading.targets.iter().map(|target| &target.spec.pin).chain(pins.iter().map(|(_, pin)| pin));
        let pinned = all.flat_map(|pin| pin.kept_variables().cloned()).filter(|_| !self.is_last).collect();
        let RolloutController { variables, hub, key, waker, .. } = &*self.controller;
        variables.keep((hub, key, waker), pinned, self.knows_every_pin()).await?;
        self.controller.write_pins(pins).await?;
        // After an error, the claim stands until the hub has said which pins it has.
        self.controller.deps.ledgers.release(&self.controller.key);
        Ok(())
    }

    fn publish(&mut self, events: Vec<Event>) {
        self.controller.deps.events.publish(&**self.rollout, events);
    }

    fn start_dry_runs(&mut self, dry_runs: DryRuns) {
        let RolloutController { preflight, deps, key, waker, newest, variables, .. } = self.controller;
        let due = newest
            .as_ref()
            .and_then(|newest| preflight.start((&deps.checks, key, waker), newest, &variables.renderer, dry_runs));
        self.wake_by(due);
    }

    async fn protect_targets(&mut self, except: Vec<String>) -> Result<(), HubError> {
        self.controller.protect_targets(self.reading, &except).await
    }

    async fn set_status(&mut self, status: RolloutStatus) -> Result<(), HubError> {
        let controller = &mut *self.controller;
        controller.deps.metrics.record(&controller.key, &controller.status, &status);
        let is_news = headline(&status) != headline(&controller.status);
        Box::pin(controller.note_run(self.rollout, self.reading, self.began, &status)).await;
        // The next pass follows the notifiers, and takes the message out once they have it.
        if is_news && status.newest_notification().is_some() {
            controller.waker.notify_one();
        }
        controller.status = status;
        let due =
            [controller.write_status(self.rollout).await?, controller.report(self.rollout, self.reading, is_news)];
        Box::pin(controller.write_records(self.rollout)).await;
        self.wake_by(wake::earliest(due));
        Ok(())
    }

    /// The backups of clusters that have left the fleet go first. A cluster that is only deselected keeps its own: the last
    /// holds what was removed from it.
    async fn drop_targets(&mut self, clusters: Vec<String>) -> Result<(), HubError> {
        let (is_last, fleet_size) = (self.is_last, self.reading.clusters.len());
        if is_last || !clusters.is_empty() || self.controller.fleet_size != fleet_size {
            let RolloutController { hub, key, .. } = &*self.controller;
            let is_gone = |cluster: &str| hub.clusters.peek(&key.sibling(cluster)).is_none();
            backups::delete(hub, (key, None), |backup| is_last || is_gone(&backup.cluster)).await?;
            self.controller.fleet_size = fleet_size;
        }
        self.controller.drop_targets(clusters).await
    }

    async fn drop_revisions(&mut self, numbers: Vec<u64>) -> Result<(), HubError> {
        let (is_last, knows_every_pin) = (self.is_last, self.knows_every_pin());
        let RolloutController { deps, key, waker, .. } = &*self.controller;
        if is_last {
            deps.revisions.renders.delete(key).await?;
        }
        deps.revisions.delete(key, waker, |number| is_last || (knows_every_pin && numbers.contains(&number))).await
    }

    async fn remove_finalizer(&mut self) -> Result<(), HubError> {
        let last = self.controller.status.clone();
        Box::pin(self.controller.note_run(self.rollout, self.reading, self.began, &last)).await;
        self.controller.note_end();
        Box::pin(self.controller.write_records(self.rollout)).await;
        let hub = &self.controller.hub;
        hub.set_finalizer(&hub.rollouts, self.rollout, false).await
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.wake_by(Some(wake::instant(time)));
    }
}
