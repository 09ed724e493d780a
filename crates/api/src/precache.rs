//! Pulling images before a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which images are pulled before the first batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreCache {
    /// The images. If absent, those that the revision adds to each cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}
