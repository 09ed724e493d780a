//! Reaching a member as the operator would.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow, ensure};
use kube::Client;
use tranche_api::{Failure, FleetCluster, ServiceAccountRef};
use tranche_delivery::{ConnectError, KubeconfigError, Session, member_endpoint};

use crate::hub;

pub const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// What the hub's kubeconfigs may do on this machine. Anyone who can write a Secret in the fleet may have written them.
#[derive(clap::Args)]
pub struct MemberAccess {
    /// Let members' kubeconfigs run this program here, as you and with any arguments: aws, gke-gcloud-auth-plugin or
    /// kubelogin, say. May be repeated
    #[arg(long, value_name = "PROGRAM")]
    allow_exec: Vec<String>,
}

impl MemberAccess {
    /// The flags that give it, each after a space, for a command that is suggested.
    pub fn flags(&self) -> String {
        self.allow_exec.iter().map(|program| format!(" --allow-exec {program}")).collect()
    }

    /// Connects with the kubeconfig that the hub has, as `account` if there is one.
    pub async fn connect(
        &self,
        hub: &Client,
        cluster: &FleetCluster,
        account: Option<&ServiceAccountRef>,
    ) -> Result<Arc<Session>> {
        let reference = &cluster.spec.kubeconfig_secret_ref;
        ensure!(!reference.is_absent(), "it has no kubeconfig");
        let secret = hub::secret(hub, reference.name.clone()).await?;
        let endpoint = member_endpoint(reference, secret.as_ref(), &self.allow_exec).map_err(|error| match error {
            ConnectError::ImpossibleName(_) | ConnectError::NoSecret(_) => {
                anyhow!("its kubeconfig's Secret is not found")
            }
            ConnectError::NoKey { .. } => anyhow!("its Secret has no kubeconfig"),
            ConnectError::Refused { error: KubeconfigError::Exec(program), .. } => {
                let program = program.escape_debug();
                anyhow!("its kubeconfig runs the program {program}. To let it do so here, give: --allow-exec {program}")
            }
            ConnectError::Refused { error, .. } => error.into(),
            ConnectError::Unusable { error, .. } => anyhow!("the kubeconfig cannot be used: {error}"),
            error => error.into(),
        })?;
        let session = Session::connect_to(&endpoint, tranche_health::judge, CONNECT_DEADLINE).await.map_err(said)?;
        match account {
            Some(account) => session.acting_as(account).await.map_err(said),
            None => Ok(session.into()),
        }
    }
}

pub fn said(failure: Failure) -> anyhow::Error {
    anyhow!(failure.message)
}
