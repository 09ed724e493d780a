//! Asks gates: a Prometheus, a webhook, or Jobs on a member.

mod host;
mod jobs;
mod prometheus;
pub mod tasks;
mod webhook;
