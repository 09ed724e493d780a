//! One task on one member.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::mpsc, time::sleep};
use tranche_api::{Action, ClusterGroupRollout, Failure, FleetCluster, State, Treatment, digest, names};
use tranche_delivery::{Backoff, Session};
use tranche_plan::{
    precache::{self, RenderedManifest, Want},
    rollout::{PreCacheAction, PreCacheEvent},
};
use tranche_render::{Object, Rendered, SecretVariables, Target};

use crate::{
    checks::deps::CheckDeps,
    hub::error::HubError,
    member::registry::Reach,
    runtime::{key::Key, reconcile::PassError, wake::Waker},
    storage::{
        revisions::{Revision, RevisionError},
        variables,
    },
};

/// Time for the last call of a task that was dropped to land, so that a sweep finds what it made.
const LANDING: Duration = Duration::from_secs(1);

pub struct Runner {
    pub deps: Arc<CheckDeps>,
    pub key: Key,
    pub rollout: Arc<ClusterGroupRollout>,
    pub revision: Option<Arc<Revision>>,
    pub cluster: Arc<FleetCluster>,
    /// The cluster's secret variables, after their digest.
    pub secrets: Option<(String, Arc<SecretVariables>)>,
    /// Where the rollout's pulls have put things, whichever revision they were for.
    pub namespaces: Arc<Mutex<BTreeSet<String>>>,
    pub news: mpsc::UnboundedSender<PreCacheEvent>,
    pub waker: Waker,
}

/// The objects that a cluster is given, as against those that are only looked at or must not exist.
fn given(rendered: Rendered) -> Vec<Arc<Object>> {
    let objects = rendered.policies.into_iter().filter(|policy| !policy.inform).flat_map(|policy| policy.objects);
    objects.map(|(_, object)| object).filter(|object| object.treatment != Treatment::Absent).collect()
}

/// What a compact manifest lacks names no image.
pub fn manifests(objects: &[Arc<Object>]) -> Vec<RenderedManifest<'_>> {
    objects.iter().map(|it| RenderedManifest { id: &it.id, value: &it.manifest, sensitive: it.sensitive }).collect()
}

impl Runner {
    pub async fn run(self, task: PreCacheAction) {
        match task {
            PreCacheAction::Look => self.look().await,
            PreCacheAction::Pull => Box::pin(self.pull()).await,
            PreCacheAction::Sweep => {
                sleep(LANDING).await;
                let mut backoff = Backoff::from_millis(1000);
                while let Err(failure) = self.sweep(&*self.session(|| {}).await).await {
                    tracing::warn!(
                        cluster = self.cluster.name(),
                        "cannot remove what pre-caching left: {}",
                        failure.message
                    );
                    sleep(backoff.wait()).await;
                }
            }
        }
    }

    pub fn tell(&self, news: PreCacheEvent) {
        // Nobody listens to a task that has been dropped.
        let _ = self.news.send(news);
        self.waker.notify_one();
    }

    /// The label of its pods and Secrets. Two FleetClusters may be one member.
    pub fn mark(&self) -> String {
        digest(&(self.key.to_string(), self.cluster.name()))
    }

    async fn look(&self) {
        let images =
            self.wants(&self.objects().await).await.into_iter().map(|want| want.image).collect::<HashSet<_>>().len();
        if images == 0 {
            return self.tell(PreCacheEvent::Done("no new images".into()));
        }
        self.session(|| self.tell(PreCacheEvent::Offline)).await;
        self.tell(PreCacheEvent::Queued(images));
    }

    /// Waits until the member answers.
    async fn session(&self, is_offline: impl Fn()) -> Arc<Session> {
        loop {
            let mut changes = self.deps.members.get(&self.key.sibling(self.cluster.name())).reach.subscribe();
            if let Reach::Up(session) = self.deps.members.reach(&self.deps.hub, &self.key, self.cluster.name()).await {
                return session;
            }
            is_offline();
            // An error means that the link has been closed, and the next is asked for.
            let _ = changes.changed().await;
        }
    }

    pub async fn sweep(&self, session: &Session) -> Result<(), Failure> {
        let mut namespaces = precache::namespaces(&self.rollout.spec, &manifests(&self.objects().await));
        namespaces.extend(self.namespaces.lock().iter().cloned());
        session.sweep_pulls(&self.mark(), &namespaces).await?;
        self.tell(PreCacheEvent::Swept);
        Ok(())
    }

    fn target(&self) -> Target<'_> {
        let (digest, secrets) = self.secrets.as_ref().map(|(digest, secrets)| (&**digest, &**secrets)).unzip();
        Target { site: self.cluster.cluster_values(digest), secrets }
    }

    /// What the revision gives the cluster.
    pub async fn objects(&self) -> Vec<Arc<Object>> {
        let Some(revision) = &self.revision else { return Vec::new() };
        given(self.deps.render_queue.run(&self.key, || revision.content.render_compact(self.target())).await)
    }

    pub async fn wants(&self, objects: &[Arc<Object>]) -> Vec<Want> {
        let Some(revision) = &self.revision else { return Vec::new() };
        let mut backoff = Backoff::from_millis(250);
        let held = loop {
            match self.held().await {
                Ok(held) => break held,
                Err(error) => error.log(),
            }
            sleep(backoff.wait()).await;
        };
        let mirrored = revision.content.mirror(self.target());
        precache::wants(&self.rollout.spec, &manifests(objects), &manifests(&held), mirrored)
    }

    /// The objects with which the cluster was last compliant. If that cannot be told, all its images count as new.
    async fn held(&self) -> Result<Vec<Arc<Object>>, HubError> {
        let name = self.cluster.name();
        let target = self.deps.hub.targets.peek(&self.key.sibling(names::target(&self.key.name, name)));
        let snapshot = target.filter(|it| it.spec.pin.action == Action::Apply).and_then(|it| match it.state() {
            State::Compliant => Some(it.spec.pin.snapshot()),
            _ => it.spec.pin.stable.clone(),
        });
        let Some(snapshot) = snapshot else { return Ok(Vec::new()) };
        let revision = match self.deps.revisions.load(&self.key, snapshot.revision).await {
            Ok(revision) => revision,
            Err(RevisionError::Fetch(error)) => return Err(error),
            Err(_) => return Ok(Vec::new()),
        };
        let secrets = match &snapshot.secret_variables {
            Some(digest) => variables::read_pinned(&self.deps.hub, &self.key, digest).await?,
            None => None,
        };
        let target = Target { site: snapshot.cluster_values(name), secrets: secrets.as_ref() };
        Ok(given(self.deps.render_queue.run(&self.key, || revision.content.render_compact(target)).await))
    }
}
