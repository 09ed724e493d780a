//! Every sentence that the rollout planner writes. The other folders give their reasons as enums, and no decision reads a
//! message, so the words here can change without changing what happens.

pub mod approvals;
pub mod clusters;
pub mod drift;
pub mod events;
pub mod fleet;
pub mod gates;
pub mod notifications;
pub mod phrases;
pub mod progress;
pub mod ready;
pub mod requests;
pub mod revisions;
pub mod rollback;
pub mod spec_error;
pub mod waiting;
