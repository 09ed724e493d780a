//! What the loops tell each other in memory. All of it is worked out again after a restart.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::watch;
use tranche_plan::{input::InputProgress, target::Held};
use tranche_render::Content;

use crate::{
    runtime::{key::Key, wake::Waker},
    sources::{artifacts::SourceReports, resolver::Generations},
};

#[derive(Default)]
pub struct Reports {
    /// From the target controllers to their rollout's loop.
    sightings: Mutex<HashMap<Key, Sightings>>,
    /// From the rollout controllers to the loops of the policies and overrides.
    pub progress: watch::Sender<HashMap<Key, Arc<ProgressReport>>>,
}

/// What a rollout's targets have seen.
#[derive(Default)]
struct Sightings {
    /// The clusters that have not been looked at since the operator started.
    unverified: BTreeSet<String>,
    held: HashMap<String, Arc<Held>>,
    waker: Option<Waker>,
    /// Whether the rollout waits for no cluster. A pass for each one that is verified would cost as much as the restart itself.
    is_settled: bool,
}

/// How far one rollout has got with its inputs.
pub struct ProgressReport {
    /// The rollout's generation, and the inputs' that it answers.
    pub generation: Option<i64>,
    pub seen: Generations,
    pub progress: Vec<InputProgress>,
    pub sources: SourceReports,
    pub content: Option<Arc<Content>>,
}

impl Reports {
    /// Notes that a target's status is from before the operator started.
    pub fn inherit(&self, rollout: Key, cluster: &str) {
        self.sightings.lock().entry(rollout).or_default().unverified.insert(cluster.to_owned());
    }

    pub fn is_unverified(&self, rollout: &Key, cluster: &str) -> bool {
        self.sightings.lock().get(rollout).is_some_and(|sightings| sightings.unverified.contains(cluster))
    }

    /// Notes that a target's status has been checked against its member, or that the target is gone.
    pub fn verified(&self, rollout: &Key, cluster: &str) {
        self.change(rollout, |sightings| {
            let is_news = sightings.unverified.remove(cluster);
            if is_news && sightings.unverified.is_empty() {
                tracing::info!(%rollout, "each of its clusters has been looked at");
            }
            is_news
        });
    }

    /// Notes what a cluster holds; `None` when its target is gone.
    pub fn hold(&self, rollout: &Key, cluster: &str, held: Option<Held>) {
        self.change(rollout, |sightings| match held {
            Some(held) if sightings.held.get(cluster).is_some_and(|known| **known == held) => false,
            Some(held) => {
                sightings.held.insert(cluster.to_owned(), Arc::new(held));
                true
            }
            None => sightings.held.remove(cluster).is_some(),
        });
    }

    fn change(&self, rollout: &Key, change: impl FnOnce(&mut Sightings) -> bool) {
        let mut all = self.sightings.lock();
        let sightings = all.entry(rollout.clone()).or_default();
        if change(sightings) && (!sightings.is_settled || sightings.unverified.is_empty()) {
            sightings.waker.as_ref().inspect(|waker| waker.notify_one());
        }
        if sightings.waker.is_none() && sightings.held.is_empty() && sightings.unverified.is_empty() {
            all.remove(rollout);
        }
    }

    /// The unverified clusters. `waker` is woken by any news of the rollout's targets from now on; or, if the rollout
    /// `is_settled`, once none is left.
    pub fn unverified(&self, rollout: &Key, waker: &Waker, is_settled: bool) -> BTreeSet<String> {
        let mut all = self.sightings.lock();
        let sightings = all.entry(rollout.clone()).or_default();
        (sightings.waker, sightings.is_settled) = (Some(waker.clone()), is_settled);
        sightings.unverified.clone()
    }

    pub fn held(&self, rollout: &Key) -> HashMap<String, Arc<Held>> {
        self.sightings.lock().get(rollout).map(|sightings| sightings.held.clone()).unwrap_or_default()
    }

    pub fn publish(&self, rollout: &Key, report: ProgressReport) {
        self.progress.send_if_modified(|all| {
            let same = |old: &ProgressReport| {
                (old.generation, &old.seen, &old.progress, &old.sources)
                    == (report.generation, &report.seen, &report.progress, &report.sources)
            };
            let news = !all.get(rollout).is_some_and(|old| same(old));
            all.insert(rollout.clone(), Arc::new(report));
            news
        });
    }

    pub fn forget(&self, rollout: &Key) {
        self.sightings.lock().remove(rollout);
        self.progress.send_modify(|all| drop(all.remove(rollout)));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_settled_rollout_is_woken_only_when_its_last_cluster_is_verified() {
        for (is_settled, expected) in [(true, [false, true]), (false, [true, true])] {
            let (reports, waker) = (Reports::default(), Waker::default());
            let rollout = Key { namespace: "fleet".into(), name: "web".into() };
            ["a", "b"].iter().for_each(|cluster| reports.inherit(rollout.clone(), cluster));
            reports.unverified(&rollout, &waker, is_settled);
            let is_woken = |cluster| {
                reports.verified(&rollout, cluster);
                waker.notified().now_or_never().is_some()
            };
            assert_eq!(["a", "b"].map(is_woken), expected);
        }
    }
}
