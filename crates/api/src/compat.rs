//! The names that release 0.4.0 exported, for the items that have been renamed since. Programs that use them keep compiling.
//! Nothing in this workspace does, but for the test that shows it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub use crate::ClusterValues as Site;
pub use crate::Failure as Trouble;
pub use crate::RenderSummary as Holding;
pub use crate::UnreadyObject as TroubledObject;
use crate::{BackupHead, ClusterValues, Failure, FleetCluster, Reason, RenderSummary, RolloutTarget, Snapshot};

#[doc(hidden)]
impl Failure {
    pub fn passing(reason: Reason, message: impl Into<String>) -> Self {
        Self::transient(reason, message)
    }

    pub fn lasting(reason: Reason, message: impl Into<String>) -> Self {
        Self::permanent(reason, message)
    }
}

#[doc(hidden)]
impl BackupHead {
    pub fn of(secret: &ObjectMeta) -> Option<Self> {
        Self::new(secret)
    }
}

#[doc(hidden)]
impl Snapshot {
    pub fn of(revision: u64, values: ClusterValues, rendered: &RenderSummary) -> Self {
        Self::new(revision, values, rendered)
    }

    pub fn site<'a>(&'a self, name: &'a str) -> ClusterValues<'a> {
        self.cluster_values(name)
    }
}

#[doc(hidden)]
impl FleetCluster {
    pub fn site<'a>(&'a self, secret_variables: Option<&'a str>) -> ClusterValues<'a> {
        self.cluster_values(secret_variables)
    }
}

#[doc(hidden)]
impl RolloutTarget {
    pub fn site(&self) -> ClusterValues<'_> {
        self.cluster_values()
    }
}
