//! A rollout's secret variables: those that its clusters have now, and those that their pins hold them to.
//!
//! A pin cannot carry secret values, so it names them by their digest, and they are kept in a Secret of that name.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    ResourceExt,
    api::{ObjectMeta, PartialObjectMetaExt},
};
use tranche_api::{FleetCluster, RolloutTarget, marks, names};
use tranche_render::{SecretVariables, secret_data};

use crate::{
    hub::{client::Hub, error::HubError, queue::CALLS_AT_ONCE},
    rendering::renderer::Renderer,
    runtime::{key::Key, wake::Waker},
};

type Data = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct SecretVariableStore {
    /// The Secrets of `variablesFrom`, each with the version at which it was read.
    sources: HashMap<String, (Option<String>, Data)>,
    pub renderer: Renderer,
}

fn key_of(rollout: &Key, digest: &str) -> Key {
    rollout.sibling(names::variables_prefix(&rollout.name) + digest)
}

impl SecretVariableStore {
    /// Reads what has changed, for the variables that are `used`.
    pub async fn refresh(
        &mut self,
        (hub, rollout, waker): (&Hub, &Key, &Waker),
        clusters: &[&FleetCluster],
        targets: &[Arc<RolloutTarget>],
        used: &BTreeSet<String>,
    ) -> Result<(), HubError> {
        let clusters: Vec<_> =
            clusters.iter().filter(|it| !used.is_empty() && !it.spec.variables_from.is_empty()).collect();
        let names =
            clusters.iter().flat_map(|cluster| &cluster.spec.variables_from).map(|source| &source.secret_ref.name);
        let version =
            |name: &String| Some((name.clone(), hub.secrets.get(&rollout.sibling(name), waker)?.resource_version()));
        let versions: HashMap<_, _> = names.filter_map(version).collect();
        self.sources.retain(|name, (read_at, _)| versions.get(name) == Some(read_at));
        let unread: Vec<_> = versions.into_iter().filter(|(name, _)| !self.sources.contains_key(name)).collect();
        let read = |(name, version): (String, Option<String>)| async move {
            let data = hub.fetch::<Secret>(&rollout.sibling(&name)).await?.map(secret_data).unwrap_or_default();
            Ok::<_, HubError>((name, (version, data)))
        };
        self.sources
            .extend(stream::iter(unread).map(read).buffer_unordered(CALLS_AT_ONCE).try_collect::<Vec<_>>().await?);

        let mut known = std::mem::take(&mut self.renderer.values);
        self.renderer.digests.clear();
        for cluster in clusters {
            self.renderer.add_cluster(cluster, used, |name| self.sources.get(name).map(|(_, data)| data));
        }
        for digest in targets.iter().flat_map(|target| target.spec.pin.kept_variables()) {
            if !self.renderer.values.contains_key(digest) {
                let pinned = match known.remove(digest) {
                    None if hub.secrets.peek(&key_of(rollout, digest)).is_some() => {
                        read_pinned(hub, rollout, digest).await?.map(Arc::new)
                    }
                    known => known,
                };
                self.renderer.values.extend(pinned.map(|variables| (digest.clone(), variables)));
            }
        }
        Ok(())
    }

    /// Gives the rollout a Secret for each set of variables that is `pinned`, and deletes the others if `prunes`.
    pub async fn keep(
        &self,
        (hub, rollout, waker): (&Hub, &Key, &Waker),
        pinned: HashSet<String>,
        prunes: bool,
    ) -> Result<(), HubError> {
        let prefix = key_of(rollout, "");
        let stored = hub.secrets.with_prefix(&prefix, waker);
        let stored = stored.iter().filter(|secret| secret.labels().get(marks::ROLLOUT) == Some(&rollout.name));
        let stored: HashSet<_> =
            stored.filter_map(|it| Some(it.name_any().strip_prefix(&prefix.name)?.to_owned())).collect();
        let differing: Vec<_> =
            pinned.difference(&stored).chain(stored.difference(&pinned).filter(|_| prunes)).cloned().collect();
        let (pinned, labels) = (&pinned, &BTreeMap::from([(marks::ROLLOUT.to_owned(), rollout.name.clone())]));
        let write_or_delete = |digest: String| async move {
            let key = key_of(rollout, &digest);
            if !pinned.contains(&digest) {
                return hub.delete::<Secret>(&key).await.map(|()| hub.secrets.forget(&key));
            }
            let Some(variables) = self.renderer.values.get(&digest) else { return Ok(()) };
            let (namespace, name) = (Some(key.namespace), Some(key.name));
            let secret = Secret {
                metadata: ObjectMeta { namespace, name, labels: Some(labels.clone()), ..ObjectMeta::default() },
                type_: Some("tranche.dev/variables".into()),
                immutable: Some(true),
                data: Some(variables.0.iter().map(|(key, value)| (key.clone(), ByteString(value.clone()))).collect()),
                string_data: None,
            };
            hub.create(&secret).await.map(|created| hub.secrets.answered(created.metadata.into_response_partial()))
        };
        stream::iter(differing).map(write_or_delete).buffer_unordered(CALLS_AT_ONCE).try_collect().await
    }
}

/// The secret variables that a pin names; `None` if their Secret is gone.
pub async fn read_pinned(hub: &Hub, rollout: &Key, digest: &str) -> Result<Option<SecretVariables>, HubError> {
    Ok(hub.fetch::<Secret>(&key_of(rollout, digest)).await?.map(|secret| SecretVariables(secret_data(secret))))
}
