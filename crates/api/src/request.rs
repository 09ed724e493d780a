//! A retry, a rollback or the end of a run, asked for by annotation so that GitOps tools leave it alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The JSON in a rollout's `tranche.dev/request` annotation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// Any text that differs from the last request's.
    pub id: String,
    /// What to do.
    pub action: RequestAction,
    /// The revision that the asker takes for the current one.
    pub revision: u64,
    /// The revision to roll back to. If absent, each cluster returns to its last stable one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<u64>,
    /// Whether `to` may be a revision that has not succeeded. It then goes out as a new run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
}

/// What a request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestAction {
    /// Start the clock again, and give the clusters that failed or were rolled back a new turn.
    Retry,
    /// Take the current revision off the clusters that got it.
    Rollback,
    /// Make the run give way to the change that is queued behind it.
    Supersede,
}

/// What became of a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RequestResult {
    /// Whether it was acted on.
    pub accepted: bool,
    /// What it does, or why it was refused.
    pub message: String,
}
