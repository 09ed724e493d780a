//! What a FleetCluster says of its agent: the spec, the status, and the annotations that admit it.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// It has no settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentSpec {}

/// The agent that has joined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentStatus {
    /// Its version, when it was last connected.
    pub version: String,
    /// Since when it has been connected. It is absent while the agent is away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connected_since: Option<Time>,
    /// When its certificate expires. An agent that is away until then must join again.
    pub certificate_expires: Time,
    /// Internal: a copy of the annotation `tranche.dev/agent-key`, which `kubectl replace` would remove.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// What an agent needs to find the hub and to trust it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentInvitation {
    /// The operator's `--agent-url`.
    pub url: String,
    /// The fleet's certificate authority, in PEM.
    pub authority: String,
    /// The operator's `--agent-image`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}

/// The SHA-256 of a join token or a public key, in hex. The hub keeps only this.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The annotation `tranche.dev/join-token`: the token that an agent may join with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JoinToken {
    /// Its [`sha256`].
    pub digest: String,
    /// When it expires.
    pub expires: Timestamp,
}

/// The annotation `tranche.dev/agent-key`: the agent that has joined. One write both uses the token up and admits the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentKey {
    /// The [`sha256`] of its public key.
    pub digest: String,
    /// That of the token that it joined with.
    pub token: String,
}

impl fmt::Display for JoinToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:.0}", self.digest, self.expires)
    }
}

impl FromStr for JoinToken {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (digest, expires) = text.split_once(' ').ok_or(())?;
        Ok(Self { digest: digest.into(), expires: expires.parse().or(Err(()))? })
    }
}

impl fmt::Display for AgentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.digest, self.token)
    }
}

impl FromStr for AgentKey {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (digest, token) = text.split_once(' ').ok_or(())?;
        Ok(Self { digest: digest.into(), token: token.into() })
    }
}
