//! Keeps the status of a RolloutApproval whose rollout does not exist. Any other's status is kept by its rollout.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;
use tranche_plan::rollout::approval_status;

use crate::{
    hub::{
        client::{Guard, Hub},
        error::HubError,
    },
    runtime::{
        key::Key,
        reconcile::{self, Reconciler},
        wake::Waker,
    },
};

struct ApprovalController {
    hub: Arc<Hub>,
    key: Key,
    waker: Waker,
}

pub async fn run(hub: Arc<Hub>, key: Key) {
    reconcile::run(&mut ApprovalController { hub, key, waker: Waker::default() }).await;
}

impl Reconciler for ApprovalController {
    type Error = HubError;

    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let Self { hub, key, waker } = self;
        if let Some(approval) = hub.approvals.get_readable(key, waker)
            && hub.rollouts.get(&key.sibling(&approval.spec.rollout), waker).is_none()
        {
            let message = format!("There is no rollout {} in this namespace.", approval.spec.rollout);
            let status = approval_status(&approval, ("RolloutNotFound", &message), Timestamp::now());
            if approval.status.as_ref() != Some(&status) {
                hub.set(&hub.approvals, &approval, Guard::Version, "/status", status).await?;
            }
        }
        Ok(None)
    }

    async fn changed(&mut self) {
        self.waker.notified().await;
    }
}
