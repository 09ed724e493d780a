//! One task for each resource. A task that panics is started again, and stops no other.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};

use super::key::Key;

/// Starts the work for one resource.
pub type Start = Arc<dyn Fn(Key) -> BoxFuture<'static, ()> + Send + Sync>;

/// The tasks of one kind, each with the identity of the resource that it was started for.
pub struct KeyedTasks<Identity>(HashMap<Key, (Identity, AbortOnDropHandle<()>)>);

impl<Identity> KeyedTasks<Identity> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.keys()
    }

    pub fn identity(&self, key: &Key) -> Option<&Identity> {
        self.0.get(key).map(|(identity, _)| identity)
    }

    /// Returns once the task has dropped all that it held, so that a successor can take up its session or its metrics.
    pub async fn stop(&mut self, key: &Key) {
        if let Some((_, task)) = self.0.remove(key) {
            task.abort();
            let _ = task.await;
        }
    }

    pub fn start(&mut self, key: Key, identity: Identity, start: Start, span: Span) {
        let task = tokio::spawn(keep_running(key.clone(), start).instrument(span));
        self.0.insert(key, (identity, AbortOnDropHandle::new(task)));
    }
}

async fn keep_running(key: Key, start: Start) {
    while AssertUnwindSafe(start(key.clone())).catch_unwind().await.is_err() {
        tracing::error!("the loop panicked, and starts again in 10 s");
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
}
