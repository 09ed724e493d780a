//! The paths that earlier releases exported, and that have since moved.

pub use crate::manifest_work as work;
