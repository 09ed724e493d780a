//! Decides how one cluster pulls its images ahead of its turn.
//!
//! ```text
//! (its new objects, its old ones, preCache) ─► wants ─► access ─► Puller ─► a pod for each image on each node
//! ```
//!
//! The kubelet does the pulling, so the node's own mirrors, proxies and credential providers apply.

mod access;
mod json;
mod messages;
mod placement;
mod pod;
mod puller;
mod wants;

pub use access::{Account, PullAccess, PullCredentials, RenderedManifest};
pub(crate) use puller::tally;
pub use puller::{Next, Puller};
pub use wants::{Want, home, namespaces, wants};

#[cfg(test)]
mod tests;
