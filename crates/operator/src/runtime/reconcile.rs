//! The loop that a controller runs for one resource: make a pass, then sleep until something changes or a time comes. A
//! pass that fails is made again after a wait that doubles, with jitter.

use std::fmt::Display;

use tokio::time::{Instant, timeout_at};
use tranche_delivery::Backoff;

/// Why a pass ended early.
pub trait PassError: Display {
    /// Whether a resource merely changed or went meanwhile, which the next pass deals with.
    fn is_race(&self) -> bool;

    fn log(&self) {
        if self.is_race() { tracing::debug!("{self}") } else { tracing::warn!("{self}") }
    }
}

/// A controller of one resource.
pub trait Reconciler {
    type Error: PassError;

    /// How many milliseconds after a first failure the pass is made again.
    const FIRST_RETRY: u64 = 50;

    /// One pass. Returns when the next is due, if nothing changes.
    async fn reconcile(&mut self) -> Result<Option<Instant>, Self::Error>;

    /// Returns once something that the last pass read has changed.
    async fn changed(&mut self);

    /// Is told of each failure, after it has been logged.
    async fn failed(&mut self, _: &Self::Error) {}
}

/// Runs until it is dropped.
pub async fn run<R: Reconciler>(reconciler: &mut R) {
    let mut backoff = Backoff::from_millis(R::FIRST_RETRY);
    loop {
        let wake_at = match reconciler.reconcile().await {
            Ok(wake_at) => {
                backoff.reset();
                wake_at
            }
            Err(error) => {
                error.log();
                let retry_at = Instant::now() + backoff.wait();
                reconciler.failed(&error).await;
                Some(retry_at)
            }
        };
        match wake_at {
            Some(time) => drop(timeout_at(time, reconciler.changed()).await),
            None => reconciler.changed().await,
        }
    }
}
