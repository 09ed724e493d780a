//! From a FleetCluster to the endpoint of its member. The operator and the command line both go this way, so that they
//! accept and refuse the same kubeconfigs.

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;
use tranche_api::{Identity, KubeconfigRef, MemberServer, can_exist};

use crate::{
    auth::{
        identity::Identities,
        kubeconfig::{error::KubeconfigError, trusted::trusted_config},
    },
    rest::endpoint::{Endpoint, EndpointError},
    transport::requests::Peer,
};

/// The keys tried when none is named: ours, Cluster API's and Flux's.
const DEFAULT_KEYS: [&str; 3] = ["kubeconfig", "value", "value.yaml"];

/// Why a FleetCluster gives no way to reach its member.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum ConnectError {
    #[error(
        "kubeconfigSecretRef.name is {0:?}, which no Secret can be named. Give only the name of a Secret in this namespace"
    )]
    ImpossibleName(String),
    #[error("Secret {0}, for the kubeconfig, is not found")]
    NoSecret(String),
    #[error("Secret {secret} has no key {key}")]
    NoKey { secret: String, key: String },
    #[error("Secret {secret}, key {key}: {error}")]
    Refused { secret: String, key: String, error: KubeconfigError },
    #[error("Secret {secret}, key {key}: the kubeconfig cannot be used: {error}")]
    Unusable { secret: String, key: String, error: EndpointError },
    #[error("spec.server cannot be used: {0}")]
    BadServer(&'static str),
}

impl ConnectError {
    /// The reason for the FleetCluster's `Ready` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::ImpossibleName(_) | Self::NoSecret(_) | Self::NoKey { .. } => "SecretNotFound",
            Self::Refused { .. } | Self::Unusable { .. } => "InvalidKubeconfig",
            Self::BadServer(_) => "InvalidIdentity",
        }
    }
}

/// The member that `reference` leads to, given the Secret of that name if there is one. `allowed` lists the programs that
/// its kubeconfig may run.
pub fn member_endpoint(
    reference: &KubeconfigRef,
    found: Option<&Secret>,
    allowed: &[String],
) -> Result<Endpoint, ConnectError> {
    let secret = reference.name.clone();
    if !can_exist(&secret) {
        return Err(ConnectError::ImpossibleName(secret));
    }
    let Some(found) = found else { return Err(ConnectError::NoSecret(secret)) };
    let Some((key, kubeconfig)) = kubeconfig_in(reference, found) else {
        return Err(ConnectError::NoKey { secret, key: reference.key.clone().unwrap_or(DEFAULT_KEYS.join(" or ")) });
    };
    match trusted_config(kubeconfig, allowed) {
        Ok(config) => Endpoint::new(Peer::Member, config).map_err(|error| ConnectError::Unusable {
            secret,
            key: key.into(),
            error,
        }),
        Err(error) => Err(ConnectError::Refused { secret, key: key.into(), error }),
    }
}

/// The member at `server`, signed in to as this identity of the fleet.
pub fn identity_endpoint(
    identities: &Identities,
    fleet: &str,
    server: &MemberServer,
    identity: &Identity,
) -> Result<Endpoint, ConnectError> {
    // As a kubeconfig, so that the address, the authority and the environment's proxy mean what they do there.
    let cluster = json!({"server": server.url, "certificate-authority-data": server.ca_bundle});
    let kubeconfig = json!({
        "current-context": "member",
        "clusters": [{"name": "member", "cluster": cluster}],
        "users": [{"name": "member", "user": {}}],
        "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
    });
    let config = trusted_config(kubeconfig.to_string().as_bytes(), &[]).ok();
    let credentials = identities.credentials(fleet, server, identity);
    let endpoint = config.and_then(|config| Endpoint::signed_in(config, credentials).ok());
    endpoint.ok_or(ConnectError::BadServer(
        "url must be like https://HOST:PORT, and caBundle the base64 of a certificate in PEM",
    ))
}

/// The key that a FleetCluster's kubeconfig is under in its Secret, and the kubeconfig.
pub fn kubeconfig_in<'a>(reference: &KubeconfigRef, secret: &'a Secret) -> Option<(&'a str, &'a [u8])> {
    let keys = reference.key.as_deref().map_or(DEFAULT_KEYS.to_vec(), |key| vec![key]);
    let (key, kubeconfig) = keys.iter().find_map(|key| secret.data.as_ref()?.get_key_value(*key))?;
    Some((key, &kubeconfig.0))
}
