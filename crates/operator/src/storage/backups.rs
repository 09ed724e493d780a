//! Storing backups, each as a `v1` `List` in [parts](super::parts).

use k8s_openapi::api::core::v1::Secret;
use kube::api::PartialObjectMetaExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tranche_api::{BackupHead, names};

use super::parts::{self, PartsError};
use crate::{
    hub::{client::Hub, error::HubError},
    runtime::key::Key,
};

const KIND: &str = "backup";

/// The objects of one cluster, as they were before a turn.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "List")]
pub struct Backup {
    /// The objects, in an order in which they can be put back.
    pub items: Vec<Value>,
    /// The indexes of those that hold secret values.
    pub sensitive: Vec<usize>,
    /// The objects that the turn was about to create, in words.
    pub added: Vec<String>,
}

/// Why a backup could not be read.
#[derive(Debug, thiserror::Error)]
pub enum BackupError<E> {
    /// One of its Secrets is gone, or does not hold what it should.
    #[error("the backup {0} is missing from the hub, or damaged")]
    Lost(String),
    /// A later release wrote it.
    #[error("the backup {0} was written by a newer release of tranche")]
    UnknownFormat(String),
    /// A Secret could not be fetched.
    #[error(transparent)]
    Fetch(E),
}

/// Reads a backup, given a way to fetch a Secret of the rollout's namespace by name.
pub async fn read_backup<E, F: Future<Output = Result<Option<Secret>, E>>>(
    head: &BackupHead,
    fetch: impl Fn(String) -> F,
) -> Result<Backup, BackupError<E>> {
    let packed = parts::join(KIND, &head.name(), fetch).await.map_err(|error| match error {
        PartsError::Lost => BackupError::Lost(head.name()),
        PartsError::UnknownFormat => BackupError::UnknownFormat(head.name()),
        PartsError::Fetch(error) => BackupError::Fetch(error),
    })?;
    parts::unpack(&packed).ok_or_else(|| BackupError::Lost(head.name()))
}

/// So that kubectl can read it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StoredBackup<'a> {
    api_version: &'a str,
    #[serde(flatten)]
    backup: &'a Backup,
}

fn prefix(rollout: &Key, cluster: Option<&str>) -> Key {
    rollout.sibling(names::backup_prefix(&rollout.name) + &cluster.map(|name| format!("{name}.")).unwrap_or_default())
}

/// A cluster's backups, oldest first.
pub fn list(hub: &Hub, rollout: &Key, cluster: &str) -> Vec<BackupHead> {
    let secrets = hub.secrets.peek_prefix(&prefix(rollout, Some(cluster)));
    let mut heads = BackupHead::all(secrets.iter().map(|secret| &secret.metadata));
    // One cluster's name may begin with another's, and a dot.
    heads.retain(|head| head.cluster == cluster);
    heads
}

pub async fn save(hub: &Hub, rollout: &Key, head: &BackupHead, backup: &Backup) -> Result<(), HubError> {
    let stored = StoredBackup { api_version: "v1", backup };
    let split = || parts::split(KIND, &rollout.sibling(head.name()), &head.labels(), &stored);
    let secrets = tokio::task::block_in_place(split).map_err(|error| HubError::local("pack it", &error))?;
    hub.secrets.answered(parts::create(hub, &secrets).await?.metadata.into_response_partial());
    Ok(())
}

/// Deletes the backups that `dropped` picks, of one cluster or of all.
pub async fn delete(
    hub: &Hub,
    (rollout, cluster): (&Key, Option<&str>),
    dropped: impl Fn(&BackupHead) -> bool,
) -> Result<(), HubError> {
    for secret in hub.secrets.peek_prefix(&prefix(rollout, cluster)) {
        let head = BackupHead::new(&secret.metadata);
        if head.is_some_and(|head| cluster.is_none_or(|name| name == head.cluster) && dropped(&head)) {
            let key = Key::new(&*secret);
            hub.delete::<Secret>(&key).await?;
            hub.secrets.forget(&key);
        }
    }
    Ok(())
}
