//! The commands.

pub mod approve;
pub mod completions;
pub mod crds;
pub mod demo;
pub mod describe;
pub mod diff;
pub mod drift;
pub mod health;
pub mod history;
pub mod import;
pub mod join;
mod local_fleet;
pub mod operator;
pub mod pack;
pub mod pause;
pub mod plan;
pub mod render;
pub mod request;
pub mod restore;
pub mod rollback;
pub mod sandbox;
pub mod status;
pub mod ui;
pub mod unjoin;
pub mod version;
pub mod versions;
