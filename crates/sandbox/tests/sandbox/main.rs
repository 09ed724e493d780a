//! A real sandbox, driven as a user would drive it: with kubectl.

#![allow(clippy::unwrap_used, clippy::panic, reason = "all of this is test code")]

mod cleanup;
mod control_plane;
mod fleet;
mod workloads;
