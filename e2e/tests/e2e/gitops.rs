//! What Argo CD and Flux see of a fleet, and what they do to it.

mod argo;
mod health;
mod kstatus;
mod kustomize;
mod ownership;
mod pruning;
mod sync_status;
