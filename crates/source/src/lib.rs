//! Fetches the charts and artifacts that policies name, and runs `helm` and `kustomize` on them. The operator and the command line
//! both use it, so that a preview shows what would be applied. It does not talk to the hub: the caller reads the Secrets, ConfigMaps
//! and Flux sources that a request refers to.
//!
//! ```text
//! ArtifactRequest ─► repository, registry or Flux ─► archive ─► chart or manifests ─► Artifact
//! ChartJob ─► helm template, twice ─► ChartRender
//! ```
//!
//! All that it reads is from outside, so each download, archive and program has limits.

mod allowed;
mod archive;
mod built_in_apis;
mod chart;
mod cosign;
mod credentials;
mod error;
mod fetch;
mod helm;
mod http;
mod kustomize;
mod manifests;
mod program;
mod registry;
mod repository;
mod versions;

pub use allowed::AllowedSources;
pub use chart::pack_chart;
pub use error::FetchError;
pub use fetch::{FLUX_GROUP, FLUX_VERSIONS, Fetcher, Referenced, flux_plural};
pub use helm::{RenderError, minor_version, render_chart, too_many_renders};
pub use program::RenderPrograms;
