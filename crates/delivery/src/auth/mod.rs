//! Who a request is made as: reading a kubeconfig, and getting and renewing the credential of its user.

pub mod credentials;
mod exec;
pub mod identity;
pub mod kubeconfig;
mod token_file;
pub mod user;
