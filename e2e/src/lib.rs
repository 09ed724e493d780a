//! What the end-to-end tests and benchmarks stand on: a hub and six members, all real API servers, and the built
//! binary. Nothing here links the operator; it is driven from outside, as a user would.
//!
//! ```text
//! two sandboxes, with the chart installed ─► a Scenario at a time in each: its own namespace, FleetClusters and operator
//! ```

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failure here is a failed test")]

mod agent;
pub mod charts;
mod cluster;
mod container;
mod denial;
mod file_server;
mod helm;
mod image;
mod inbox;
mod link;
mod managed_cluster;
pub mod manifests;
pub mod members;
mod monitoring;
mod operator;
mod program;
pub mod receivers;
mod release;
mod scenario;
mod small_fleet;
mod stand_in_agent;
mod wait;
pub mod webhook;
mod wire;
mod witness;

pub use agent::{Agent, agent_address, agent_flags, through_agents};
pub use cluster::Cluster;
pub use container::Container;
pub use denial::Denial;
pub use file_server::{FileServer, Served};
pub use helm::{CHART, helm};
pub use image::{Image, Registry};
pub use inbox::{Inbox, Posted, Reaction};
pub use link::Link;
pub use managed_cluster::ManagedCluster;
pub use monitoring::Monitoring;
pub use operator::Operator;
pub use program::{Ran, binary, repository, tranche};
pub use release::Release;
pub use scenario::{MEMBERS, Scenario, Turn};
pub use small_fleet::SmallFleet;
pub use wait::{eventually, within};
pub use wire::Wire;
pub use witness::Witness;
