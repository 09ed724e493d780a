//! What the planner needs to know of a revision, without its manifests.

use std::{collections::BTreeMap, fmt, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Failure, FetchedSource, Labels, ObjectId};

/// Which revision this is, and why it was made. It is stored with the manifests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionHead {
    /// Its number, counted from 1.
    pub number: u64,
    /// A digest of its policies and overrides.
    pub digest: String,
    /// Its policies in order, and then its overrides by name.
    pub parts: Vec<Part>,
    /// The change that made it.
    pub cause: String,
    /// The `tranche.dev/source` annotation of what changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// When it was made.
    pub created_at: Timestamp,
    /// The clusters whose new labels or variables had altered what they should hold, with the digest of that. A change
    /// listed here makes no further revision.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub relabelled: BTreeMap<String, String>,
    /// What the rollout's status held when it was stored. Absent in those of releases before 0.3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past: Option<Past>,
    /// By cluster, the labels and variables that are part of its change, and so are withheld if it is rolled back. Absent in
    /// those of releases before 0.5.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<BTreeMap<String, ChangedValues>>,
    /// Present if it has an earlier revision's policies, because the inputs have been rolled back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// What the checksums of `restartOnChange` are salted with. Each revision has that of the one before, or every pod would
    /// restart. Absent in those of releases before 0.5.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub salt: Option<String>,
}

impl RevisionHead {
    /// The digest that the inputs had when it was made.
    pub fn inputs_digest(&self) -> &str {
        self.hold.as_ref().map_or(&self.digest, |hold| &hold.inputs_digest)
    }
}

/// The rollback that a revision upholds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// The revision that was rolled back.
    pub revision: u64,
    /// The reason for which it was.
    pub reason: String,
    /// The digest of the inputs. The hold ends when that changes.
    pub inputs_digest: String,
    /// The revision whose policies and overrides this one has.
    pub content_of: u64,
    /// Whether it is itself the rollback, by force, to a revision that had not succeeded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forced: bool,
    /// By cluster, the values that it is not given. While a key has that value, the cluster keeps its old one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub withheld: BTreeMap<String, ChangedValues>,
}

/// Values by key. `None` says that the key is absent.
pub type KeyValues = BTreeMap<String, Option<String>>;

/// Some of a cluster's labels and variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedValues {
    /// Labels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: KeyValues,
    /// Variables.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: KeyValues,
    /// Secret variables, each as a digest of its value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: KeyValues,
}

/// The part of a rollout's status that is kept with each revision, for a backup that drops statuses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Past {
    /// The kept revisions that had been stable, ending with the one that was.
    pub proven: Vec<u64>,
    /// The id of the last request that had been answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

/// The kinds that a revision is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum PartKind {
    /// A policy.
    FleetPolicy,
    /// An override.
    FleetOverride,
}

impl fmt::Display for PartKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A policy or an override of a revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Its kind.
    pub kind: PartKind,
    /// Its name.
    pub name: String,
    /// A digest of its content.
    pub digest: String,
    /// Its generation.
    pub generation: i64,
    /// Its `tranche.dev/source` annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The revision since which it has had this content; 0 until it is in one.
    pub since: u64,
    /// Whether it is a policy with `rollback: Never`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub irreversible: bool,
    /// The charts and artifacts that were fetched for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<FetchedSource>,
}

impl Part {
    /// Whether the two are of the same resource.
    pub fn is_of_same(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }
}

/// All about a cluster that can change what it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClusterValues<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its labels.
    pub labels: &'a Labels,
    /// Its variables.
    pub variables: &'a Labels,
    /// A digest of the secret variables that it has and the revision uses.
    pub secret_variables: Option<&'a str>,
}

/// A policy, and a digest of the objects that a cluster gets from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PolicyDigest {
    /// The FleetPolicy's name.
    pub name: String,
    /// The digest.
    pub digest: String,
}

/// What a revision gives one cluster, in digests.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RenderSummary {
    /// A digest of all of it.
    pub digest: String,
    /// The policies that select the cluster, in order.
    pub policies: Vec<PolicyDigest>,
    /// Their objects.
    pub objects: Vec<HeldObject>,
    /// Why they cannot be rendered.
    pub trouble: Option<Failure>,
}

impl RenderSummary {
    /// Whether a chart has yet to be rendered for the cluster. Its digests then mean nothing, and no pin may be made of them.
    pub fn is_pending(&self) -> bool {
        self.trouble.as_ref().is_some_and(|failure| !failure.lasting)
    }
}

/// One object of a [`RenderSummary`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeldObject {
    /// Which it is, as the policy lists it.
    pub listed: Arc<Listing>,
    /// A [`crate::fingerprint`] of its digest; 0 if it cannot be rendered.
    pub fingerprint: u64,
    /// The overrides that apply to it.
    pub overrides: Arc<[Arc<str>]>,
}

/// An object as a policy lists it: before any cluster's values or overrides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Listing {
    /// The FleetPolicy's name.
    pub policy: String,
    /// The object. It has no namespace if its kind is known to have none.
    pub id: ObjectId,
}
