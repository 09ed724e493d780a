//! The sandbox's own thread for talking to API servers, so that callers need no runtime and may have one.

use std::sync::mpsc;
use std::time::Duration;

use kube::{Client, Config};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::error::{Error, cannot};

/// A starting server accepts connections well before it answers them.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Background {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Background {
    pub(crate) fn start() -> Result<Self, Error> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("tranche-sandbox")
            .enable_all()
            .build()
            .map_err(cannot("start a thread for the node simulator"))?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// A client that fails at once, since everything here has a retry loop of its own.
    pub(crate) fn client(&self, mut config: Config) -> Result<Client, Error> {
        config.default_retry = false;
        let _context = self.handle.enter();
        Client::try_from(config).map_err(cannot("make a Kubernetes client"))
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.handle.spawn(task);
    }

    /// Blocks on a request, and says whether it succeeded promptly.
    pub(crate) fn succeeds<T>(&self, request: impl Future<Output = kube::Result<T>> + Send + 'static) -> bool {
        // Not `block_on`, which panics when the caller is inside a runtime.
        let (sender, receiver) = mpsc::channel();
        self.spawn(async move {
            let _ = sender.send(matches!(tokio::time::timeout(PROBE_TIMEOUT, request).await, Ok(Ok(_))));
        });
        receiver.recv().unwrap_or(false)
    }

    pub(crate) fn can_get(&self, client: &Client, path: &'static str) -> bool {
        let client = client.clone();
        self.succeeds(async move {
            let request = http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?;
            client.request_text(request).await
        })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A plain drop would block, which panics inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
