//! Whether an agent may join as a FleetCluster, and whether its certificate still speaks for that FleetCluster.
//!
//! The FleetCluster itself names the one key that it accepts. So deleting it ends the use of every certificate, even if its name is
//! used again.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use tranche_api::{AgentKey, FleetCluster, sha256};

/// A certificate that the fleet's authority has signed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentCertificate {
    /// The FleetCluster that it names.
    pub cluster: String,
    /// The digest of its public key.
    pub key: String,
    /// When it expires.
    pub expires: Timestamp,
}

/// Why the hub does not accept an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum AgentRefusal {
    UnknownToken,
    UsedToken,
    ExpiredToken,
    OtherCluster(String),
    NoCluster,
    OtherKey,
    ExpiredCertificate,
}

impl fmt::Display for AgentRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownToken => write!(f, "the join token is unknown, or a newer token has replaced it"),
            Self::UsedToken => write!(f, "the join token has been used"),
            Self::ExpiredToken => write!(f, "the join token has expired"),
            Self::OtherCluster(name) => write!(f, "the certificate is for another cluster, {name}"),
            Self::NoCluster => write!(f, "the certificate's FleetCluster has been deleted, or has no spec.agent"),
            Self::OtherKey => write!(
                f,
                "the certificate is revoked: its FleetCluster was deleted and made again, or another agent has joined"
            ),
            Self::ExpiredCertificate => write!(f, "the certificate has expired"),
        }?;
        write!(f, ". For a new token, run: tranche join NAME --agent")
    }
}

/// What the FleetCluster must record for the agent with this `key` to have joined. An agent that missed the answer may ask again
/// with the same key.
pub fn join(cluster: Option<&FleetCluster>, token: &str, key: &str, now: Timestamp) -> Result<AgentKey, AgentRefusal> {
    // A caller without the token is not told whether the cluster exists.
    let cluster = cluster.filter(|cluster| cluster.spec.agent.is_some()).ok_or(AgentRefusal::UnknownToken)?;
    let token = cluster.join_token().filter(|known| known.digest == sha256(token)).ok_or(AgentRefusal::UnknownToken)?;
    let joining = AgentKey { digest: key.to_owned(), token: token.digest };
    match cluster.agent_key() {
        Some(joined) if joined.token == joining.token && joined != joining => Err(AgentRefusal::UsedToken),
        _ if now >= token.expires => Err(AgentRefusal::ExpiredToken),
        _ => Ok(joining),
    }
}

/// Whether an agent with this certificate may speak for the cluster that it `claims` to be.
pub fn admit(
    cluster: Option<&FleetCluster>,
    claims: &str,
    certificate: &AgentCertificate,
    now: Timestamp,
) -> Result<(), AgentRefusal> {
    if certificate.cluster != claims {
        return Err(AgentRefusal::OtherCluster(certificate.cluster.clone()));
    }
    let cluster = cluster.filter(|cluster| cluster.spec.agent.is_some()).ok_or(AgentRefusal::NoCluster)?;
    match cluster.agent_key() {
        Some(key) if key.digest == certificate.key && now < certificate.expires => Ok(()),
        Some(key) if key.digest == certificate.key => Err(AgentRefusal::ExpiredCertificate),
        Some(_) | None => Err(AgentRefusal::OtherKey),
    }
}

/// When a certificate is renewed. A site can then be away for three quarters of the `lifetime` at any time.
pub fn renews_at(certificate: &AgentCertificate, lifetime: SignedDuration) -> Timestamp {
    certificate.expires.checked_sub(lifetime * 3 / 4).unwrap_or(Timestamp::MIN)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tranche_api::{JoinToken, marks};

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn cluster(token: &str, joined: Option<&AgentKey>) -> FleetCluster {
        let mut annotations =
            json!({marks::JOIN_TOKEN: JoinToken { digest: sha256(token), expires: at(100) }.to_string()});
        joined.inspect(|key| annotations[marks::AGENT_KEY] = key.to_string().into());
        serde_json::from_value(json!({"metadata": {"name": "a", "annotations": annotations}, "spec": {"agent": {}}}))
            .unwrap()
    }

    #[test]
    fn a_token_admits_one_key_until_it_expires() {
        let invited = cluster("token", None);
        assert_eq!(join(Some(&invited), "other", "key", at(0)), Err(AgentRefusal::UnknownToken));
        assert_eq!(join(None, "token", "key", at(0)), Err(AgentRefusal::UnknownToken));
        assert_eq!(join(Some(&invited), "token", "key", at(100)), Err(AgentRefusal::ExpiredToken));
        let key = join(Some(&invited), "token", "key", at(99)).unwrap();
        let joined = cluster("token", Some(&key));
        assert_eq!(join(Some(&joined), "token", "thief", at(99)), Err(AgentRefusal::UsedToken));
        assert_eq!(join(Some(&joined), "token", "key", at(99)), Ok(key.clone()));
        assert_eq!(join(Some(&cluster("next", Some(&key))), "next", "new", at(0)).unwrap().digest, "new");
    }

    #[test]
    fn a_certificate_speaks_only_for_the_cluster_that_names_its_key() {
        let key = AgentKey { digest: "key".into(), token: sha256("token") };
        let certificate = AgentCertificate { cluster: "a".into(), key: "key".into(), expires: at(500) };
        let joined = cluster("token", Some(&key));
        assert_eq!(admit(Some(&joined), "a", &certificate, at(499)), Ok(()));
        assert_eq!(admit(Some(&joined), "a", &certificate, at(500)), Err(AgentRefusal::ExpiredCertificate));
        assert_eq!(admit(Some(&joined), "b", &certificate, at(0)), Err(AgentRefusal::OtherCluster("a".into())));
        assert_eq!(admit(None, "a", &certificate, at(0)), Err(AgentRefusal::NoCluster));
        assert_eq!(admit(Some(&cluster("token", None)), "a", &certificate, at(0)), Err(AgentRefusal::OtherKey));

        let agent = json!({"version": "1", "certificateExpires": "2030-01-01T00:00:00Z", "key": key.to_string()});
        let replaced: Value =
            json!({"metadata": {}, "spec": {"agent": {}}, "status": {"observedGeneration": 1, "agent": agent}});
        assert_eq!(admit(Some(&serde_json::from_value(replaced).unwrap()), "a", &certificate, at(0)), Ok(()));
    }
}
