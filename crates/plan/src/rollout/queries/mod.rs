//! Questions that the command line and the metrics ask about a rollout. They use the planner's own code, and change nothing.

pub mod failures;
pub mod forecast;
pub mod listing;
pub mod preview;
pub mod progress;
pub mod record;
pub mod record_status;
pub mod safeguards;
pub mod versions;
