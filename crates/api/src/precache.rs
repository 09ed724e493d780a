//! Pulling images before a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Amount, Duration};

/// Which images are pulled before the first batch, and how fast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PreCache {
    /// The images. If absent, those that the revision adds to each cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2000), inner(length(max = 1024), pattern(r"^[!-~]+$")))]
    pub images: Vec<String>,
    /// Images to pull as well as those: an operator's operands, for example, which no manifest names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2000), inner(length(max = 1024), pattern(r"^[!-~]+$")))]
    pub additional_images: Vec<String>,
    /// Where the pods run that pull an image which no workload uses, or whose workload's namespace is not there yet.
    /// If absent, the namespace of the rollout's `serviceAccount`, or else `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// Secrets in that namespace, by name, for the same images.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")))]
    pub pull_secrets: Vec<String>,
    /// The most clusters that pull at once: a count, or a share of the clusters such as `"25%"`.
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(1)))]
    pub max_concurrency: Amount,
    /// How long each cluster has for all its images, from when it begins to pull.
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub timeout: Duration,
    /// How long an image whose pull keeps failing is tried, three times at least, before the cluster fails. An image
    /// that does not exist, or that the registry denies, fails it at once.
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(true)))]
    pub retry_for: Duration,
}

impl Default for PreCache {
    fn default() -> Self {
        Self {
            images: Vec::new(),
            additional_images: Vec::new(),
            namespace: None,
            pull_secrets: Vec::new(),
            max_concurrency: Amount::Count(10),
            timeout: "4h".into(),
            retry_for: "1m".into(),
        }
    }
}

/// What pre-caching has done, with a bit for each cluster of the fleet, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PreCacheRecord {
    /// A digest of the revision's number and of what was asked for.
    pub of: String,
    /// How many clusters the bits stand for.
    pub clusters: u32,
    /// A digest of their names.
    pub names: String,
    /// Those whose pulls have ended.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ended: String,
    /// Those that lack images: failed if they have ended, and otherwise offline.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lacking: String,
    /// Those that may have its pods or Secrets on them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unswept: String,
}
