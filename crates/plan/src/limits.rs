//! Limits that every planner keeps to, so that a status stays small however much a member has to say.

/// The longest message about one cluster or object, in bytes. A status has a hundred clusters, in 64 KiB.
pub const MESSAGE_BYTES: usize = 512;
