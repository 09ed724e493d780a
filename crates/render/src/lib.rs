//! Turns policies into a revision's content, and that into the objects that one cluster gets.
//!
//! ```text
//! FleetPolicy + its ConfigMaps and Secrets ─► Policy ─► Content ─► (a cluster's labels) ─► objects, in order
//! ```
//!
//! No error from this crate quotes a value from a manifest, since any of them may be a Secret's.

mod content;
mod documents;
mod object;
mod policy;

pub use content::{Content, RenderedPolicy};
pub use documents::{Document, MOST_BYTES, ReadError, read_documents};
pub use object::{ManifestError, Object};
pub use policy::{PART_SUFFIX, Policy, PolicyError, SourceKind, Sources, sources_of};
