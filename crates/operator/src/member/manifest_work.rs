//! Reads and writes one target's ManifestWorks, object by object, for a member's Open Cluster Management agent.

use std::{collections::HashSet, sync::Arc};

use kube::ResourceExt;
use parking_lot::Mutex;
use tranche_api::{Failure, FleetCluster, LiveObject, ObjectId, Reason, digest};
use tranche_delivery::{
    CallError, Desired, Resource,
    manifest_work::{self, Edit, Sender, Shown, Work},
};

use super::{registry::Agent, work_edits::edit_work};
use crate::{
    hub::{client::Hub, error::HubErrorKind, manifest_work::ManifestWork},
    runtime::{key::Key, reconcile::PassError, wake::Waker},
};

pub struct ManifestWorkClient {
    hub: Arc<Hub>,
    waker: Waker,
    agent: Agent,
    owner: String,
    cluster: String,
    /// Even a question leaves a record on the member.
    suspended: bool,
    turn: String,
    /// The cluster's works when the step began.
    works: Vec<Arc<ManifestWork>>,
    /// The names of those that have been read since.
    used: Mutex<HashSet<String>>,
}

/// Why nothing is known yet.
pub fn waiting_for_agent() -> Failure {
    Failure::transient(Reason::NotReady, "waiting for its agent to answer")
}

impl ManifestWorkClient {
    /// One that is for no turn yet.
    pub fn new(hub: Arc<Hub>, waker: Waker, agent: Agent) -> Self {
        let (owner, cluster, turn, works, used) = Default::default();
        Self { hub, waker, agent, owner, cluster, suspended: false, turn, works, used }
    }

    /// Begins one step of the planner's. Its writes are made to the works as they are now.
    pub fn begin(&mut self, rollout: &Key, cluster: &FleetCluster, turn: u64) {
        (self.owner, self.turn) = (rollout.to_string(), turn.to_string());
        (self.cluster, self.suspended) = (cluster.name().to_owned(), cluster.spec.suspend);
        (self.works, self.used) = (self.hub.ocm.works.peek_prefix(&self.key(String::new())), Mutex::default());
    }

    fn key(&self, name: String) -> Key {
        Key { namespace: self.agent.0.to_string(), name }
    }

    fn sender(&self) -> Sender<'_> {
        Sender {
            owner: &self.owner,
            cluster: &self.cluster,
            occasion: &self.turn,
            fields: tranche_health::judged_fields,
        }
    }

    fn read(&self, name: String) -> (Key, Option<Arc<ManifestWork>>) {
        self.used.lock().insert(name.clone());
        let key = self.key(name);
        let stored = self.hub.ocm.works.get(&key, &self.waker);
        (key, stored)
    }

    fn all(&self) -> impl Iterator<Item = (&ManifestWork, &Work)> {
        self.works.iter().filter_map(|stored| Some((&**stored, stored.work.as_ref()?)))
    }

    async fn send(&self, key: &Key, known: Option<&ManifestWork>, edit: Edit) -> Result<(), CallError> {
        edit_work(&self.hub, key, known, edit).await.map_err(|error| match error.kind {
            HubErrorKind::Conflict => CallError::Changed,
            HubErrorKind::NotFound if known.is_some() => CallError::Changed,
            HubErrorKind::Refused => Failure::permanent(Reason::Forbidden, error.to_string()).into(),
            HubErrorKind::Invalid => Failure::permanent(Reason::Rejected, error.to_string()).into(),
            HubErrorKind::NotFound | HubErrorKind::Transient | HubErrorKind::Unanswered => {
                Failure::transient(Reason::Unreachable, error.to_string()).into()
            }
        })
    }

    /// Sends a question, if there is one. Returns why there is no answer yet.
    async fn ask(&self, key: &Key, known: Option<&ManifestWork>, question: Option<Edit>) -> Failure {
        match question {
            Some(_) if self.suspended => Failure::transient(Reason::Suspended, "the FleetCluster is suspended"),
            Some(edit) => match self.send(key, known, edit).await {
                Err(CallError::Trouble(failure)) => failure,
                _ => waiting_for_agent(),
            },
            None => waiting_for_agent(),
        }
    }

    /// The resource for a kind at a version; `None` if the member does not serve it.
    pub async fn resolve(&self, group: &str, version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Failure> {
        if let Some(resource) = self.all().find_map(|(_, work)| work.resource(group, version, kind)) {
            return Ok(Some(Arc::new(resource)));
        }
        // Whatever has become ready may have brought the kind.
        let is_ready = |work: &Work| matches!(work.shown(), Shown::Present(live) if live.verdict.passes());
        let ready = self
            .all()
            .filter(|(_, work)| is_ready(work))
            .map(|(it, _)| (it.name_any(), kube::Resource::meta(it).generation));
        let occasion = digest(&(&self.turn, ready.collect::<Vec<_>>()));
        let sender = Sender { occasion: &occasion, ..self.sender() };
        let (key, stored) = self.read(sender.discovery_name(group, version, kind));
        match sender.discover((group, version, kind), stored.as_ref().and_then(|it| it.work.as_ref())) {
            Ok(resource) => Ok(resource.map(Arc::new)),
            Err(question) => Err(self.ask(&key, stored.as_deref(), question).await),
        }
    }

    /// What an object's work shows, and whether that only looks; `None` if it has none.
    pub fn shown(&self, id: &ObjectId) -> Option<(Shown, bool)> {
        let (key, stored) = self.read(manifest_work::name_of(id));
        Some(match &stored?.work {
            Some(work) => (work.shown(), work.is_question()),
            None => {
                let message = format!("the ManifestWork {key} has been edited, or is from a newer release. Delete it");
                (Shown::Blind(Failure::permanent(Reason::Conflict, message)), false)
            }
        })
    }

    /// The digest of a refused manifest that the agent goes on trying for an object.
    pub fn refused_digest(&self, id: &ObjectId) -> Option<String> {
        self.read(manifest_work::name_of(id)).1?.work.as_ref()?.refused_digest().map(str::to_owned)
    }

    /// Asks about an object that has no work. Returns why there is no answer yet.
    pub async fn look(&self, resource: &Resource, id: &ObjectId) -> Failure {
        let (key, stored) = self.read(manifest_work::name_of(id));
        self.ask(&key, None, stored.is_none().then(|| self.sender().look(resource, id))).await
    }

    /// Deletes the target's works that have not been read, and leaves their objects.
    pub async fn sweep(&self) {
        let is_stray = |(stored, work): &(&ManifestWork, &Work)| {
            work.sender() == (&*self.owner, &*self.cluster) && !self.used.lock().contains(&stored.name_any())
        };
        let strays: Vec<_> = self.all().filter(is_stray).collect();
        for (stored, work) in strays {
            if work.next(true, tranche_health::judged_fields) == Some(Edit::Delete) {
                // If it has changed meanwhile, that brings another pass.
                let (key, _) = self.read(stored.name_any());
                edit_work(&self.hub, &key, Some(stored), Edit::Delete).await.unwrap_or_else(|error| error.log());
            }
        }
    }

    /// Edits an object's work, unless it has changed since the planner was told of it.
    async fn write(&self, id: &ObjectId, edit: impl FnOnce(&Work) -> Result<Edit, CallError>) -> Result<(), CallError> {
        let name = manifest_work::name_of(id);
        let (stored, work) = self.all().find(|(stored, _)| stored.name_any() == name).ok_or(CallError::Changed)?;
        self.send(&self.key(name), Some(stored), edit(work)?).await
    }

    pub async fn apply(
        &self,
        resource: &Resource,
        id: &ObjectId,
        desired: &Desired<'_>,
        seen: Option<&LiveObject>,
    ) -> Result<(), CallError> {
        self.write(id, |work| self.sender().apply((resource, id), desired, seen, work)).await
    }

    pub async fn delete(&self, id: &ObjectId, seen: &LiveObject) -> Result<(), CallError> {
        self.write(id, |work| Ok(self.sender().delete(seen, work))).await
    }

    pub async fn release(&self, id: &ObjectId) -> Result<(), CallError> {
        self.write(id, |work| Ok(self.sender().release(work))).await
    }
}
