//! HTTP to what is neither the hub nor a member: the endpoints that gates ask, and the notifiers' receivers.

pub mod endpoint;
pub mod receiver;
pub mod signature;
