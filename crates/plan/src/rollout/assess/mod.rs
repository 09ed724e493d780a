//! Puts the checks' reports together into one account of how a run stands. Both what is done and what is reported follow from
//! that account.

pub mod assessment;
pub mod completeness;
pub mod state;
