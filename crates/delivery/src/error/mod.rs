//! What can go wrong with a call, and how it is said without repeating a credential or a secret value.

pub mod cause;
pub mod network;
pub mod refusal;
pub mod withheld;
