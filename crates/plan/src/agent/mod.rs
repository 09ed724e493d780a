//! Decides which agents the hub accepts, and what an agent's undo does to each object.

mod admission;
mod undo;

pub use admission::{AgentCertificate, AgentRefusal, admit, join, renews_at};
pub use undo::{Before, Reversion, reversion};
