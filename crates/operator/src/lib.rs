//! The controllers. Each reads facts, asks `tranche-plan`, and carries the answer out.
//!
//! There is one task for each resource. All state is on the hub, so any task may be ended at any instruction.
//!
//! A folder uses only those above it in this table.
//!
//! | Folder | Its job |
//! |---|---|
//! | `runtime` | The reconcile loop, keyed tasks and leader election |
//! | `metrics` | The series |
//! | `hub` | The client, its caches and its errors |
//! | `notify` | Events |
//! | `outbound` | Gates' endpoints, and notifiers' receivers |
//! | `rendering` | Renders, with each cluster's variables |
//! | `storage` | Revisions, chart renders, secret variables and backups |
//! | `sources` | What a policy or a pin refers to. The trait `Source` |
//! | `agents` | Accepts agents, and keeps their connections |
//! | `member` | The trait `Member`: direct, through Open Cluster Management, or a fake |
//! | `checks` | Gates, preflight and pre-caching, in the background |
//! | `controllers` | A file or folder for each kind |
//! | `app` | The wiring |

mod agents;
mod app;
mod checks;
mod compat;
mod controllers;
mod hub;
mod member;
mod metrics;
mod notify;
mod outbound;
mod rendering;
mod runtime;
mod sources;
mod storage;

#[doc(hidden)]
pub use self::compat::*;
pub use self::{
    agents::registry::AgentService,
    app::{
        options::{Installation, Options, StartError},
        start::{run, run_in},
    },
    controllers::cluster_source::{ClusterSource, FleetIdentity},
    hub::ocm::ClusterSet,
    member::blame::desired,
    outbound::endpoint::EndpointSettings,
    rendering::renderer::{Masks, Renderer},
    runtime::lease::LeaseName,
    storage::{
        backups::{Backup, BackupError, read_backup},
        renders::read_renders,
        revisions::{Revision, RevisionError, read_revision},
    },
};
