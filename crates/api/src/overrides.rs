//! `FleetOverride`: per-cluster changes to the policies' objects. Its spec is a superset of Karmada's `OverridePolicy`.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, HelmOverrider, OverrideStatus, Selector};

/// Which objects to change, on which clusters, and how.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "FleetOverride",
    doc = "Per-cluster changes to the objects of the policies beside it. It attaches itself, so adding, editing or \
           deleting it is a revision of each rollout that it matches.",
    shortname = "fov",
    category = "tranche",
    namespaced,
    status = "OverrideStatus",
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Objects", type_ = "integer", json_path = ".status.matched.objects"),
    printcolumn(name = "Clusters", type_ = "integer", json_path = ".status.matched.clusters"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.overrideRules) || size(self.overrideRules) == 0 || (!has(self.overriders) && !has(self.targetCluster))",
    "message": "give overrideRules, or else targetCluster and overriders, but not both",
}]))]
pub struct FleetOverrideSpec {
    /// The FleetPolicies whose objects it may change. If absent, every one in the namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
    /// The objects to change: those that any of these selects. If absent, all. Overrides apply in this order, so the
    /// last wins: those that select by kind alone or not at all, then by labels, then by name; ties by their own name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub resource_selectors: Vec<ResourceSelector>,
    /// The changes. Every rule that targets a cluster applies there, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub override_rules: Vec<OverrideRule>,
    /// Short for one rule's `targetCluster`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_cluster: Option<TargetCluster>,
    /// Short for one rule's `overriders`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overriders: Option<Overriders>,
}

/// Some of the policies' objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSelector {
    /// Their API group and version, exactly as in the manifest.
    pub api_version: String,
    /// Their kind.
    pub kind: String,
    /// Their namespace, be it their own or the policy's `targetNamespace`. If absent, any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's name. If it is given, `labelSelector` is not looked at.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Their labels. If absent, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<Selector>,
}

/// Changes for some clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OverrideRule {
    /// The clusters: those that pass every field given. If absent, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_cluster: Option<TargetCluster>,
    /// The changes, made in this order: helm, image, command, args, labels, annotations, field, plaintext, imageMirror,
    /// mergePatch.
    pub overriders: Overriders,
}

/// Some clusters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetCluster {
    /// FleetClusters by name. If absent, any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_names: Vec<String>,
    /// FleetClusters by label. If absent, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<Selector>,
    /// FleetClusters to leave out, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

/// Changes to an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overriders {
    /// Changes to the chart of each policy that has one, before it is rendered. `resourceSelectors` do not narrow them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmOverrider>,
    /// Changes to one part of images.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_overrider: Vec<ImageOverrider>,
    /// Changes to a container's `command`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command_overrider: Vec<WordsOverrider>,
    /// Changes to a container's `args`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args_overrider: Vec<WordsOverrider>,
    /// Changes to the object's own labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels_overrider: Vec<MapOverrider>,
    /// Changes to the object's own annotations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub annotations_overrider: Vec<MapOverrider>,
    /// Changes inside a string that holds JSON or YAML, such as a file in a ConfigMap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub field_overrider: Vec<FieldOverrider>,
    /// Changes to any field, as in JSON Patch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plaintext: Vec<PlaintextOverrider>,
    /// Registries to pull from elsewhere, for every container of every pod template, init containers too. The longest
    /// `from` that fits an image is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_mirror: Vec<ImageMirror>,
    /// YAML to merge into the object. It is text so that `null`, which removes a field, survives kubectl. Lists merge
    /// by key where Kubernetes' own do, and `$patch: delete` or `replace` work as in kustomize.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge_patch: Option<String>,
}

/// What a change does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// Adds.
    Add,
    /// Removes.
    Remove,
    /// Replaces what is there.
    Replace,
}

/// A change to one part of images.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImageOverrider {
    /// The one image to change. If absent, those of a workload's containers, but not of its init containers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicate: Option<ImagePredicate>,
    /// The part.
    pub component: ImagePart,
    /// `add` appends to the part. Replacing or removing the tag drops a digest.
    pub operator: Operation,
    /// The text to append, or to replace the part with.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
}

/// Where an image is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImagePredicate {
    /// A JSON Pointer to it.
    #[schemars(regex(pattern = "^/"))]
    pub path: String,
}

/// A part of `registry/repository:tag`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ImagePart {
    /// The host.
    Registry,
    /// The path.
    Repository,
    /// The tag, or the digest.
    Tag,
}

/// A change to a container's `command` or `args`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WordsOverrider {
    /// The container's name. It may be an init container.
    pub container_name: String,
    /// `add` appends the words, and `remove` takes out every word that equals one of them.
    pub operator: WordsOperation,
    /// The words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub value: Vec<String>,
}

/// What a change to a list of words does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WordsOperation {
    /// Appends.
    Add,
    /// Takes out.
    Remove,
}

/// A change to labels or annotations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MapOverrider {
    /// `add` sets the keys. `replace` and `remove` pass over those that are not there.
    pub operator: Operation,
    /// The keys and their values. `remove` does not look at the values.
    pub value: BTreeMap<String, String>,
}

/// Changes inside a string that holds JSON or YAML.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldOverrider {
    /// A JSON Pointer to the string.
    #[schemars(regex(pattern = "^/"))]
    pub field_path: String,
    /// The changes, if it holds JSON. Give this or `yaml`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub json: Vec<SubPatch>,
    /// The changes, if it holds YAML. Its comments, order and spelling are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub yaml: Vec<SubPatch>,
}

/// One change inside a string.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubPatch {
    /// A JSON Pointer within the string's document.
    #[schemars(regex(pattern = "^/"))]
    pub sub_path: String,
    /// What to do there.
    pub operator: Operation,
    /// The value, for `add` and `replace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<AnyValue>,
}

/// A change to any field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlaintextOverrider {
    /// A JSON Pointer to it. In a list, `-` is the end and a negative index counts from there.
    #[schemars(regex(pattern = "^/"))]
    pub path: String,
    /// What to do there. `replace` and `remove` need the field to be there, and `add` needs its parent.
    pub operator: Operation,
    /// The value, for `add` and `replace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<AnyValue>,
}

/// A registry to pull from elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImageMirror {
    /// A registry, or a path in one. `docker.io` also fits images that name no registry.
    #[schemars(length(min = 1))]
    pub from: String,
    /// What takes its place.
    #[schemars(length(min = 1))]
    pub to: String,
}
