//! The commands.

pub mod approve;
pub mod crds;
pub mod demo;
pub mod describe;
pub mod health;
pub mod history;
pub mod join;
pub mod operator;
pub mod pack;
pub mod pause;
pub mod plan;
pub mod render;
pub mod request;
pub mod sandbox;
pub mod status;
pub mod unjoin;
