//! Accepts the agents that dial the hub, and keeps their connections. Only the leader does.
//!
//! ```text
//! listener: TCP, TLS ─► connection: join, or admit and renew ─► registry ─► the cluster controller's session
//! ```

mod authority;
mod connection;
pub mod listener;
pub mod registry;
