//! The cluster that something is rendered for, with its secret variables.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::{ClusterValues, FleetCluster, Labels, digest};

/// A cluster's secret variables.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecretVariables(pub BTreeMap<String, Vec<u8>>);

impl SecretVariables {
    /// Those of a cluster's that are `used`, given a way to read a Secret. Others must not be pinned, or changing one
    /// would look like a change to the cluster.
    pub fn new<'a>(
        cluster: &FleetCluster,
        used: &BTreeSet<String>,
        secret: impl Fn(&str) -> Option<&'a BTreeMap<String, Vec<u8>>>,
    ) -> Self {
        let all = cluster.spec.variables_from.iter().filter_map(|source| secret(&source.secret_ref.name)).flatten();
        let used = all.filter(|(key, _)| used.contains(*key) && !cluster.spec.variables.contains_key(*key));
        Self(used.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    /// A digest of each value.
    pub fn keys(&self) -> Labels {
        self.0.iter().map(|(key, value)| (key.clone(), digest(value))).collect()
    }

    /// These, with `earlier`'s values for those of `keys` that it has.
    pub fn with_values_of(&self, earlier: &Self, keys: &[String]) -> Self {
        let earlier = earlier.0.clone().into_iter().filter(|(key, _)| keys.contains(key));
        Self(self.0.clone().into_iter().chain(earlier).collect())
    }

    /// What a pin calls them; `None` if there are none.
    pub fn digest(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| digest(&self.0))
    }
}

/// The cluster that something is rendered for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// What anyone may know of it.
    pub site: ClusterValues<'a>,
    /// Its secret variables.
    pub secrets: Option<&'a SecretVariables>,
}
