//! The status of a `ClusterGroupRollout`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Condition, ConditionType, FailureGroup, Phase, PolicyStatus, PreCacheRecord, Readiness, Reason, RequestResult,
    State, StepStatus, Summary, Upgrade,
};

/// How far the current revision has got, and how the fleet is. It stays under 64 KiB at any fleet size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// Where the run is. The `Ready` condition gives the reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The current revision, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// The last revision that succeeded, with at least one of the clusters that it changes, if it changes any; or the one
    /// that a request has since rolled back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stable_revision: Option<u64>,
    /// A digest of the current revision's policies and overrides. The same content always gives the same digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The policies and overrides that the current revision was made from; at most 128.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
    /// When the current revision's run began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When the run succeeded. Absent while it has work left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// The batch that started last. Absent before the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchStatus>,
    /// The selected clusters, and those that objects are still to be removed from, counted by state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// The same clusters, counted by readiness. It stays live after the run ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readiness: Option<ReadinessRollup>,
    /// What the fleet runs: its clusters counted by revision, newest first; at most 10 revisions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<RevisionCount>,
    /// How far each policy has got.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicySummary>,
    /// The failing clusters, grouped by cause, largest group first; at most 10 groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailureGroup>,
    /// At most 100 clusters, fewer if they would not fit: failing ones first, then those under way, then drifted ones, then in batch
    /// order. `tranche status --all` lists every one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<ClusterStatus>,
    /// How many clusters `clusters` leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters_omitted: Option<u32>,
    /// The newest revisions, the current one first; at most 20, and at most `revisionHistoryLimit`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// The stage whose RolloutApproval the run is paused for; `removal` for removals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited_approval: Option<String>,
    /// The freezes and budgets that keep a cluster of the run from starting; at most 10.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_by: Vec<HeldBy>,
    /// With `onNewRevision: Finish`, the change that waits for this run's end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queued: Option<Queued>,
    /// The `id` of the last `tranche.dev/request` annotation that was answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_request: Option<String>,
    /// What became of that request. It goes with the next revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_request_result: Option<RequestResult>,
    /// `Ready` is true once the run has succeeded, while the fleet is well. `Reconciling` is there while work is under
    /// way, and `Stalled` while it is stopped. `InSync` is false while a cluster has drifted. `RollbackComplete` is there
    /// while a rollback holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// What `kubectl get` prints. Scripts should read `batch` and `summary`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<Columns>,
    /// Internal: the kept revisions that have been stable, in that order. `history` forgets some that a cluster still has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proven: Vec<u64>,
    /// Internal: the kept revisions that were stable until they were rolled back. Only a request that names one returns to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given_up: Vec<u64>,
    /// Internal: the digest of the inputs that the current revision holds back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    /// Internal: which clusters need no turn, one bit each, so that those left out of `clusters` can be listed without
    /// reading the revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unaffected: Option<String>,
    /// Internal: which clusters have pulled their images, so that a restart does not pull them again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pre_cached: Option<PreCacheRecord>,
    /// Internal: which clusters a freeze has left behind, for the rollouts that depend on this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frozen: Option<FrozenClusters>,
    /// Internal: what the notifiers have been told, and the messages that one of them has yet to take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<crate::AnyValue>")]
    pub outbox: Option<crate::Outbox>,
    /// Internal: what the operator needs to carry the run on after a restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
}

impl RolloutStatus {
    /// The last message in the outbox. `None` once the notifiers have taken them all.
    pub fn newest_notification(&self) -> Option<&crate::Notification> {
        Some(&self.outbox.as_ref()?.entries.last()?.notification)
    }

    /// The `Ready` condition, which carries the phase's reason and message.
    pub fn ready(&self) -> Option<&Condition> {
        Condition::find(&self.conditions, ConditionType::Ready)
    }
}

/// A freeze or a budget that holds a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldBy {
    /// Its kind.
    pub kind: HoldKind,
    /// Its name.
    pub name: String,
    /// Since when one of that kind has held the run. The rollout that has waited longest for a budget goes first.
    pub since: MicroTime,
}

/// The kinds that hold across rollouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum HoldKind {
    /// A freeze.
    FleetFreeze,
    /// A budget.
    FleetBudget,
}

/// A change that is to become the next revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Queued {
    /// The digest that it will have.
    pub digest: String,
    /// What has changed.
    pub cause: String,
}

/// The clusters that a freeze has left behind, with a bit for each cluster of the fleet, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FrozenClusters {
    /// How many clusters the bits stand for.
    pub clusters: u32,
    /// A digest of their names.
    pub names: String,
    /// Those that are skipped now.
    pub skipped: String,
    /// Once a run has succeeded without some: those that have had no turn, or are in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catching_up: Option<String>,
}

/// A resource that a revision was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its generation.
    pub generation: i64,
    /// The charts and artifacts that the revision has for it; at most 3.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<crate::FetchedSource>,
}

/// Which batch a run is in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchStatus {
    /// Its number, counted from 1, canary batches included.
    pub current: u32,
    /// How many batches the run has, as things stand.
    pub total: u32,
    /// Its stage. Absent for canaries, and for the clusters that no stage selects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// When its first cluster started.
    pub started_at: Time,
}

/// Clusters counted by readiness.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadinessRollup {
    /// The fleet's: `Ready` when all its clusters are, `Unknown` when none is known, `NotReady` when none serves, and
    /// `Degraded` otherwise. Clusters that wait for their first turn do not count.
    pub state: Readiness,
    /// Those serving at full strength.
    pub ready: u32,
    /// Those serving below strength.
    pub degraded: u32,
    /// Those with an object that does not serve.
    pub not_ready: u32,
    /// Those that are unreachable, or have nothing applied yet.
    pub unknown: u32,
}

impl ReadinessRollup {
    /// Each readiness with its count.
    pub fn counts(&self) -> impl Iterator<Item = (Readiness, u32)> {
        Readiness::ALL.into_iter().zip([self.ready, self.degraded, self.not_ready, self.unknown])
    }
}

/// The clusters that run one revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RevisionCount {
    /// The revision.
    pub revision: u64,
    /// How many clusters have been given its objects.
    pub clusters: u32,
}

/// How far one policy has got across the fleet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PolicySummary {
    /// The FleetPolicy's name.
    pub name: String,
    /// The clusters that it selects, counted by its state on each.
    pub summary: Summary,
}

/// One cluster in a rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The FleetCluster's name.
    pub name: String,
    /// The batch that it was in, or is expected to be in. Absent if it takes no place in this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
    /// Whether it is a canary of this run.
    pub canary: bool,
    /// How far the current revision got on it.
    pub state: State,
    /// The newest revision whose objects it has been given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// How well it serves now: as well as its worst object.
    pub readiness: Readiness,
    /// Whether one of its objects has drifted, and is not repaired. `tranche drift` says which.
    #[serde(default)]
    pub drifted: bool,
    /// When its turn in this run began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it became compliant in this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// Why it is not compliant, or not ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The object, and what is wrong with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// How far each of its policies got.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyStatus>,
    /// The last answer of each gate that has been asked in its turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<crate::GateStatus>,
    /// How far its images have been pulled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pre_cache: Option<StepStatus>,
    /// The backup of its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<StepStatus>,
    /// Its platform's upgrade, if a policy has a ClusterVersion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
}

/// One revision, and how its run went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// Its number.
    pub revision: u64,
    /// The phase of its run, or `Superseded` if a newer revision came before the run had ended or stopped.
    pub phase: String,
    /// The change that made it.
    pub cause: String,
    /// The `tranche.dev/source` annotation of what changed, such as a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// When its run began.
    pub started_at: Time,
    /// When its run succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
}

/// The printer columns that no other field can fill.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Columns {
    /// The current batch out of all, as `2/4`.
    pub batch: String,
    /// The compliant clusters out of all, as `3/6`.
    pub compliant: String,
    /// How many clusters are failing.
    pub failing: u32,
    /// The revisions that the clusters run, as `3`, or as `4:2,3:18` with the clusters of each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<String>,
}

/// The part of a run that cannot be worked out from its targets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Time spent Progressing before `progressingSince`.
    pub spent_millis: i64,
    /// Since when the phase has been Progressing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progressing_since: Option<MicroTime>,
    /// How many batches had started when the run last succeeded. Their clusters can no longer stop it.
    pub finished_batches: u32,
    /// How many times it has been retried.
    #[serde(default, skip_serializing_if = "crate::compact::is_zero")]
    pub retries: u32,
    /// Present from the decision to roll it back until it is retried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// The revision that a request has forced, until the revision that carries it out is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forced: Option<u64>,
    /// Whether a retry has ended the rollback that this revision upholds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lifted: bool,
    /// Whether a request has told it to give way to the queued change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub superseded: bool,
    /// When it was found without a status, as after a restore. The turns before that never roll it back by themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_at: Option<MicroTime>,
}

/// The decision to roll a run back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollback {
    /// The reason for which the run stopped, or `Requested`.
    pub reason: String,
    /// The same, in words.
    pub cause: String,
    /// Whether every cluster goes to `stableRevision`, rather than each that got the revision to its own last stable one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all: bool,
    /// The largest groups of failures then. The rollback mends them, and people still ask what they were.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailureGroup>,
}
