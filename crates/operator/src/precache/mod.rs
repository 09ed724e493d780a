//! Pulling images on the members, in the background. The rollout loop only hands out errands and reads the news.

mod errand;
mod pulling;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tranche_api::ClusterGroupRollout;
use tranche_plan::rollout::{PreCacheEvent, PreCacheLog, PreCacheTask};

use self::errand::Runner;
use crate::{Revision, hub::Hub, store::Key, variables::SecretVariableStore, wake::Waker};

#[derive(Default)]
pub struct PreCaching {
    pub log: PreCacheLog,
    /// By cluster.
    running: HashMap<String, Running>,
    namespaces: Arc<Mutex<BTreeSet<String>>>,
}

struct Running {
    errand: PreCacheTask,
    news: mpsc::UnboundedReceiver<PreCacheEvent>,
    _task: AbortOnDropHandle<()>,
}

impl PreCaching {
    /// Takes in the news, at a time when the run has been retried so often.
    pub fn collect(&mut self, retries: u32) {
        self.running.retain(|_, Running { errand, news, .. }| {
            loop {
                match news.try_recv() {
                    Ok(news) => self.log.hear(errand, news, Timestamp::now(), retries),
                    Err(mpsc::error::TryRecvError::Empty) => return true,
                    Err(mpsc::error::TryRecvError::Disconnected) => {
                        self.log.dropped(errand);
                        return false;
                    }
                }
            }
        });
    }

    /// Makes these errands, and no others, be under way.
    pub fn run(
        &mut self,
        (hub, key, waker): (&Arc<Hub>, &Key, &Waker),
        (rollout, revision): (&Arc<ClusterGroupRollout>, Option<&Arc<Revision>>),
        variables: &SecretVariableStore,
        errands: Vec<PreCacheTask>,
    ) {
        let mut before = std::mem::take(&mut self.running);
        for errand in errands {
            let name = errand.cluster.clone();
            match before.remove(&name) {
                Some(running) if running.errand == errand => {
                    self.running.insert(name, running);
                    continue;
                }
                Some(other) => self.log.dropped(&other.errand),
                None => {}
            }
            let Some(cluster) = hub.clusters.peek(&key.sibling(&name)) else { continue };
            let (cluster, secrets) = variables.rendering(cluster, revision.map(|revision| &revision.head));
            let (sender, news) = mpsc::unbounded_channel();
            let runner = Runner {
                hub: hub.clone(),
                key: key.clone(),
                rollout: rollout.clone(),
                revision: revision.cloned(),
                cluster,
                secrets,
                namespaces: self.namespaces.clone(),
                news: sender,
                waker: waker.clone(),
            };
            self.log.began(&errand);
            let _task = AbortOnDropHandle::new(tokio::spawn(runner.run(errand.task)));
            self.running.insert(name, Running { errand, news, _task });
        }
        before.values().for_each(|running| self.log.dropped(&running.errand));
    }
}
