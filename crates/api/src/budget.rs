//! `FleetBudget`: how many clusters may be disturbed at once, by all the rollouts together.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Amount, Condition, Selector};

/// The clusters, the rollouts and the limits.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "FleetBudget",
    doc = "Limits how many clusters are disrupted at once, by whichever rollouts, and how many rollouts change one cluster at \
           once. A rollback passes.",
    shortname = "fbu",
    category = "tranche",
    namespaced,
    status = "BudgetStatus",
    printcolumn(name = "Per", type_ = "string", json_path = ".spec.per"),
    printcolumn(name = "Max", type_ = "string", json_path = ".spec.maxDisrupted"),
    printcolumn(name = "Clusters", type_ = "integer", json_path = ".status.clusters"),
    printcolumn(name = "Disrupted", type_ = "integer", json_path = ".status.disrupted"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.maxDisrupted) || has(self.maxRolloutsPerCluster)",
    "message": "limits nothing: give maxDisrupted, or maxRolloutsPerCluster",
}]))]
#[non_exhaustive]
pub struct BudgetSpec {
    /// The FleetClusters that it covers. `{}` selects all.
    #[serde(default)]
    pub cluster_selector: Selector,
    /// The rollouts that it counts and holds, by their labels. If absent, every rollout of the fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout_selector: Option<Selector>,
    /// A label of the FleetClusters. Each of its values is a group with a budget of its own, and so are the clusters that
    /// lack it. If absent, all the clusters are one group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317))]
    pub per: Option<String>,
    /// The most clusters of a group that may be disrupted at once: a count, or a share of the group such as `"25%"`
    /// (rounded down, never to less than 1). If absent, there is no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(1)))]
    pub max_disrupted: Option<Amount>,
    /// The most rollouts that may be in progress or soaking on one cluster. If absent, there is no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub max_rollouts_per_cluster: Option<u32>,
}

/// Who has the places, and who waits for one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BudgetStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// How many clusters it covers.
    #[serde(default)]
    pub clusters: u32,
    /// How many of those are disrupted.
    #[serde(default)]
    pub disrupted: u32,
    /// At most 20 groups, the full ones first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<BudgetGroup>,
    /// `Ready` is true once the operator has seen it. Its reason is `Available`; `Full` if a group has no place left; or
    /// `FullOfFailures` if unhealthy clusters alone fill one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// The clusters that have one value of the label `per`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BudgetGroup {
    /// The label's value. It is empty for the clusters that lack the label.
    pub value: String,
    /// How many clusters it has.
    pub total: u32,
    /// How many of them may be disrupted, if there is a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
    /// How many of them are.
    pub used: u32,
    /// Which, and by whom; at most 10, the unhealthy ones first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disrupted: Vec<Disruption>,
    /// The rollouts that wait for a place in it, in the order in which they get one; at most 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<String>,
}

/// One rollout's hold on one cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Disruption {
    /// The FleetCluster's name.
    pub cluster: String,
    /// The ClusterGroupRollout's name.
    pub rollout: String,
    /// How the rollout has the cluster.
    pub why: DisruptionCause,
}

/// Why a cluster counts as disrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum DisruptionCause {
    /// Its turn is under way.
    InProgress,
    /// It has yet to pass its soak and gates.
    Soaking,
    /// Its turn ran out of time.
    TimedOut,
    /// Its turn failed.
    Failed,
    /// It does not serve.
    NotReady,
    /// It fails a gate.
    GateFailed,
}

impl DisruptionCause {
    /// Whether it is a fault, and so does not pass by itself.
    pub fn is_unhealthy(self) -> bool {
        !matches!(self, Self::InProgress | Self::Soaking)
    }
}
