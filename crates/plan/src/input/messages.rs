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

pub const FETCHED: &str = "Its charts and artifacts have been fetched.";
pub const FETCHING: &str = "Its charts and artifacts are being fetched.";
pub const USES_LOOKUP: &str = "The chart calls lookup, which finds nothing, since the chart is rendered on the hub. Check what it \
    renders with: tranche render";

pub fn earlier_in_use(cause: &dyn Display) -> String {
    format!("What was fetched before stays in use. {cause}")
}
