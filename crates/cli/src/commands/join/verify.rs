//! Tries the kubeconfig that `join` has made, as the operator will use it.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};
use tranche_api::{Failure, Reason};
use tranche_delivery::{Backoff, Endpoint, Peer, Session, trusted_config};

use crate::{files::BadInput, member::CONNECT_DEADLINE, output::remark};

/// Another replica of the member's API server may take a moment to know a new account.
const NEW_TOKEN_GRACE: Duration = Duration::from_secs(2);

/// Fails if the operator would refuse this kubeconfig.
pub fn endpoint(kubeconfig: &str) -> Result<Endpoint, BadInput> {
    let unusable = |why: String| BadInput(format!("the operator could not use the member's address: {why}"));
    let config = trusted_config(kubeconfig.as_bytes(), &[]).map_err(|error| unusable(error.to_string()))?;
    Endpoint::new(Peer::Member, config).map_err(|error| unusable(error.to_string()))
}

/// Fails unless the member takes the token. An address that `is_for_the_operator` need not answer from here.
pub async fn sign_in(kubeconfig: &str, is_for_the_operator: bool) -> Result<()> {
    let (endpoint, mut backoff) = (endpoint(kubeconfig)?, Backoff::from_millis(100));
    let gives_up_at = Instant::now() + NEW_TOKEN_GRACE;
    let Failure { reason, message, .. } = loop {
        match discover(&endpoint).await {
            Ok(()) => return Ok(()),
            Err(failure) if Instant::now() >= gives_up_at => break failure,
            Err(_) => sleep(backoff.wait()).await,
        }
    };
    if reason == Reason::Forbidden {
        bail!(
            "the new ServiceAccount's token does not work at the member's address ({message}), so the hub is not changed. \
             A proxy such as Rancher's takes only its own tokens. Join with a context that reaches the API server directly \
             (--member-context), let the proxy take ServiceAccount tokens, or put a kubeconfig of the proxy's in a Secret \
             and write the FleetCluster by hand"
        );
    }
    if !is_for_the_operator {
        bail!("the new ServiceAccount's token cannot be tried ({message}), so the hub is not changed. Run this again");
    }
    remark(format_args!(
        "warning: the new token cannot be tried at --server from here ({message}). See whether the operator connects: \
         kubectl get fleetclusters -o wide"
    ));
    Ok(())
}

/// Anyone may ask for a server's version. Discovery takes a user who has signed in, and no other right.
async fn discover(endpoint: &Endpoint) -> Result<(), Failure> {
    let session = Session::connect_to(endpoint, tranche_health::judge, CONNECT_DEADLINE).await?;
    session.resolve("", "v1", "Namespace").await.map(drop)
}
