//! After a restart, has a member's targets wait for each other before the member's objects are first listed.
//!
//! A list's objects are compared with their manifests as they go by, and are not kept. A target that had yet to render its
//! manifests would have to read each of its objects again.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};

use crate::runtime::key::Key;

/// A rollout that takes longer to render, or cannot, holds up the others no longer.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// By cluster, while it has targets that are not ready.
#[derive(Default)]
pub struct FirstLists(Mutex<HashMap<Key, Awaited>>);

#[derive(Default)]
struct Awaited {
    rollouts: HashSet<String>,
    /// Dropped with the last of them.
    closed: watch::Sender<()>,
}

impl FirstLists {
    /// Notes a target that was there when the operator started.
    pub fn expect(&self, rollout: &Key, cluster: &str) {
        self.0.lock().entry(rollout.sibling(cluster)).or_default().rollouts.insert(rollout.name.clone());
    }

    /// Notes that a target is ready for the lists, or needs none. The first time, the result waits for the cluster's others.
    pub fn ready(&self, rollout: &Key, cluster: &str) -> Option<impl Future<Output = ()> + use<>> {
        let (cluster, mut all) = (rollout.sibling(cluster), self.0.lock());
        let awaited = all.get_mut(&cluster)?;
        let mut closed = awaited.rollouts.remove(&rollout.name).then(|| awaited.closed.subscribe())?;
        if awaited.rollouts.is_empty() {
            all.remove(&cluster);
        }
        Some(async move {
            let _ = timeout(LONGEST_WAIT, closed.changed()).await;
        })
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_target_waits_once_for_its_clusters_others_and_not_for_long() {
        let (lists, began) = (FirstLists::default(), Instant::now());
        let [web, logs, stuck] =
            ["web", "logs", "stuck"].map(|name| Key { namespace: "fleet".into(), name: name.into() });
        for (rollout, cluster) in [(&web, "a"), (&logs, "a"), (&web, "b"), (&stuck, "b")] {
            lists.expect(rollout, cluster);
        }
        tokio::join!(lists.ready(&web, "a").unwrap(), lists.ready(&logs, "a").unwrap());
        assert_eq!(began.elapsed(), Duration::ZERO);
        lists.ready(&web, "b").unwrap().await;
        assert_eq!(began.elapsed(), LONGEST_WAIT);
        assert!(lists.ready(&web, "b").is_none());
    }
}
