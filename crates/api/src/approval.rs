//! `RolloutApproval`: lets one change past one guard. It is a kind of its own so that RBAC can grant it alone.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Condition;

/// The stage whose approval lets a rollout remove objects from more clusters than `maxRemovals`.
pub const REMOVAL_STAGE: &str = "removal";

/// What is approved.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "RolloutApproval",
    doc = "Lets one change of a rollout into one stage. It can be written ahead, in the same pull request as the \
           change, and it serves once.",
    category = "tranche",
    namespaced,
    status = "ApprovalStatus",
    printcolumn(name = "Rollout", type_ = "string", json_path = ".spec.rollout"),
    printcolumn(name = "Digest", type_ = "string", json_path = ".spec.digest"),
    printcolumn(name = "Stage", type_ = "string", json_path = ".spec.stage"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "By", type_ = "string", json_path = ".spec.by", priority = 1)
)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.stage) || (has(self.bypass) && size(self.bypass) > 0)",
        "message": "approves nothing: give a stage, or a bypass",
    },
    {
        "rule": "!has(self.bypass) || size(self.bypass) == 0 || (has(self.reason) && size(self.reason) > 0)",
        "message": "a bypass needs a reason",
    },
    {
        "rule": "!has(self.bypass) || size(self.bypass) == 0 || !has(self.stage) || self.stage != 'removal'",
        "message": "removals need an approval of their own, without a bypass",
    },
]))]
pub struct ApprovalSpec {
    /// The ClusterGroupRollout's name.
    #[schemars(length(min = 1, max = 63))]
    pub rollout: String,
    /// The digest that is approved: the rollout's `status.digest`, which `tranche plan` prints too.
    #[schemars(regex(pattern = "^[0-9a-f]{12}$"))]
    pub digest: String,
    /// The stage. `removal` approves taking objects off deselected clusters: more than `strategy.maxRemovals`, or any of
    /// a stage that needs approval.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(min = 1, max = 63))]
    pub stage: String,
    /// In an emergency, the waits that are lifted for that revision. It needs a `reason`, and no `stage`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4))]
    pub bypass: Vec<Bypass>,
    /// Why, for the record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Who approves: the user's name on the hub. `tranche approve` fills it in, and the chart's admission policy refuses any
    /// other name. Leave it out in Git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub by: Option<String>,
}

/// A wait that an emergency lifts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Bypass {
    /// Clusters start outside their windows.
    Window,
    /// No batch soaks. Gates are still asked.
    Soak,
    /// The run does not wait for `dependsOn`.
    Dependency,
    /// Clusters start though a FleetBudget is full. They still count in it.
    Budget,
}

/// Whether the approval has been used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// The revision that used it. It serves no other. 0 if that was a rollout which has since been deleted, or a
    /// restore has lost the record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// The clusters whose removal it approves, for as long as any of them waits for its turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<String>,
    /// `Ready` is true once the operator has seen it. Its reasons are `Unused`, `InUse`, `Used`, `OtherDigest`,
    /// `UnknownStage` and `RolloutNotFound`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
