//! The words in which progress and health are reported.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far the current revision got on a cluster, or on one policy there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// Its turn has not come.
    #[default]
    NotApplied,
    /// Being applied, or applied and not yet ready.
    InProgress,
    /// Applied, and every object became ready.
    Compliant,
    /// Not compliant within its time.
    TimedOut,
    /// An error that waiting does not mend.
    Failed,
    /// Suspended, frozen with `effect: Skip`, or offline within `maxUnreachable`: it takes no place, is no failure, and catches up later.
    Skipped,
}

impl State {
    /// Every state.
    pub const ALL: [Self; 6] =
        [Self::NotApplied, Self::InProgress, Self::Compliant, Self::TimedOut, Self::Failed, Self::Skipped];

    /// Whether it is `timedOut` or `failed`.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::TimedOut | Self::Failed)
    }
}

/// How well something serves now. Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Readiness {
    /// Serving at full strength.
    Ready,
    /// Serving, below strength.
    Degraded,
    /// Not serving.
    NotReady,
    /// Unreachable, or nothing applied yet.
    #[default]
    Unknown,
}

impl Readiness {
    /// Every readiness.
    pub const ALL: [Self; 4] = [Self::Ready, Self::Degraded, Self::NotReady, Self::Unknown];
}

/// Why a cluster is not compliant, or not ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Reason {
    /// Its objects could not be worked out.
    RenderFailed,
    /// An override could not be applied, or the member refused what it set.
    OverrideFailed,
    /// The member refused an object.
    Rejected,
    /// The member refused the credentials, or they lack a permission.
    Forbidden,
    /// Another rollout holds an object.
    Conflict,
    /// The member cannot be reached.
    Unreachable,
    /// An object is not ready.
    NotReady,
    /// Under `Inform`, a live object is not as the policy has it.
    NonCompliant,
    /// It fails a gate.
    GateFailed,
    /// It could not pull an image before the run.
    PreCacheFailed,
    /// The objects that were about to change could not be saved.
    BackupFailed,
    /// The cluster is suspended.
    Suspended,
    /// An object that is to be changed is annotated `tranche.dev/pause-repair`.
    RepairPaused,
    /// A FleetFreeze holds the cluster.
    Frozen,
    /// A gate could not run, three times in a row.
    GateInconclusive,
    /// It has its place, and a `BeforeTurn` gate has not passed yet.
    WaitingForGate,
    /// Its agent could not reach the hub after the change, and has undone the change.
    CutOff,
}

impl Reason {
    /// Whether a gate has stopped the cluster.
    pub fn is_of_a_gate(self) -> bool {
        matches!(self, Self::GateFailed | Self::GateInconclusive)
    }
}

/// Where a rollout is in its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// Waiting for its inputs to be quiet, for a dependency, for its preflight, or for images to be pulled.
    Pending,
    /// Clusters are taking their turns, or soaking.
    Progressing,
    /// Suspended, or waiting for an approval, a window, a freeze or a budget.
    Paused,
    /// The run has ended well.
    Succeeded,
    /// Stopped by failures, or by bad input.
    Halted,
    /// Stopped by `strategy.timeout`.
    TimedOut,
    /// The clusters that got the revision are returning to their last stable one.
    RollingBack,
    /// They have.
    RolledBack,
}

impl Phase {
    /// Whether the run has ended badly, and nothing more happens unless something changes.
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Halted | Self::TimedOut | Self::RolledBack)
    }
}

/// How far one policy got on one cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyStatus {
    /// The FleetPolicy's name.
    pub name: String,
    /// How far it got.
    pub state: State,
    /// What it waits for, or what is wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The version that the cluster has been given: the chart's; or else the workloads' `app.kubernetes.io/version`; or else their
    /// image tags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// How far pre-caching, or a backup, got on one cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StepStatus {
    /// How far it got.
    pub state: State,
    /// How much is done, or what is wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
