//! The content of a revision, and what it gives each cluster.

mod charts;
mod cluster;
mod notes;
mod revision;
mod stored;

pub use cluster::{Rendered, RenderedPolicy};
pub use revision::Content;
pub use stored::{ContentError, Stored};
