//! A rollout's policies and overrides as they are now, read again only when one of them, or a source, has changed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::ResourceExt;
use parking_lot::Mutex;
use tranche_api::{ClusterGroupRollout, FleetCluster, Part, PartKind};
use tranche_plan::{
    rollout::{SpecError, selects},
    target::Others,
};
use tranche_render::{Content, ContentError, SourceKind, Sources, Target, sources_of};

use super::source;
use crate::{
    hub::{
        client::Hub,
        error::HubError,
        unreadable::{self, is_readable},
    },
    rendering::queue::RenderQueue,
    runtime::{key::Key, wake::Waker},
    storage::revisions::{RevisionError, RevisionStore},
};

/// The UID and generation of policies and overrides.
pub type Generations = BTreeMap<(PartKind, String), (Option<String>, Option<i64>)>;

pub struct CurrentInputs {
    /// All that was looked at: the listed policies, and every override of the fleet.
    pub seen: Generations,
    pub resolved: Result<Resolved, SpecError>,
}

pub struct Resolved {
    pub content: Arc<Content>,
    /// The same content, under the rules that it is to be rendered by.
    pub rendered_as: Arc<Content>,
    pub parts: Vec<Part>,
}

/// The versions of all that went into a result.
#[derive(PartialEq)]
struct InputVersions {
    /// In the rollout's order, each with its UID and generation.
    policies: Vec<(Option<String>, Option<i64>)>,
    sources: BTreeMap<(SourceKind, String), Option<String>>,
    seen: Generations,
    unreadable_overrides: Vec<String>,
}

type Slot = tokio::sync::Mutex<Option<(InputVersions, Result<Arc<Content>, SpecError>)>>;

/// Turns what a rollout refers to into content that can be rendered.
pub struct InputResolver {
    pub(super) hub: Arc<Hub>,
    pub(super) revisions: Arc<RevisionStore>,
    pub(super) render_queue: Arc<RenderQueue>,
    /// Each rollout's last result. Other rollouts' targets read it too, to hand objects over.
    last: Mutex<HashMap<Key, Arc<Slot>>>,
}

impl InputResolver {
    pub fn new(hub: Arc<Hub>, revisions: Arc<RevisionStore>, render_queue: Arc<RenderQueue>) -> Self {
        Self { hub, revisions, render_queue, last: Mutex::default() }
    }

    pub fn forget(&self, rollout: &Key) {
        self.last.lock().remove(rollout);
    }

    pub async fn resolve(&self, rollout: &ClusterGroupRollout, waker: &Waker) -> Result<CurrentInputs, HubError> {
        let (key, names) = (Key::new(rollout), &rollout.spec.policies);
        let policies: Vec<_> =
            names.iter().filter_map(|name| self.hub.policies.get(&key.sibling(name), waker)).collect();
        let overrides = self.hub.overrides.with_prefix(&key.sibling(""), waker);
        let seen: Generations = (policies.iter().map(|it| (PartKind::FleetPolicy, &it.metadata)))
            .chain(overrides.iter().map(|it| (PartKind::FleetOverride, &it.metadata)))
            .map(|(kind, it)| ((kind, it.name.clone().unwrap_or_default()), (it.uid.clone(), it.generation)))
            .collect();
        let missing = names.iter().filter(|name| !seen.contains_key(&(PartKind::FleetPolicy, (*name).clone())));
        let missing: Vec<_> = missing.map(String::as_str).collect();
        if !missing.is_empty() {
            return Ok(CurrentInputs { resolved: Err(SpecError::policies_not_found(&missing)), seen });
        }
        if let Some(error) = policies.iter().find_map(|policy| unreadable::spec_error(&**policy)) {
            return Ok(CurrentInputs { resolved: Err(error), seen });
        }
        let placeholders: Vec<_> = overrides.iter().filter(|it| !is_readable(&***it)).collect();
        let sources = policies.iter().flat_map(|policy| sources_of(&policy.spec)).map(|(kind, reference)| {
            let key = key.sibling(&reference.name);
            let version = source::for_kind(kind).version(&self.hub, &key, waker);
            ((kind, key.name), version)
        });
        let versions = InputVersions {
            policies: policies.iter().map(|policy| (policy.uid(), policy.metadata.generation)).collect(),
            sources: sources.collect(),
            seen: seen.clone(),
            unreadable_overrides: placeholders.iter().map(|it| it.name_any()).collect(),
        };

        let slot = self.last.lock().entry(key.clone()).or_default().clone();
        let mut last = slot.lock().await;
        // Megabytes of YAML would hold up the other tasks of this thread.
        let content = match &*last {
            Some((known, content)) if *known == versions => content.clone(),
            Some((known, Ok(content)))
                if (&known.policies, &known.sources) == (&versions.policies, &versions.sources) =>
            {
                let changed = tokio::task::block_in_place(|| content.with_overrides(&overrides));
                changed.map_or(Ok(content.clone()), |changed| changed.map(Arc::new).map_err(content_error))
            }
            _ => {
                let sources = self.sources(&key, versions.sources.keys()).await?;
                let content = tokio::task::block_in_place(|| Content::new(&policies, &overrides, &sources));
                content.map(Arc::new).map_err(content_error)
            }
        };
        *last = Some((versions, content.clone()));
        drop(last);
        let resolved = content.and_then(|content| {
            let parts = content.parts(&policies, &overrides);
            let stored =
                rollout.status.iter().flat_map(|status| &status.inputs).filter(|it| it.kind == "FleetOverride");
            let matching = parts.iter().filter(|part| part.kind == PartKind::FleetOverride).map(|part| &part.name);
            let matching: Vec<_> = matching.chain(stored.map(|input| &input.name)).collect();
            match placeholders
                .iter()
                .find(|it| matching.contains(&&it.name_any()))
                .and_then(|it| unreadable::spec_error(&***it))
            {
                Some(error) => Err(error),
                None => Ok(Resolved { rendered_as: content.clone(), content, parts }),
            }
        });
        Ok(CurrentInputs { seen, resolved })
    }

    async fn sources(
        &self,
        rollout: &Key,
        wanted: impl Iterator<Item = &(SourceKind, String)>,
    ) -> Result<Sources, HubError> {
        let mut sources = Sources::new();
        for (kind, name) in wanted {
            let data = source::for_kind(*kind).fetch(&self.hub, &rollout.sibling(name)).await?;
            sources.extend(data.map(|data| ((*kind, name.clone()), data)));
        }
        Ok(sources)
    }

    /// What the fleet's other rollouts want on a cluster, by their inputs as they are now: the one that an object moves
    /// to may not have got to this cluster, or even have made its revision.
    pub async fn others(&self, rollout: &Key, cluster: &FleetCluster, waker: &Waker) -> Result<Others, HubError> {
        let mut others = Others::default();
        for other in
            self.hub.rollouts.with_prefix(&rollout.sibling(""), waker).iter().filter(|it| it.name_any() != rollout.name)
        {
            let mut contents = Vec::new();
            if !is_readable(&**other) {
                contents = self.salvage(other, waker).await?;
            } else if other.metadata.deletion_timestamp.is_none() && selects(&other.spec, cluster) {
                contents = match self.resolve(other, waker).await?.resolved {
                    Ok(inputs) => vec![inputs.content],
                    Err(_) => self.salvage(other, waker).await?,
                };
            }
            let target = Target { site: cluster.cluster_values(None), secrets: None };
            let identities = || contents.iter().flat_map(|content| content.identities(target)).collect();
            let wanted =
                if contents.is_empty() { Vec::new() } else { self.render_queue.run(rollout, identities).await };
            others.wanted.insert(Key::new(&**other).to_string(), wanted);
        }
        Ok(others)
    }

    /// What can still be read of a rollout with bad input: its last revision, and each policy that is sound. A typo
    /// beside a moved object must not get that object deleted.
    async fn salvage(&self, rollout: &ClusterGroupRollout, waker: &Waker) -> Result<Vec<Arc<Content>>, HubError> {
        let (key, mut contents) = (Key::new(rollout), Vec::new());
        if let Some(number) = self.revisions.numbers(&key, waker).last() {
            match self.revisions.load(&key, *number).await {
                Err(RevisionError::Fetch(error)) => return Err(error),
                loaded => contents.extend(loaded.ok().map(|revision| revision.content.clone())),
            }
        }
        let overrides = self.hub.overrides.with_prefix(&key.sibling(""), waker);
        for policy in rollout.spec.policies.iter().filter_map(|name| self.hub.policies.get(&key.sibling(name), waker)) {
            let wanted: Vec<_> = sources_of(&policy.spec).map(|(kind, source)| (kind, source.name.clone())).collect();
            let sources = self.sources(&key, wanted.iter()).await?;
            contents.extend(
                tokio::task::block_in_place(|| Content::new(&[policy], &overrides, &sources)).ok().map(Arc::new),
            );
        }
        Ok(contents)
    }
}

fn content_error(error: ContentError) -> SpecError {
    match error {
        ContentError::TooLarge => SpecError::too_large(&error.to_string()),
        ContentError::Invalid(..) => SpecError::invalid(&error.to_string()),
    }
}
