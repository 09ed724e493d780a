//! Storing revisions in Secrets, since their manifests may hold Secrets.
//!
//! Each is the document `{"head": ..., "content": ...}`, in [parts](super::parts).

use std::{
    collections::{BTreeSet, HashMap},
    convert::Infallible,
    sync::{Arc, Weak},
};

use k8s_openapi::api::core::v1::Secret;
use kube::{ResourceExt, api::PartialObjectMetaExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tranche_api::{RevisionHead, RulesVersion, marks, names};
use tranche_render::Content;

use super::{
    parts::{self, PartsError},
    renders::RenderStore,
};
use crate::{
    hub::{client::Hub, error::HubError},
    runtime::{key::Key, wake::Waker},
};

const KIND: &str = "revision";

/// A stored revision.
#[derive(Debug)]
pub struct Revision {
    /// Which it is.
    pub head: RevisionHead,
    /// Its policies and overrides.
    pub content: Arc<Content>,
}

#[derive(Serialize, Deserialize)]
struct StoredRevision<Head, Content> {
    head: Head,
    content: Content,
}

/// Why a revision could not be read.
#[derive(Debug, thiserror::Error)]
pub enum RevisionError<E> {
    /// One of its Secrets is gone, or does not hold what it should.
    #[error("revision {0} is missing from the hub, or damaged")]
    Lost(u64),
    /// A later release wrote it.
    #[error("revision {0} was written by a newer release of tranche")]
    UnknownFormat(u64),
    /// A Secret could not be fetched.
    #[error(transparent)]
    Fetch(E),
}

/// Reads a revision, given a way to fetch a Secret of the rollout's namespace by name.
pub async fn read_revision<E, F: Future<Output = Result<Option<Secret>, E>>>(
    rollout: &str,
    number: u64,
    fetch: impl Fn(String) -> F,
) -> Result<Revision, RevisionError<E>> {
    let packed =
        parts::join(KIND, &names::revision_part(rollout, number, 0), fetch).await.map_err(|error| match error {
            PartsError::Lost => RevisionError::Lost(number),
            PartsError::UnknownFormat => RevisionError::UnknownFormat(number),
            PartsError::Fetch(error) => RevisionError::Fetch(error),
        })?;
    let unpacked = tokio::task::spawn_blocking(move || unpack(&packed)).await;
    match unpacked {
        Ok(Ok(revision)) if revision.head.number == number => Ok(revision),
        Ok(Err(PartsError::UnknownFormat)) => Err(RevisionError::UnknownFormat(number)),
        _ => Err(RevisionError::Lost(number)),
    }
}

fn unpack(packed: &[u8]) -> Result<Revision, PartsError<Infallible>> {
    let StoredRevision::<RevisionHead, tranche_render::Stored> { head, content } =
        parts::unpack(packed).ok_or(PartsError::Lost)?;
    if content.rules() > RulesVersion::CURRENT {
        return Err(PartsError::UnknownFormat);
    }
    Ok(Revision { head, content: Arc::new(Content::open(content).map_err(|_| PartsError::Lost)?) })
}

/// The Secrets of a revision, the first part first.
fn secrets(rollout: &Key, Revision { head, content }: &Revision) -> std::io::Result<Vec<Secret>> {
    let labels = [(marks::ROLLOUT.into(), rollout.name.clone()), (marks::REVISION.into(), head.number.to_string())];
    let first = rollout.sibling(names::revision_part(&rollout.name, head.number, 0));
    parts::split(KIND, &first, &labels.into(), &StoredRevision { head, content: content.stored() })
}

/// Reads and writes revisions on the hub.
pub struct RevisionStore {
    hub: Arc<Hub>,
    pub renders: RenderStore,
    /// The revisions that some controller holds, by the UID of their first Secret. Ten thousand targets share one reading.
    held: Mutex<HashMap<String, Arc<Slot>>>,
}

type Slot = tokio::sync::Mutex<Weak<Revision>>;

impl RevisionStore {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { renders: RenderStore::new(hub.clone()), hub, held: Mutex::default() }
    }

    fn slot(&self, uid: String) -> Arc<Slot> {
        let mut slots = self.held.lock();
        if !slots.contains_key(&uid) {
            slots.retain(|_, slot| {
                Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|held| held.strong_count() > 0)
            });
        }
        slots.entry(uid).or_default().clone()
    }

    /// A rollout's revision Secrets, each with its revision's number.
    fn revision_secrets(&self, rollout: &Key, waker: &Waker) -> Vec<(u64, Key)> {
        let secrets = self.hub.secrets.with_prefix(&rollout.sibling(names::revision_prefix(&rollout.name)), waker);
        let own = secrets.iter().filter(|secret| secret.labels().get(marks::ROLLOUT) == Some(&rollout.name));
        own.filter_map(|secret| Some((secret.labels().get(marks::REVISION)?.parse().ok()?, Key::new(&**secret))))
            .collect()
    }

    /// The numbers of a rollout's stored revisions.
    pub fn numbers(&self, rollout: &Key, waker: &Waker) -> BTreeSet<u64> {
        let is_first = |(number, key): &(u64, Key)| key.name == names::revision_part(&rollout.name, *number, 0);
        self.revision_secrets(rollout, waker).into_iter().filter(is_first).map(|(number, _)| number).collect()
    }

    pub async fn load(&self, rollout: &Key, number: u64) -> Result<Arc<Revision>, RevisionError<HubError>> {
        let first = self.hub.secrets.peek(&rollout.sibling(names::revision_part(&rollout.name, number, 0)));
        let slot = self.slot(first.and_then(|secret| secret.uid()).ok_or(RevisionError::Lost(number))?);
        let mut held = slot.lock().await;
        if let Some(revision) = held.upgrade() {
            return Ok(revision);
        }
        let fetch = |name: String| async move { self.hub.fetch(&rollout.sibling(name)).await };
        let revision = Arc::new(read_revision(&rollout.name, number, fetch).await?);
        self.link_renders(rollout, &revision.content).await.map_err(RevisionError::Fetch)?;
        *held = Arc::downgrade(&revision);
        Ok(revision)
    }

    /// Lets content that has charts find the rollout's renders.
    pub async fn link_renders(&self, rollout: &Key, content: &Content) -> Result<(), HubError> {
        if content.has_charts() {
            content.use_renders(&self.renders.load(rollout).await?);
        }
        Ok(())
    }

    pub async fn save(&self, rollout: &Key, revision: &Arc<Revision>) -> Result<(), HubError> {
        let secrets = tokio::task::block_in_place(|| secrets(rollout, revision))
            .map_err(|error| HubError::local("compress the revision", &error))?;
        let created = parts::create(&self.hub, &secrets).await?;
        *self.slot(created.uid().unwrap_or_default()).lock().await = Arc::downgrade(revision);
        self.hub.secrets.answered(created.metadata.into_response_partial());
        Ok(())
    }

    /// Deletes the Secrets of the revisions that `dropped` picks.
    pub async fn delete(&self, rollout: &Key, waker: &Waker, dropped: impl Fn(u64) -> bool) -> Result<(), HubError> {
        // Each first part goes last, so that a revision is listed until none of it is left.
        for (_, key) in self.revision_secrets(rollout, waker).iter().rev().filter(|(number, _)| dropped(*number)) {
            self.hub.delete::<Secret>(key).await?;
            self.hub.secrets.forget(key);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use serde_json::json;
    use tranche_api::{FleetOverride, FleetPolicy};
    use tranche_render::Sources;

    use super::*;

    fn revision(text: &str) -> Revision {
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": text}});
        let spec = serde_json::from_value(json!({"manifests": [manifest]})).unwrap();
        let content =
            Content::new(&[FleetPolicy::new("base", spec)], &[] as &[FleetOverride], &Sources::new()).unwrap();
        let head = json!({"number": 4, "digest": content.digest(), "parts": [],
            "cause": "first revision", "createdAt": "2026-01-01T00:00:00Z"});
        Revision { head: serde_json::from_value(head).unwrap(), content: Arc::new(content) }
    }

    async fn read(secrets: &[Secret]) -> Result<Revision, RevisionError<Infallible>> {
        read_revision("web", 4, |name| async move { Ok(secrets.iter().find(|it| it.name_any() == name).cloned()) })
            .await
    }

    #[tokio::test]
    async fn a_revision_keeps_its_rules_and_one_with_later_rules_is_not_opened() {
        let Revision { head, content } = revision("a");
        let first = Key { namespace: "fleet".into(), name: "tranche.web.r4".into() };
        let with_rules = async |rules: Option<u32>| {
            let mut content = json!(content.stored());
            content.as_object_mut().unwrap().remove("rules");
            rules.inspect(|rules| content["rules"] = json!(rules));
            let opened = read(
                &parts::split(KIND, &first, &Default::default(), &StoredRevision { head: &head, content }).unwrap(),
            )
            .await;
            opened.map(|revision| (revision.content.stored().rules(), revision.content.digest().to_owned()))
        };
        assert_eq!(content.stored().rules(), RulesVersion::CURRENT);
        assert_eq!(with_rules(None).await.unwrap(), (RulesVersion::FIRST, head.digest.clone()));
        assert!(matches!(with_rules(Some(1000)).await, Err(RevisionError::UnknownFormat(4))));
    }

    #[tokio::test]
    async fn a_large_revision_is_split_and_opens_only_whole() {
        let noise: String = (0..100_000).map(|n| tranche_api::digest(&n)).collect();
        let revision = revision(&noise);
        let mut secrets = secrets(&Key { namespace: "fleet".into(), name: "web".into() }, &revision).unwrap();
        assert_eq!(
            secrets.iter().map(ResourceExt::name_any).collect::<Vec<_>>(),
            ["tranche.web.r4", "tranche.web.r4-1"]
        );

        let opened = read(&secrets).await.unwrap();
        assert_eq!((&opened.head, opened.content.digest()), (&revision.head, revision.content.digest()));
        assert!(matches!(read(&secrets[..1]).await, Err(RevisionError::Lost(4))));
        secrets[1].data.as_mut().unwrap().get_mut("revision").unwrap().0[99] ^= 1;
        assert!(matches!(read(&secrets).await, Err(RevisionError::Lost(4))));
        secrets[0].data.as_mut().unwrap().insert("format".into(), ByteString("2".into()));
        assert!(matches!(read(&secrets).await, Err(RevisionError::UnknownFormat(4))));
    }
}
