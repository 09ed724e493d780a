//! `ClusterGroupRollout`: which clusters get which policies, in what order, and when to stop.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Amount, Duration, RolloutStatus, Selector};

/// The clusters, the policies and the pace.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "ClusterGroupRollout",
    doc = "Which clusters get which policies, in what order, and when to stop. Each change to its policies is a new \
           revision, which goes out in batches, canaries first.",
    shortname = "cgr",
    category = "tranche",
    namespaced,
    status = "RolloutStatus",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".status.revision"),
    printcolumn(name = "Batch", type_ = "string", json_path = ".status.columns.batch"),
    printcolumn(name = "Compliant", type_ = "string", json_path = ".status.columns.compliant"),
    printcolumn(name = "Failing", type_ = "integer", json_path = ".status.columns.failing"),
    printcolumn(name = "Readiness", type_ = "string", json_path = ".status.readiness.state"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.clusterSelector) || (has(self.clusters) && size(self.clusters) > 0)",
        "message": "selects no clusters: give clusters, or a clusterSelector ({} selects all)",
    },
    {
        "rule": "has(self.clusterSelector) || !has(self.clusters) || !has(self.strategy.canaries) \
                 || self.strategy.canaries.all(canary, canary in self.clusters)",
        "message": "a canary is not selected: each of strategy.canaries must also be in clusters",
    },
]))]
pub struct RolloutSpec {
    /// FleetClusters by name. These go first, in this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10000), inner(length(min = 1, max = 63)))]
    pub clusters: Vec<String>,
    /// FleetClusters by label. These follow, by name (edge-2 before edge-10). If absent it selects none; `{}` selects
    /// all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<Selector>,
    /// FleetPolicies by name. On each cluster, each is compliant before the next is applied.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 63)), extend("x-kubernetes-validations" = [{
        "rule": "self.all(policy, self.exists_one(other, other == policy))",
        "message": "a policy is listed twice",
    }]))]
    pub policies: Vec<String>,
    /// If true, no further cluster starts. Those under way finish.
    #[serde(default)]
    pub suspend: bool,
    /// If true, each revision is rendered for every cluster, and dry-run on those that answer, before any is changed.
    /// The clusters that refuse it count against `strategy.maxFailures`.
    #[serde(default)]
    pub preflight: bool,
    /// The order and pace of a run, and when it stops. Changing it makes no new revision.
    #[serde(default)]
    pub strategy: Strategy,
    /// What deleting the rollout does to its objects on the members: `Orphan` leaves them, and `Delete` removes them,
    /// batch by batch.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// How many of the newest revisions are kept. The stable revision, and any that a cluster holds, are kept too.
    #[serde(default = "ten")]
    #[schemars(range(max = 1000))]
    pub revision_history_limit: u32,
}

/// The order and pace of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Strategy {
    /// Selected clusters that go first, in batches of their own. The failure of a canary always stops the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 63)))]
    pub canaries: Vec<String>,
    /// More canaries, by label, among the selected clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary_selector: Option<Selector>,
    /// The size of a batch, and the most clusters in progress at once: a count, or a share of the selected clusters
    /// such as `"25%"` (rounded down, never to less than 1).
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(1)))]
    pub max_concurrency: Amount,
    /// How long each cluster has to become compliant, from its start. If absent, the time left of `timeout` divided
    /// by the batches left, or 10m with no `timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub batch_timeout: Option<Duration>,
    /// How long a run may be Progressing; no cluster starts after it. If absent, there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub timeout: Option<Duration>,
    /// How many clusters may fail without stopping the run: a count, or a share. `"100%"` never stops it, but for a
    /// canary.
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(0)))]
    pub max_failures: Amount,
    /// How many clusters may be deselected at once, from the rollout or from a policy, without a RolloutApproval of the
    /// stage `removal`: a count, or a share (never less than 1).
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(1)))]
    pub max_removals: Amount,
    /// How long the inputs must be quiet before they make a revision, so that one commit usually makes one.
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(true)))]
    pub settle: Duration,
}

impl Default for Strategy {
    fn default() -> Self {
        Self {
            canaries: Vec::new(),
            canary_selector: None,
            max_concurrency: Amount::Count(1),
            batch_timeout: None,
            timeout: None,
            max_failures: Amount::Count(0),
            max_removals: Amount::Share("10%".into()),
            settle: "5s".into(),
        }
    }
}

/// What deleting a rollout does to its objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    /// They stay, with no owner.
    #[default]
    Orphan,
    /// They are removed, batch by batch.
    Delete,
}

fn ten() -> u32 {
    10
}
