//! What is known of a member's objects without asking it, kept current by watches.

pub mod watch;
pub mod watches;
