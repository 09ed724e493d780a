//! What a hub and an agent say to each other.
//!
//! The agent dials, with TLS. On that connection the *hub* is the HTTP/2 client, so an agent can ask the hub for nothing. A request
//! for the host [`AGENT_HOST`] is for the agent itself, and any other is for its API server.
//!
//! An agent works with the hub of every later release. So nothing here may be renamed or removed, a new field needs a default, and
//! the hub must do without a new path if the agent answers 404.

use serde::{Deserialize, Serialize};

use crate::{ObjectId, ServiceAccountRef};

/// The host of requests for the agent itself.
pub const AGENT_HOST: &str = "agent";
/// `GET` gives a [`Hello`].
pub const HELLO: &str = "/hello";
/// `PUT` takes a certificate in PEM, for the key of the [`Hello`].
pub const CERTIFICATE: &str = "/certificate";
/// `PUT` takes the text of why the hub does not accept the agent.
pub const REFUSAL: &str = "/refusal";
/// `PUT` takes an [`UndoOrder`], and `DELETE` a rollout's name. Both give every [`HeldUndo`].
pub const UNDO: &str = "/undo";
/// The header of an answer that is the agent's own, since its API server gave none. The body says why.
pub const UNREACHABLE: &str = "tranche-unreachable";

/// Why an agent dials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DialPurpose {
    /// To join, or to carry requests.
    Tunnel,
    /// To find out whether a new connection can be made. It is closed after the handshake.
    Probe,
}

impl DialPurpose {
    fn prefix(self) -> &'static str {
        match self {
            Self::Tunnel => "tranche/1/",
            Self::Probe => "tranche-probe/1/",
        }
    }

    /// The name for ALPN. It has the fleet, since each fleet has its own certificate authority and the server name is for routers.
    pub fn protocol(self, fleet: &str) -> Vec<u8> {
        [self.prefix(), fleet].concat().into_bytes()
    }

    /// The purpose and the fleet in such a name.
    pub fn parse(protocol: &[u8]) -> Option<(Self, &str)> {
        let protocol = str::from_utf8(protocol).ok()?;
        [Self::Tunnel, Self::Probe].into_iter().find_map(|it| Some((it, protocol.strip_prefix(it.prefix())?)))
    }
}

/// Who an agent says that it is.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Hello {
    /// Its release.
    pub version: String,
    /// Its FleetCluster.
    pub cluster: String,
    /// A certificate signing request for its key, in PEM.
    pub request: String,
    /// Its join token, if it is joining.
    pub token: Option<String>,
    /// What it holds.
    pub undos: Vec<HeldUndo>,
}

/// Which turn an undo is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoTurn {
    /// The rollout's name.
    pub rollout: String,
    /// When the turn began, in microseconds. Turn numbers begin again when a target is made again.
    pub started_at: i64,
}

/// Tells an agent to keep what undoes a turn. It takes the copies itself, so that they do not cross the link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoOrder {
    /// The turn.
    pub turn: UndoTurn,
    /// How long new connections must fail.
    pub after_millis: u64,
    /// Whom to act as.
    pub service_account: Option<ServiceAccountRef>,
    /// What the turn may write, in the order of applying.
    pub objects: Vec<UndoObject>,
}

/// An object that a turn may write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoObject {
    /// Its API group.
    pub group: String,
    /// Its API version, without the group.
    pub version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether the member's words about it may hold a secret.
    pub sensitive: bool,
}

impl UndoObject {
    /// Its identity.
    pub fn id(&self) -> ObjectId {
        let Self { group, kind, namespace, name, .. } = self.clone();
        ObjectId { group, kind, namespace, name }
    }
}

/// An undo that an agent holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldUndo {
    /// The turn that it undoes.
    pub turn: UndoTurn,
    /// Present once it has been carried out.
    #[serde(default)]
    pub reverted: Option<Reverted>,
}

/// How an undo went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Reverted {
    /// How long ago new connections began to fail. It is no time of day, since the two clocks may differ.
    pub cut_off_millis_ago: u64,
    /// How long they had to fail.
    pub after_millis: u64,
    /// Why they failed.
    pub cause: String,
    /// The first objects that did not go back, each with why.
    pub left: Vec<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// These texts are what agents in the field send and read. Add to them, and change none.
    #[test]
    fn the_first_agents_words_are_still_understood() {
        let turn = json!({"rollout": "web", "startedAt": 7});
        let reverted = json!({"cutOffMillisAgo": 9, "afterMillis": 8, "cause": "no DNS", "left": ["a"]});
        let hello = json!({"version": "0.5.0", "cluster": "a", "request": "PEM", "token": "t", "undos": [{"turn": turn, "reverted": reverted}]});
        assert_eq!(json!(from_value::<Hello>(hello.clone()).unwrap()), hello);
        let object =
            json!({"group": "", "version": "v1", "kind": "Secret", "namespace": "n", "name": "s", "sensitive": true});
        let order = json!({"turn": turn, "afterMillis": 8, "serviceAccount": {"namespace": "n", "name": "d"}, "objects": [object]});
        assert_eq!(json!(from_value::<UndoOrder>(order.clone()).unwrap()), order);
        assert_eq!(DialPurpose::parse(b"tranche/1/shops"), Some((DialPurpose::Tunnel, "shops")));
        assert_eq!(DialPurpose::parse(b"tranche-probe/1/shops"), Some((DialPurpose::Probe, "shops")));
    }
}
