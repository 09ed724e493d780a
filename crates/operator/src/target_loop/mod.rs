//! Makes one cluster hold what its target pins, and reports what it sees there.

mod announce;
mod inputs;
mod inspection;
mod pacing;
mod pinned;
mod relayed;
mod report;
mod saving;
mod stuck_pods;
mod verdicts;
mod view;
mod work;
mod writing;

use std::{future::pending, sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};
use tranche_delivery::Backoff;

pub use self::view::View;
use self::{report::Reporter, work::Worker};
use crate::{
    hub::{Hub, HubError, has_finalizer},
    metrics::Loop,
    store::Key,
    wake::{self, Waker},
};

/// How long a pass may run before the status says that it is slow.
const PATIENCE: Duration = Duration::from_secs(2);
/// The first pass has to connect and list. A deadline that went by while the operator was down must not count against
/// a cluster that became ready meanwhile.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);

pub async fn run(hub: Arc<Hub>, key: Key) {
    let Some(target) = hub.targets.peek(&key) else { return };
    let (waker, cluster) = (Waker::default(), key.sibling(&target.spec.cluster));
    let rollout = key.sibling(&target.spec.rollout);
    let inherited = hub.reports.is_unverified(&rollout, &cluster.name);
    let _leave = Leave(&hub, &rollout, &cluster.name);
    let reporter = Reporter::new(&hub, &key, &target);
    let mut worker = Worker::new(&hub, &key, &waker, &reporter);
    let (mut backoff, mut patience) = (Backoff::from_millis(50), if inherited { FIRST_PATIENCE } else { PATIENCE });
    drop(target);
    loop {
        if let Err(error) = Box::pin(let_go_if_abandoned(&hub, &key, &rollout, &waker)).await {
            error.log();
            wake::sleep(&waker, Some(Instant::now() + backoff.wait())).await;
            continue;
        }
        if hub.clusters.get_readable(&cluster, &waker).is_none() {
            worker.look_away();
            hub.reports.verified(&rollout, &cluster.name);
            wake::sleep(&waker, None).await;
            continue;
        }
        let link = hub.links.get(&cluster);
        let mut reach = link.reach.subscribe();
        let reached = reach.borrow_and_update().clone();
        // Boxed, so that a target at rest is small.
        let outcome = tokio::select! {
            outcome = hub.metrics.controllers.pass(Loop::Target, Box::pin(worker.pass(&link, reached))) => outcome,
            _ = reach.changed() => continue,
            never = Box::pin(reporter.while_overdue(patience)) => match never {},
        };
        patience = PATIENCE;
        let wake_at = match outcome {
            Ok(wake_at) => {
                backoff.reset();
                wake_at
            }
            Err(error) => {
                error.log();
                Some(Instant::now() + backoff.wait())
            }
        };
        tokio::select! {
            () = wake::sleep(&waker, wake_at) => {}
            _ = reach.changed() => {}
            () = changed(worker.member_changes()) => {}
        }
    }
}

/// A deleted target whose rollout has gone without its finalizer's work would keep its namespace for ever.
async fn let_go_if_abandoned(hub: &Hub, key: &Key, rollout: &Key, waker: &Waker) -> Result<(), HubError> {
    let deleted =
        hub.targets.get(key, waker).filter(|it| it.metadata.deletion_timestamp.is_some() && has_finalizer(&**it));
    match deleted.filter(|_| hub.rollouts.get(rollout, waker).is_none()) {
        Some(target) => hub.set_finalizer(&hub.targets, &target, false).await,
        None => Ok(()),
    }
}

/// Takes back what a target has reported, when it is deleted.
struct Leave<'a>(&'a Hub, &'a Key, &'a str);

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        self.0.reports.verified(self.1, self.2);
        self.0.reports.hold(self.1, self.2, None);
        self.0.ocm.review.notify_one();
    }
}

async fn changed(changes: Option<&mut watch::Receiver<()>>) {
    match changes {
        Some(changes) if changes.has_changed().is_ok() => drop(changes.changed().await),
        _ => pending().await,
    }
}
