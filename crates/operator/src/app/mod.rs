//! Puts the operator together, and runs it.

pub mod options;
pub mod server;
pub mod start;
pub mod supervisor;
#[cfg(test)]
mod tests;
pub mod wiring;
