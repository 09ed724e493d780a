//! A rollout's policies and overrides as they are now, read again only when one of them, or a source, has changed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::Instant;
use tranche_api::{ClusterGroupRollout, FleetCluster, FleetOverride, FleetPolicy, Part, PartKind};
use tranche_plan::{
    rollout::{SourceFault, SpecError, selects},
    target::Others,
};
use tranche_render::{Artifacts, Content, ContentError, SourceKind, Sources, Target, sources_of, wanted_artifacts};
use tranche_source::Fetcher;

use super::{
    artifacts::{HeldArtifacts, SourceReports},
    downloads::Downloads,
    promotion, source,
};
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

/// How long after another rollout's inputs change a removal waits for that rollout's chart, which the object may be moving to.
const HANDOVER_WAIT: Duration = Duration::from_secs(30);

/// The UID and generation of policies and overrides.
pub type Generations = BTreeMap<(PartKind, String), (Option<String>, Option<i64>)>;

pub struct CurrentInputs {
    /// All that was looked at: the listed policies, and every override of the fleet.
    pub seen: Generations,
    pub resolved: Result<Resolved, SpecError>,
    pub sources: SourceReports,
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
    /// By the key of its request, the digest of each artifact.
    artifacts: Vec<(String, String)>,
    seen: Generations,
    unreadable_overrides: Vec<String>,
}

/// What is remembered of one rollout.
#[derive(Default)]
struct Remembered {
    result: Option<(InputVersions, Result<Arc<Content>, SpecError>)>,
    /// `None` until it first wants one.
    artifacts: Option<HeldArtifacts>,
    /// The policies and overrides, and since when they have been so.
    edited: Option<(Generations, Instant)>,
    /// Its own copy of what it has been promoted.
    promoted: Option<Arc<Content>>,
}

type Slot = tokio::sync::Mutex<Remembered>;

/// Turns what a rollout refers to into content that can be rendered.
pub struct InputResolver {
    pub(super) hub: Arc<Hub>,
    pub(super) revisions: Arc<RevisionStore>,
    pub(super) render_queue: Arc<RenderQueue>,
    downloads: Downloads,
    /// Each rollout's last result. Other rollouts' targets read it too, to hand objects over.
    last: Mutex<HashMap<Key, Arc<Slot>>>,
}

impl InputResolver {
    pub fn new(
        hub: Arc<Hub>,
        revisions: Arc<RevisionStore>,
        render_queue: Arc<RenderQueue>,
        fetcher: Arc<Fetcher>,
    ) -> Self {
        Self { downloads: Downloads::new(hub.clone(), fetcher), hub, revisions, render_queue, last: Mutex::default() }
    }

    pub fn forget(&self, rollout: &Key) {
        self.last.lock().remove(rollout);
    }

    pub async fn resolve(&self, rollout: &ClusterGroupRollout, waker: &Waker) -> Result<CurrentInputs, HubError> {
        if let Some(source) = &rollout.spec.promote_from {
            return Box::pin(self.promote(rollout, &source.rollout, waker)).await;
        }
        let (key, names) = (Key::new(rollout), &rollout.spec.policies);
        let policies: Vec<_> =
            names.iter().filter_map(|name| self.hub.policies.get(&key.sibling(name), waker)).collect();
        let overrides = self.hub.overrides.with_prefix(&key.sibling(""), waker);
        let seen = generations(&policies, &overrides);
        let missing = names.iter().filter(|name| !seen.contains_key(&(PartKind::FleetPolicy, (*name).clone())));
        let missing: Vec<_> = missing.map(String::as_str).collect();
        if !missing.is_empty() {
            return Ok(CurrentInputs {
                resolved: Err(SpecError::policies_not_found(&missing)),
                seen,
                sources: Vec::new(),
            });
        }
        if let Some(error) = policies.iter().find_map(|policy| unreadable::spec_error(&**policy)) {
            return Ok(CurrentInputs { resolved: Err(error), seen, sources: Vec::new() });
        }
        let placeholders: Vec<_> = overrides.iter().filter(|it| !is_readable(&***it)).collect();
        let sources = policies.iter().flat_map(|policy| sources_of(&policy.spec)).map(|(kind, reference)| {
            let key = key.sibling(&reference.name);
            let version = source::for_kind(kind).version(&self.hub, &key, waker);
            ((kind, key.name), version)
        });
        let sources = sources.collect();

        let slot = self.slot(&key);
        let mut last = slot.lock().await;
        if last.edited.as_ref().is_none_or(|(known, _)| *known != seen) {
            last.edited = Some((seen.clone(), Instant::now()));
        }
        let wanted = wanted_artifacts(&policies, &overrides);
        if last.artifacts.is_none() && !wanted.is_empty() {
            let mut stored = self.stored_artifacts(&key, waker).await?;
            // A halt may be for a key that has been taken away, so nothing counts as signed until it has been checked again.
            let reason = rollout.status.as_ref().and_then(|status| Some(&*status.ready()?.reason));
            let halts = [SourceFault::Unverified, SourceFault::Unavailable, SourceFault::Fetching];
            stored.retain(|_, artifact| {
                !artifact.source.verified || halts.iter().all(|halt| Some(halt.reason()) != reason)
            });
            last.artifacts = Some(HeldArtifacts::new(stored));
        }
        let followed = last.artifacts.as_mut().map(|held| held.follow(&self.downloads, &key, &wanted, waker));
        let (artifacts, reports) = match followed.unwrap_or((Ok(Artifacts::new()), Vec::new())) {
            (Ok(artifacts), reports) => (artifacts, reports),
            (Err(error), sources) => return Ok(CurrentInputs { resolved: Err(error), seen, sources }),
        };
        let versions = InputVersions {
            artifacts: artifacts.iter().map(|(key, artifact)| (key.clone(), artifact.source.digest.clone())).collect(),
            policies: policies.iter().map(|policy| (policy.uid(), policy.metadata.generation)).collect(),
            sources,
            seen: seen.clone(),
            unreadable_overrides: placeholders.iter().map(|it| it.name_any()).collect(),
        };

        // Megabytes of YAML would hold up the other tasks of this thread.
        let content = match &last.result {
            Some((known, content)) if *known == versions => content.clone(),
            Some((known, Ok(content)))
                if (&known.policies, &known.sources, &known.artifacts)
                    == (&versions.policies, &versions.sources, &versions.artifacts) =>
            {
                let changed = tokio::task::block_in_place(|| content.with_overrides(&overrides));
                changed.map_or(Ok(content.clone()), |changed| changed.map(Arc::new).map_err(content_error))
            }
            _ => {
                last.edited = Some((seen.clone(), Instant::now()));
                let sources = self.sources(&key, versions.sources.keys()).await?;
                let content =
                    tokio::task::block_in_place(|| Content::with_artifacts(&policies, &overrides, &sources, artifacts));
                content.map(Arc::new).map_err(content_error)
            }
        };
        if let Ok(content) = &content {
            self.revisions.link_renders(&key, content).await?;
        }
        last.result = Some((versions, content.clone()));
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
        Ok(CurrentInputs { seen, resolved, sources: reports })
    }

    /// The inputs of a rollout with `promoteFrom`.
    async fn promote(
        &self,
        rollout: &ClusterGroupRollout,
        source: &str,
        waker: &Waker,
    ) -> Result<CurrentInputs, HubError> {
        let key = Key::new(rollout);
        let taken = promotion::revision(&self.hub, &self.revisions, (&key, source), waker).await?;
        let parts =
            taken.iter().flat_map(|revision| &revision.head.parts).filter(|it| it.kind == PartKind::FleetPolicy);
        let names = parts.map(|part| &part.name).chain(rollout.policy_names());
        let policies: Vec<_> = names.filter_map(|name| self.hub.policies.get(&key.sibling(name), waker)).collect();
        let seen = generations(&policies, &self.hub.overrides.with_prefix(&key.sibling(""), waker));
        let slot = self.slot(&key);
        let own = &mut slot.lock().await.promoted;
        // Content finds its charts' renders through its rollout, so two rollouts cannot share it.
        let resolved = taken.and_then(|revision| {
            let content = match own.as_ref().filter(|content| content.digest() == revision.content.digest()) {
                Some(content) => content.clone(),
                None => {
                    let copy = tokio::task::block_in_place(|| Content::open(revision.content.stored().clone()));
                    own.insert(Arc::new(copy.map_err(content_error)?)).clone()
                }
            };
            Ok(Resolved { rendered_as: content.clone(), content, parts: revision.head.parts.clone() })
        });
        if let Ok(Resolved { content, .. }) = &resolved {
            self.revisions.link_renders(&key, content).await?;
        }
        Ok(CurrentInputs { seen, resolved, sources: Vec::new() })
    }

    fn slot(&self, rollout: &Key) -> Arc<Slot> {
        self.last.lock().entry(rollout.clone()).or_default().clone()
    }

    /// The artifacts of the newest revision; and if that upholds a rollback, of the one that was rolled back, which has the inputs'.
    async fn stored_artifacts(&self, rollout: &Key, waker: &Waker) -> Result<Artifacts, HubError> {
        let (mut artifacts, mut next) = (Artifacts::new(), self.revisions.numbers(rollout, waker).last().copied());
        while let Some(number) = next {
            let revision = match self.revisions.load(rollout, number).await {
                Ok(revision) => revision,
                Err(RevisionError::Fetch(error)) => return Err(error),
                Err(RevisionError::Lost(_) | RevisionError::UnknownFormat(_)) => break,
            };
            artifacts.extend(revision.content.stored().artifacts().clone());
            next = revision.head.hold.as_ref().map(|hold| hold.revision).filter(|undone| *undone < number);
        }
        Ok(artifacts)
    }

    /// Another rollout's inputs. If they have just changed, it gives their charts a moment to be fetched and rendered.
    async fn prepared(
        &self,
        rollout: &ClusterGroupRollout,
        target: Target<'_>,
        waker: &Waker,
    ) -> Result<Result<Resolved, SpecError>, HubError> {
        loop {
            let resolved = self.resolve(rollout, waker).await?.resolved;
            let edited = self.slot(&Key::new(rollout)).lock().await.edited.as_ref().map(|(_, at)| *at);
            let is_pending = || match &resolved {
                Ok(Resolved { content, .. }) => {
                    content.has_charts() && content.render_compact(target).holding.is_pending()
                }
                Err(error) => error.is_pending(),
            };
            if edited.is_none_or(|at| at.elapsed() > HANDOVER_WAIT) || !tokio::task::block_in_place(is_pending) {
                return Ok(resolved);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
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
            let (mut contents, target) = (Vec::new(), Target { site: cluster.cluster_values(None), secrets: None });
            if !is_readable(&**other) {
                contents = self.salvage(other, waker).await?;
            } else if other.metadata.deletion_timestamp.is_none() && selects(&other.spec, cluster) {
                contents = match self.prepared(other, target, waker).await? {
                    Ok(inputs) => vec![inputs.content],
                    Err(_) => self.salvage(other, waker).await?,
                };
            }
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
        let artifacts =
            self.slot(&key).lock().await.artifacts.as_ref().map(|held| held.last().clone()).unwrap_or_default();
        for policy in rollout.spec.policies.iter().filter_map(|name| self.hub.policies.get(&key.sibling(name), waker)) {
            let wanted: Vec<_> = sources_of(&policy.spec).map(|(kind, source)| (kind, source.name.clone())).collect();
            let sources = self.sources(&key, wanted.iter()).await?;
            let content = || Content::with_artifacts(&[policy], &overrides, &sources, artifacts.clone());
            if let Ok(content) = tokio::task::block_in_place(content) {
                self.revisions.link_renders(&key, &content).await?;
                contents.push(Arc::new(content));
            }
        }
        Ok(contents)
    }
}

fn generations(policies: &[Arc<FleetPolicy>], overrides: &[Arc<FleetOverride>]) -> Generations {
    (policies.iter().map(|it| (PartKind::FleetPolicy, &it.metadata)))
        .chain(overrides.iter().map(|it| (PartKind::FleetOverride, &it.metadata)))
        .map(|(kind, it)| ((kind, it.name.clone().unwrap_or_default()), (it.uid.clone(), it.generation)))
        .collect()
}

fn content_error(error: ContentError) -> SpecError {
    match error {
        ContentError::TooLarge | ContentError::ArtifactsTooLarge => SpecError::too_large(&error.to_string()),
        ContentError::Invalid(..) => SpecError::invalid(&error.to_string()),
    }
}
