//! A Helm chart as a source of a policy's objects, and the values that it is rendered with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, Duration, FluxSourceRef, SecretName, SourceRef, Verification};

/// A chart, and how to render it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HelmSpec {
    /// Where the chart is.
    pub chart: ChartSource,
    /// `.Release.Name`. If absent, the policy's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 53), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"))]
    pub release_name: Option<String>,
    /// ConfigMaps and Secrets, in this namespace, whose keys are values files. They are merged over the chart's own, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub values_from: Vec<ValuesSource>,
    /// Values, merged over `valuesFrom`: a map, or YAML text so that `null` survives kubectl. Variables are replaced before
    /// the chart sees them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<AnyValue>,
    /// `.Capabilities.KubeVersion`, such as `"1.33"`. If absent, each cluster's own minor version, or the hub's if the cluster
    /// has never answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), pattern(r"^v?[0-9]+\.[0-9]+(\.[0-9]+)?$"))]
    pub kube_version: Option<String>,
    /// What `.Capabilities.APIVersions` has beyond the built-in ones, such as `monitoring.coreos.com/v1`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 320), regex(pattern = r"^[A-Za-z0-9][-A-Za-z0-9./]*$")))]
    pub api_versions: Vec<String>,
    /// What to do if the chart renders differently each time, as with a random password. `Refuse` halts before any write.
    /// `PerCluster` renders it for each cluster, and keeps a generated key of a Secret or a `caBundle` once it is set.
    #[serde(default)]
    pub generated: Generated,
}

/// Where a chart is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "(has(self.repository) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) + (has(self.sourceRef) ? 1 : 0) == 1",
        "message": "give exactly one of repository, configMapRef and sourceRef",
    },
    {"rule": "!has(self.repository) || has(self.name)", "message": "give the chart's name with its repository"},
    {
        "rule": "has(self.repository) || !(has(self.version) || has(self.secretRef) || has(self.verify))",
        "message": "version, secretRef and verify go with a repository",
    },
    {
        "rule": "!has(self.verify) || !has(self.repository) || self.repository.startsWith('oci://')",
        "message": "verify needs an oci:// repository",
    },
]))]
#[non_exhaustive]
pub struct ChartSource {
    /// `https://` and a Helm repository with an `index.yaml`, or `oci://` and a registry with the path above the chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), pattern(r"^(https?|oci)://[^/@]+(/.*)?$"))]
    pub repository: Option<String>,
    /// The chart's name in the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(r"^[A-Za-z0-9][-A-Za-z0-9._/]*$"))]
    pub name: Option<String>,
    /// A version; a range, such as `4.12.x` or `>=4.11 <5`; or an OCI digest. If absent, the newest release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub version: Option<String>,
    /// How often a range or a tag is looked up again. If absent, `10m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub interval: Option<Duration>,
    /// A Secret with `.dockerconfigjson`, or `username` and `password`; and with `ca.crt` for a private authority.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretName>,
    /// The keys of which one must have signed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verification>,
    /// In place of a repository: a ConfigMap with the packaged chart in its `binaryData`. If no key is named, it must have only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<SourceRef>,
    /// In place of a repository: a Flux source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_ref: Option<FluxSourceRef>,
}

/// Where values are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.configMapRef) != has(self.secretRef)",
    "message": "give exactly one of configMapRef and secretRef",
}]))]
#[non_exhaustive]
pub struct ValuesSource {
    /// A ConfigMap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<SourceRef>,
    /// A Secret. The objects that its values reach are kept out of messages and diffs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SourceRef>,
}

/// What to do about a chart that renders differently each time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Generated {
    /// Halt before any write.
    #[default]
    Refuse,
    /// Render it for each cluster.
    PerCluster,
}

/// Changes to a chart's version and values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HelmOverrider {
    /// Another version, range or digest, from the policy's repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub version: Option<String>,
    /// Values, merged over the policy's: a map, or YAML text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<AnyValue>,
}
