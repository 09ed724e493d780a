//! The hub: calls to it, and a copy of its resources that watches keep current.

pub mod call;
pub mod client;
pub mod error;
#[cfg(test)]
pub mod fake;
pub mod kind;
pub mod manifest_work;
pub mod ocm;
pub mod placeholder;
pub mod queue;
pub mod store;
pub mod unreadable;
pub mod watch;
