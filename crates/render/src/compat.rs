//! The names that release 0.4.0 exported, for the items that have been renamed since. Programs that use them keep compiling.
//! Nothing in this workspace does, but for the test that shows it.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tranche_api::{FleetCluster, FleetOverride, FleetPolicy, RenderSummary};

pub use crate::MAX_BYTES as MOST_BYTES;
pub use crate::RenderCache as Holdings;
use crate::{Content, ContentError, RenderCache, SecretVariables, Sources, Target};

#[doc(hidden)]
impl Content {
    pub fn of(
        policies: &[impl Borrow<FleetPolicy>],
        overrides: &[impl Borrow<FleetOverride>],
        sources: &Sources,
    ) -> Result<Self, ContentError> {
        Self::new(policies, overrides, sources)
    }
}

#[doc(hidden)]
impl SecretVariables {
    pub fn of<'a>(
        cluster: &FleetCluster,
        used: &BTreeSet<String>,
        secret: impl Fn(&str) -> Option<&'a BTreeMap<String, Vec<u8>>>,
    ) -> Self {
        Self::new(cluster, used, secret)
    }
}

#[doc(hidden)]
impl RenderCache {
    pub fn of(&self, content: &Content, target: Target) -> Arc<RenderSummary> {
        self.summary(content, target)
    }
}
