//! Reading resources from the hub.

use std::fmt::Debug;

use anyhow::Result;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Secret};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
};
use serde::de::DeserializeOwned;
use tranche_api::{
    ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, FleetNotifier, FleetOverride, FleetPolicy, can_exist,
};

use crate::{connection::call, names::Kind};

/// One of the kinds that are listed.
pub trait ListedKind:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned
{
}

impl<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned> ListedKind
    for K
{
}

/// One fleet, or all of them.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Namespaces {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
}

impl Namespaces {
    pub async fn list<K: ListedKind>(self, hub: &Client, params: ListParams) -> Result<Vec<K>> {
        let api = if self.all_namespaces { Api::all(hub.clone()) } else { Api::<K>::default_namespaced(hub.clone()) };
        Ok(call(&format!("list the {}", K::plural(&())), api.list(&params)).await?.items)
    }

    /// A resource's name, after its namespace if there may be several.
    pub fn name(self, namespace: &str, name: &str) -> String {
        if self.all_namespaces { format!("{namespace}/{name}") } else { name.to_owned() }
    }

    /// To follow "There is no rollout".
    pub fn place(self, hub: &Client) -> String {
        match self.all_namespaces {
            true => "on this hub".into(),
            false => format!("in the namespace {} (-A looks in every namespace)", hub.default_namespace()),
        }
    }
}

/// Every resource of a kind in the client's namespace that has these labels.
pub async fn list<K: ListedKind>(hub: &Client, labels: &str) -> Result<Vec<K>> {
    Namespaces::default().list(hub, ListParams::default().labels(labels)).await
}

/// The same from the API server's cache, which may be a moment behind. Otherwise the server may decode every resource of
/// the kind from etcd, which takes a busy hub many seconds.
pub async fn list_cached<K: ListedKind>(hub: &Client, labels: &str) -> Result<Vec<K>> {
    Namespaces::default().list(hub, ListParams::default().labels(labels).match_any()).await
}

pub async fn names(hub: &Client, kind: Kind) -> Result<Vec<String>> {
    let resource = match kind {
        Kind::Rollout => ApiResource::erase::<ClusterGroupRollout>(&()),
        Kind::Policy => ApiResource::erase::<FleetPolicy>(&()),
        Kind::Override => ApiResource::erase::<FleetOverride>(&()),
        Kind::Cluster => ApiResource::erase::<FleetCluster>(&()),
        Kind::Freeze => ApiResource::erase::<FleetFreeze>(&()),
        Kind::Notifier => ApiResource::erase::<FleetNotifier>(&()),
        Kind::Budget => ApiResource::erase::<FleetBudget>(&()),
    };
    let api = Api::<DynamicObject>::default_namespaced_with(hub.clone(), &resource);
    let listed = call(&format!("list the {}", resource.plural), api.list_metadata(&ListParams::default())).await?;
    Ok(listed.iter().map(ResourceExt::name_any).collect())
}

pub async fn secret(hub: &Client, name: String) -> Result<Option<Secret>> {
    if !can_exist(&name) {
        return Ok(None);
    }
    call(&format!("read the Secret {name}"), Api::default_namespaced(hub.clone()).get_opt(&name)).await
}
