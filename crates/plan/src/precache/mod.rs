//! Decides how one cluster pulls its images ahead of its turn.
//!
//! ```text
//! (its new objects, its old ones, preCache) ─► wants ─► access ─► Puller ─► a pod for each image on each node
//! ```
//!
//! The kubelet does the pulling, so the node's own mirrors, proxies and credential providers apply.

mod access;
mod placement;
mod pod;
mod puller;
#[cfg(test)]
mod tests;
mod wants;

pub use access::{Account, PullAccess, PullCredentials};
pub use puller::{Next, Puller};
use serde_json::Value;
use tranche_api::count;
pub use wants::{RenderedManifest, Want, home, namespaces, wants};

/// `12 of 40 images`.
pub(crate) fn tally(pulled: usize, images: usize) -> String {
    format!("{pulled} of {}", count(images, "image"))
}

/// A list's items. Whatever else a manifest has in its place is an empty list.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
