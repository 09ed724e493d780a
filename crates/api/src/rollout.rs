//! `ClusterGroupRollout`: which clusters get which policies, in what order, and when to stop.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BackupPolicy, Duration, FleetCluster, Gate, Labels, PreCache, RolloutStatus, Selector, Strategy,
    strategy::unique_names,
};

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
    printcolumn(name = "Running", type_ = "string", json_path = ".status.columns.running"),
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
    {"rule": "has(self.policies) != has(self.promoteFrom)", "message": "give either policies or promoteFrom"},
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
    /// FleetPolicies by name. On each cluster, each is compliant before the next is applied. Give these or `promoteFrom`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 63)), extend("x-kubernetes-validations" = [{
        "rule": "self.all(policy, self.exists_one(other, other == policy))",
        "message": "a policy is listed twice",
    }]))]
    pub policies: Vec<String>,
    /// In place of `policies`: the policies and overrides of another rollout's stable revision, and no newer ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promote_from: Option<PromoteFrom>,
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
    /// When clusters may start: only if their `batchTimeout` fits in a window. If absent, at any time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub windows: Vec<Window>,
    /// Queries, Jobs, chart tests and webhooks that each cluster must pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = unique_names("gate")))]
    pub gates: Vec<Gate>,
    /// Rollouts in this namespace that must have succeeded, with their present inputs, before the first batch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 63)))]
    pub depends_on: Vec<String>,
    /// Pulls images on the clusters' nodes before the first batch, and outside any window. `{}` pulls those that the
    /// revision adds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pre_cache: Option<PreCache>,
    /// With `{}`, the live objects that a turn is about to change or delete are first saved in Secrets on the hub, for
    /// `tranche restore`. This saves Kubernetes objects, not disks or etcd.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupPolicy>,
    /// Labels to put on each FleetCluster as its turn starts and ends. They must not change what the rollout selects
    /// or renders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_labels: Option<ClusterLabels>,
    /// The ServiceAccount that is impersonated on the members, for every read and write. If absent, the FleetCluster's own
    /// credentials are used. A change applies at once, and makes no new revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<ServiceAccountRef>,
    /// What deleting the rollout does to its objects on the members: `Orphan` leaves them, and `Delete` removes them,
    /// batch by batch.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// How many of the newest revisions are kept. The stable revision, and any that a cluster holds, are kept too.
    #[serde(default = "ten")]
    #[schemars(range(max = 1000))]
    pub revision_history_limit: u32,
}

impl RolloutSpec {
    /// Whether it selects a cluster.
    pub fn selects(&self, cluster: &FleetCluster) -> bool {
        self.clusters.iter().any(|name| name == cluster.name())
            || self.cluster_selector.as_ref().is_some_and(|selector| selector.matches(cluster.labels()))
    }
}

impl ClusterGroupRollout {
    /// The names of its policies. With `promoteFrom`, they are those that it has taken.
    pub fn policy_names(&self) -> impl Iterator<Item = &String> + Clone {
        let taken = self.status.iter().filter(|_| self.spec.promote_from.is_some()).flat_map(|status| &status.inputs);
        self.spec.policies.iter().chain(taken.filter(|input| input.kind == "FleetPolicy").map(|input| &input.name))
    }
}

/// Where a rollout gets its inputs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PromoteFrom {
    /// A ClusterGroupRollout in this namespace.
    #[schemars(length(min = 1, max = 63))]
    pub rollout: String,
}

/// A ServiceAccount on each member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceAccountRef {
    /// Its namespace.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
}

/// A recurring time in which clusters may start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When it opens, as a cron line of five fields: minute, hour, day of month, month and day of week.
    #[schemars(length(min = 1, max = 128))]
    pub schedule: String,
    /// How long it stays open, in real time whatever the clocks do.
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub duration: Duration,
    /// An IANA time zone, such as `Europe/Paris`. If absent, each cluster's own `timeZone`, or else UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: Option<String>,
}

/// The labels that a rollout puts on its FleetClusters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterLabels {
    /// When a cluster's turn starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_start: Option<LabelChange>,
    /// When it becomes compliant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_compliant: Option<LabelChange>,
}

/// Labels to add and to remove.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LabelChange {
    /// The labels to set.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub add: Labels,
    /// The keys to take off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
}

impl LabelChange {
    /// These labels, once it has been made.
    pub fn made_to(&self, labels: &Labels) -> Labels {
        let mut labels = labels.clone();
        labels.retain(|key, _| !self.remove.contains(key));
        labels.extend(self.add.clone());
        labels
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
