//! What the planner needs to know of a revision, without its manifests.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Input;

/// Which revision this is, and why it was made. It is stored with the manifests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionHead {
    /// Its number, counted from 1.
    pub number: u64,
    /// A digest of its policies.
    pub digest: String,
    /// Its policies, in order.
    pub policies: Vec<PolicyDigest>,
    /// The resources that it was made from.
    pub inputs: Vec<Input>,
    /// The change that made it.
    pub cause: String,
    /// When it was made.
    pub created_at: Timestamp,
    /// The clusters whose new labels had altered what they should hold, with the digest of that. A change listed here
    /// makes no further revision.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub relabelled: BTreeMap<String, String>,
}

/// A policy, and a digest of its content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyDigest {
    /// The FleetPolicy's name.
    pub name: String,
    /// The digest.
    pub digest: String,
}

/// What a revision gives one cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    /// A digest of all of it.
    pub digest: String,
    /// The policies that select the cluster, in order, each with a digest of the objects that it gets from it.
    pub policies: Vec<PolicyDigest>,
}
