//! What the target planner asks its caller to do next on one cluster: look at objects, write them, repair one, or wait.

use std::sync::Arc;

use tranche_api::{Failure, Inventory, LiveObject, ObjectId, Reason, marks};

use super::messages;

/// What to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Ask the member for these objects by name.
    Look(Vec<ObjectId>),
    /// Store this inventory.
    Record(Inventory),
    /// Save those of these objects that exist.
    Backup(Vec<ObjectId>),
    /// Have the member's agent keep what undoes a write to these objects, each of which has its API version.
    LeaveUndo(Vec<(ObjectId, String)>),
    /// Make these writes in order, as far as the first that is refused. Some may overlap: see `side_by_side`.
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

/// The approval of one InstallPlan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    /// The InstallPlan's name.
    pub plan: String,
    pub(super) csv: String,
    /// The versions that are approved for the Subscriptions of its namespace.
    pub(super) approved: Vec<String>,
}

impl Approval {
    /// Why it must not be given to an InstallPlan of these ClusterServiceVersions, given the versions that are
    /// `named` on the member, as by other rollouts. OLM tells Subscriptions of a plan one by one, so their statuses cannot say.
    pub fn objection(&self, installs: &[&str], named: &[&str]) -> Option<Failure> {
        let Self { plan, csv, approved } = self;
        let approved: Vec<_> = approved.iter().map(String::as_str).chain(named.iter().copied()).collect();
        // They are named `OPERATOR.vVERSION`.
        let is_other_version = |name: &str| {
            !approved.contains(&name) && approved.iter().any(|it| it.split('.').next() == name.split('.').next())
        };
        let why = match installs.iter().find(|name| is_other_version(name)) {
            Some(other) => messages::also_installs(&other, &marks::APPROVE_CSV),
            None if installs.contains(&&**csv) => return None,
            None => messages::does_not_install(&csv),
        };
        Some(Failure::transient(Reason::NotReady, messages::plan_not_approved(&plan, &why)))
    }
}
