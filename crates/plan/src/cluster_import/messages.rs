//! The words that say why a cluster of another tool's inventory is not imported, or cannot be reached.

use std::fmt::Display;

// argocd.rs

pub const NO_SERVER: &str = "it has no key server";
pub const IN_CLUSTER: &str = "Argo CD reaches its own cluster with its Pod's account. Add that one with: tranche join";
pub const CONFIG_NOT_JSON: &str = "its key config is not JSON";

// cluster_api.rs

pub fn no_kubeconfig(name: &dyn Display, suffix: &dyn Display, selector: &dyn Display) -> String {
    format!("there is no Secret {name}{suffix} with the label {selector} and the key value")
}

// mod.rs

pub fn name_taken(name: &dyn Display) -> String {
    format!("there is another FleetCluster named {name}. Delete that, or rename this cluster")
}

// open_cluster_management.rs

pub const NOT_AVAILABLE: &str = "its ManagedCluster is not Available";
pub const BAD_NAME: &str = "its name cannot be a namespace's";
