//! Delivery as Open Cluster Management's ManifestWork. Nothing here talks: it writes and reads the documents.
//!
//! ```text
//! Discovering (a kind)
//! Looking ─┬─► Creating ─► Holding ─► Finished (a Job, or a ClusterVersion)
//!          └─────────────► Holding ─┬─► Deleting ───────────────► the work is deleted, and the object with it
//!                                   └─► Disowning ─► Releasing ─► the work is deleted
//! ```
//!
//! Each object has a work of its own, named after it. So no work nears the size limit, no manifest moves between works,
//! one refusal holds up nothing else, and two rollouts cannot both hold an object. A work orphans its object at every
//! stage but `Deleting`, so losing it deletes nothing.

mod answer;
mod feedback;
pub mod gates;
mod order;
mod progress;

use serde::{Deserialize, Serialize};
use tranche_api::{Failure, LiveObject, ObjectId, digest};

pub use self::{
    order::{Edit, Fields, Sender},
    progress::Shown,
};
use crate::Resource;

/// The annotation that holds a work's [`Record`].
const RECORD: &str = "tranche.dev/work";
/// The label that an object gets only if the agent creates it. The agent's paths cannot name a key with a dot.
const BORN: &str = "created-by-tranche";

/// One of tranche's ManifestWorks, without its manifest.
#[derive(Clone, Debug)]
pub struct Work {
    record: Record,
    terminating: bool,
    /// Whether the agent has tried to apply it as it is now.
    answered: bool,
    refusal: Option<Failure>,
    /// The kind's plural, empty if it is not served, and whether it is namespaced.
    served: (String, bool),
    found: Feedback,
}

/// What the agent last read on the member.
#[derive(Clone, Debug)]
enum Feedback {
    NotYet,
    Unreadable(Failure),
    Nothing,
    /// The object, and whether it was read since the work was last written.
    Object(Box<LiveObject>, bool),
}

/// What a work is for. It is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    stage: WorkStage,
    /// Counts the writes. Feedback that repeats it was read after the last.
    serial: u64,
    owner: String,
    cluster: String,
    /// What the question was asked in view of. When that changes, a "no" is asked about again.
    occasion: String,
    group: String,
    version: String,
    kind: String,
    plural: String,
    namespace: String,
    name: String,
    digest: String,
    revision: u64,
    sensitive: bool,
    patch: bool,
    /// The field manager that applies the manifest.
    manager: String,
    /// The object that is to be deleted.
    uid: String,
    /// Once it is known: the UID of the object that tranche created, or empty if it created none. The agent puts the
    /// manifest's marks on whatever has the name, so they cannot say.
    born: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum WorkStage {
    /// It asks for a kind's plural and scope.
    Discovering,
    /// It only reads.
    #[default]
    Looking,
    /// It applies for the first time, and finds out whether that made the object.
    Creating,
    /// It applies, now and whenever the agent goes over its works.
    Holding,
    /// It only reads, since applying again would do harm: it would run a Job that has been cleaned up, say.
    Finished,
    /// It takes the object, so as to take it along.
    Deleting,
    /// It takes the owner annotation from its field manager.
    Disowning,
    /// It drops that annotation, and any claim to the object.
    Releasing,
}

/// The name of an object's work.
pub fn name_of(id: &ObjectId) -> String {
    named(&format!("{}-{}", id.kind, id.name), digest(&(&id.group, &id.kind, &id.namespace, &id.name)))
}

fn named(words: &str, digest: String) -> String {
    let fit = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    // 63 in all, since Open Cluster Management's tools put a work's name in labels.
    format!("tranche-{}-{digest}", words.chars().take(30).map(fit).collect::<String>())
}

impl Work {
    /// The rollout that wrote it, as `NAMESPACE/ROLLOUT`, and the FleetCluster that it is for.
    pub fn sender(&self) -> (&str, &str) {
        (&self.record.owner, &self.record.cluster)
    }

    /// Whether it only asks something of the agent.
    pub fn is_question(&self) -> bool {
        matches!(self.record.stage, WorkStage::Discovering | WorkStage::Looking)
    }

    /// The digest of the manifest that the member refuses, and that the agent goes on trying.
    pub fn refused_digest(&self) -> Option<&str> {
        (self.refusal.is_some() && self.record.stage == WorkStage::Holding).then_some(&self.record.digest)
    }

    /// What it knows of a kind, unless it is about another or only asks.
    pub fn resource(&self, group: &str, version: &str, kind: &str) -> Option<Resource> {
        let record = &self.record;
        let is_it = (&*record.group, &*record.version, &*record.kind) == (group, version, kind);
        (is_it && record.stage != WorkStage::Discovering)
            .then(|| record.resource(&record.plural, !record.namespace.is_empty()))
    }
}

impl Record {
    fn id(&self) -> ObjectId {
        let Self { group, kind, namespace, name, .. } = self.clone();
        ObjectId { group, kind, namespace, name }
    }

    fn resource(&self, plural: &str, namespaced: bool) -> Resource {
        let Self { group, version, kind, .. } = self.clone();
        // An agent does not say, and a wrong guess costs only a short wait.
        Resource { group, version, kind, plural: plural.into(), namespaced, has_status: true, has_scale: false }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_stored_work_is_found_by_the_same_name_and_opens_whole() {
        for stage in ["Discovering", "Looking", "Creating", "Holding", "Finished", "Deleting", "Disowning", "Releasing"]
        {
            let stored: Value = json!({"stage": stage, "serial": 5, "owner": "fleet/web", "cluster": "edge-1", "occasion": "2",
                "group": "apps", "version": "v1", "kind": "Deployment", "plural": "deployments", "namespace": "shop",
                "name": "web", "digest": "d", "revision": 4, "sensitive": true, "patch": true, "manager": "m", "uid": "u", "born": "b"});
            let record: Record = serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(
                (json!(record), &*name_of(&record.id())),
                (stored, "tranche-deployment-web-2b36138e88e68d798801cad1")
            );
        }
    }
}
