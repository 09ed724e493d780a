//! The list of objects that a rollout may have written to one cluster.
//!
//! Stored as `1:` and then the base64 of the deflated JSON rows. Names repeat so much that 500 objects take a few KiB,
//! which keeps 10,000 inventories far inside etcd's quota.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::DeflateDecoder, read::DeflateEncoder};

use crate::ObjectId;

const FORMAT: &str = "1:";

/// Far more than the objects of the largest revision need, and little enough that a forged inventory does no harm.
const MAX_BYTES: u64 = 64 << 20;

/// Objects in the order in which they are applied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory(pub Vec<InventoryEntry>);

/// One object of an inventory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InventoryEntry {
    /// The object.
    pub id: ObjectId,
    /// The API version that it was last wanted at.
    pub version: String,
    /// The policy that it was last in.
    pub policy: String,
    /// Which of the policy's waves it was in, counted from 0.
    pub wave: u32,
    /// Whether its policy has since turned to `Inform`. It is then let go, and never deleted.
    pub informed: bool,
    /// For a Job, the digest with which it ran to its end, so that it is not run again once it is cleaned up.
    pub finished: Option<String>,
    /// Why that Job failed, if it did.
    pub failure: Option<String>,
}

/// Why an inventory could not be read or written.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InventoryError {
    /// It is in a format that this release does not know.
    #[error("its inventory was written by a newer release of tranche")]
    UnknownFormat,
    /// It does not decode.
    #[error("its inventory is damaged")]
    Damaged,
}

/// Group, version, kind, namespace, name, policy, wave, informed, finished, failure.
type Row<S> = (S, S, S, S, S, S, u32, bool, Option<S>, Option<S>);

impl Inventory {
    /// Reads the stored form.
    pub fn decode(stored: &str) -> Result<Self, InventoryError> {
        if stored.is_empty() {
            return Ok(Self::default());
        }
        let encoded = stored.strip_prefix(FORMAT).ok_or(InventoryError::UnknownFormat)?;
        let deflated = BASE64_STANDARD.decode(encoded).map_err(|_| InventoryError::Damaged)?;
        let mut json = Vec::new();
        DeflateDecoder::new(&*deflated).take(MAX_BYTES).read_to_end(&mut json).map_err(|_| InventoryError::Damaged)?;
        let rows: Vec<Row<String>> = serde_json::from_slice(&json).map_err(|_| InventoryError::Damaged)?;
        let entries = rows.into_iter().map(
            |(group, version, kind, namespace, name, policy, wave, informed, finished, failure)| InventoryEntry {
                id: ObjectId { group, kind, namespace, name },
                version,
                policy,
                wave,
                informed,
                finished,
                failure,
            },
        );
        Ok(Self(entries.collect()))
    }

    /// The stored form.
    pub fn encode(&self) -> Result<String, InventoryError> {
        if self.0.is_empty() {
            return Ok(String::new());
        }
        let rows: Vec<Row<&String>> = (self.0.iter())
            .map(|InventoryEntry { id, version, policy, wave, informed, finished, failure }| {
                (
                    &id.group,
                    version,
                    &id.kind,
                    &id.namespace,
                    &id.name,
                    policy,
                    *wave,
                    *informed,
                    finished.as_ref(),
                    failure.as_ref(),
                )
            })
            .collect();
        let json = serde_json::to_vec(&rows).map_err(|_| InventoryError::Damaged)?;
        let mut deflated = Vec::new();
        DeflateEncoder::new(&*json, Compression::default())
            .read_to_end(&mut deflated)
            .map_err(|_| InventoryError::Damaged)?;
        Ok(format!("{FORMAT}{}", BASE64_STANDARD.encode(deflated)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jobs(count: usize) -> Inventory {
        let entry = |n| InventoryEntry {
            id: ObjectId {
                group: "batch".into(),
                kind: "Job".into(),
                namespace: "demo".into(),
                name: format!("job-{n}"),
            },
            version: "v1".into(),
            policy: "base".into(),
            wave: 0,
            informed: false,
            failure: None,
            finished: (n == 0).then(|| "abc".into()),
        };
        Inventory((0..count).map(entry).collect())
    }

    #[test]
    fn five_hundred_objects_round_trip_in_a_few_kib() {
        let stored = jobs(500).encode().unwrap();
        assert!(stored.len() < 4096, "{}", stored.len());
        assert_eq!(Inventory::decode(&stored), Ok(jobs(500)));
    }

    #[test]
    fn format_1_still_opens() {
        assert_eq!(
            Inventory::decode(
                "1:i45WSkosSc5Q0lEqMwQSXvlJQDIlNTcfSGXlJ+kaAOmkxOJUJR0DnbTEnOJUHaXEpGQlnbzSnJxYHUK6DTF0g/RBNMcCAA=="
            ),
            Ok(jobs(2))
        );
    }

    #[test]
    fn damage_is_an_error_and_never_an_empty_inventory() {
        let stored = jobs(5).encode().unwrap();
        assert_eq!(Inventory::decode(&stored[..stored.len() - 12]), Err(InventoryError::Damaged));
        assert_eq!(Inventory::decode("2:abcd"), Err(InventoryError::UnknownFormat));
    }
}
