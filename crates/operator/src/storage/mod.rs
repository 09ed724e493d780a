//! What the operator keeps in Secrets on the hub: revisions, the secret variables of pins, and backups.

pub mod backups;
pub mod parts;
pub mod records;
pub mod renders;
pub mod revisions;
pub mod variables;
