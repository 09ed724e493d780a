//! The charts and artifacts that policies ask for, and the form in which a revision keeps them. Another crate fetches them.

use std::{borrow::Borrow, collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use tranche_api::{
    ChartSource, FetchedSource, FleetOverride, FleetPolicy, FluxSourceRef, ManifestSource, PartKind, SourceRef, digest,
};

use crate::overrides::{admits, rules_of};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(600);
/// A shorter one would only have a registry limit the operator's rate.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

/// What to fetch. Its JSON is stored and digested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ArtifactRequest {
    /// Whether it is a chart, and not manifests.
    pub is_chart: bool,
    /// Where it is.
    pub location: Location,
    /// The Secret with the credentials for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
    /// The Secret with the keys of which one must have signed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys: Option<String>,
}

/// Where a chart or an artifact is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    /// A chart in a Helm repository or an OCI registry.
    Repository {
        /// The repository.
        url: String,
        /// The chart.
        name: String,
        /// A version, a range or a digest; empty for the newest.
        version: String,
    },
    /// Manifests in an OCI registry.
    Oci {
        /// The artifact, with its tag or digest.
        url: String,
        /// A folder or a file in it.
        path: String,
    },
    /// A chart in a ConfigMap.
    ConfigMap(SourceRef),
    /// A Flux source.
    Flux(FluxSourceRef),
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Repository { url, name, version } => {
                write!(f, "chart {} from {url}", format!("{name} {version}").trim_end())
            }
            Self::Oci { url, .. } => f.write_str(url),
            Self::ConfigMap(source) => write!(f, "the chart in ConfigMap {}", source.name),
            Self::Flux(source) => write!(f, "{} {}", source.kind, source.name),
        }
    }
}

/// What has been fetched, ready for use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Artifact {
    /// What it is.
    pub source: FetchedSource,
    /// A digest of the files in it, whatever their archive's times and order.
    pub files_digest: String,
    /// A chart's one archive; or manifests, each file gzipped.
    pub files: BTreeMap<String, ByteString>,
    /// Whether it is a chart that calls `lookup`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uses_lookup: bool,
}

impl Artifact {
    /// One with these files.
    pub fn new(
        source: FetchedSource,
        files_digest: String,
        files: impl IntoIterator<Item = (String, Vec<u8>)>,
    ) -> Self {
        let files = files.into_iter().map(|(name, bytes)| (name, ByteString(bytes))).collect();
        Self { source, files_digest, files, uses_lookup: false }
    }
}

/// Artifacts, by the [key](ArtifactRequest::key) of their request.
pub type Artifacts = BTreeMap<String, Arc<Artifact>>;

/// A request, and who makes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WantedArtifact {
    /// The policy or override.
    pub by: (PartKind, String),
    /// What it asks for.
    pub request: ArtifactRequest,
    /// How often to ask again.
    pub interval: Duration,
}

impl ArtifactRequest {
    /// What it is known by.
    pub fn key(&self) -> String {
        digest(self)
    }

    /// The request for a chart; `None` if it names no place.
    pub fn of_chart(chart: &ChartSource) -> Option<Self> {
        let repository = chart.repository.clone().map(|url| Location::Repository {
            url,
            name: chart.name.clone().unwrap_or_default(),
            version: chart.version.clone().unwrap_or_default(),
        });
        let others =
            || chart.config_map_ref.clone().map(Location::ConfigMap).or(chart.source_ref.clone().map(Location::Flux));
        Some(Self {
            is_chart: true,
            location: repository.or_else(others)?,
            credentials: chart.secret_ref.as_ref().map(|secret| secret.name.clone()),
            keys: chart.verify.as_ref().map(|verify| verify.secret_ref.name.clone()),
        })
    }

    pub(crate) fn of_manifests(ManifestSource { oci, source_ref, .. }: &ManifestSource) -> Option<Self> {
        let in_registry =
            oci.as_ref().map(|oci| Location::Oci { url: oci.url.clone(), path: oci.path.clone().unwrap_or_default() });
        Some(Self {
            is_chart: false,
            location: in_registry.or(source_ref.clone().map(Location::Flux))?,
            credentials: oci.as_ref().and_then(|oci| Some(oci.secret_ref.as_ref()?.name.clone())),
            keys: oci.as_ref().and_then(|oci| Some(oci.verify.as_ref()?.secret_ref.name.clone())),
        })
    }

    /// The same chart at another version; `None` if it is not from a repository.
    pub(crate) fn at_version(&self, version: &str) -> Option<Self> {
        let Location::Repository { url, name, .. } = self.location.clone() else { return None };
        Some(Self { location: Location::Repository { url, name, version: version.to_owned() }, ..self.clone() })
    }
}

/// All that these policies need fetched, with the versions that overrides choose.
pub fn wanted_artifacts(
    policies: &[impl Borrow<FleetPolicy>],
    overrides: &[impl Borrow<FleetOverride>],
) -> Vec<WantedArtifact> {
    let mut wanted = Vec::new();
    let mut want = |kind, name: &Option<String>, request: Option<_>, interval: Option<&tranche_api::Duration>| {
        let interval = interval.and_then(|interval| interval.get()?.try_into().ok()).unwrap_or(DEFAULT_INTERVAL);
        let (by, interval) = ((kind, name.clone().unwrap_or_default()), interval.max(MIN_INTERVAL));
        let new = request.map(|request| WantedArtifact { by, request, interval });
        let is_known = new.as_ref().is_some_and(|new| wanted.contains(new));
        wanted.extend(new.filter(|_| !is_known));
    };
    for FleetPolicy { metadata, spec, .. } in policies.iter().map(Borrow::borrow) {
        if let Some(chart) = spec.helm.as_ref().map(|helm| &helm.chart) {
            let (request, name) = (ArtifactRequest::of_chart(chart), metadata.name.as_deref().unwrap_or_default());
            want(PartKind::FleetPolicy, &metadata.name, request.clone(), chart.interval.as_ref());
            for found in overrides.iter().map(Borrow::borrow).filter(|found| admits(&found.spec.policies, name)) {
                for version in versions_of(&found.spec) {
                    let request = request.as_ref().and_then(|request| request.at_version(version));
                    want(PartKind::FleetOverride, &found.metadata.name, request, chart.interval.as_ref());
                }
            }
        }
        for source in &spec.manifests_from {
            let interval = source.oci.as_ref().and_then(|oci| oci.interval.as_ref());
            want(PartKind::FleetPolicy, &metadata.name, ArtifactRequest::of_manifests(source), interval);
        }
    }
    wanted
}

pub(crate) fn versions_of(spec: &tranche_api::FleetOverrideSpec) -> impl Iterator<Item = &str> {
    rules_of(spec).filter_map(|(_, overriders)| overriders.helm.as_ref()?.version.as_deref())
}
