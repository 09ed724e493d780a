//! The inputs and the outputs of a pass, as plain types. Nothing here decides anything, and every other folder uses it.

pub mod approvals;
pub mod bits;
pub mod blocker;
pub mod facts;
pub mod frozen_record;
pub mod gate_answers;
pub mod gate_log;
pub mod plan;
pub mod precache_log;
pub mod precache_record;
pub mod role;
pub mod spec_error;
pub mod state;
