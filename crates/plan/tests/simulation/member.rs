//! A model of a member cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{Departure, Failure, Hindrance, LiveObject, ObjectId, Readiness, Reason, Verdict};

use crate::release::WEBHOOK;

#[derive(Clone, Debug, Default)]
pub struct Member {
    pub objects: BTreeMap<ObjectId, Object>,
    pub offline: bool,
    /// Whether, when it is offline, that is for want of a credential.
    pub signed_out: bool,
    /// Whether it is for want of a token service.
    pub awaits_credential: bool,
    /// The versions with which its agent can make no new connection, and what its agent holds.
    pub severs: BTreeSet<String>,
    pub undo: Option<Undo>,
    /// The versions that its agent has taken off it, and that no turn has applied since.
    pub undone: BTreeSet<(ObjectId, String)>,
    /// A controller is at work on its Deployments, which go on serving.
    pub busy: bool,
    /// None of its Deployments serves, whatever their version.
    pub sick: bool,
    /// The policy versions that never become ready here, and those that it refuses.
    pub breaks: BTreeSet<String>,
    pub refuses: BTreeSet<String>,
    /// The versions that cut it off as they are applied, and those with which its gate gives zero.
    pub cuts_off: BTreeSet<String>,
    pub gate_fails: BTreeSet<String>,
    /// Its Deployments serve below strength.
    pub degraded: bool,
    /// Its gate gives no series.
    pub unscraped: bool,
    /// The versions with which its Job fails, and how long that takes.
    pub test_fails: BTreeSet<String>,
    pub test_time: SignedDuration,
    /// Its Job and its webhook are inconclusive.
    pub cannot_test: bool,
    /// Its webhook says Wait.
    pub lacks_ticket: bool,
    /// By run, when each of its Jobs ends and whether it passes.
    pub jobs: BTreeMap<String, (Timestamp, bool)>,
    /// How long a Deployment takes to become ready.
    pub delay: SignedDuration,
    pub writes: usize,
    /// How long its images take, and whether they then fail.
    pub pull_time: SignedDuration,
    pub cannot_pull: bool,
    /// When the pods that it has will have pulled them.
    pub pods_until: Option<Timestamp>,
    pub pulls: usize,
    /// The objects that someone has edited by hand.
    pub edited: BTreeSet<ObjectId>,
    /// The Deployments that are annotated `pause-repair`, by name.
    pub paused: BTreeSet<String>,
    /// Every version of each object that a turn has applied.
    pub given: BTreeSet<(ObjectId, String)>,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub digest: String,
    pub owner: Option<String>,
    pub revision: u64,
    pub ready_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Undo {
    pub turn: u64,
    pub started_at: Timestamp,
    pub saved: BTreeMap<ObjectId, Option<Object>>,
    /// When it is carried out, while new connections fail.
    pub due: Option<Timestamp>,
    pub reverted: Option<tranche_api::tunnel::Reverted>,
}

impl Member {
    pub fn is_ready(&self, id: &ObjectId, now: Timestamp) -> bool {
        let serves = |it: &Object| !self.sick && !self.breaks.contains(&it.digest) && now >= it.ready_at;
        self.objects.get(id).is_some_and(|object| id.kind != "Deployment" || serves(object))
    }

    /// Why it refuses a write of this object, with this digest if it is an apply.
    pub fn refusal(&self, id: &ObjectId, digest: Option<&String>) -> Option<Failure> {
        let is_down = |(id, object): (&ObjectId, &Object)| id.kind == WEBHOOK && self.breaks.contains(&object.digest);
        if id.kind != WEBHOOK && self.objects.iter().any(is_down) {
            let hindrance = Some(Hindrance::Admission);
            return Some(Failure { hindrance, ..Failure::transient(Reason::Rejected, "failed calling webhook") });
        }
        digest
            .filter(|digest| self.refuses.contains(*digest))
            .map(|_| Failure::permanent(Reason::Rejected, "it is refused"))
    }

    pub fn live(&self, id: &ObjectId, now: Timestamp) -> Option<Arc<LiveObject>> {
        let object = self.objects.get(id)?;
        let unready =
            Verdict { readiness: Readiness::NotReady, message: "no pod is available".into(), ..Verdict::READY };
        Some(Arc::new(LiveObject {
            uid: id.name.clone(),
            resource_version: String::new(),
            owner: object.owner.clone(),
            cluster: None,
            labelled: true,
            manager: None,
            helm_release: None,
            differs: None,
            created: true,
            digest: Some(object.digest.clone()),
            revision: Some(object.revision),
            prune: None,
            terminating: false,
            paused_until: self.paused.contains(&id.name).then_some(Timestamp::MAX),
            pause_is_misspelt: false,
            inherited: None,
            kept: false,
            is_headless: false,
            holds_replicas: false,
            overrides_defaults: false,
            drift: Vec::from_iter(
                self.edited.contains(id).then(|| Departure { changed: vec!["/spec".into()], ..Departure::default() }),
            ),
            inspected: None,
            verdict: match self.is_ready(id, now) {
                true if self.degraded && id.kind == "Deployment" => Verdict {
                    readiness: Readiness::Degraded,
                    message: "1 of 2 pods is available".into(),
                    ..Verdict::READY
                },
                true if self.busy && id.kind == "Deployment" => {
                    Verdict { settled: false, message: "it is being reconciled".into(), ..Verdict::READY }
                }
                true => Verdict::READY,
                false => unready,
            },
        }))
    }

    /// When a watch on it would next report something.
    pub fn next_event(&self, now: Timestamp) -> Option<Timestamp> {
        let undo = self.undo.iter().filter_map(|undo| undo.due);
        self.objects.values().map(|object| object.ready_at).chain(undo).filter(|time| *time > now).min()
    }
}
