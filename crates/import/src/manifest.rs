//! An object on its way into a policy.

use serde_json::Value;
use tranche_api::{ObjectId, group_of};
use tranche_render::{Cleaned, has_no_namespace, is_left_out};

use crate::{
    NoteEffect,
    reader::{Field, Result},
};

/// Whether the objects of a kind are in namespaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    Namespaced,
    /// A custom kind, of which only a member knows.
    Unknown,
}

pub fn scope(manifest: &Value) -> Scope {
    let group = group_of(manifest["apiVersion"].as_str().unwrap_or_default());
    let kind = manifest["kind"].as_str().unwrap_or_default().to_owned();
    let id = ObjectId { group: group.to_owned(), kind, namespace: String::new(), name: String::new() };
    match group.trim_end_matches(".k8s.io") {
        _ if has_no_namespace(&id, &[]) => Scope::Cluster,
        "config.openshift.io" => Scope::Cluster,
        "" | "apps" | "autoscaling" | "batch" | "networking" | "policy" | "rbac.authorization" | "storage" => {
            Scope::Namespaced
        }
        _ => Scope::Unknown,
    }
}

/// Checks a manifest as the operator will. `None`, with a note, if the operator would not apply it.
pub fn clean(manifest: Value, namespace: &str, origin: &Field) -> Result<Option<Cleaned>> {
    let object =
        Cleaned::new(manifest, namespace).map_err(|error| origin.must_be(&format!("a manifest, but {error}")))?;
    if is_left_out(&object.manifest) {
        origin.note(NoteEffect::Lost, "a Helm hook for deleting, rolling back or testing is never applied");
        return Ok(None);
    }
    Ok(Some(object))
}

/// Sets one of tranche's annotations, unless the manifest has it.
pub fn annotate(object: &mut Cleaned, key: &str, value: &str) {
    let annotation = &mut object.manifest["metadata"]["annotations"][key];
    if annotation.is_null() {
        *annotation = value.into();
    }
}
