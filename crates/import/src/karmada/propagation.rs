//! A Karmada propagation policy, with the resources of the input that it claims. Each becomes one FleetPolicy and one rollout.

use super::{resources::KarmadaResource, selectors::Selectors};
use crate::reader::InputObject;

/// A PropagationPolicy or a ClusterPropagationPolicy.
pub struct Propagation<'a> {
    pub source: &'a InputObject,
    pub selectors: Selectors,
    pub priority: i64,
    pub claimed: Vec<&'a KarmadaResource<'a>>,
    /// Its FleetPolicy's, once it is known to have one.
    pub name: String,
}
