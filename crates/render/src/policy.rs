//! A snapshot of one FleetPolicy, with `manifestsFrom` resolved.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tranche_api::{
    AbsentObject, DriftPolicy, Existing, FleetPolicySpec, HealthCheck, ObjectId, Remediation, Reversal, Selector,
};

use crate::{
    ArtifactRequest, Artifacts, Cleaned, Document, MAX_BYTES, as_kubectl_applies,
    chart::release::Release,
    compact::CompactManifest,
    documents::each_document,
    exported, is_left_out,
    object::identify,
    policy_error::PolicyError,
    sources::{PART_SUFFIX, SourceKind, Sources, either, keys_of},
};

/// A policy as a revision stores it. Its JSON is both the stored format and what is digested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ParsedPolicy {
    pub(crate) name: String,
    pub(crate) target_namespace: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cluster_selector: Option<Selector>,
    pub(crate) objects: Vec<Kept>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) remediation: Remediation,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) existing: Existing,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) rollback: Reversal,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) health_checks: Vec<HealthCheck>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) drift: DriftPolicy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) restart_on_change: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) helm: Option<Release>,
    /// The keys of the requests for the artifacts that its objects are from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) artifacts: Vec<String>,
    /// The Helm hooks that are not applied. They are no part of a revision.
    #[serde(skip)]
    pub(crate) left_out: Vec<String>,
    /// By the index of an object, what a cluster has allocated to it. A revision keeps it apart, since it is not digested.
    #[serde(skip)]
    pub(crate) allocated: Allocated,
}

pub(crate) type Allocated = BTreeMap<usize, Vec<String>>;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub manifest: CompactManifest,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// Whether the manifest only names an object that must not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
}

impl ParsedPolicy {
    /// Whether a rollback leaves it where it is. What goes with a platform's release must stay with it.
    pub(crate) fn is_irreversible(&self) -> bool {
        let is_platform =
            |kept: &Kept| identify(&kept.manifest.outline, "", false).is_ok_and(|it| it.0.is_cluster_version());
        self.rollback == Reversal::Never
            || (self.remediation == Remediation::Enforce && self.objects.iter().any(is_platform))
    }

    /// Gathers and checks the policy's manifests.
    pub fn resolve(
        name: &str,
        spec: &FleetPolicySpec,
        sources: &Sources,
        artifacts: &Artifacts,
    ) -> Result<Self, PolicyError> {
        let namespace = spec.target_namespace.as_deref().unwrap_or("default");
        let mut gathered = Gathered {
            namespace,
            objects: Vec::new(),
            left_out: Vec::new(),
            allocated: Allocated::new(),
            places: HashMap::new(),
            bytes: 0,
            parts: Vec::new(),
        };
        for (index, manifest) in spec.manifests.iter().enumerate() {
            gathered.add(as_kubectl_applies(manifest.0.clone()), format!("manifests[{index}]"), false)?;
        }
        let mut keys = Vec::new();
        for from in &spec.manifests_from {
            for (kind, source) in either(&from.config_map_ref, &from.secret_ref) {
                let files = keys_of(kind, source, sources)?.map(|(key, bytes)| (format!("key {key}"), &bytes[..]));
                gathered.add_files(&format!("{kind} {}", source.name), files, kind == SourceKind::Secret)?;
            }
            if let Some(request) = ArtifactRequest::of_manifests(from) {
                let (key, place) = (request.key(), request.location.to_string());
                let artifact = artifacts.get(&key).ok_or_else(|| PolicyError::NotFetched(place.clone()))?;
                gathered.add_files(
                    &place,
                    artifact.files.iter().map(|(name, bytes)| (name.clone(), &bytes.0[..])),
                    false,
                )?;
                keys.push(key);
            }
        }
        let helm =
            spec.helm.as_ref().map(|helm| Release::resolve(name, namespace, helm, (sources, artifacts))).transpose()?;
        for (index, AbsentObject { api_version, kind, namespace, name }) in spec.absent.iter().enumerate() {
            let manifest =
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}});
            gathered.add(manifest, format!("absent[{index}]"), false)?;
            gathered.objects.last_mut().into_iter().for_each(|kept| kept.absent = true);
        }
        if !gathered.parts.is_empty() {
            return Err(PolicyError::CutShort);
        }
        if gathered.objects.is_empty() && helm.is_none() {
            return Err(PolicyError::Empty("it".into()));
        }
        if spec.create_namespace && !gathered.places.keys().any(|id| id.is("", "Namespace") && id.name == namespace) {
            let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
            gathered.add(manifest, "createNamespace".into(), false)?;
        }
        Ok(Self {
            name: name.to_owned(),
            target_namespace: namespace.to_owned(),
            cluster_selector: spec.cluster_selector.clone(),
            objects: gathered.objects,
            remediation: spec.remediation,
            existing: spec.existing,
            rollback: spec.rollback,
            health_checks: spec.health_checks.clone(),
            drift: spec.drift.clone(),
            restart_on_change: spec.restart_on_change,
            helm,
            artifacts: keys,
            left_out: gathered.left_out,
            allocated: gathered.allocated,
        })
    }
}

struct Gathered<'a> {
    namespace: &'a str,
    objects: Vec<Kept>,
    left_out: Vec<String>,
    allocated: Allocated,
    places: HashMap<ObjectId, String>,
    bytes: usize,
    /// The parts of a file whose last part is still to come.
    parts: Vec<u8>,
}

impl Gathered<'_> {
    fn add_files<'f>(
        &mut self,
        source: &str,
        files: impl Iterator<Item = (String, &'f [u8])>,
        from_secret: bool,
    ) -> Result<(), PolicyError> {
        let before = (self.objects.len(), self.left_out.len());
        for (name, bytes) in files {
            let place = format!("{source}, {name}");
            self.parts.extend(bytes);
            if name.ends_with(PART_SUFFIX) {
                continue;
            }
            let file = std::mem::take(&mut self.parts);
            let add = |Document { line, value }| self.add(value, format!("{place}, line {line}"), from_secret);
            each_document(&file, add).map_err(|error| PolicyError::Unreadable(place.clone(), error))??;
        }
        if (self.objects.len(), self.left_out.len()) == before && self.parts.is_empty() {
            return Err(PolicyError::Empty(source.to_owned()));
        }
        Ok(())
    }

    fn add(&mut self, manifest: Value, place: String, from_secret: bool) -> Result<(), PolicyError> {
        let allocated = exported::allocated(&manifest);
        let object =
            Cleaned::new(manifest, self.namespace).map_err(|error| PolicyError::Manifest(place.clone(), error))?;
        if is_left_out(&object.manifest) {
            self.left_out.push(format!("{} {}", object.id.kind, object.id.name));
            return Ok(());
        }
        self.bytes += object.manifest.to_string().len();
        if self.bytes > MAX_BYTES {
            return Err(PolicyError::TooLarge);
        }
        if let Some(first) = self.places.insert(object.id.clone(), place.clone()) {
            return Err(PolicyError::Twice(format!("{} {}", object.id.kind, object.id.name), first, place));
        }
        self.allocated.extend((!allocated.is_empty()).then_some((self.objects.len(), allocated)));
        self.objects.push(Kept {
            manifest: CompactManifest::new(object.manifest),
            sensitive: from_secret || object.id.is("", "Secret"),
            absent: false,
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";

    fn resolve(spec: Value) -> Result<ParsedPolicy, String> {
        let keys =
            |keys: &[(&str, &str)]| keys.iter().map(|(key, text)| (key.to_string(), text.as_bytes().into())).collect();
        let sources = Sources::from([
            ((SourceKind::ConfigMap, "two".into()), keys(&[("a", SETTINGS), ("b", "\n\nkind: Pod"), ("c", "# none")])),
            ((SourceKind::Secret, "one".into()), keys(&[("a", SETTINGS)])),
        ]);
        ParsedPolicy::resolve("base", &serde_json::from_value(spec).unwrap(), &sources, &Artifacts::new())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn whatever_comes_from_a_secret_is_sensitive() {
        assert!(resolve(json!({"manifestsFrom": [{"secretRef": {"name": "one"}}]})).unwrap().objects[0].sensitive);
        let plain = resolve(json!({"manifestsFrom": [{"configMapRef": {"name": "two", "key": "a"}}]}));
        assert!(!plain.unwrap().objects[0].sensitive);
    }

    #[test]
    fn each_fault_names_its_place() {
        let from = |source: Value| resolve(json!({"manifestsFrom": [{"configMapRef": source}]})).unwrap_err();
        assert_eq!(resolve(json!({})).unwrap_err(), "it has no manifests");
        assert_eq!(from(json!({"name": "none"})), "ConfigMap none is not found");
        assert_eq!(from(json!({"name": "two", "key": "z"})), "ConfigMap two has no key z");
        assert_eq!(from(json!({"name": "two", "key": "c"})), "ConfigMap two has no manifests");
        assert_eq!(from(json!({"name": "two"})), "ConfigMap two, key b, line 3: it has no apiVersion");
        let twice = json!({
            "manifests": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "default"}}],
            "manifestsFrom": [{"secretRef": {"name": "one"}}],
        });
        assert_eq!(
            resolve(twice).unwrap_err(),
            "ConfigMap settings is listed twice: at manifests[0], and at Secret one, key a, line 1"
        );
    }
}
