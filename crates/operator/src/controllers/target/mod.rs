//! Makes one cluster hold what its target pins, and reports what it sees there.

mod announce;
pub mod deps;
mod grace;
mod inputs;
mod pacing;
mod repairing;
pub mod report;
mod saving;
mod stuck_pods;
mod takeover;
mod turn;
mod undo;
pub mod work;
mod writing;

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};

use self::{deps::TargetDeps, report::Reporter, work::Worker};
use crate::{
    hub::{
        client::{Hub, has_finalizer},
        error::HubError,
        queue,
    },
    member::registry::{MemberLink, Reach},
    metrics::Loop,
    runtime::{
        key::Key,
        reconcile::{self, Reconciler},
        wake::Waker,
    },
};

/// How long a pass may run before the status says that it is slow.
const PATIENCE: Duration = Duration::from_secs(2);
/// The first pass has to connect and list. A deadline that went by while the operator was down must not count against
/// a cluster that became ready meanwhile.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
/// After a restart, every target makes that pass, in up to 3.5 ms each on two cores. Waiting for the others is no news of a cluster.
const PATIENCE_A_TARGET: Duration = Duration::from_millis(5);

/// The patience for a first pass, on a hub with so many targets.
fn first_patience(targets: usize) -> Duration {
    FIRST_PATIENCE + PATIENCE_A_TARGET * u32::try_from(targets).unwrap_or(u32::MAX)
}

struct TargetController<'a> {
    deps: &'a TargetDeps,
    rollout: Key,
    cluster: Key,
    worker: Worker<'a>,
    /// How the member is reached, from the last pass that got as far as asking.
    link: Option<(Arc<MemberLink>, watch::Receiver<Reach>)>,
    patience: Duration,
}

pub async fn run(deps: Arc<TargetDeps>, key: Key) {
    let Some(target) = deps.hub.targets.peek(&key) else { return };
    let (rollout, cluster) = (key.sibling(&target.spec.rollout), key.sibling(&target.spec.cluster));
    let patience = if deps.reports.is_unverified(&rollout, &cluster.name) {
        first_patience(deps.hub.targets.count())
    } else {
        PATIENCE
    };
    let (waker, reporter) = (Waker::default(), Reporter::new(&deps, &key, &target));
    drop(target);
    let worker = Worker::new(&deps, &key, &waker, &reporter);
    let mut controller = TargetController { deps: &deps, rollout, cluster, worker, link: None, patience };
    queue::on_behalf_of(controller.rollout.clone(), reconcile::run(&mut controller)).await;
}

impl Reconciler for TargetController<'_> {
    type Error = HubError;

    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let (deps, Worker { key, waker, reporter, .. }) = (self.deps, &self.worker);
        let (key, waker, reporter) = (*key, *waker, *reporter);
        loop {
            self.link = None;
            // Boxed, so that a target at rest is small.
            Box::pin(finalize_if_abandoned(&deps.hub, key, &self.rollout, waker)).await?;
            let Some(has_agent) =
                deps.hub.clusters.get_readable(&self.cluster, waker).map(|it| it.spec.agent.is_some())
            else {
                self.worker.disconnect();
                deps.reports.verified(&self.rollout, &self.cluster.name);
                return Ok(None);
            };
            let link = deps.members.get(&self.cluster);
            let (link, reach) = self.link.insert((link.clone(), link.reach.subscribe()));
            let reached = reach.borrow_and_update().clone();
            // The wait for an agent to come back is short, and is no news of the cluster: no timeout may be reported meanwhile.
            if has_agent && matches!(reached, Reach::Connecting) {
                self.worker.disconnect();
                return Ok(None);
            }
            let admission = (self.patience > PATIENCE).then_some(&self.cluster);
            let outcome = tokio::select! {
                outcome = deps.metrics.controllers.pass(Loop::Target, Box::pin(self.worker.pass(link, reached, admission))) => outcome,
                _ = reach.changed() => continue,
                never = Box::pin(reporter.while_overdue(self.patience)) => match never {},
            };
            self.patience = PATIENCE;
            // A pass that has not looked at the member keeps no other target waiting.
            deps.first_lists.ready(&self.rollout, &self.cluster.name);
            return outcome;
        }
    }

    async fn changed(&mut self) {
        let waker = self.worker.waker;
        let Some((_, reach)) = &mut self.link else { return waker.notified().await };
        tokio::select! {
            () = waker.notified() => {}
            _ = reach.changed() => {}
            () = self.worker.member_changed() => {}
        }
    }
}

/// Takes back what a target has reported, when it is deleted.
impl Drop for TargetController<'_> {
    fn drop(&mut self) {
        self.deps.reports.verified(&self.rollout, &self.cluster.name);
        self.deps.first_lists.ready(&self.rollout, &self.cluster.name);
        self.deps.reports.hold(&self.rollout, &self.cluster.name, None);
        self.deps.hub.ocm.review.notify_one();
    }
}

/// A deleted target whose rollout has gone without its finalizer's work would keep its namespace for ever.
async fn finalize_if_abandoned(hub: &Hub, key: &Key, rollout: &Key, waker: &Waker) -> Result<(), HubError> {
    let deleted =
        hub.targets.get(key, waker).filter(|it| it.metadata.deletion_timestamp.is_some() && has_finalizer(&**it));
    match deleted.filter(|_| hub.rollouts.get(rollout, waker).is_none()) {
        Some(target) => hub.set_finalizer(&hub.targets, &target, false).await,
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_pass_is_given_time_for_the_other_targets_too() {
        assert_eq!([5, 1000, 30_000].map(|targets| first_patience(targets).as_secs()), [10, 15, 160]);
    }
}
