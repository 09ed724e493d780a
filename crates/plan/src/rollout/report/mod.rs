//! What people are told: a rollout's status, its conditions and its Events. It comes last in a pass, and all its words are in
//! `messages`.

pub mod clusters;
pub mod conditions;
pub mod history;
mod holds;
pub mod messages;
pub mod outbox;
pub mod plan;
pub mod precache;
pub mod running;
pub mod status;
