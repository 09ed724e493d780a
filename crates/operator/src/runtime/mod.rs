//! What every controller runs on: a task for each resource, the loop inside it, and leader election. It knows none of tranche's kinds.

pub mod key;
pub mod lease;
pub mod lease_thread;
pub mod reconcile;
pub mod tasks;
pub mod wake;
