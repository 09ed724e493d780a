//! `FleetPolicy`: objects that clusters must have.

use std::borrow::Cow;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{DriftPolicy, Existing, FluxSourceRef, HealthCheck, HelmSpec, InputStatus, OciSource, Selector, SourceRef};

/// The objects, and the clusters that they are for.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "FleetPolicy",
    plural = "fleetpolicies",
    doc = "Objects that clusters must have. It takes effect through each ClusterGroupRollout that lists it.",
    shortname = "fpol",
    category = "tranche",
    namespaced,
    status = "InputStatus",
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message")
)]
#[serde(rename_all = "camelCase")]
pub struct FleetPolicySpec {
    /// Kubernetes objects. They are applied in this order: Namespaces and CRDs; accounts, RBAC, configuration and
    /// storage; the rest; webhook configurations and APIServices. Within each group they keep the order given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<Manifest>,
    /// ConfigMaps and Secrets, in this namespace, that hold more objects as multi-document YAML or JSON, plain or
    /// gzipped. A key whose name ends in `.part` is joined to the next one read. `tranche pack` writes them for
    /// manifests too large to be listed here. Also OCI artifacts and Flux sources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub manifests_from: Vec<ManifestSource>,
    /// A Helm chart. Its objects are applied as `manifests` are, and no Helm release is made on the member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmSpec>,
    /// Objects that must not exist, whoever made them. They are deleted once the policy's own objects are ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<AbsentObject>,
    /// The namespace for namespaced objects that name none. If absent, `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",
        "message": "must be a namespace's name: lower-case letters, digits and '-'",
    }]))]
    pub target_namespace: Option<String>,
    /// If true, the policy also has the Namespace `targetNamespace`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_namespace: bool,
    /// Narrows the rollout's clusters for this policy. If absent, all of them get it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<Selector>,
    /// `Enforce` makes the clusters match. `Inform` never writes: a cluster is compliant once its live objects match
    /// and are ready.
    #[serde(default)]
    pub remediation: Remediation,
    /// What to do with an object that someone else has made. `Share` sets our fields on it, and never deletes it.
    /// `Adopt` also takes over the fields of Helm, Argo CD, Flux and kubectl, and treats it as ours. `Refuse` is a
    /// Conflict that names its manager.
    #[serde(default)]
    pub existing: Existing,
    /// With `Never`, a rollback leaves this policy's objects as they are: a platform upgrade, or a schema migration.
    #[serde(default)]
    pub rollback: Reversal,
    /// Rules in CEL that replace the built-in readiness of the objects that they select. The first that selects an
    /// object is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub health_checks: Vec<HealthCheck>,
    /// What to do when one of its objects is changed on a member.
    #[serde(default)]
    pub drift: DriftPolicy,
    /// If true, its Deployments, StatefulSets and DaemonSets roll their pods, in each cluster's turn, when a ConfigMap or Secret
    /// of the same rollout that those pods use changes. Turning it on or off rolls them once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restart_on_change: bool,
}

/// Whether a policy can be rolled back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Reversal {
    /// It can.
    #[default]
    Allowed,
    /// It stays where it is.
    Never,
}

/// Whether a policy writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Remediation {
    /// It makes the clusters match.
    #[default]
    Enforce,
    /// It only says whether they do.
    Inform,
}

/// An object that must not exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AbsentObject {
    /// Its API group and version.
    #[schemars(length(min = 1))]
    pub api_version: String,
    /// Its kind.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// Its namespace. If absent, `targetNamespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// Where more manifests are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.configMapRef) ? 1 : 0) + (has(self.secretRef) ? 1 : 0) + (has(self.oci) ? 1 : 0) + (has(self.sourceRef) ? 1 : 0) == 1",
    "message": "give exactly one of configMapRef and secretRef, or else oci or sourceRef",
}]))]
pub struct ManifestSource {
    /// A ConfigMap, whose `data` and `binaryData` are both read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<SourceRef>,
    /// A Secret. When a member refuses an object from it, of whatever kind, its words are withheld: they can quote values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SourceRef>,
    /// An artifact in an OCI registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci: Option<OciSource>,
    /// A Flux source. A folder with a kustomization is built by kustomize, and any other gives its YAML and JSON files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_ref: Option<FluxSourceRef>,
}

/// A Kubernetes object of any kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest(pub Value);

impl JsonSchema for Manifest {
    fn schema_name() -> Cow<'static, str> {
        "Manifest".into()
    }

    // Not an `embedded-resource`: the hub would then validate metadata that only a member can judge.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A Kubernetes object. Its `status` and server-set metadata are dropped.",
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": true,
            "required": ["apiVersion", "kind", "metadata"],
            "properties": {
                "apiVersion": {"description": "The object's API group and version.", "type": "string", "minLength": 1},
                "kind": {"description": "The object's kind.", "type": "string", "minLength": 1},
                "metadata": {
                    "description": "The object's metadata.",
                    "type": "object",
                    "x-kubernetes-preserve-unknown-fields": true,
                    "required": ["name"],
                    "properties": {"name": {"description": "The object's name.", "type": "string", "minLength": 1}},
                },
            },
        })
    }
}
