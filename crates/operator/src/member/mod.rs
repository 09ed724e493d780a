//! A member cluster as the controllers see it. Start at `interface.rs`: the trait `Member` is implemented for a member that
//! the hub dials, for one behind Open Cluster Management, and by a fake for tests.

pub mod blame;
pub mod companions;
pub mod direct;
#[cfg(test)]
pub mod fake;
pub mod first_lists;
pub mod inspection;
pub mod interface;
pub mod manifest_work;
pub mod observed;
pub mod pods;
pub mod registry;
pub mod relayed;
pub mod work_edits;
