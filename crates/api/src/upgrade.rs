//! How far the upgrade of a platform, or of an operator, has got.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a ClusterVersion says of its upgrade.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Upgrade {
    /// The last release that the cluster completed before this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The release that is wanted.
    pub to: String,
    /// How far it has got: 100 once it is Completed.
    #[schemars(range(max = 100))]
    pub percent: u32,
    /// What the cluster says of it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// A change of version that a live object reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// A ClusterVersion's.
    Platform {
        /// The newest release that the cluster has begun to install.
        begun: String,
        /// How it is going.
        upgrade: Upgrade,
    },
    /// A Subscription's, while it waits for approval.
    Offered {
        /// The InstallPlan's name, in the Subscription's namespace.
        plan: String,
        /// The ClusterServiceVersion that it would give this Subscription.
        csv: String,
    },
}
