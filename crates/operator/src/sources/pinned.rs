//! What a target's pin renders, and the pins before it.

use std::sync::Arc;

use tranche_api::{Action, Failure, Reason, RolloutTarget, Snapshot};
use tranche_render::{RenderedPolicy, SecretVariables, Target};

use super::resolver::InputResolver;
use crate::{
    hub::error::HubError,
    runtime::key::Key,
    storage::{
        revisions::{Revision, RevisionError},
        variables,
    },
};

pub struct Pinned {
    /// The revision, and the digest of what it renders; `None` if something could not be read, and should be asked for
    /// again.
    of: Option<(u64, String)>,
    pub revision: Option<Arc<Revision>>,
    pub secrets: Option<SecretVariables>,
    pub policies: Result<Vec<RenderedPolicy>, Failure>,
}

/// The renders that a target needs now.
#[derive(Clone)]
pub struct Renders {
    pub pinned: Arc<Pinned>,
    /// Newest first, each with the policies that the cluster passed.
    pub earlier: Vec<(Arc<Pinned>, Vec<String>)>,
}

impl Pinned {
    fn without(policies: Result<Vec<RenderedPolicy>, Failure>) -> Self {
        Self { of: None, revision: None, secrets: None, policies }
    }

    async fn render(
        resolver: &InputResolver,
        rollout: &Key,
        cluster: &str,
        snapshot: &Snapshot,
    ) -> Result<Self, HubError> {
        let lost = |message: String| Ok(Self::without(Err(Failure::permanent(Reason::RenderFailed, message))));
        let revision = match resolver.revisions.load(rollout, snapshot.revision).await {
            Ok(revision) => revision,
            Err(RevisionError::Fetch(error)) => return Err(error),
            Err(error) => return lost(error.to_string()),
        };
        let mut secrets = None;
        if let Some(digest) = &snapshot.secret_variables {
            secrets = variables::read_pinned(&resolver.hub, rollout, digest).await?;
            if secrets.is_none() {
                return lost("the Secret that keeps its pinned variables is missing from the hub".into());
            }
        }
        let target = Target { site: snapshot.cluster_values(cluster), secrets: secrets.as_ref() };
        let rendered = resolver.render_queue.run(rollout, || revision.content.render_compact(target)).await;
        let policies = match rendered.holding.trouble.clone() {
            // Its stored render is gone, and the rollout's controller is making it again.
            Some(failure) if !failure.lasting => return Ok(Self::without(Err(failure))),
            Some(failure) => Err(failure),
            // Applying it would change every cluster at once. It is no fault of the change, so the cluster does not fail.
            None if rendered.holding.digest != snapshot.digest => Err(Failure::transient(
                Reason::RenderFailed,
                format!(
                    "revision {} no longer renders what it was pinned as, so nothing is written",
                    snapshot.revision
                ),
            )),
            None => Ok(rendered.with_checksums(revision.head.salt.as_deref()).policies),
        };
        Ok(Self { of: Some((snapshot.revision, snapshot.digest.clone())), revision: Some(revision), secrets, policies })
    }
}

impl Renders {
    /// Renders what `last` does not have. The earlier pins are left out once the turn `has_passed` and replaced them.
    pub async fn new(
        resolver: &InputResolver,
        rollout: &Key,
        target: &RolloutTarget,
        has_passed: bool,
        last: Option<&Self>,
    ) -> Result<Self, HubError> {
        let (pin, cluster) = (&target.spec.pin, &target.spec.cluster);
        if pin.action != Action::Apply {
            return Ok(Self { pinned: Arc::new(Pinned::without(Ok(Vec::new()))), earlier: Vec::new() });
        }
        let known = |revision: u64, digest: &String| {
            let mut known = last.iter().flat_map(|last| last.earlier.iter().map(|(it, _)| it).chain([&last.pinned]));
            known.find(|it| it.of.as_ref().is_some_and(|of| (of.0, &of.1) == (revision, digest))).cloned()
        };
        let pinned = match known(pin.revision, &pin.digest) {
            Some(pinned) => pinned,
            None => Arc::new(Pinned::render(resolver, rollout, cluster, &pin.snapshot()).await?),
        };
        let mut earlier = Vec::new();
        for snapshot in pin.left_over(has_passed) {
            let rendered = match known(snapshot.revision, &snapshot.digest) {
                Some(rendered) => rendered,
                None => Arc::new(Pinned::render(resolver, rollout, cluster, snapshot).await?),
            };
            earlier.push((rendered, snapshot.policies.clone()));
        }
        Ok(Self { pinned, earlier })
    }
}
