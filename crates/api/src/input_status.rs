//! The status of a `FleetPolicy` or a `FleetOverride`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, FailureGroup, FetchedSource, Phase, Summary};

/// How far it has got, across all its rollouts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InputStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// `Ready` is true once every rollout that uses it has rolled this generation out, or if none uses it.
    /// `Reconciling` is there while one is at work on it, and `Stalled` while one has stopped short.
    /// `SourcesReady` is there if it has a chart or an artifact.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The rollouts that use it; at most 20, the furthest behind first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rollouts: Vec<InputRollout>,
    /// The charts and artifacts that have been fetched for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<FetchedSource>,
    /// Its objects; at most 50, the least ready first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<ObjectProgress>,
    /// The clusters on which it fails, grouped by cause, largest group first; at most 10 groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailureGroup>,
}

/// How far it has got, across all the rollouts that it matches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OverrideStatus {
    /// What it has in common with a policy's.
    #[serde(flatten)]
    pub progress: InputStatus,
    /// How much it applies to. If nothing, `Ready` is true with the reason `NothingMatched`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<Matched>,
}

/// How much an override applies to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Matched {
    /// The objects that it applies to on some cluster.
    pub objects: u32,
    /// The clusters on which it applies to some object.
    pub clusters: u32,
}

/// One rollout's progress with a policy or an override.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InputRollout {
    /// The ClusterGroupRollout's name.
    pub name: String,
    /// Its phase. For an override that is rolled out, it stays `Succeeded` while other changes go out, unless the rollout
    /// stops or rolls back.
    pub phase: Phase,
    /// Its clusters that get this policy or override, counted by how far that has got on each.
    pub summary: Summary,
}

/// One object, across the fleet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectProgress {
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name, as in the policy.
    pub name: String,
    /// The clusters that hold it as the current revision has it.
    pub applied: u32,
    /// Those of them on which it is ready.
    pub ready: u32,
    /// The clusters that should hold it.
    pub total: u32,
}
