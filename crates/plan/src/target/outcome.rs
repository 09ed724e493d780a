//! What the target planner answers.

use std::sync::Arc;

use jiff::Timestamp;
use tranche_api::{Inventory, LiveObject, ObjectId, TargetStatus};

use super::{Approval, DriftNews, Held};

/// One step, and how things stand before it.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetPlan {
    /// What to do.
    pub step: Step,
    /// Whether the hub must have a status of this turn with `reached` before the step is taken.
    pub report_first: bool,
    /// The target's status.
    pub status: TargetStatus,
    /// What that status says of drift that the last did not.
    pub news: Vec<DriftNews>,
    /// The workloads whose pods may know a cause, each with their label selector.
    pub pods: Vec<(ObjectId, String)>,
    /// The workloads whose update may be held up by pods of the template that has been replaced.
    pub updating: Vec<ObjectId>,
    /// What the cluster holds; `None` if it cannot be seen.
    pub held: Option<Held>,
    /// When to ask again if nothing changes.
    pub wake_at: Option<Timestamp>,
}

/// What to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Ask the member for these objects by name.
    Look(Vec<ObjectId>),
    /// Store this inventory.
    Record(Inventory),
    /// Save those of these objects that exist.
    Backup(Vec<ObjectId>),
    /// Make these writes in order, as far as the first that is refused.
    Write(Vec<Write>),
    /// Put back an object that has drifted. It is no write of the turn's.
    Repair(Repair),
    /// Wait for a change.
    Rest,
    /// Wait, and ask again after a while: no event will tell of the change.
    Retry,
}

/// The repair of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repair {
    /// The object.
    pub id: ObjectId,
    /// The digest of the manifest to apply; `None` to delete it.
    pub digest: Option<String>,
    /// The object as it was seen.
    pub seen: Option<Arc<LiveObject>>,
    /// Whose change is undone.
    pub manager: Option<String>,
}

/// A write to the member. Each is made only if the object is still as it was seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    /// Apply the wanted manifest, over this object or none.
    Apply(ObjectId, Option<Arc<LiveObject>>),
    /// Delete the object.
    Delete(ObjectId, Arc<LiveObject>),
    /// Clear the object's owner, and leave it in place.
    Release(ObjectId, Arc<LiveObject>),
    /// Approve this Subscription's InstallPlan, unless what that installs is objected to.
    Approve(ObjectId, Approval),
}

impl Write {
    /// The object that it writes.
    pub fn id(&self) -> &ObjectId {
        match self {
            Self::Apply(id, _) | Self::Delete(id, _) | Self::Release(id, _) | Self::Approve(id, _) => id,
        }
    }
}
