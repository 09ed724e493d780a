//! Keeps the status of one FleetFreeze. The rollouts and the targets read its spec from the same store, so it holds by the time
//! that this says so.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use tranche_api::FreezePhase;
use tranche_plan::fleet::{freeze_event, freeze_status};

use super::{fleet_deps::FleetDeps, ledgers::with_view};
use crate::{
    hub::{client::Guard, error::HubError, queue},
    runtime::{
        key::Key,
        reconcile::{self, Reconciler},
        wake::{self, Waker},
    },
};

/// Its counts are written at most this often.
const COUNT_INTERVAL: Duration = Duration::from_millis(500);

struct FreezeController {
    deps: Arc<FleetDeps>,
    key: Key,
    waker: Waker,
    /// Woken by what it counts.
    counts: Waker,
}

pub async fn run(deps: Arc<FleetDeps>, key: Key) {
    reconcile::run(&mut FreezeController { deps, key, waker: Waker::default(), counts: Waker::default() }).await;
}

impl Reconciler for FreezeController {
    type Error = HubError;

    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let (FleetDeps { hub, events, metrics, .. }, all, now) = (&*self.deps, self.key.sibling(""), Timestamp::now());
        let Some(freeze) = hub.freezes.get_readable(&self.key, &self.waker) else { return Ok(None) };
        hub.clusters.follow(&all, &self.counts);
        hub.rollouts.follow(&all, &self.counts);
        if freeze.spec.phase(now) == FreezePhase::Active {
            hub.targets.follow(&all, &self.counts);
        }
        let status = with_view(hub, &self.key, |view| freeze_status(&freeze, view, now));
        metrics.freeze(&self.key, Some(status.clone()));
        if freeze.status.as_ref() != Some(&status) {
            let event = freeze_event(freeze.status.as_ref(), &status);
            queue::urgent_if(event.is_some(), hub.set(&hub.freezes, &freeze, Guard::Uid, "/status", &status)).await?;
            events.publish(&*freeze, Vec::from_iter(event));
        }
        Ok(freeze.spec.changes_at(now).map(wake::instant))
    }

    async fn changed(&mut self) {
        let counts = async {
            sleep(COUNT_INTERVAL).await;
            self.counts.notified().await;
        };
        tokio::select! {
            () = self.waker.notified() => {}
            () = counts => {}
        }
    }
}

impl Drop for FreezeController {
    fn drop(&mut self) {
        self.deps.metrics.freeze(&self.key, None);
    }
}
