//! A controller for each kind. Each is handed only what it uses, and reads, decides and writes in that order.
//!
//! ```text
//! rollout ─► revisions, RolloutTarget.spec, the rollout's status
//! target ─► the member's objects, RolloutTarget.status
//! input ─► the status of a policy or an override
//! cluster ─► the session with the member, FleetCluster.status
//! approval ─► the status of an approval that has no rollout
//! freeze, budget ─► their statuses
//! notifier ─► its receiver, and its status
//! manifest_work ─► each ManifestWork's next stage
//! unreadable ─► the status of a resource that cannot be parsed
//! cluster_import ─► FleetClusters, from another tool's inventory
//! ```

pub mod approval;
pub mod budget;
pub mod cluster;
pub mod cluster_import;
pub mod cluster_source;
pub mod fleet_deps;
pub mod freeze;
pub mod input;
pub mod ledgers;
pub mod manifest_work;
pub mod notifier;
pub mod reports;
pub mod rollout;
pub mod target;
pub mod unreadable;
