//! The agent. It dials the hub from a member, and carries the hub's requests to the member's own API server and nowhere else.
//!
//! It decides nothing about rollouts. The one thing that it does unasked is to undo a turn when it cannot reach the hub, and the
//! hub has told it what to undo. `tranche_api::tunnel` has what the two say to each other.
//!
//! A file uses only those above it in this table.
//!
//! | File | Its job |
//! |---|---|
//! | `secrets.rs` | The Secrets in its namespace, which hold all of its state |
//! | `settings.rs` | What `tranche join --agent` has told it |
//! | `identity.rs` | Its key and certificate |
//! | `pipe.rs` | The hub's requests to the API server |
//! | `undo/` | Saving, keeping and carrying out undos |
//! | `connection.rs` | Answering the hub on one connection |
//! | `run.rs` | Dialling, and dialling again |

mod connection;
mod identity;
mod pipe;
mod run;
mod secrets;
mod settings;
mod undo;

pub use self::{
    run::{AgentOptions, run},
    settings::AgentSettings,
};
