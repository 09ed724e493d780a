//! Applies, watches and removes objects on one member. It decides nothing.
//!
//! A call that makes no progress fails, and a session shares nothing with another, so one slow member delays no other. No error
//! from this crate holds a credential, or a value from a sensitive object.
//!
//! A folder uses only those above it in this table.
//!
//! | Folder | Its job |
//! |---|---|
//! | `error` | What can go wrong, in words that are safe to show |
//! | `transport` | A connection: TLS, proxies, an agent's tunnel and the fence. The trait `Dial` |
//! | `auth` | A kubeconfig or an identity, its credential and the renewal of that. The trait `Credentials` |
//! | `rest` | An endpoint, requests, discovery and lists |
//! | `object` | Marks, field managers, and what is kept of a live object |
//! | `cache` | Watches |
//! | `session.rs` | A member that has answered |
//! | `ops` | Apply, delete, release, repair and dry run |
//! | `manifest_work` | The same through Open Cluster Management |
//! | `connect.rs` | From a FleetCluster to its member |

mod auth;
mod cache;
mod compat;
mod connect;
mod error;
pub mod manifest_work;
mod object;
mod ops;
mod rest;
mod session;
mod transport;

#[doc(hidden)]
pub use self::compat::*;
pub use self::{
    auth::identity::{
        Identities,
        services::{TokenEndpoint, issuer},
    },
    auth::kubeconfig::{context::context_config, error::KubeconfigError, trusted::trusted_config},
    cache::watch::{Listed, Watch},
    connect::{ConnectError, identity_endpoint, kubeconfig_in, member_endpoint},
    error::{cause::root_cause, refusal::CallError},
    object::{
        desired::{Desired, Retain, Writer},
        inspectors::{Inspect, Inspector},
        live::{Judge, is_newer},
    },
    ops::precache::Sighting,
    rest::{
        client::{client, client_of},
        endpoint::{Endpoint, EndpointError},
        resource::Resource,
        subscription::Subscription,
    },
    session::Session,
    transport::{
        backoff::Backoff,
        connection::UNBOUNDED_WINDOW,
        fence,
        hub_dialer::HubDialer,
        requests::{Peer, requests},
        service::{Incoming, Transport},
        tls::provider as tls_provider,
        tunnel::{TUNNEL_PING, TUNNEL_WINDOW, Tunnel, fenced, until_silent},
    },
};
