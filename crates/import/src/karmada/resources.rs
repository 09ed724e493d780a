//! The resource templates that Karmada propagates.

use std::collections::HashSet;

use serde_json::Value;
use tranche_render::Cleaned;

use crate::{
    NoteEffect,
    manifest::{Scope, clean, scope},
    placeholders::literal,
    reader::{InputObject, Result},
};

pub struct KarmadaResource<'a> {
    pub source: &'a InputObject,
    /// Empty if its kind has none.
    pub namespace: &'a str,
}

/// The objects that could be propagated. Of one that is given twice, the later counts, as with kubectl.
pub fn among(sources: &[InputObject]) -> Vec<KarmadaResource<'_>> {
    let is_cluster_scoped = |source: &InputObject| {
        let defines_it = |spec: &Value| {
            spec["scope"] == "Cluster"
                && spec["group"] == source.group()
                && spec["names"]["kind"] == source.value["kind"]
        };
        match scope(&source.value) {
            Scope::Unknown => sources.iter().any(|crd| defines_it(&crd.value["spec"])),
            known => known == Scope::Cluster,
        }
    };
    let (mut seen, mut resources) = (HashSet::new(), Vec::new());
    for source in sources.iter().rev().filter(|source| source.group() != GROUP) {
        let namespace = if is_cluster_scoped(source) { "" } else { source.namespace() };
        if seen.insert((source.group(), source.value["kind"].as_str(), namespace, source.name())) {
            resources.push(KarmadaResource { source, namespace });
        }
    }
    resources.reverse();
    resources
}

impl KarmadaResource<'_> {
    fn mark(&self, map: &str, key: &str) -> Option<&str> {
        self.source.value["metadata"][map][key].as_str()
    }

    pub fn is_namespace(&self, name: &str) -> bool {
        self.source.is("", "Namespace") && self.source.name() == name
    }

    pub fn is_not_propagated(&self) -> bool {
        self.mark("labels", "namespace.karmada.io/skip-auto-propagation") == Some("true")
    }

    pub fn retains_replicas(&self) -> bool {
        self.mark("labels", "resourcetemplate.karmada.io/retain-replicas") == Some("true")
    }

    /// Its own word on conflicts, which counts before its policy's.
    pub fn overwrites(&self) -> Option<bool> {
        let word = self.mark("annotations", "work.karmada.io/conflict-resolution");
        word.filter(|word| ["overwrite", "abort"].contains(word)).map(|word| word == "overwrite")
    }

    /// Whether it is in a namespace that Karmada, by default, propagates nothing from.
    pub fn is_reserved(&self) -> bool {
        ["karmada-system", "karmada-cluster"].contains(&self.namespace)
            || ["kube-", "karmada-es-"].iter().any(|start| self.namespace.starts_with(start))
    }

    /// The object for the members.
    pub fn object(&self) -> Result<Option<Cleaned>> {
        let root = self.source.root();
        let Some(mut object) = clean(literal(root.take()), self.namespace, &root)? else { return Ok(None) };
        if !self.namespace.is_empty() {
            object.manifest["metadata"]["namespace"] = self.namespace.into();
        }
        let removed = strip(&mut object);
        if !removed.is_empty() {
            root.note(
                NoteEffect::Changed,
                format!("what belongs to Karmada's control plane is removed: {}", removed.join(", ")),
            );
        }
        Ok(Some(object))
    }
}

/// Removes what a control plane sets for itself, and returns the paths.
fn strip(object: &mut Cleaned) -> Vec<String> {
    let (id, manifest, mut removed) = (&object.id, &mut object.manifest, Vec::new());
    let has_address = id.is("", "Service") && manifest["spec"]["clusterIP"] != "None";
    let has_own_selector = id.is_job() && manifest["spec"]["manualSelector"] != true;
    let is_token = id.is("", "Secret") && manifest["type"] == "kubernetes.io/service-account-token";
    let mut remove = |parent: &str, unwanted: &dyn Fn(&str) -> bool| {
        if let Some(Value::Object(fields)) = manifest.pointer_mut(parent) {
            removed.extend(fields.keys().filter(|key| unwanted(key)).map(|key| format!("{parent}/{key}")));
            fields.retain(|key, _| !unwanted(key));
        }
    };
    let is_karmadas = |key: &str| key.starts_with("karmada.io/") || key.contains(".karmada.io/");
    remove("/metadata", &|key| ["ownerReferences", "finalizers"].contains(&key));
    remove("/metadata/labels", &is_karmadas);
    remove("/metadata/annotations", &|key| {
        is_karmadas(key) || ["volume.kubernetes.io/selected-node", "kubernetes.io/service-account.uid"].contains(&key)
    });
    remove("/spec", &|key| {
        (has_address && ["clusterIP", "clusterIPs"].contains(&key)) || (has_own_selector && key == "selector")
    });
    remove("/spec/template/metadata/labels", &|key| has_own_selector && key.ends_with("controller-uid"));
    remove("", &|key| is_token && key == "data");
    removed
}

pub const GROUP: &str = "policy.karmada.io";
