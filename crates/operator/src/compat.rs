//! The names that release 0.4.0 exported, for the items that have been renamed since. Programs that use them keep compiling.
//! Nothing in this workspace does, but for the test that shows it.

pub use tranche_api::can_exist;
pub use tranche_delivery::kubeconfig_in;

pub use crate::ClusterSource as Source;
