//! One manifest, checked and made ready to apply.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value};
use tranche_api::{Existing, Hook, ObjectId, Treatment, digest, marks};

use crate::{
    ManifestError,
    compact::{CompactManifest, ManifestText},
    document::{MAX_DEPTH, depth},
    exported,
    handling::{Handling, Order},
    substitute::is_template,
};

/// Metadata that the API server sets. It comes along when a manifest is copied from a live object.
const SERVER_SET: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
/// Annotations that come along in the same way. The first holds a copy of the object, a Secret's values too.
const BOOKKEEPING: [&str; 8] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
    marks::OWNER,
    marks::CREATED,
    marks::INHERITED,
    marks::CLUSTER,
    marks::DIGEST,
    marks::REVISION,
];

/// An object that a cluster should hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    /// Its identity, supposing that its kind is namespaced. Only the member knows whether it is.
    pub id: ObjectId,
    /// Its API version, without the group.
    pub version: String,
    /// What is applied, but for tranche's marks. After `Content::render_compact`, a large CRD lacks its `spec.versions`
    /// here, and a ConfigMap its `data`: see [`Self::whole_manifest`].
    pub manifest: Arc<Value>,
    /// The whole manifest, if `manifest` is not.
    pub(crate) text: Option<Arc<ManifestText>>,
    /// A digest of the manifest and its namespace.
    pub digest: String,
    /// Whether it holds secret values, so that what a member says about it must not be repeated.
    pub sensitive: bool,
    /// What is wanted of it.
    pub treatment: Treatment,
    /// Whether it is made anew when an immutable field changes.
    pub replace: bool,
    /// The paths that are left to the member once it exists.
    pub retain: Vec<String>,
    pub(crate) order: Option<Order>,
    /// Empty under the first rules, which tell no install from an upgrade.
    pub(crate) hook_orders: [Option<Order>; 2],
    /// Under `restartOnChange`, the ConfigMaps and Secrets that restart its pods, and a digest of them with no salt.
    pub(crate) watched: Vec<ObjectId>,
    pub(crate) checksum: Option<String>,
}

/// A manifest as a revision keeps it: checked, without what must not be applied, and with its placeholders.
#[derive(Clone, Debug, PartialEq)]
pub struct Cleaned {
    /// Its identity, supposing that its kind is namespaced.
    pub id: ObjectId,
    /// The manifest.
    pub manifest: Value,
}

impl Cleaned {
    /// The same as [`Self::new`], and without what a cluster has allocated to it, if it is a copy of a live object.
    pub fn portable(mut manifest: Value, namespace: &str) -> Result<Self, ManifestError> {
        exported::allocated(&manifest).iter().for_each(|path| exported::remove(&mut manifest, path));
        Self::new(manifest, namespace)
    }

    /// `namespace` is for a manifest that names none.
    pub fn new(mut manifest: Value, namespace: &str) -> Result<Self, ManifestError> {
        let (id, _) = identify(&manifest, namespace, false)?;
        if depth(&manifest) > MAX_DEPTH {
            return Err(ManifestError::TooDeep);
        }
        let fields = manifest.as_object_mut().ok_or(ManifestError::NotAnObject)?;
        fields.remove("status");
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            clean_metadata(metadata)?;
        }
        if id.is("", "Secret") {
            // Only checked here: overrides and placeholders are written against `stringData`.
            fold_string_data(&mut fields.clone())?;
        }
        Handling::new(&manifest, false)?;
        Ok(Self { id, manifest })
    }
}

impl Object {
    /// What is applied, however the object was rendered.
    pub fn whole_manifest(&self) -> Arc<Value> {
        self.text.as_ref().map_or_else(|| self.manifest.clone(), |text| text.parse())
    }

    /// The bytes of its manifest, as JSON.
    pub fn size(&self) -> usize {
        self.text.as_ref().map_or_else(|| self.manifest.to_string().len(), |text| text.as_str().len())
    }

    /// The same object in less memory. It shares what is still as it was `kept`.
    pub(crate) fn compact(self, kept: &CompactManifest) -> Self {
        let CompactManifest { outline, text } = CompactManifest::new(Arc::unwrap_or_clone(self.manifest)).sharing(kept);
        Self { manifest: outline, text, ..self }
    }

    /// When Helm would run it, if it is a hook.
    pub fn hook(&self) -> Option<Hook> {
        let [on_install, on_upgrade] = self.hook_orders.map(|order| order.is_some());
        (on_install || on_upgrade).then_some(Hook { on_install, on_upgrade })
    }

    /// Whether it configures admission, and refuses nothing for a failure of its own.
    pub fn fails_open(&self) -> bool {
        let (manifest, list) = (&*self.manifest, |value| Value::as_array(value).into_iter().flatten());
        match self.id.kind.as_str() {
            _ if self.id.group != "admissionregistration.k8s.io" => false,
            "ValidatingAdmissionPolicyBinding" => {
                list(&manifest["spec"]["validationActions"]).all(|action| action != "Deny")
            }
            kind => {
                kind.contains("Webhook") && list(&manifest["webhooks"]).all(|hook| hook["failurePolicy"] == "Ignore")
            }
        }
    }

    /// The version that it asks for: a ClusterVersion's, or the one that is approved for a Subscription.
    pub fn release(&self) -> Option<&str> {
        let release = match &self.id {
            id if id.is_cluster_version() => &self.manifest["spec"]["desiredUpdate"]["version"],
            id if id.is_subscription() => &self.manifest["metadata"]["annotations"][marks::APPROVE_CSV],
            _ => return None,
        };
        release.as_str()
    }

    /// The object that a manifest stands for, once its placeholders are filled and its overrides applied. `existing`
    /// is `None` for one that must be absent.
    pub(crate) fn new(
        mut manifest: Value,
        namespace: &str,
        from_secret: bool,
        existing: Option<Existing>,
    ) -> Result<Self, ManifestError> {
        let (id, version) = identify(&manifest, namespace, true)?;
        let Handling { order, hook_orders, replace, patch } = Handling::new(&manifest, true)?;
        let (patch, is_secret) = (patch || id.is_cluster_version(), id.is("", "Secret"));
        if let Some(fields) = manifest.as_object_mut().filter(|_| is_secret) {
            fold_string_data(fields)?;
        }
        let (treatment, digest) = match existing {
            None => (Treatment::Absent, digest(&("absent", &manifest, &id.namespace))),
            Some(existing) => {
                (if patch { Treatment::Patch } else { Treatment::Own(existing) }, digest(&(&manifest, &id.namespace)))
            }
        };
        let (manifest, sensitive) = (Arc::new(manifest), from_secret || is_secret);
        // A Job has run, so a changed Job is a new one.
        let replace = replace || id.is_job();
        Ok(Self {
            id,
            version,
            manifest,
            text: None,
            digest,
            sensitive,
            treatment,
            replace,
            retain: Vec::new(),
            order,
            hook_orders,
            watched: Vec::new(),
            checksum: None,
        })
    }
}

/// Until a manifest is `filled`, a name may hold a placeholder, and so a label's key.
pub(crate) fn identify(
    manifest: &Value,
    default_namespace: &str,
    filled: bool,
) -> Result<(ObjectId, String), ManifestError> {
    if !manifest.is_object() {
        return Err(ManifestError::NotAnObject);
    }
    let text = |value: &Value, field: &'static str| match value {
        Value::String(text) if !text.is_empty() => Ok(text.clone()),
        Value::String(_) | Value::Null => Err(ManifestError::Missing(field)),
        _ => Err(ManifestError::NotText(field.into())),
    };
    let segment = |text: String, field| match text.as_str() {
        "" | "." | ".." => Err(ManifestError::Invalid(field)),
        _ if !filled && is_template(&text) => Ok(text),
        _ if text.len() > 512 || text.contains(['/', '%']) || text.contains(char::is_control) => {
            Err(ManifestError::Invalid(field))
        }
        _ => Ok(text),
    };
    let kind = segment(text(&manifest["kind"], "kind")?, "kind")?;
    let api_version = text(&manifest["apiVersion"], "apiVersion")?;
    let (group, version) = match api_version.split_once('/') {
        Some((group, version)) => (segment(group.into(), "apiVersion")?, version),
        None => (String::new(), &*api_version),
    };
    let name = segment(text(&manifest["metadata"]["name"], "metadata.name")?, "metadata.name")?;
    let namespace = match text(&manifest["metadata"]["namespace"], "metadata.namespace") {
        Err(ManifestError::Missing(_)) => default_namespace.to_owned(),
        named => segment(named?, "metadata.namespace")?,
    };
    Ok((ObjectId { group, kind, namespace, name }, segment(version.into(), "apiVersion")?))
}

fn clean_metadata(metadata: &mut Map<String, Value>) -> Result<(), ManifestError> {
    metadata.retain(|key, value| !value.is_null() && !SERVER_SET.contains(&key.as_str()));
    for (field, path) in [("labels", "metadata.labels"), ("annotations", "metadata.annotations")] {
        let Some(map) = metadata.get_mut(field) else { continue };
        let map = map.as_object_mut().ok_or(ManifestError::NotAMap(path))?;
        let before = map.len();
        map.retain(|key, value| !value.is_null() && (field == "labels" || !BOOKKEEPING.contains(&key.as_str())));
        if let Some((key, _)) = map.iter().find(|(_, value)| !value.is_string()) {
            return Err(ManifestError::NotText(format!("{path}.{key}")));
        }
        if map.is_empty() && before > 0 {
            metadata.remove(field);
        }
    }
    Ok(())
}

/// Server-side apply owns `stringData`, which is never stored, so a key dropped from it would stay in `data` for ever.
pub(crate) fn fold_string_data(secret: &mut Map<String, Value>) -> Result<(), ManifestError> {
    let plain = match secret.remove("stringData") {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(plain)) => plain,
        Some(_) => return Err(ManifestError::NotAMap("stringData")),
    };
    let mut data = match secret.remove("data") {
        None | Some(Value::Null) => Map::new(),
        Some(Value::Object(data)) => data,
        Some(_) => return Err(ManifestError::NotAMap("data")),
    };
    for (key, value) in plain {
        let text = if value.is_null() { Some("") } else { value.as_str() };
        let text = text.ok_or_else(|| ManifestError::NotText(format!("stringData.{key}")))?;
        data.insert(key, BASE64_STANDARD.encode(text).into());
    }
    secret.insert("data".into(), data.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(manifest: Value) -> Result<Object, ManifestError> {
        Object::new(Cleaned::new(manifest, "demo")?.manifest, "demo", false, Some(Existing::Share))
    }

    #[test]
    fn a_copy_of_a_live_object_is_the_same_as_its_manifest() {
        let clean = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}});
        let mut live = clean.clone();
        live["status"] = json!({"replicas": 1});
        live["metadata"] = json!({"name": "web", "uid": "1", "resourceVersion": "7", "creationTimestamp": null,
            "annotations": {"tranche.dev/created": "true", "deployment.kubernetes.io/revision": "3"}});
        assert_eq!(object(live), object(clean.clone()));
        assert_eq!(object(clean).unwrap().id.to_string(), "Deployment demo/web");
    }

    #[test]
    fn string_data_becomes_data() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"},
            "data": {"a": "b2xk", "b": "Yg=="}, "stringData": {"a": "new"}});
        let secret = object(secret).unwrap();
        assert!(secret.sensitive && secret.manifest.get("stringData").is_none());
        assert_eq!(secret.manifest["data"], json!({"a": "bmV3", "b": "Yg=="}));
    }

    #[test]
    fn a_bad_manifest_is_explained_without_its_values() {
        let with = |field: &str, value: Value| {
            let mut manifest = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}});
            manifest[field] = value;
            object(manifest).unwrap_err().to_string()
        };
        assert_eq!(with("kind", Value::Null), "it has no kind");
        assert_eq!(with("metadata", json!({})), "it has no metadata.name");
        assert_eq!(with("metadata", json!({"name": "../x"})), "its metadata.name is not valid");
        assert_eq!(with("apiVersion", json!("a/b/c")), "its apiVersion is not valid");
        assert_eq!(with("stringData", json!({"pin": 1234})), "its stringData.pin must be a string: put it in quotes");
        assert_eq!(with("metadata", json!({"name": "s", "labels": []})), "its metadata.labels must be a map");
        assert_eq!(object(json!("text")), Err(ManifestError::NotAnObject));
    }
}
