//! Carries requests to a server: sockets, proxies, TLS and HTTP/2. It knows nothing of Kubernetes' objects.

pub mod backoff;
pub mod connection;
mod dial;
pub mod fence;
pub mod hub_dialer;
pub mod login;
mod proxy;
pub mod requests;
pub mod route;
pub mod service;
pub mod throttle;
pub mod tls;
pub mod tunnel;
mod verifier;
