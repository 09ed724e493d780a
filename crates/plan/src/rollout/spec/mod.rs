//! A rollout's spec, resolved against the fleet and validated: its clusters, its strategy and its windows. Nothing here looks
//! at how far a run has got.

pub mod dependencies;
pub mod freezes;
pub mod gates;
pub mod labels;
pub mod selection;
pub mod strategy;
pub mod windows;
