//! Short digests of content.

use std::io::{BufWriter, Write};

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The first 96 bits of the SHA-256 of the value's JSON, in hex.
///
/// Digests are stored on the hub and on members, and a change in them would start a rollout of everything. So a field
/// that is added to a digested type must be left out of its JSON while it has its default.
pub fn digest(value: &impl Serialize) -> String {
    // Serialising fails only for a map whose keys are not strings, and no digested type has one.
    let mut hasher = Sha256::new();
    let mut json = BufWriter::with_capacity(512, &mut hasher);
    let _ = (serde_json::to_writer(&mut json, value), json.flush());
    drop(json);
    hex::encode(&hasher.finalize()[..12])
}

/// The first 64 bits of a digest, for keeping one for each object of each cluster in memory.
pub fn fingerprint(digest: &str) -> u64 {
    digest.get(..16).and_then(|start| u64::from_str_radix(start, 16).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    // This fails if a dependency ever turns on serde_json's `preserve_order`.
    #[test]
    fn the_order_of_keys_does_not_count() {
        let value: serde_json::Value = serde_json::from_str(r#"{"b": 1, "a": [true]}"#).unwrap();
        assert_eq!(digest(&value), "708747538ba81fd60b5aac8c");
    }
}
