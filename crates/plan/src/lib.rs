//! Every decision that tranche makes, as pure functions of facts and the time.
//!
//! ```text
//! rollout::next: (rollout, clusters, targets, now) ─► revisions, turns, status, next wake-up
//! target::next:  (wanted, inventory, seen, now)    ─► one cluster's next writes, and its status
//! fleet::BudgetLedger: (every rollout's targets)         ─► who has the places in a budget
//! precache::Puller:  (images, nodes, pods, now)        ─► the pods that pull one cluster's images
//! gate::JobFollower: (a Job, its pods, the time)   ─► a gate's answer
//! notifier::next:    (outboxes, the queue, now)    ─► a notifier's status
//! agent::admit:      (a FleetCluster, a certificate)   ─► whether an agent speaks for it
//! input::status: (each rollout's progress)         ─► a policy's or an override's status
//! cluster_import::next: (an inventory, the fleet, now)    ─► the FleetClusters to write and delete
//! ```
//!
//! None remembers anything that matters: all that they need after a restart is in the resources that they are given.

#![warn(clippy::wildcard_enum_match_arm)]

pub mod agent;
pub mod cluster_import;
mod compat;
mod event;
pub mod fleet;
pub mod gate;
pub mod input;
mod limits;
pub mod notifier;
pub mod precache;
pub mod rollout;
pub mod target;

#[doc(hidden)]
pub use compat::{pull, sources};
