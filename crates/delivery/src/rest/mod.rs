//! Kubernetes' REST API on top of a transport: an endpoint, single requests, discovery, and lists with their watches.

pub mod client;
pub mod discovery;
pub mod endpoint;
pub mod listing;
pub mod request;
pub mod resource;
pub mod rest_client;
pub mod subscription;
pub mod traffic;
