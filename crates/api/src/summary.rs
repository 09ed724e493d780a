//! A fleet in brief: its clusters counted by state, and its failures grouped by cause.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Reason, State};

/// Clusters counted by state. The six states add up to `total`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// All of them.
    pub total: u32,
    /// Those whose turn has not come.
    pub not_applied: u32,
    /// Those being applied, or applied and not yet ready.
    pub in_progress: u32,
    /// Those on which every object became ready.
    pub compliant: u32,
    /// Those not compliant within their time.
    pub timed_out: u32,
    /// Those with an error that waiting does not mend.
    pub failed: u32,
    /// Those that are suspended, or offline within `maxUnreachable`.
    pub skipped: u32,
    /// Those, in whichever state, with an object that has drifted and is not repaired.
    #[serde(default)]
    pub drifted: u32,
}

impl Summary {
    /// Counts one more cluster.
    pub fn add(&mut self, state: State) {
        self.total += 1;
        *match state {
            State::NotApplied => &mut self.not_applied,
            State::InProgress => &mut self.in_progress,
            State::Compliant => &mut self.compliant,
            State::TimedOut => &mut self.timed_out,
            State::Failed => &mut self.failed,
            State::Skipped => &mut self.skipped,
        } += 1;
    }

    /// Each state with its count.
    pub fn counts(&self) -> impl Iterator<Item = (State, u32)> {
        let counts = [self.not_applied, self.in_progress, self.compliant, self.timed_out, self.failed, self.skipped];
        State::ALL.into_iter().zip(counts)
    }
}

/// Clusters that fail for the same cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FailureGroup {
    /// The kind of cause.
    pub reason: Reason,
    /// The object, and what is wrong with it.
    pub message: String,
    /// The policy that the object is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The override that is the cause.
    #[serde(default, rename = "override", skip_serializing_if = "Option::is_none")]
    pub override_: Option<String>,
    /// How many clusters fail this way.
    pub count: u32,
    /// The first 10 of them.
    pub clusters: Vec<String>,
}
