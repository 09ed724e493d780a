//! Turns policies and overrides into a revision's content, and that into the objects that one cluster gets.
//!
//! ```text
//! FleetPolicy + its sources ─► Policy ─┬─► Content ─► substitute, override, check ─► one cluster's objects, in order
//! FleetOverride ───────────────────────┘
//! ```
//!
//! No error from this crate quotes a value from a Secret, or from an object that came out of one.

mod agent;
mod artifact;
mod cache;
mod chart;
mod compact;
mod compat;
mod content;
mod document;
mod documents;
mod duplicates;
mod exported;
mod filters;
mod handling;
mod manifest_error;
mod object;
mod order;
mod overrides;
mod policy;
mod policy_error;
mod query;
mod restart;
mod scope;
mod sources;
mod substitute;
mod template;
mod unknown_fields;
mod values;
mod variables;
mod version;
mod yaml;

pub use agent::beyond_agent;
pub use artifact::{Artifact, ArtifactRequest, Artifacts, Location, WantedArtifact, wanted_artifacts};
pub use cache::RenderCache;
pub use chart::{
    job::{ChartJob, ChartUse},
    render::{ChartOutput, ChartRender},
    renders::{ChartRenders, NewRenders, RenderKey, RenderPack},
};
#[doc(hidden)]
pub use compat::*;
pub use content::{Content, ContentError, GateManifest, Rendered, RenderedPolicy, Stored};
pub use document::{Document, MAX_BYTES, ReadError};
pub use documents::{as_kubectl_applies, read_documents};
pub use handling::is_left_out;
pub use manifest_error::ManifestError;
pub use object::{Cleaned, Object};
pub use overrides::all_images;
pub use query::fill_query;
pub use scope::has_no_namespace;
pub use sources::{PART_SUFFIX, SourceKind, Sources, config_map_data, secret_data, sources_of};
pub use substitute::escape;
pub use template::Layer;
pub use variables::{SecretVariables, Target};
