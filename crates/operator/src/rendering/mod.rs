//! Runs `tranche-render` for the controllers: with the right variables, and without holding up the runtime.

pub mod helm_runs;
pub mod queue;
pub mod renderer;
