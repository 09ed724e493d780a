//! Storing a rollout's chart renders in Secrets, so that a repair, a restart and a rollback need neither a registry nor helm.
//!
//! Each pack is a document in [parts](super::parts). Packs are only added, until those in use are written anew and the others deleted.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Weak},
};

use k8s_openapi::api::core::v1::Secret;
use kube::{ResourceExt, api::PartialObjectMetaExt};
use parking_lot::Mutex;
use tokio::task::block_in_place;
use tranche_api::{Labels, marks, names};
use tranche_render::{ChartRenders, ChartUse, NewRenders, RenderPack};

use super::parts::{self, PartsError};
use crate::{
    hub::{client::Hub, error::HubError},
    runtime::key::Key,
};

const KIND: &str = "renders";

/// Reads the packs whose first Secrets have these names, given a way to fetch a Secret. A damaged pack is passed over: what it
/// held is rendered again.
pub async fn read_renders<E, F: Future<Output = Result<Option<Secret>, E>>>(
    firsts: impl IntoIterator<Item = String>,
    fetch: impl Fn(String) -> F,
) -> Result<ChartRenders, E> {
    let mut packed = Vec::new();
    for first in firsts.into_iter().collect::<BTreeSet<_>>() {
        match parts::join(KIND, &first, &fetch).await {
            Ok(bytes) => packed.push(bytes),
            Err(PartsError::Fetch(error)) => return Err(error),
            Err(PartsError::Lost | PartsError::UnknownFormat) => tracing::warn!("the Secret {first} cannot be read"),
        }
    }
    let unpack = move || {
        let renders = ChartRenders::default();
        renders.add(packed.iter().filter_map(|bytes| parts::unpack(bytes)).collect());
        renders
    };
    Ok(tokio::task::spawn_blocking(unpack).await.unwrap_or_default())
}

/// Reads and writes renders on the hub. Only a rollout's own controller writes them.
pub struct RenderStore {
    hub: Arc<Hub>,
    /// The renders that some revision or controller holds, by rollout.
    held: Mutex<HashMap<Key, Arc<tokio::sync::Mutex<Weak<ChartRenders>>>>>,
}

impl RenderStore {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, held: Mutex::default() }
    }

    /// The names of a rollout's Secrets of renders, oldest first.
    pub fn names(&self, rollout: &Key) -> Vec<String> {
        let secrets = self.hub.secrets.peek_prefix(&rollout.sibling(names::renders_prefix(&rollout.name)));
        let is_own =
            |labels: &Labels| labels.get(marks::ROLLOUT) == Some(&rollout.name) && labels.contains_key(marks::RENDERS);
        secrets.iter().filter(|secret| is_own(secret.labels())).map(|secret| secret.name_any()).collect()
    }

    /// The numbers of its packs, each with whether this is its first Secret.
    fn numbers(&self, rollout: &Key) -> Vec<(u64, bool)> {
        let prefix = names::renders_prefix(&rollout.name);
        let number = |name: &String| {
            let rest = name.strip_prefix(&prefix)?;
            Some((rest.split('-').next()?.parse().ok()?, !rest.contains('-')))
        };
        self.names(rollout).iter().filter_map(number).collect()
    }

    pub async fn load(&self, rollout: &Key) -> Result<Arc<ChartRenders>, HubError> {
        let slot = self.held.lock().entry(rollout.clone()).or_default().clone();
        let mut held = slot.lock().await;
        if let Some(renders) = held.upgrade() {
            return Ok(renders);
        }
        let firsts = self
            .numbers(rollout)
            .into_iter()
            .filter(|(_, is_first)| *is_first)
            .map(|(number, _)| first(rollout, number).name);
        let fetch = |name: String| async move { self.hub.fetch(&rollout.sibling(name)).await };
        let renders = Arc::new(read_renders(firsts.collect::<Vec<_>>(), fetch).await?);
        *held = Arc::downgrade(&renders);
        Ok(renders)
    }

    /// Stores new renders, and only then lets them be used.
    pub async fn add(&self, rollout: &Key, renders: &ChartRenders, new: &NewRenders) -> Result<(), HubError> {
        let packs = block_in_place(|| renders.pack(new));
        self.write(rollout, &packs).await.map(|()| renders.add(packs))
    }

    /// Stores anew the renders that these uses need, and deletes all else.
    pub async fn keep_only(&self, rollout: &Key, renders: &ChartRenders, uses: &[ChartUse]) -> Result<(), HubError> {
        let (old, used) = (self.names(rollout), renders.used(uses));
        let packs = if used.renders.is_empty() { Vec::new() } else { block_in_place(|| used.pack_whole()) };
        self.write(rollout, &packs).await?;
        renders.replace(packs);
        self.delete_secrets(rollout, old).await
    }

    pub async fn delete(&self, rollout: &Key) -> Result<(), HubError> {
        self.held.lock().remove(rollout);
        self.delete_secrets(rollout, self.names(rollout)).await
    }

    async fn delete_secrets(&self, rollout: &Key, names: Vec<String>) -> Result<(), HubError> {
        for key in names.into_iter().map(|name| rollout.sibling(name)) {
            self.hub.delete::<Secret>(&key).await?;
            self.hub.secrets.forget(&key);
        }
        Ok(())
    }

    async fn write(&self, rollout: &Key, packs: &[RenderPack]) -> Result<(), HubError> {
        let labels = [(marks::ROLLOUT.into(), rollout.name.clone()), (marks::RENDERS.into(), "true".into())].into();
        for pack in packs {
            let number = self.numbers(rollout).iter().map(|(number, _)| number.saturating_add(1)).max().unwrap_or(1);
            let secrets = block_in_place(|| parts::split(KIND, &first(rollout, number), &labels, pack))
                .map_err(|error| HubError::local("compress the chart's renders", &error))?;
            self.hub.secrets.answered(parts::create(&self.hub, &secrets).await?.metadata.into_response_partial());
        }
        Ok(())
    }
}

/// With its zeros, the order of the names is that of the numbers.
fn first(rollout: &Key, number: u64) -> Key {
    rollout.sibling(format!("{}{number:08}", names::renders_prefix(&rollout.name)))
}
