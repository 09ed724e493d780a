//! What a rollout or a pin refers to, read and put together outside the planner: policies, overrides, and their ConfigMaps and Secrets.

pub mod artifacts;
pub mod downloads;
pub mod pinned;
mod promotion;
pub mod resolver;
pub mod source;
