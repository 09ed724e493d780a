//! What a simulated member holds, and the network that all of them share.

use std::{
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::objects;

/// What the members of one process share.
#[derive(Default)]
pub struct Network {
    pub(super) delay: Duration,
    pub(super) reads: AtomicU64,
    pub(super) probes: AtomicU64,
    pub(super) writes: AtomicU64,
    pub(super) writes_in_flight: AtomicU64,
    pub(super) most_writes_in_flight: AtomicU64,
}

impl Network {
    /// One on which each answer and each watch event comes this much later.
    pub fn new(delay: Duration) -> Arc<Self> {
        Arc::new(Self { delay, ..Self::default() })
    }

    /// The reads that its members have had, lists and watches among them.
    pub fn reads(&self) -> u64 {
        self.reads.load(Relaxed)
    }

    /// Those of the reads that asked for `/livez`.
    pub fn probes(&self) -> u64 {
        self.probes.load(Relaxed)
    }

    /// The most writes that have waited for their answers together.
    pub fn most_writes_in_flight(&self) -> u64 {
        self.most_writes_in_flight.load(Relaxed)
    }
}

pub(super) struct Member {
    pub(super) address: Ipv4Addr,
    pub(super) authorization: String,
    pub(super) network: Arc<Network>,
    pub(super) objects: Mutex<objects::Objects>,
}
