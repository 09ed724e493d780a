//! The commands.

pub mod crds;
pub mod demo;
pub mod join;
pub mod operator;
pub mod pack;
pub mod sandbox;
pub mod status;
pub mod unjoin;
