//! Pulling images on the members, in the background. The rollout controller only hands out tasks and reads the news.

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

use super::runner::Runner;
use crate::{
    checks::deps::CheckDeps,
    rendering::renderer::Renderer,
    runtime::{key::Key, wake::Waker},
    storage::revisions::Revision,
};

#[derive(Default)]
pub struct PreCaching {
    pub log: PreCacheLog,
    /// By cluster.
    running: HashMap<String, Running>,
    namespaces: Arc<Mutex<BTreeSet<String>>>,
}

struct Running {
    task: PreCacheTask,
    news: mpsc::UnboundedReceiver<PreCacheEvent>,
    _task: AbortOnDropHandle<()>,
}

impl PreCaching {
    /// Takes in the news, at a time when the run has been retried so often.
    pub fn collect(&mut self, retries: u32) {
        self.running.retain(|_, Running { task, news, .. }| {
            loop {
                match news.try_recv() {
                    Ok(news) => self.log.hear(task, news, Timestamp::now(), retries),
                    Err(mpsc::error::TryRecvError::Empty) => return true,
                    Err(mpsc::error::TryRecvError::Disconnected) => {
                        self.log.dropped(task);
                        return false;
                    }
                }
            }
        });
    }

    /// Makes these tasks, and no others, be under way.
    pub fn run(
        &mut self,
        (deps, key, waker): (&Arc<CheckDeps>, &Key, &Waker),
        (rollout, revision): (&Arc<ClusterGroupRollout>, Option<&Arc<Revision>>),
        renderer: &Renderer,
        tasks: Vec<PreCacheTask>,
    ) {
        let mut before = std::mem::take(&mut self.running);
        for task in tasks {
            let name = task.cluster.clone();
            match before.remove(&name) {
                Some(running) if running.task == task => {
                    self.running.insert(name, running);
                    continue;
                }
                Some(other) => self.log.dropped(&other.task),
                None => {}
            }
            let Some(cluster) = deps.hub.clusters.peek(&key.sibling(&name)) else { continue };
            let (cluster, secrets) = renderer.rendering(cluster, revision.map(|revision| &revision.head));
            let (sender, news) = mpsc::unbounded_channel();
            let runner = Runner {
                deps: deps.clone(),
                key: key.clone(),
                rollout: rollout.clone(),
                revision: revision.cloned(),
                cluster,
                secrets,
                namespaces: self.namespaces.clone(),
                news: sender,
                waker: waker.clone(),
            };
            self.log.began(&task);
            let _task = AbortOnDropHandle::new(tokio::spawn(runner.run(task.task)));
            self.running.insert(name, Running { task, news, _task });
        }
        before.values().for_each(|running| self.log.dropped(&running.task));
    }
}
