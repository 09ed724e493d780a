//! `FleetCluster`: a member cluster, and how to reach it.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AgentInvitation, AgentKey, AgentSpec, AgentStatus, ClusterValues, Condition, Identity, JoinToken, Labels,
    MemberServer, SecretName, marks,
};

/// How to reach the member.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "FleetCluster",
    doc = "A member cluster, and how to reach it. Rollouts in the same namespace select it by its name or labels.",
    shortname = "fcl",
    category = "tranche",
    namespaced,
    status = "FleetClusterStatus",
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.kubernetesVersion"),
    printcolumn(name = "Suspended", type_ = "boolean", json_path = ".spec.suspend"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.kubeconfigSecretRef), has(self.openClusterManagement), has(self.identity), has(self.agent)]\
             .exists_one(given, given)",
    "message": "give either kubeconfigSecretRef or openClusterManagement or identity or agent",
}, {
    "rule": "has(self.server) == has(self.identity)",
    "message": "give server and identity together",
}]))]
pub struct FleetClusterSpec {
    /// The Secret, in this namespace, that holds the member's kubeconfig. The kubeconfig must carry its credentials
    /// inline: file paths are refused, and so is `exec` unless the operator's `--allow-exec` names the program.
    #[serde(default, skip_serializing_if = "KubeconfigRef::is_absent")]
    pub kubeconfig_secret_ref: KubeconfigRef,
    /// In place of a kubeconfig: the member is given its objects as ManifestWork, by its Open Cluster Management agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open_cluster_management: Option<OpenClusterManagement>,
    /// The member's API server, for `identity`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<MemberServer>,
    /// In place of a kubeconfig: the operator signs in with short-lived tokens, and no credential is stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// In place of a kubeconfig: tranche's agent on the member dials the hub. `tranche join --agent` prints its manifests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentSpec>,
    /// Values for `$(cluster.variables.KEY)` in manifests and overrides.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub variables: Labels,
    /// Secrets, in this namespace, whose keys are more variables. These can be used only inside a Secret's values.
    /// `variables` wins over them, and a later Secret over an earlier one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub variables_from: Vec<VariableSource>,
    /// Its IANA time zone, such as `Europe/Paris`, for windows that name none. If absent, UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: Option<String>,
    /// If true, nothing is written to the member, and rollouts count it as skipped.
    #[serde(default)]
    pub suspend: bool,
}

/// Where secret variables are kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VariableSource {
    /// The Secret.
    pub secret_ref: SecretName,
}

/// A member that Open Cluster Management manages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenClusterManagement {
    /// The ManagedCluster's name, which is also the hub namespace of its ManifestWorks.
    #[schemars(length(min = 1, max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub cluster_name: String,
}

/// A key of a Secret that holds a kubeconfig.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KubeconfigRef {
    /// The Secret's name, with no namespace: it must be in the same one as the FleetCluster.
    #[schemars(
        length(min = 1, max = 253),
        pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
    )]
    pub name: String,
    /// The key. If absent, the first of `kubeconfig`, `value` and `value.yaml` that is there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
}

impl KubeconfigRef {
    /// Whether it names no Secret, as for a member that is reached in another way.
    pub fn is_absent(&self) -> bool {
        self.name.is_empty()
    }
}

/// What the operator knows of the member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FleetClusterStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// The version of the member's API server, when it last answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubernetes_version: Option<String>,
    /// `Ready` says whether the member answers. Its reasons are `Connected`, `SecretNotFound`, `InvalidKubeconfig`,
    /// `Unauthorized`, `Unreachable`, `InvalidIdentity`, `NoCredential`, `AgentNotJoined` and `AgentsNotAccepted`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The member's agent, once one has connected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentStatus>,
    /// Internal: what `tranche join --agent` reads. It is there until the join token has been used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invitation: Option<AgentInvitation>,
}

impl FleetCluster {
    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// What it is rendered for now, given the digest of its secret variables.
    pub fn cluster_values<'a>(&'a self, secret_variables: Option<&'a str>) -> ClusterValues<'a> {
        ClusterValues { name: self.name(), labels: self.labels(), variables: &self.spec.variables, secret_variables }
    }

    /// The latest join token, used or not.
    pub fn join_token(&self) -> Option<JoinToken> {
        self.metadata.annotations.as_ref()?.get(marks::JOIN_TOKEN)?.parse().ok()
    }

    /// The key of the agent that has joined. A backup keeps the annotation, and `kubectl replace` keeps the status.
    pub fn agent_key(&self) -> Option<AgentKey> {
        let annotated = self.metadata.annotations.as_ref().and_then(|all| all.get(marks::AGENT_KEY));
        annotated.or_else(|| self.status.as_ref()?.agent.as_ref()?.key.as_ref())?.parse().ok()
    }

    /// Its labels.
    pub fn labels(&self) -> &Labels {
        kube::ResourceExt::labels(self)
    }
}
