//! Artifacts that are kept outside the hub, and what has been fetched of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, SecretName};

/// Manifests in an OCI registry, as `oras push` or `flux push artifact` leaves them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OciSource {
    /// `oci://REGISTRY/NAME:TAG`, or `@sha256:...` in place of the tag.
    #[schemars(length(max = 2048), pattern(r"^oci://[^/@]+/.+$"))]
    pub url: String,
    /// A folder or a file in it. A folder with a kustomization is built by kustomize. If absent, its root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
    /// How often the tag is looked up again. If absent, `10m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub interval: Option<Duration>,
    /// A Secret with `.dockerconfigjson`, or `username` and `password`; and with `ca.crt` for a private authority.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretName>,
    /// The keys of which one must have signed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verification>,
}

/// Who must have signed an OCI artifact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Verification {
    /// A Secret with cosign public keys in PEM, under any names.
    pub secret_ref: SecretName,
}

/// A Flux source in the policy's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FluxSourceRef {
    /// Its kind.
    pub kind: FluxKind,
    /// Its name.
    #[schemars(
        length(min = 1, max = 253),
        pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
    )]
    pub name: String,
    /// A folder or a file in its artifact. If absent, its root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
}

/// The kinds of Flux source that have an artifact of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum FluxKind {
    /// A Git repository.
    GitRepository,
    /// An OCI artifact.
    OCIRepository,
    /// An object store's bucket.
    Bucket,
    /// A packaged chart.
    HelmChart,
    /// An artifact that another controller makes.
    ExternalArtifact,
}

impl std::fmt::Display for FluxKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A chart or an artifact, as it was fetched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FetchedSource {
    /// The chart's name, or the artifact's.
    pub name: String,
    /// The chart's version, the artifact's tag, or the Flux source's revision.
    pub version: String,
    /// The digest of its OCI manifest, or else of its archive.
    pub digest: String,
    /// Whether a key of `verify` has signed it.
    #[serde(default)]
    pub verified: bool,
}

impl FetchedSource {
    /// One that is not verified. A registry or a chart chooses these words, so they are made fit for a status.
    pub fn new(name: &str, version: &str, digest: &str) -> Self {
        let [name, version, digest] = [name, version, digest].map(|text| crate::one_line(text, 160));
        Self { name, version, digest, verified: false }
    }
}
