//! Slow work that a rollout waits for: gates, dry runs and pre-caching. It runs in the background, and a pass reads only
//! its results.

pub mod deps;
pub mod gates;
pub mod precache;
pub mod preflight;
