//! The agent's key and certificate, in the Secret `tranche-agent-key`. The key is made here, and never leaves the member.
//!
//! Each join token gets a new key. That key is stored before the token is used, so an agent that dies while joining can ask again.

use rcgen::{CertificateParams, KeyPair};
use tranche_api::{Labels, sha256};

use crate::secrets::{AgentSecrets, data, text};

const SECRET: &str = "tranche-agent-key";

/// Each text is empty until there is one.
#[derive(Clone, Default)]
pub struct AgentIdentity {
    key: String,
    certificate: String,
    /// The digest of the token that `key` joined with.
    token: String,
    /// The key to join with.
    next_key: String,
}

impl AgentIdentity {
    pub async fn read(secrets: &AgentSecrets) -> Result<Self, String> {
        let data = secrets.read(SECRET).await?.unwrap_or_default();
        let [key, certificate, token, next_key] =
            ["tls.key", "tls.crt", "token", "next.key"].map(|key| text(&data, key));
        Ok(Self { key, certificate, token, next_key })
    }

    pub async fn write(&self, secrets: &AgentSecrets) -> Result<(), String> {
        let Self { key, certificate, token, next_key } = self;
        let data = data([("tls.key", key), ("tls.crt", certificate), ("token", token), ("next.key", next_key)]);
        secrets.write(SECRET, Labels::new(), data).await
    }

    /// The certificate and its key, once it has joined.
    pub fn certified(&self) -> Option<(&str, &str)> {
        (!self.certificate.is_empty()).then_some((&self.certificate, &self.key))
    }

    pub fn has_used(&self, token: &str) -> bool {
        self.token == sha256(token)
    }

    /// The same with a key to join with; `None` if it has one.
    pub fn prepared(&self) -> Result<Option<Self>, String> {
        if !self.next_key.is_empty() {
            return Ok(None);
        }
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
            .map_err(|error| format!("cannot make a key: {error}"))?;
        Ok(Some(Self { next_key: key.serialize_pem(), ..self.clone() }))
    }

    /// A certificate signing request in PEM. The hub chooses all that the certificate says.
    pub fn request(&self, is_joining: bool) -> Result<String, String> {
        let key = KeyPair::from_pem(if is_joining { &self.next_key } else { &self.key });
        let request = key.and_then(|key| CertificateParams::default().serialize_request(&key)?.pem());
        request.map_err(|error| format!("the key in the Secret {SECRET} cannot be used: {error}"))
    }

    /// The same with this certificate: the first for a join `token`, or else a renewed one.
    pub fn with(&self, certificate: String, token: Option<&str>) -> Self {
        match token {
            Some(token) => {
                Self { key: self.next_key.clone(), certificate, token: sha256(token), next_key: String::new() }
            }
            None => Self { certificate, ..self.clone() },
        }
    }
}
