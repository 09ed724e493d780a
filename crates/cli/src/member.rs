//! Reaching a member as the operator would.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use kube::Client;
use tranche_api::{FleetCluster, ServiceAccountRef, Trouble};
use tranche_delivery::{Session, trusted_config};
use tranche_operator::kubeconfig_in;

use crate::fleet;

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// Connects with the kubeconfig that the hub has, as `account` if there is one.
pub async fn connect(
    hub: &Client,
    cluster: &FleetCluster,
    account: Option<&ServiceAccountRef>,
) -> Result<Arc<Session>> {
    let reference = &cluster.spec.kubeconfig_secret_ref;
    ensure!(!reference.is_absent(), "it has no kubeconfig");
    let secret = fleet::secret(hub, reference.name.clone()).await?.context("its kubeconfig's Secret is not found")?;
    let (_, kubeconfig) = kubeconfig_in(reference, &secret).context("its Secret has no kubeconfig")?;
    let session = Session::connect(trusted_config(kubeconfig, &[])?, tranche_health::judge, CONNECT_DEADLINE)
        .await
        .map_err(said)?;
    match account {
        Some(account) => session.acting_as(account).await.map_err(said),
        None => Ok(session.into()),
    }
}

pub fn said(trouble: Trouble) -> anyhow::Error {
    anyhow!(trouble.message)
}
