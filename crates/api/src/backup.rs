//! Saving a cluster's objects before a turn changes them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How backups are kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BackupPolicy {
    /// How many of each cluster's newest backups are kept.
    #[serde(default = "three")]
    #[schemars(range(min = 1, max = 100))]
    pub keep: u32,
}

fn three() -> u32 {
    3
}
