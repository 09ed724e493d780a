//! The commands.

pub mod crds;
pub mod demo;
pub mod describe;
pub mod history;
pub mod join;
pub mod operator;
pub mod pack;
pub mod plan;
pub mod render;
pub mod sandbox;
pub mod status;
pub mod unjoin;
