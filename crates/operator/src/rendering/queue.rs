//! Rendering without holding up the runtime. One render of a large policy can take seconds, and a fleet needs thousands.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::{sync::Mutex as Queue, task::block_in_place};

use crate::runtime::key::Key;

/// A queue for each rollout, so that it takes one thread at most and waits behind no other.
#[derive(Default)]
pub struct RenderQueue(Mutex<HashMap<Key, Weak<Queue<()>>>>);

impl RenderQueue {
    /// Does one piece of a rollout's rendering on this thread, once its other tasks have been handed to another.
    pub async fn run<T>(&self, rollout: &Key, render: impl FnOnce() -> T) -> T {
        let queue = self.queue(rollout);
        let _turn = queue.lock().await;
        block_in_place(render)
    }

    fn queue(&self, rollout: &Key) -> Arc<Queue<()>> {
        let mut queues = self.0.lock();
        queues.get(rollout).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(rollout.clone(), Arc::downgrade(&queue));
            queue
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_long_render_holds_up_neither_the_runtime_nor_another_rollout() {
        let key = |name: &str| Key { namespace: "fleet".into(), name: name.into() };
        let (renderer, (done, other_is_done)) = (Arc::new(RenderQueue::default()), mpsc::channel());
        let long = async move {
            let other = renderer.clone();
            let render = move || {
                tokio::spawn(async move { other.run(&key("small"), || done.send(())).await });
                other_is_done.recv_timeout(Duration::from_secs(60))
            };
            renderer.run(&key("large"), render).await
        };
        assert_eq!(tokio::spawn(long).await.unwrap(), Ok(()));
    }
}
