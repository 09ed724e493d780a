//! What a gate has created on a member. A RolloutTarget has an annotation for each such gate, written before the objects are, so
//! that nothing is left behind whatever becomes of the turn.

use serde::{Deserialize, Serialize};

use crate::{ObjectId, RolloutTarget, digest, marks};

/// The objects of one run of a gate. Its JSON is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateObjects {
    /// The gate's name.
    pub gate: String,
    /// The run, which each object has as its label `tranche.dev/gate-run`.
    pub run: String,
    /// Whether the run has failed, so that its objects stay to be looked at.
    #[serde(default)]
    pub failed: bool,
    /// In the order in which they are created.
    pub objects: Vec<GateObject>,
}

/// One of those objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GateObject {
    /// Its `apiVersion`.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, supposing that its kind has one.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl GateObject {
    /// Its identity.
    pub fn id(&self) -> ObjectId {
        let Self { api_version, kind, namespace, name } = self.clone();
        ObjectId { group: crate::group_of(&api_version).to_owned(), kind, namespace, name }
    }
}

impl GateObjects {
    /// The annotation for the gate of this name.
    pub fn annotation(gate: &str) -> String {
        format!("{}.{}", marks::GATE, digest(&gate))
    }

    /// Those that a target has down.
    pub fn of(target: &RolloutTarget) -> impl Iterator<Item = Self> {
        let annotations = target.metadata.annotations.iter().flatten();
        annotations.filter(|(key, _)| key.starts_with(marks::GATE)).filter_map(|(_, it)| serde_json::from_str(it).ok())
    }
}
