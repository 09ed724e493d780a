//! What is kept of an object on a member: its marks and a verdict, never the object.

use jiff::Timestamp;

use crate::{Departure, ObjectId, Readiness, Update};

/// How an object is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// How well it serves.
    pub readiness: Readiness,
    /// Whether its status answers its generation, and no update is under way.
    pub settled: bool,
    /// Whether it has failed in a way that waiting does not fix.
    pub failed: bool,
    /// What is wrong, to follow the object's name; empty if nothing is.
    pub message: String,
    /// The label selector of the pods that may know the cause.
    pub pods: Option<String>,
    /// Whether its status says nothing of how it serves now: it is empty, may be about an earlier spec, or only says that
    /// its controller is at work.
    pub silent: bool,
    /// Another object that has to pass as well.
    pub companion: Option<Box<ObjectId>>,
    /// The change of version that it reports.
    pub update: Option<Box<Update>>,
}

impl Verdict {
    /// The verdict on an object that is ready and settled.
    pub const READY: Self = Self {
        readiness: Readiness::Ready,
        settled: true,
        failed: false,
        message: String::new(),
        pods: None,
        silent: false,
        companion: None,
        update: None,
    };

    /// Whether it is ready and settled.
    pub fn passes(&self) -> bool {
        self.readiness == Readiness::Ready && self.settled
    }
}

/// An object as last seen on a member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveObject {
    /// Its UID.
    pub uid: String,
    /// Its resource version.
    pub resource_version: String,
    /// The `NAMESPACE/ROLLOUT` that holds it.
    pub owner: Option<String>,
    /// The FleetCluster that it was written to.
    pub cluster: Option<String>,
    /// The Helm release that it belongs to, if no rollout holds it.
    pub helm_release: Option<Box<str>>,
    /// Whether it has the label that the watches select.
    pub labelled: bool,
    /// Whether tranche created it.
    pub created: bool,
    /// Present if it was there before its rollout took it, by adoption or from another rollout: its `digest` then, if any.
    pub inherited: Option<String>,
    /// Whether it has a mark that tells Helm, Argo CD or Flux not to delete it.
    pub kept: bool,
    /// Whether tranche manages its `spec.replicas`, so that an apply without that field would reset it.
    pub holds_replicas: bool,
    /// Whether someone else has set a field that the API server would otherwise derive from others.
    pub overrides_defaults: bool,
    /// Whether it is a Service without an address, which no apply can give one.
    pub is_headless: bool,
    /// The digest of the manifest last applied.
    pub digest: Option<String>,
    /// The revision that last wrote it.
    pub revision: Option<u64>,
    /// Its `tranche.dev/prune` annotation.
    pub prune: Option<bool>,
    /// Whether it is being deleted.
    pub terminating: bool,
    /// The field manager that made it, if no rollout holds it.
    pub manager: Option<String>,
    /// Under `Inform`, the first field that is not as the policy has it.
    pub differs: Option<String>,
    /// Until when its annotation holds off writes to it.
    pub paused_until: Option<Timestamp>,
    /// Whether that annotation is neither `true` nor a time.
    pub pause_is_misspelt: bool,
    /// How it departs from the manifest that it was last given.
    pub drift: Vec<Departure>,
    /// What `drift` and `verdict` were worked out against, if more than the object itself.
    pub inspected: Option<u64>,
    /// How it is doing.
    pub verdict: Verdict,
}
