//! A message about a rollout, on its way to the notifiers. The JSON of these types is a stored format.
//!
//! ```text
//! the rollout's status.outbox ─► each notifier's status.queue ─► its receiver
//! ```
//!
//! A message is written with the status that it is about, and leaves each place only once the next has it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FailureGroup, Phase, Summary};

/// What can happen to a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NotifierEvent {
    /// It has a new revision.
    Started,
    /// The clusters of a stage have all had their turn and their soak.
    StageCompleted,
    /// It is paused for a RolloutApproval.
    WaitingForApproval,
    /// Failures or bad input have stopped it.
    Halted,
    /// `strategy.timeout` has stopped it.
    TimedOut,
    /// A rollback has ended.
    RolledBack,
    /// Its run has ended well.
    Succeeded,
    /// Its run has ended, and more clusters are unhealthy than `maxFailures` allows.
    Unhealthy,
    /// It is well again.
    Recovered,
    /// Objects have been changed on the members in the last minute.
    Drifted,
}

impl NotifierEvent {
    /// Whether someone has to act.
    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Halted | Self::TimedOut | Self::RolledBack | Self::Unhealthy)
    }

    /// Whether any trouble is over.
    pub fn is_all_clear(self) -> bool {
        matches!(self, Self::Succeeded | Self::Recovered)
    }
}

/// One thing that has happened to a rollout, and how the rollout stood then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// It is the same however often the message is sent.
    pub id: String,
    /// What has happened.
    pub event: NotifierEvent,
    /// The ClusterGroupRollout's name.
    pub rollout: String,
    /// When.
    pub time: Timestamp,
    /// The rollout's phase.
    pub phase: Option<Phase>,
    /// Its revision.
    pub revision: Option<u64>,
    /// That revision's digest.
    pub digest: Option<String>,
    /// The change that made the revision.
    pub cause: Option<String>,
    /// The `tranche.dev/source` annotation of what changed.
    pub source: Option<String>,
    /// The stage that has completed, or that waits for its approval.
    pub stage: Option<String>,
    /// Where the rollout is, why, and what to do next.
    pub message: String,
    /// Its clusters, counted by state.
    pub summary: Option<Summary>,
    /// The largest groups of failures.
    #[serde(default)]
    pub failures: Vec<FailureGroup>,
}

/// What a rollout keeps for its notifiers. A rollout that no notifier selects has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Outbox {
    /// The messages that a notifier has yet to take, oldest first.
    pub entries: Vec<OutboxEntry>,
    /// The revision that was last told of.
    pub revision: Option<u64>,
    /// The state that was last told, with its reason or stage. Absent while the run is under way.
    pub told: Option<(NotifierEvent, String)>,
    /// Whether the current revision is known to have succeeded.
    pub has_succeeded: bool,
    /// Whether there has been trouble since the rollout was last well.
    pub is_in_trouble: bool,
    /// When it last recovered.
    pub recovered_at: Option<Timestamp>,
    /// The current revision's completed stages.
    pub stages: Vec<String>,
    /// Drift that was found before this time has been told.
    pub drift_from: Option<Timestamp>,
}

/// A message, and whom it is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutboxEntry {
    /// The message.
    pub notification: Notification,
    /// The UIDs of the notifiers that wanted it when it happened.
    pub notifiers: Vec<String>,
}
