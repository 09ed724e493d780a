//! What a simulated member holds, and the network that all of them share.

use std::{
    net::Ipv4Addr,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use parking_lot::Mutex;

use super::objects;

/// What the members of one process share.
#[derive(Default)]
pub struct Network {
    pub(super) delay: Duration,
    pub(super) reads: AtomicU64,
    pub(super) writes: AtomicU64,
}

impl Network {
    /// One on which each answer and each watch event comes this much later.
    pub fn new(delay: Duration) -> Arc<Self> {
        Arc::new(Self { delay, ..Self::default() })
    }
}

pub(super) struct Member {
    pub(super) address: Ipv4Addr,
    pub(super) authorization: String,
    pub(super) network: Arc<Network>,
    pub(super) objects: Mutex<objects::Objects>,
}
