//! The two sides that the target planner compares: the objects that a cluster should hold, and what is known of each object on
//! the member.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tranche_api::{DriftMode, Failure, Hook, LiveObject, ObjectId, Treatment};

/// One policy's objects, in the order in which they are applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WantedPolicy {
    /// The FleetPolicy's name.
    pub name: String,
    /// A digest of the objects.
    pub digest: String,
    /// Its version, as people name it.
    pub version: Option<String>,
    /// Whether it only looks.
    pub inform: bool,
    /// What it does about drift.
    pub drift: DriftMode,
    /// The objects.
    pub objects: Vec<Wanted>,
}

/// A policy as an earlier pin had it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Earlier {
    /// Its objects then.
    pub policy: WantedPolicy,
    /// Whether the cluster passed with it, and so had all of them.
    pub passed: bool,
}

/// An object that the cluster should hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// Its identity. The namespace is a guess until it is `resolved`.
    pub id: ObjectId,
    /// Its API version, without the group.
    pub version: String,
    /// A digest of its manifest.
    pub digest: String,
    /// What is wanted of it.
    pub treatment: Treatment,
    /// Its wave within the policy, counted from 0.
    pub wave: u32,
    /// The same, where the policy is being installed. It differs only beside hooks.
    pub install_wave: u32,
    /// When Helm would run it, if it is a hook.
    pub hook: Option<Hook>,
    /// Whether its manifest says that it is not to run, as a suspended Job's does.
    pub idle: bool,
    /// Whether it configures admission, and refuses nothing for a failure of its own.
    pub fails_open: bool,
    /// Whether it is made anew when an immutable field changes.
    pub replace: bool,
    /// Whether it is a Job that is cleaned up when it has finished.
    pub expires: bool,
    /// Whether the member has said that it serves the kind at this version, and whether it is namespaced.
    pub resolved: bool,
    /// The version that it asks for: a ClusterVersion's, or the one that is approved for a Subscription.
    pub release: Option<String>,
    /// The Helm release that its policy takes over.
    pub helm_release: Option<String>,
}

/// What is known of one object on the member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObjectState {
    /// It is there.
    Present(Arc<LiveObject>),
    /// It is a Job that finished and was then cleaned up. This is how it was last seen.
    Finished(Arc<LiveObject>),
    /// The watch does not show it: it is absent, or lacks tranche's label.
    Unlisted,
    /// The member was asked for it by name, and does not have it.
    Absent,
    /// The member does not serve its kind.
    Unserved,
    /// Its kind cannot be looked at.
    Blind(Failure),
}

/// Who else may have a claim to a cluster's objects.
#[derive(Clone, Debug, Default)]
pub struct Others {
    /// What the fleet's other rollouts now want on the cluster, by `NAMESPACE/ROLLOUT`.
    pub wanted: HashMap<String, Vec<ObjectId>>,
    /// The other FleetClusters of this rollout whose marks are on the member: it has been registered twice.
    pub twins: HashSet<String>,
}

impl Others {
    pub(super) fn want(&self, id: &ObjectId) -> bool {
        self.wanted.values().flatten().any(|listed| id.is_listed_as(listed))
    }

    pub(super) fn twin(&self, live: &LiveObject) -> Option<&String> {
        self.twins.get(live.cluster.as_ref()?)
    }
}

impl ObjectState {
    /// The object, if it is there.
    pub fn present(&self) -> Option<&Arc<LiveObject>> {
        if let Self::Present(live) = self { Some(live) } else { None }
    }
}
