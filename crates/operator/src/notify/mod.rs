//! Tells people what has happened, through Kubernetes Events.

pub mod events;
pub mod quota;
