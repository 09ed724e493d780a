//! A limit on Events that each cluster of a rollout would repeat.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::runtime::key::Key;

/// Enough to name each site of a small removal. A fleet-wide one says the same of every cluster.
const MOST: usize = 10;
const PERIOD: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct EventQuota(Mutex<Vec<(Key, Instant)>>);

impl EventQuota {
    /// Whether this rollout may have another now. If so, it is counted.
    pub fn admit(&self, rollout: &Key) -> bool {
        let mut sent = self.0.lock();
        sent.retain(|(_, time)| time.elapsed() < PERIOD);
        let has_room = sent.iter().filter(|(key, _)| key == rollout).count() < MOST;
        sent.extend(has_room.then(|| (rollout.clone(), Instant::now())));
        has_room
    }
}
