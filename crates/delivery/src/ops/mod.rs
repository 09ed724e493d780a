//! What can be done on a member, as methods of a [`Session`](crate::Session). The everyday writes are in `apply.rs`.

pub mod apply;
pub mod conflicts;
pub mod copies;
pub mod gates;
pub mod helm_records;
pub mod install_plans;
pub mod observe;
pub mod precache;
pub mod preview;
pub mod repair;
pub mod stuck_pods;
