//! The ConfigMaps and Secrets that a policy reads.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use tranche_api::{FleetPolicySpec, HelmSpec, SourceRef};

/// A key whose name ends like this is joined to the next key read. One object may be larger than `kubectl apply` takes.
pub const PART_SUFFIX: &str = ".part";

/// What kind of resource manifests are kept in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceKind {
    /// A ConfigMap.
    ConfigMap,
    /// A Secret.
    Secret,
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The keys and values of ConfigMaps and Secrets, by kind and name.
pub type Sources = BTreeMap<(SourceKind, String), BTreeMap<String, Vec<u8>>>;

/// A ConfigMap's keys and values, text and binary alike.
pub fn config_map_data(found: ConfigMap) -> BTreeMap<String, Vec<u8>> {
    let text = found.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
    text.chain(found.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0))).collect()
}

/// A Secret's keys and values. One that is read from a file may have `stringData`.
pub fn secret_data(found: Secret) -> BTreeMap<String, Vec<u8>> {
    let text = found.string_data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
    found.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).chain(text).collect()
}

/// The ConfigMaps and Secrets that a policy reads manifests and values from, in order.
pub fn sources_of(spec: &FleetPolicySpec) -> impl Iterator<Item = (SourceKind, &SourceRef)> {
    let manifests = spec.manifests_from.iter().flat_map(|from| either(&from.config_map_ref, &from.secret_ref));
    manifests.chain(spec.helm.iter().flat_map(values_sources))
}

pub(crate) fn values_sources(helm: &HelmSpec) -> impl Iterator<Item = (SourceKind, &SourceRef)> {
    helm.values_from.iter().flat_map(|from| either(&from.config_map_ref, &from.secret_ref))
}

pub(crate) fn either<'a>(
    config_map: &'a Option<SourceRef>,
    secret: &'a Option<SourceRef>,
) -> impl Iterator<Item = (SourceKind, &'a SourceRef)> {
    let config_map = config_map.iter().map(|source| (SourceKind::ConfigMap, source));
    config_map.chain(secret.iter().map(|source| (SourceKind::Secret, source)))
}

/// The keys that a reference names, each with its value.
pub(crate) fn keys_of<'a>(
    kind: SourceKind,
    SourceRef { name, key }: &'a SourceRef,
    sources: &'a Sources,
) -> Result<impl Iterator<Item = (&'a String, &'a Vec<u8>)>, MissingSource> {
    let data = sources.get(&(kind, name.clone())).ok_or_else(|| MissingSource::NoSource(kind, name.clone()))?;
    match key.as_ref().filter(|key| !data.contains_key(*key)) {
        Some(key) => Err(MissingSource::NoKey(kind, name.clone(), key.clone())),
        None => Ok(data.iter().filter(move |(found, _)| key.as_ref().is_none_or(|wanted| wanted == *found))),
    }
}

const NO_NAMESPACE: &str = ". Give its name with no namespace: it must be in the same one as the policy";

/// Why a reference leads to nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MissingSource {
    /// A ConfigMap or Secret is not there.
    #[error("{0} {1} is not found{hint}", hint = if .1.contains('/') { NO_NAMESPACE } else { "" })]
    NoSource(SourceKind, String),
    /// A named key is not there.
    #[error("{0} {1} has no key {2}")]
    NoKey(SourceKind, String, String),
}
