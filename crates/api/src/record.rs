//! `RolloutRecord`: what one run did, who allowed it, and how it ended.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bypass, Duration, FailureGroup};

/// Which run this is.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "RolloutRecord",
    doc = "One run, retry, rollback, catch-up or removal. The operator writes it, with the label `tranche.dev/rollout`. It \
           never changes once it has ended, and it outlives its rollout.",
    shortname = "rr",
    category = "tranche",
    namespaced,
    status = "RecordStatus",
    printcolumn(name = "Rollout", type_ = "string", json_path = ".spec.rollout"),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".spec.revision"),
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Outcome", type_ = "string", json_path = ".status.outcome"),
    printcolumn(name = "Started", type_ = "date", json_path = ".spec.startedAt"),
    printcolumn(name = "Cause", type_ = "string", json_path = ".spec.cause", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RecordSpec {
    /// The ClusterGroupRollout's name.
    pub rollout: String,
    /// The revision that was rolled out. For a rollback, the revision that was taken off.
    pub revision: u64,
    /// What kind of run it is.
    pub action: RecordAction,
    /// The revision's digest.
    pub digest: String,
    /// Why it began.
    pub cause: String,
    /// The `tranche.dev/source` annotation of what changed, such as a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Who asked for the retry or the rollback. Absent if nobody gave a name, as with a change from Git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_by: Option<String>,
    /// Internal: the `id` of the last request that had been accepted when it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// When it began.
    pub started_at: MicroTime,
}

impl RecordSpec {
    /// A run with no digest, cause or names yet.
    pub fn new(rollout: &str, revision: u64, action: RecordAction, started_at: MicroTime) -> Self {
        let (rollout, digest, cause) = (rollout.to_owned(), String::new(), String::new());
        Self { rollout, revision, action, digest, cause, source: None, requested_by: None, request: None, started_at }
    }
}

/// The kinds of run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum RecordAction {
    /// A new revision goes out.
    Release,
    /// Someone has asked for another try.
    Retry,
    /// A revision is taken off.
    Rollback,
    /// Clusters that joined, or came back, get what the others have.
    CatchUp,
    /// Clusters are deselected, or the rollout is deleted.
    Removal,
}

/// How the run went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(oldSelf.completedAt) || self == oldSelf",
    "message": "a record that has ended cannot change",
}]))]
#[non_exhaustive]
pub struct RecordStatus {
    /// While it runs, the rollout's phase. At its end: `Succeeded`, `RolledBack`, `Superseded`, or the `Halted` or `TimedOut` that
    /// it was left in. A rollback that has left something behind is `Incomplete`.
    pub outcome: String,
    /// When it ended. A run that is halted has not, since it may go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<MicroTime>,
    /// How long clusters were being updated, or soaking, until `since`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worked: Option<Duration>,
    /// How long it was pending, paused or halted, until `since`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waited: Option<Duration>,
    /// When `outcome` last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<MicroTime>,
    /// The policies whose version changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<VersionChange>,
    /// The approvals that it used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<RecordedApproval>,
    /// The stages in which clusters were updated, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<RecordedStage>,
    /// The failures that it last had, grouped by cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailureGroup>,
}

/// One policy's change of version. Where clusters differ, each version is the one that most of them have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct VersionChange {
    /// The FleetPolicy's name.
    pub policy: String,
    /// The version before. Absent if there was none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The version that the run gave. Absent until a cluster has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

/// An approval as it was when it was used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RecordedApproval {
    /// The RolloutApproval's name.
    pub name: String,
    /// The stage that it approved.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stage: String,
    /// The waits that it lifted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bypass: Vec<Bypass>,
    /// Who approved. Absent if the approval has no name, as when it came from Git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The approval's `tranche.dev/source` annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When the approval was created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
}

/// One stage of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RecordedStage {
    /// The stage's name; `(canaries)` or `(others)` for the clusters in no stage.
    pub name: String,
    /// How many clusters were updated.
    pub clusters: u32,
    /// When its first cluster started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When its last cluster became compliant. Absent if one has not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// How long the run waited between the start of the stage before and the start of this stage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waited: Option<Duration>,
}

impl RolloutRecord {
    /// Whether its run is over.
    pub fn has_ended(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.completed_at.is_some())
    }
}
