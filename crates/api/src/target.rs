//! `RolloutTarget`: one rollout on one cluster. It is the record that joins the two loops.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClusterValues, DriftEntry, Pin, PolicyStatus, Readiness, Reason, State, StepStatus, Upgrade};

/// Internal: what the cluster must hold. Only the operator reads and writes it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "RolloutTarget",
    doc = "One rollout on one cluster: its pinned revision, inventory and full detail. The operator makes it when \
           the cluster's first turn comes, with the labels `tranche.dev/rollout` and `tranche.dev/cluster`.",
    shortname = "rt",
    category = "tranche",
    namespaced,
    status = "TargetStatus",
    selectable = ".status.state",
    printcolumn(name = "Rollout", type_ = "string", json_path = ".spec.rollout"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".status.revision"),
    printcolumn(name = "Batch", type_ = "integer", json_path = ".status.batch"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Readiness", type_ = "string", json_path = ".status.readiness"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct TargetSpec {
    /// The ClusterGroupRollout's name.
    pub rollout: String,
    /// The FleetCluster's name.
    pub cluster: String,
    /// The cluster's latest turn.
    pub pin: Pin,
    /// The objects that the rollout may have written to the cluster, compressed. It is in the spec so that it
    /// survives a backup that drops statuses.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub inventory: String,
}

/// How far the pinned revision got on the cluster, and how the cluster is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// Internal: the turn that this status answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
    /// How far the pinned revision got. `--field-selector status.state=timedOut` selects by it. A turn that ends
    /// within a second goes straight to its result, without `inProgress`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The objects that were there before a revision changed them, and keep its values after its rollback; at most 5.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_changed: Vec<String>,
    /// The newest revision whose objects the cluster has been given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// The batch that its turn was in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
    /// Whether it was a canary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<bool>,
    /// How well it serves now: as well as its worst object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Readiness>,
    /// Since when the member has not been seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreachable_since: Option<Time>,
    /// When its turn began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it became compliant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// Why it is not compliant, or not ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The object, and what is wrong with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The policy that `message` is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The override that is the cause.
    #[serde(default, rename = "override", skip_serializing_if = "Option::is_none")]
    pub override_: Option<String>,
    /// How far each of its policies got.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyStatus>,
    /// The backup of its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<StepStatus>,
    /// Its platform's upgrade, if a policy has a ClusterVersion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
    /// The objects that are in trouble, worst first; at most 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<UnreadyObject>,
    /// Whether one of its objects has drifted, and is not repaired.
    #[serde(default)]
    pub drifted: bool,
    /// The trail of drift: the cases that still stand, then the newest; at most 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<DriftEntry>,
    /// The objects that are annotated `tranche.dev/pause-repair`, drifted or not; at most 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paused: Vec<PausedObject>,
    /// Internal: whether this turn has written to the cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub touched: bool,
    /// Internal: whether the member has answered in this turn. It is left out once the turn is compliant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reached: bool,
    /// Internal: whether the policy under way restarts nodes, so that losing sight of the member is no failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rebooting: bool,
    /// Internal: whether its trouble is with its credentials, or is a 429, and so rolls nothing back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blameless: bool,
    /// Internal: in a turn that has been waiting for a gate, since when something else is in the way. Its time counts from then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hindered_since: Option<MicroTime>,
    /// Internal: since when a token service has given no credential for the member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_stopped_at: Option<MicroTime>,
    /// Internal: how long the turn was without a credential before that. Its deadline is this much later.
    #[serde(default, skip_serializing_if = "crate::compact::is_zero")]
    pub excused_seconds: u32,
    /// Whether the member's agent holds an undo, for `revertIfCutOff`. The run waits until it is withdrawn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_undo: bool,
    /// Internal: whether the agent has carried out an undo, and no turn has been compliant since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
    /// While it soaks, since when a controller has been at work on one of its objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsettled_since: Option<MicroTime>,
    /// While it soaks, since when it has been compliant and Ready without a break.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_since: Option<MicroTime>,
    /// Internal: the digests of the policies that have been compliant on the cluster as they now stand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<String>,
}

/// An object that nothing is written to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PausedObject {
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// When the pause ends. If absent, when the annotation is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// Whether the annotation is neither `true` nor a time. It pauses all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub misspelt: bool,
}

/// An object that is not ready, or not settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnreadyObject {
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The policy that it is in.
    pub policy: String,
    /// How well it serves.
    pub readiness: Readiness,
    /// What is wrong with it.
    pub message: String,
}

impl RolloutTarget {
    /// What its pin is rendered for.
    pub fn cluster_values(&self) -> ClusterValues<'_> {
        let Pin { labels, variables, secret_variables, .. } = &self.spec.pin;
        ClusterValues { name: &self.spec.cluster, labels, variables, secret_variables: secret_variables.as_deref() }
    }

    /// The status, if it is about the present turn.
    pub fn answer(&self) -> Option<&TargetStatus> {
        self.status.as_ref().filter(|status| status.turn == Some(self.spec.pin.turn))
    }

    /// How far the present turn has got. One that has not reported yet is in progress.
    pub fn state(&self) -> State {
        self.answer().and_then(|status| status.state).unwrap_or(State::InProgress)
    }

    /// Whether the member's agent may still undo a turn.
    pub fn holds_undo(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.holds_undo)
    }

    /// Whether the present turn has reported a write to the cluster.
    pub fn touched(&self) -> bool {
        self.answer().is_some_and(|status| status.touched)
    }
}
