//! Pulls images on the members before their turns.

pub mod pulling;
pub mod runner;
pub mod tasks;
