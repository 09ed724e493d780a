//! Slows down writes that have been tried before in a turn: ones that the member refuses, or that something undoes.

use std::{collections::HashSet, time::Duration};

use tokio::time::Instant;
use tranche_api::ObjectId;
use tranche_delivery::Backoff;

/// After this long without a repeat, the next is a new incident.
const CALM: Duration = Duration::from_secs(120);

pub struct Pacing {
    /// By [`ObjectId::short_hash`].
    tried: HashSet<u64>,
    backoff: Backoff,
    next_repeat: Instant,
}

impl Pacing {
    pub fn new() -> Self {
        Self { tried: HashSet::new(), backoff: Backoff::from_millis(50), next_repeat: Instant::now() }
    }

    /// Whether writes that begin with this object may be made now; or else, when.
    pub fn admit(&mut self, first: &ObjectId) -> Result<(), Instant> {
        let now = Instant::now();
        if !self.tried.contains(&first.short_hash()) {
            return Ok(());
        }
        if now < self.next_repeat {
            return Err(self.next_repeat);
        }
        if now > self.next_repeat + CALM {
            self.backoff.reset();
        }
        self.next_repeat = now + self.backoff.wait();
        Ok(())
    }

    pub fn tried(&mut self, id: &ObjectId) {
        self.tried.insert(id.short_hash());
    }
}
