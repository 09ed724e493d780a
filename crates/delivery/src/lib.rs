//! Applies, watches and removes objects on one member. It decides nothing.
//!
//! ```text
//! kubeconfig ─► Endpoint ─► Session ─┬─► discovery ─► Resource ─► Watch ─► LiveObject (marks and a verdict)
//!                                    └─► get, apply, repair, delete, release
//! ```
//!
//! Every call has a deadline, and a session shares nothing with another, so one slow member delays no other. No error
//! from this crate holds a credential, or a value from a sensitive object.

mod auth;
mod backoff;
mod client;
mod copies;
mod defaults;
mod discovery;
mod endpoint;
pub mod fence;
mod inspectors;
mod install_plans;
mod kubeconfig;
mod leftovers;
mod listing;
mod live;
mod managers;
mod mending;
mod pulling;
mod refusal;
mod repair;
mod requests;
mod session;
mod stuck_pods;
mod transport;
mod watch;
pub mod work;
mod writes;

pub use backoff::Backoff;
pub use client::{client, client_of, root_cause};
pub use discovery::Resource;
pub use endpoint::{Endpoint, EndpointError};
pub use inspectors::Inspector;
pub use kubeconfig::{KubeconfigError, context_config, trusted_config};
pub use live::{Judge, is_newer};
pub use pulling::Sighting;
pub use refusal::CallError;
pub use requests::{Peer, requests};
pub use session::Session;
pub use watch::{Inspect, Listed, Watch};
pub use writes::{Desired, Retain, Writer};
