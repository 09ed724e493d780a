//! Joins a member with an identity. Only its kubeconfig is read: the member is not called, and the cloud's program is not run.

use anyhow::{Result, bail};
use kube::{Api, Client};
use serde_json::json;
use tranche_api::{FleetCluster, Identity, OidcIdentity};
use tranche_delivery::issuer;
use tranche_plan::cluster_import::identity::{self, IdentityHints};

use super::{
    arguments::JoinArguments,
    registration::{apply, fleet_cluster, joined, warn_of_account},
};
use crate::{files::BadInput, names::Kind, output::remark};

/// Returns the FleetCluster, and the steps that are left.
pub async fn join(arguments: &JoinArguments, hints: &IdentityHints, hub: &Client) -> Result<(FleetCluster, String)> {
    let (name, fleet) = (Kind::Cluster.name(&arguments.name)?, hub.default_namespace());
    let (cluster, user) = arguments.member()?;
    let unusable = |fault: String| BadInput(format!("{name} cannot have an identity: {fault}"));
    let server = identity::server(&json!(cluster)).map_err(unusable)?;
    let account = hints.account.clone();
    let found = match arguments.oidc {
        true => Ok(Identity { service_account_name: account.clone(), oidc: Some(OidcIdentity {}), ..Identity::default() }),
        false => identity::identity(&json!(user), &server.url, hints).unwrap_or_else(|| {
            Err("its kubeconfig runs no program of EKS, GKE or AKS. If the member trusts the hub's issuer, add --oidc".into())
        }),
    };
    let (found, before) = (found.map_err(unusable)?, joined(hub, &name).await?);
    if let Some(other) = before.as_ref().and_then(|it| it.spec.server.as_ref())
        && (other.url != server.url && other.ca_bundle != server.ca_bundle)
    {
        bail!(
            "{name} is already another cluster, at {}. Choose another name, or run: tranche unjoin {name}",
            other.url
        );
    }
    let fields = fleet_cluster(hub, arguments, before.as_ref(), json!({"server": server, "identity": found})).await?;
    let cluster = apply(&Api::default_namespaced(hub.clone()), fields, false).await?;
    warn_of_account(before.as_ref(), fleet);
    let issuer = issuer(hub).await;
    if issuer.starts_with("https://kubernetes.default") && !arguments.oidc {
        remark(format_args!(
            "warning: no cloud can fetch keys from the hub's issuer, {issuer}. Give the hub's API server a public --service-account-issuer"
        ));
    }
    let steps = format!(
        "1. If the account does not exist yet: kubectl -n {fleet} create serviceaccount {account}\n\
         2. Add to the chart's value `identities`: {{fleet: {fleet}, serviceAccountName: {account}}}\n\
         3. {}",
        identity::trust(fleet, &server, &found, &issuer)
    );
    Ok((cluster, steps))
}
