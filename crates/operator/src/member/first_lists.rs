//! After a restart, takes the members a few at a time, and has each member's targets wait for each other before its objects
//! are first listed.
//!
//! With every target at work at once, a member that is still connecting would get too little CPU to do so by its deadline.
//! A list's objects are compared with their manifests as they go by, and are not kept. A target that had yet to render its
//! manifests would have to read each of its objects again.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{OnceCell, Semaphore, watch},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::runtime::key::Key;

/// A rollout that takes longer to render, or cannot, holds up the others no longer.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// The targets that get ready at once: about half a second of CPU.
const TARGETS_AT_ONCE: usize = 256;
/// A slow member keeps others from starting no longer than this.
const LONGEST_HOLD: Duration = Duration::from_secs(1);

pub struct FirstLists {
    /// By cluster, while it has targets that are not ready.
    awaited: Mutex<HashMap<Key, Awaited>>,
    slots: Arc<Semaphore>,
}

impl Default for FirstLists {
    fn default() -> Self {
        Self { awaited: Mutex::default(), slots: Arc::new(Semaphore::new(TARGETS_AT_ONCE)) }
    }
}

#[derive(Default)]
struct Awaited {
    rollouts: HashSet<String>,
    /// Dropped with the last of them.
    closed: watch::Sender<()>,
    /// The task that holds their slots, once they have them.
    admission: Arc<OnceCell<JoinSet<()>>>,
}

impl FirstLists {
    /// Notes a target that was there when the operator started.
    pub fn expect(&self, rollout: &Key, cluster: &str) {
        self.awaited.lock().entry(rollout.sibling(cluster)).or_default().rollouts.insert(rollout.name.clone());
    }

    /// Waits until the targets of this connected cluster may begin.
    pub async fn admit(&self, cluster: &Key) {
        let awaited = self.awaited.lock().get(cluster).map(|all| (all.admission.clone(), all.rollouts.len()));
        let Some((admission, targets)) = awaited else { return };
        let hold_slots = || async {
            let slots = self.slots.clone().acquire_many_owned(targets.min(TARGETS_AT_ONCE) as u32).await;
            let mut holder = JoinSet::new();
            holder.spawn(async move {
                sleep(LONGEST_HOLD).await;
                drop(slots);
            });
            holder
        };
        admission.get_or_init(hold_slots).await;
    }

    /// Notes that a target is ready for the lists, or needs none. The first time, the result waits for the cluster's others.
    pub fn ready(&self, rollout: &Key, cluster: &str) -> Option<impl Future<Output = ()> + use<>> {
        let (cluster, mut all) = (rollout.sibling(cluster), self.awaited.lock());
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
    async fn a_member_begins_once_an_earlier_one_is_ready_or_slow() {
        let (lists, began) = (FirstLists::default(), Instant::now());
        let key = |name: String| Key { namespace: "fleet".into(), name };
        let rollouts: Vec<_> = (0..=TARGETS_AT_ONCE).map(|number| key(format!("app-{number}"))).collect();
        for cluster in ["a", "b", "c"] {
            rollouts.iter().for_each(|rollout| lists.expect(rollout, cluster));
        }
        let admit = async |cluster: &str| lists.admit(&key(cluster.into())).await;
        tokio::join!(admit("a"), admit("a"), admit("new"));
        rollouts.iter().for_each(|rollout| drop(lists.ready(rollout, "a")));
        admit("b").await;
        assert_eq!(began.elapsed(), Duration::ZERO);
        admit("c").await;
        assert_eq!(began.elapsed(), LONGEST_HOLD);
    }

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
