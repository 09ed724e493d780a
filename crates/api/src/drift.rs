//! Drift: what a policy does about it, what is seen of it, and the trail that is kept.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ObjectId, some_names};

/// What to do when an object is changed on a member.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DriftPolicy {
    /// `Correct` reports it and puts the object back, `Report` only reports it, and `Ignore` does neither.
    #[serde(default)]
    pub mode: DriftMode,
    /// Fields that are set when their object is created, and then left to the member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub retain: Vec<Retain>,
}

/// What to do about drift.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum DriftMode {
    /// Report it, and repair it.
    #[default]
    Correct,
    /// Report it.
    Report,
    /// Nothing.
    Ignore,
}

/// Fields of some objects that are left to the member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Retain {
    /// The objects' kind.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// Their namespace. If absent, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name. If absent, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// JSON Pointers into the manifest, such as `/spec/replicas`.
    #[schemars(length(min = 1, max = 64), inner(regex(pattern = "^/.+")))]
    pub paths: Vec<String>,
}

impl DriftPolicy {
    /// The paths that are retained of this object.
    pub fn retained(&self, id: &ObjectId) -> Vec<String> {
        let is = |wanted: &Option<String>, found: &String| wanted.as_ref().is_none_or(|wanted| wanted == found);
        let selecting = self
            .retain
            .iter()
            .filter(|it| it.kind == id.kind && is(&it.namespace, &id.namespace) && is(&it.name, &id.name));
        selecting.flat_map(|it| it.paths.clone()).collect()
    }
}

/// How a live object departs from its manifest, as far as one field manager is to blame. It holds no value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Departure {
    /// The manager. Kubernetes records none for a field that is removed.
    pub manager: Option<String>,
    /// When that manager last wrote the object, if that is recorded.
    pub at: Option<Timestamp>,
    /// The manifest's fields that were changed or removed, as JSON Pointers.
    pub changed: Vec<String>,
    /// The fields that were added with kubectl: each one's pointer, and its keys in `managedFields`.
    pub added: Vec<(String, Vec<String>)>,
}

/// One case of drift.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftEntry {
    /// The object's API group; absent for the core group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The policy that it is in.
    pub policy: String,
    /// `Modified`, `Deleted`, or `Created` for an object that must be absent.
    pub change: DriftChange,
    /// The fields, as JSON Pointers; at most 10.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The field manager that made the change. Kubernetes records none for a deletion, or for a field that is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    /// When that manager last wrote the object, by the member's clock, if that is recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<Time>,
    /// When the operator saw it.
    pub time: Time,
    /// What was done. `Repairing`, `RepairFailed`, `Contested` (another controller keeps undoing the repair), `Paused` and
    /// `Reported` leave the object drifted until `resolvedAt`. `Repaired` does not.
    pub outcome: DriftOutcome,
    /// Why it is not repaired.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When it ended: the object was repaired, put back by someone else, changed again, or given a new revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolved_at: Option<Time>,
}

/// What was done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum DriftChange {
    /// Fields were changed, removed or added.
    Modified,
    /// It was deleted.
    Deleted,
    /// It must be absent, and has come back.
    Created,
}

/// What was done about drift.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum DriftOutcome {
    /// The member refuses the repair.
    RepairFailed,
    /// The repair is undone again and again, and is backing off.
    Contested,
    /// The object's annotation, or the cluster's `suspend`, holds the repair off.
    Paused,
    /// The policy only reports.
    Reported,
    /// It is about to be repaired.
    Repairing,
    /// It has been.
    Repaired,
}

impl DriftEntry {
    /// The object.
    pub fn id(&self) -> ObjectId {
        let Self { group, kind, namespace, name, .. } = self;
        ObjectId { group: group.clone(), kind: kind.clone(), namespace: namespace.clone(), name: name.clone() }
    }

    /// Whether the object is still drifted in this way.
    pub fn is_open(&self) -> bool {
        self.resolved_at.is_none()
    }

    /// Sorts the cases that still stand first, the worst of them leading, and then the newest. A list that has to be cut
    /// keeps its head.
    pub fn precedence(&self) -> impl Ord + use<> {
        (!self.is_open(), self.is_open().then_some(self.outcome), std::cmp::Reverse(self.time.0))
    }
}

/// The object, what was done to it, and by whom.
impl fmt::Display for DriftEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (id, paths) = (self.id(), some_names(&self.paths));
        match (self.change, &self.manager) {
            (DriftChange::Modified, Some(manager)) => write!(f, "{id}: {paths} changed by {manager}"),
            (DriftChange::Modified, None) => {
                write!(f, "{id}: {paths} removed or changed (Kubernetes records no manager for that)")
            }
            (DriftChange::Deleted, _) => write!(f, "{id} was deleted (Kubernetes records no manager for that)"),
            (DriftChange::Created, Some(manager)) => write!(f, "{id} must be absent, and was created by {manager}"),
            (DriftChange::Created, None) => write!(f, "{id} must be absent, and was created (no manager is recorded)"),
        }
    }
}
