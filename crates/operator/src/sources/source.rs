//! The kinds of object that a policy can take its manifests from. Another kind is another implementation of [`Source`].

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use tranche_render::{SourceKind, config_map_data, secret_data};

use crate::{
    hub::{client::Hub, error::HubError},
    runtime::{key::Key, wake::Waker},
};

/// A source's files, by name.
type Files = BTreeMap<String, Vec<u8>>;

pub trait Source: Sync {
    /// What changes whenever its files may have; `None` if it does not exist. `waker` is woken when it next changes.
    fn version(&self, hub: &Hub, key: &Key, waker: &Waker) -> Option<String>;

    /// Its files; `None` if it does not exist. It is asked again whenever a policy of the rollout, or a source of one, has changed.
    fn fetch<'a>(&self, hub: &'a Hub, key: &'a Key) -> BoxFuture<'a, Result<Option<Files>, HubError>>;
}

pub fn for_kind(kind: SourceKind) -> &'static dyn Source {
    match kind {
        SourceKind::ConfigMap => &ConfigMaps,
        SourceKind::Secret => &Secrets,
    }
}

struct ConfigMaps;

impl Source for ConfigMaps {
    fn version(&self, hub: &Hub, key: &Key, waker: &Waker) -> Option<String> {
        hub.config_maps.get(key, waker)?.resource_version()
    }

    fn fetch<'a>(&self, hub: &'a Hub, key: &'a Key) -> BoxFuture<'a, Result<Option<Files>, HubError>> {
        Box::pin(async move {
            // Only what the hub lists is asked for: a name that it cannot have might be refused for ever.
            let Some(_) = hub.config_maps.peek(key) else { return Ok(None) };
            Ok(hub.fetch::<ConfigMap>(key).await?.map(config_map_data))
        })
    }
}

struct Secrets;

impl Source for Secrets {
    fn version(&self, hub: &Hub, key: &Key, waker: &Waker) -> Option<String> {
        hub.secrets.get(key, waker)?.resource_version()
    }

    fn fetch<'a>(&self, hub: &'a Hub, key: &'a Key) -> BoxFuture<'a, Result<Option<Files>, HubError>> {
        Box::pin(async move {
            let Some(_) = hub.secrets.peek(key) else { return Ok(None) };
            Ok(hub.fetch::<Secret>(key).await?.map(secret_data))
        })
    }
}
