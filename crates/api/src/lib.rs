//! The resource types of tranche (group `tranche.dev`, version `v1alpha1`), their schemas and validation rules, and
//! the formats that it stores on the hub and the members.
//!
//! ```text
//! FleetPolicy + FleetCluster ─► ClusterGroupRollout ─► revision ─► RolloutTarget ─► marked objects on a member
//! ```
//!
//! The doc comments of the fields are the descriptions that `kubectl explain` and the API reference show.

#![allow(clippy::duplicated_attributes, reason = "it takes the printer columns of one type for repeats")]

mod amount;
mod cluster;
mod condition;
mod crds;
mod digest;
mod duration;
mod inventory;
mod live;
pub mod marks;
mod message;
pub mod names;
mod object;
mod policy;
mod revision;
mod rollout;
mod rollout_status;
mod selector;
mod state;
mod target;
mod trouble;

pub use amount::Amount;
pub use cluster::{FleetCluster, FleetClusterSpec, FleetClusterStatus, KubeconfigRef};
pub use condition::{Condition, ConditionStatus, ConditionType, seconds};
pub use crds::crds;
pub use digest::digest;
pub use duration::Duration;
pub use inventory::{Inventory, InventoryEntry, InventoryError};
pub use live::{LiveObject, Verdict};
pub use message::{count, one_line, some_names};
pub use object::{ObjectId, Tier};
pub use policy::{FleetPolicy, FleetPolicySpec, Manifest, ManifestSource, SourceRef};
pub use revision::{Holding, PolicyDigest, RevisionHead};
pub use rollout::{ClusterGroupRollout, DeletionPolicy, RolloutSpec, Strategy};
pub use rollout_status::{
    BatchStatus, ClusterStatus, Columns, FailureGroup, HistoryEntry, Input, PolicySummary, ReadinessRollup,
    RolloutStatus, Run, Summary,
};
pub use selector::{Labels, Operator, Requirement, Selector};
pub use state::{Phase, PolicyStatus, Readiness, Reason, State};
pub use target::{Action, Pin, RolloutTarget, TargetSpec, TargetStatus, TroubledObject};
pub use trouble::Trouble;
