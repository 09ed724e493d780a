//! The identity of an object on a member, and its place in the order of applying.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which object is meant. The API version is no part of it: at a new version it is the same object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    /// Its API group; empty for the core group.
    pub group: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace; empty if the kind has none.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// The groups in which a policy's objects are applied, in order. Removal goes in reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Namespaces and CRDs, without which other objects are refused.
    Definitions,
    /// Accounts, RBAC, configuration and storage, without which pods do not start.
    Configuration,
    /// Workloads, and everything else.
    Rest,
    /// Webhooks and APIServices, which would break the API server's requests if they came before what serves them.
    Extensions,
}

/// What a policy wants of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// That it exists as given. If it is there already, this says what becomes of it.
    Own(Existing),
    /// That it has the fields given. It is someone else's: never created or deleted.
    Patch,
    /// That it does not exist.
    Absent,
}

/// When Helm would run a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook {
    /// When its policy is new to a cluster.
    pub on_install: bool,
    /// When its policy changes there.
    pub on_upgrade: bool,
}

/// The API group in an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl ObjectId {
    /// Whether it is the object that a manifest with this identity stands for. A manifest is given a namespace before
    /// anyone knows whether its kind has one.
    pub fn is_listed_as(&self, listed: &Self) -> bool {
        self.name == listed.name
            && self.is(&listed.group, &listed.kind)
            && (self.namespace.is_empty() || self.namespace == listed.namespace)
    }

    /// Whether it is the Namespace that `other` is in, or the CRD or APIService of its group.
    pub fn defines(&self, other: &Self) -> bool {
        let serves = self.is("apiextensions.k8s.io", "CustomResourceDefinition")
            || self.is("apiregistration.k8s.io", "APIService");
        // Both are named SOMETHING.GROUP.
        (serves && self.name.split_once('.').is_some_and(|(_, group)| group == other.group))
            || (self.is("", "Namespace") && self.name == other.namespace)
    }

    /// A hash of it, for the maps that are kept for each object of each cluster. It is not for storing.
    pub fn short_hash(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(self)
    }

    /// The tier that it is applied in.
    pub fn tier(&self) -> Tier {
        match (self.group.as_str(), self.kind.as_str()) {
            ("", "Namespace") | ("apiextensions.k8s.io", "CustomResourceDefinition") => Tier::Definitions,
            ("", "ServiceAccount" | "Secret" | "ConfigMap" | "ResourceQuota" | "LimitRange")
            | ("", "PersistentVolume" | "PersistentVolumeClaim")
            | ("rbac.authorization.k8s.io" | "scheduling.k8s.io" | "node.k8s.io" | "storage.k8s.io", _) => {
                Tier::Configuration
            }
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Tier::Extensions,
            _ => Tier::Rest,
        }
    }

    /// Its place within its tier: an object comes after those that it may refer to.
    pub fn rank(&self) -> u8 {
        match (self.group.as_str(), self.kind.as_str()) {
            ("", "ServiceAccount" | "ResourceQuota" | "LimitRange" | "Service")
            | ("rbac.authorization.k8s.io", "Role" | "ClusterRole")
            | ("networking.k8s.io", "IngressClass")
            | ("flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration")
            | ("scheduling.k8s.io" | "node.k8s.io" | "storage.k8s.io" | "apiregistration.k8s.io", _) => 0,
            ("", "PersistentVolumeClaim") => 2,
            ("admissionregistration.k8s.io", kind) if kind.ends_with("Binding") => 2,
            _ => 1,
        }
    }

    /// Whether it runs, or installs, what may be the controller of other objects.
    pub fn may_run_a_controller(&self) -> bool {
        matches!(
            (self.group.as_str(), self.kind.as_str()),
            ("apps" | "operators.coreos.com", _)
                | ("", "Pod" | "ReplicationController")
                | ("helm.toolkit.fluxcd.io", "HelmRelease")
                | ("kustomize.toolkit.fluxcd.io", "Kustomization")
                | ("argoproj.io", "Application" | "Rollout")
        )
    }

    /// Whether it is an APIService.
    pub fn is_api_service(&self) -> bool {
        self.is("apiregistration.k8s.io", "APIService")
    }

    /// Whether it is of this group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Whether it is a Job.
    pub fn is_job(&self) -> bool {
        self.is("batch", "Job")
    }

    /// Whether it is OpenShift's ClusterVersion, which is never created, deleted or rolled back.
    pub fn is_cluster_version(&self) -> bool {
        self.is("config.openshift.io", "ClusterVersion")
    }

    /// Whether it is an OLM Subscription.
    pub fn is_subscription(&self) -> bool {
        self.is("operators.coreos.com", "Subscription")
    }

    /// Whether changing it makes OpenShift restart nodes, and on a single node the API server.
    pub fn reboots(&self) -> bool {
        self.is_cluster_version() || self.group == "machineconfiguration.openshift.io"
    }

    /// Whether deleting it would take other objects or data along.
    pub fn holds_data(&self) -> bool {
        self.tier() == Tier::Definitions || self.is("", "PersistentVolume") || self.is("", "PersistentVolumeClaim")
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// What to do with an object that someone else has made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Existing {
    /// Set our fields, and never delete it.
    #[default]
    Share,
    /// Take it over.
    Adopt,
    /// Leave it alone, and fail.
    Refuse,
}
