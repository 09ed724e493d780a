//! Bad input, which halts a rollout until it is mended.

use tranche_api::{one_line, some_names};

use crate::MESSAGE_BYTES;

/// Something wrong with a rollout's spec or inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecError {
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl SpecError {
    fn new(reason: &'static str, message: &str) -> Self {
        Self { reason, message: one_line(message, MESSAGE_BYTES) }
    }

    /// Listed policies do not exist.
    pub fn policies_not_found(names: &[&str]) -> Self {
        let names = some_names(names);
        Self::new(
            "PolicyNotFound",
            &format!("FleetPolicy {names} is not found. Create it, or take it out of spec.policies"),
        )
    }

    /// A field or a manifest is not valid.
    pub fn invalid(message: &str) -> Self {
        Self::new("InvalidSpec", message)
    }

    /// The manifests are more than a revision holds.
    pub fn too_large(message: &str) -> Self {
        Self::new("RevisionTooLarge", &format!("{message}. Split them between rollouts"))
    }

    pub(super) fn clusters_not_found(names: &[&str], field: &str) -> Self {
        let names = some_names(names);
        Self::new(
            "ClusterNotFound",
            &format!("FleetCluster {names} is not found. Create it, or take it out of {field}"),
        )
    }

    pub(super) fn cycle(rollouts: &[&str]) -> Self {
        // A cycle is of no use to anyone with a part cut off.
        let message = format!("dependsOn leads round in a circle: {}. Take one of them out", rollouts.join(" -> "));
        Self { reason: "DependencyCycle", message }
    }

    pub(super) fn hold_lost(revision: u64) -> Self {
        Self::invalid(&format!(
            "the Secret of revision {revision} is gone, and it kept a change that was rolled back from the clusters. Restore \
             it, or edit a policy to roll out the inputs"
        ))
    }

    pub(super) fn render_changed(revision: u64, clusters: &[&str]) -> Self {
        let message = format!(
            "this operator renders revision {revision} for {} otherwise than the one that pinned it. Go back to that \
             operator, or edit a policy to roll out what this one renders",
            some_names(clusters)
        );
        Self::new("RenderChanged", &message)
    }

    pub(super) fn nothing_selected(message: &str) -> Self {
        Self::new("NoClustersSelected", message)
    }
}

impl std::fmt::Display for SpecError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.reason, self.message)
    }
}
