//! `FleetFreeze`: keeps every rollout from starting on some clusters. It is a kind of its own so that RBAC can grant it alone, and so
//! that a GitOps tool does not undo it.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, FleetCluster, Selector};

/// What is frozen, and when.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "FleetFreeze",
    doc = "Keeps rollouts from starting on some clusters: in an incident, over a holiday, or on one site. A rollback passes.",
    shortname = "ffz",
    category = "tranche",
    namespaced,
    status = "FreezeStatus",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Clusters", type_ = "integer", json_path = ".status.clusters"),
    printcolumn(name = "Under way", type_ = "integer", json_path = ".status.underWay"),
    printcolumn(name = "Until", type_ = "string", json_path = ".spec.until"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Holding", type_ = "string", json_path = ".status.holding", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.clusterSelector) || (has(self.clusters) && size(self.clusters) > 0)",
        "message": "freezes no clusters: give clusters, or a clusterSelector ({} selects all)",
    },
    {"rule": "!has(self.from) || !has(self.until) || self.from < self.until", "message": "until must be later than from"},
]))]
#[non_exhaustive]
pub struct FreezeSpec {
    /// Why. Each rollout that waits for the freeze shows it.
    #[schemars(length(min = 1, max = 512))]
    pub reason: String,
    /// FleetClusters by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10000), inner(length(min = 1, max = 63)))]
    pub clusters: Vec<String>,
    /// FleetClusters by label. If absent it selects none; `{}` selects all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<Selector>,
    /// The rollouts that it holds, by their labels. If absent, every rollout of the fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout_selector: Option<Selector>,
    /// When it begins. Before then, a cluster starts only if its `batchTimeout` ends in time. If absent, now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxLength" = 64))]
    pub from: Option<Time>,
    /// When it ends. If absent, when it is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxLength" = 64))]
    pub until: Option<Time>,
    /// With `Wait`, a frozen cluster's stage waits for it. With `Skip`, the cluster is `skipped`, and catches up afterwards.
    #[serde(default)]
    pub effect: FreezeEffect,
    /// With `Stop`, drift on a frozen cluster is reported and left as it is.
    #[serde(default)]
    pub repairs: FreezeRepairs,
    /// The changes that may pass. No RolloutApproval passes a freeze.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub except: Vec<FreezeException>,
}

/// What a freeze does to a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FreezeEffect {
    /// The cluster's stage waits for it.
    #[default]
    Wait,
    /// The run goes on without the cluster.
    Skip,
}

/// What a freeze does to the repair of drift.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FreezeRepairs {
    /// Drift is repaired as usual.
    #[default]
    Continue,
    /// Drift is only reported.
    Stop,
}

/// A change that may pass a freeze.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FreezeException {
    /// The ClusterGroupRollout's name.
    #[schemars(length(min = 1, max = 63))]
    pub rollout: String,
    /// The rollout's `status.digest`, which `tranche plan` prints too. If absent, any change of that rollout passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[0-9a-f]{12}$"))]
    pub digest: Option<String>,
}

/// Whether a freeze holds, and what it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FreezeStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// Once it is `Active`, no turn starts on a frozen cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<FreezePhase>,
    /// How many clusters it selects.
    #[serde(default)]
    pub clusters: u32,
    /// The rollouts that wait for it, or skip clusters for it; at most 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holding: Vec<String>,
    /// While it is active, how many turns on its clusters have begun and not ended.
    #[serde(default)]
    pub under_way: u32,
    /// `Ready` is true once the operator has seen it. Its reason is the phase.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// Where a freeze is in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FreezePhase {
    /// `from` has not come.
    Scheduled,
    /// It holds.
    Active,
    /// `until` has passed.
    Ended,
}

impl FreezeSpec {
    /// Its phase at this time.
    pub fn phase(&self, now: Timestamp) -> FreezePhase {
        match (&self.from, &self.until) {
            (_, Some(until)) if until.0 <= now => FreezePhase::Ended,
            (Some(from), _) if now < from.0 => FreezePhase::Scheduled,
            _ => FreezePhase::Active,
        }
    }

    /// When its phase next changes.
    pub fn changes_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.from.iter().chain(&self.until).map(|time| time.0).filter(|time| *time > now).min()
    }

    /// Whether it selects a cluster.
    pub fn selects(&self, cluster: &FleetCluster) -> bool {
        self.cluster_selector.as_ref().is_some_and(|selector| selector.matches(cluster.labels()))
            || self.clusters.iter().any(|name| name == cluster.name())
    }
}
