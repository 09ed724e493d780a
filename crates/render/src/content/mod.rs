//! The content of a revision, and what it gives each cluster.

mod charts;
mod cluster;
mod gates;
mod notes;
mod revision;
mod stored;

pub use cluster::{Rendered, RenderedPolicy};
pub use gates::GateManifest;
pub use revision::Content;
pub use stored::{ContentError, Stored};
