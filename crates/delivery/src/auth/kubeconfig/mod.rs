//! Reads kubeconfigs: the user's own as kubectl would, and a member's with only the fields that are safe to obey.

pub mod context;
pub mod error;
pub mod trusted;
pub mod variables;
