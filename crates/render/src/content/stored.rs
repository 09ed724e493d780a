//! A revision's policies, the overrides that match them and what was fetched for them, in the form in which they are stored.

use std::{borrow::Borrow, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use tranche_api::{FleetOverride, RulesVersion, write_json_within};

use crate::{
    Artifacts, MAX_BYTES,
    artifact::versions_of,
    object::identify,
    overrides::{Compiled, Override, admits},
    policy::{Allocated, ParsedPolicy},
};

/// With the manifests, and in base64, this stays within what a stored revision may unpack to.
const MAX_ARTIFACT_BYTES: usize = 20 << 20;

/// A revision's policies, and the overrides that match them, in the form in which they are stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub(super) policies: Vec<ParsedPolicy>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) overrides: Vec<Override>,
    #[serde(default)]
    pub(super) rules: RulesVersion,
    /// By policy, what clusters have allocated to its objects.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) allocated: BTreeMap<String, Allocated>,
    /// What was fetched. It is not digested itself: the policies and overrides hold what counts of it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) artifacts: Artifacts,
}

impl Stored {
    /// The rules that it was made under.
    pub fn rules(&self) -> RulesVersion {
        self.rules
    }

    /// The charts and artifacts that it was made from.
    pub fn artifacts(&self) -> &Artifacts {
        &self.artifacts
    }

    pub(super) fn check_size(&self) -> Result<(), ContentError> {
        let files = self.artifacts.values().flat_map(|artifact| artifact.files.values());
        if files.map(|bytes| bytes.0.len()).sum::<usize>() > MAX_ARTIFACT_BYTES {
            return Err(ContentError::ArtifactsTooLarge);
        }
        write_json_within(MAX_BYTES + (1 << 20), std::io::sink(), &(&self.policies, &self.overrides, &self.allocated))
            .map_err(|_| ContentError::TooLarge)
    }
}

/// Why policies cannot make a revision.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ContentError {
    /// One of them is faulty.
    #[error("FleetPolicy {0}: {1}")]
    Invalid(String, String),
    /// They are more than a revision holds.
    #[error("the manifests come to more than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// So are their charts and artifacts.
    #[error("the charts and artifacts come to more than {} MiB, compressed", MAX_ARTIFACT_BYTES >> 20)]
    ArtifactsTooLarge,
}

/// Those of the overrides that may select an object of these policies, in order of name. What a chart will render is not known
/// yet, so any that is for its policy may.
pub(super) fn matching(
    policies: &[ParsedPolicy],
    overrides: &[impl Borrow<FleetOverride>],
    artifacts: &Artifacts,
) -> Vec<Override> {
    let mut objects = Vec::new();
    for policy in policies {
        for manifest in policy.objects.iter().filter(|kept| !kept.absent).map(|kept| &kept.manifest.outline) {
            let identified = identify(manifest, &policy.target_namespace, false);
            objects.extend(identified.map(|(id, _)| (&policy.name, id, manifest)));
        }
    }
    let matching = |FleetOverride { metadata, spec, .. }: &FleetOverride| {
        let admitted = policies.iter().filter(|policy| admits(&spec.policies, &policy.name));
        let releases: Vec<_> = admitted.filter_map(|policy| policy.helm.as_ref()).collect();
        let requests =
            releases.iter().flat_map(|it| versions_of(spec).filter_map(|version| it.request.at_version(version)));
        let keys = requests.map(|request| request.key());
        let charts = keys.filter_map(|key| Some((key.clone(), artifacts.get(&key)?.files_digest.clone()))).collect();
        let stored = Override { name: metadata.name.clone().unwrap_or_default(), spec: spec.clone(), charts };
        let compiled = Compiled::new(&stored);
        let selects =
            objects.iter().any(|(policy, id, manifest)| compiled.precision(policy, id, manifest, false).is_some());
        (selects || !releases.is_empty()).then_some(stored)
    };
    let mut overrides: Vec<_> = overrides.iter().filter_map(|found| matching(found.borrow())).collect();
    overrides.sort_by(|a, b| a.name.cmp(&b.name));
    overrides
}
