//! The words of a policy's or an override's conditions and Events.

use std::fmt::Display;

pub fn so_far(compliant: &dyn Display, clusters: &dyn Display) -> String {
    format!("On {compliant} of {clusters}.")
}

pub fn behind(so_far: &dyn Display, rollout: &dyn Display, why: &dyn Display) -> String {
    format!("{so_far}Rollout {rollout}: {why}")
}

pub const NOT_REFERENCED: &str = "No rollout lists it, so it is on no cluster.";
pub const NO_OBJECT_MATCHED: &str = "It selects no object of any rollout's policies.";
pub const NO_CLUSTER_MATCHED: &str = "It applies on none of the clusters that get the objects that it selects.";

pub fn hooks_left_out(hooks: &dyn Display) -> String {
    format!("Helm hooks for deleting, rolling back or testing are left out: {hooks}.")
}
