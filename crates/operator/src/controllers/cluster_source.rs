//! The value of `--clusters-from`: another tool's list of clusters, and the fleet that they join.

use std::{fmt, str::FromStr};

use tranche_api::names;
use tranche_plan::cluster_import::identity::IdentityHints;

use crate::hub::ocm::ClusterSet;

/// An inventory of clusters, and the fleet that they join. It is written `KIND:NAMESPACE[=FLEET]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterSource {
    pub(super) kind: InventoryKind,
    /// Or the ManagedClusterSet.
    pub(super) namespace: String,
    pub(crate) fleet: String,
    pub(crate) identity: Option<IdentityHints>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum InventoryKind {
    ArgoCd,
    ClusterApi,
    Ocm,
}

impl ClusterSource {
    /// Whoever has a set's clusters brought into a fleet means the fleet to use them.
    pub(crate) fn cluster_set(&self) -> Option<ClusterSet> {
        (self.kind == InventoryKind::Ocm)
            .then(|| ClusterSet { name: self.namespace.clone(), fleet: self.fleet.clone() })
    }
}

impl FromStr for ClusterSource {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let usage = "give argocd:NAMESPACE or cluster-api:NAMESPACE, and then =FLEET if the fleet is another namespace; \
                     or open-cluster-management:SET=FLEET";
        let (kind, rest) = match text.split_once(':') {
            Some(("argocd", rest)) => (InventoryKind::ArgoCd, rest),
            Some(("cluster-api", rest)) => (InventoryKind::ClusterApi, rest),
            Some(("open-cluster-management", rest)) if rest.contains('=') => (InventoryKind::Ocm, rest),
            _ => return Err(usage),
        };
        let (namespace, fleet) = rest.split_once('=').unwrap_or((rest, rest));
        let source = Self { kind, namespace: namespace.into(), fleet: fleet.into(), identity: None };
        (names::is_valid(namespace) && names::is_valid(fleet)).then_some(source).ok_or(usage)
    }
}

impl fmt::Display for ClusterSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            InventoryKind::ArgoCd => "argocd",
            InventoryKind::ClusterApi => "cluster-api",
            InventoryKind::Ocm => "open-cluster-management",
        };
        write!(f, "{kind}:{}", self.namespace)
    }
}

/// The identity that a fleet's EKS, GKE and AKS clusters get from `--clusters-from`. It is written `FLEET=ACCOUNT[,FIELD=VALUE]...`.
#[derive(Clone, Debug)]
pub struct FleetIdentity {
    pub(crate) fleet: String,
    pub(crate) hints: IdentityHints,
}

impl FromStr for FleetIdentity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (fleet, hints) =
            text.split_once('=').filter(|(fleet, _)| names::is_valid(fleet)).ok_or("give FLEET=ACCOUNT")?;
        Ok(Self { fleet: fleet.into(), hints: hints.parse()? })
    }
}
