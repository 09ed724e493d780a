//! What is to be done about an assessment: which turns start, which approvals are taken, and what is deleted. Each step adds to
//! one set of decisions, and `effects` says in which order the resulting plan is carried out.

pub mod admit;
pub mod approvals;
pub mod binding;
pub mod decisions;
pub mod deletion;
pub mod effects;
pub mod finishing;
pub mod labels;
pub mod lineup;
pub mod moves;
pub mod pins;
pub mod pulls;
pub mod request;
pub mod restore;
pub mod retention;
pub mod running;
