//! One question for `helm template`.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tranche_api::digest;

use crate::Artifact;

/// A chart with its values. Clusters with the same job and the same version of Kubernetes share one render.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChartJob {
    /// The policy that asks, for messages.
    #[serde(skip)]
    pub policy: String,
    /// The chart.
    #[serde(rename = "chart", serialize_with = "files_digest")]
    pub artifact: Arc<Artifact>,
    /// The release's name.
    pub release: String,
    /// The release's namespace.
    pub namespace: String,
    /// All the values but the chart's own.
    pub values: Value,
    /// If some of them are secret, the same values with stand-ins for those; null if no stand-in can be made.
    pub decoy: Option<Value>,
    /// The version of Kubernetes, if the policy fixes it.
    pub kube_version: Option<String>,
    /// The API versions beyond the built-in ones.
    pub api_versions: Vec<String>,
    /// The cluster, if what the chart generates is that cluster's alone.
    pub cluster: Option<String>,
    /// Whether it only asks if the chart takes these values, to find the override to blame.
    pub is_probe: bool,
}

fn files_digest<S: serde::Serializer>(artifact: &Arc<Artifact>, serializer: S) -> Result<S::Ok, S::Error> {
    artifact.files_digest.serialize(serializer)
}

impl ChartJob {
    /// What it is known by. Stored renders are found by it, so it must be the same in every release.
    pub fn key(&self) -> String {
        digest(self)
    }

    /// What it has in common with the jobs whose generated values it carries on.
    pub(super) fn lineage(&self) -> Option<String> {
        Some(digest(&(self.cluster.as_ref()?, &self.namespace, &self.release)))
    }
}

/// A job that a cluster's render has asked about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChartUse {
    /// The job's key.
    pub key: String,
    /// The cluster.
    pub cluster: String,
    /// The job, if it has no render for that cluster yet.
    pub missing: Option<Arc<ChartJob>>,
}
