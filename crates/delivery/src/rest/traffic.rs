//! Tells a slow link from a dead one.
//!
//! A member's calls share one link. On a thin one, a small answer waits behind a large one, and shows no progress of its own
//! meanwhile. So a call is given up on only when little else has arrived either.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use tokio::time::{Instant, timeout_at};
use tranche_api::Failure;

use crate::error::network::silent;

/// Bytes a second that may fill a link. Probes and bookmarks come to far less.
const BUSY_RATE: u64 = 2 << 10;
/// Bytes a second that a request's body is given. The kernel takes it all at once, so its progress cannot be seen.
const UPLOAD_RATE: u64 = 8 << 10;
/// A call that hangs on a member with busy watches must end too.
pub(crate) const LONGEST_STALL: Duration = Duration::from_secs(300);

/// What is crossing the link to one member.
#[derive(Default)]
pub(crate) struct Traffic {
    /// The bytes of all answers and watch events so far.
    received: AtomicU64,
    /// The bytes of the requests that have no answer yet.
    sending: AtomicU64,
}

/// Counts a request's body until it is dropped.
pub(crate) struct Upload<'a>(&'a Traffic, u64);

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.0.sending.fetch_sub(self.1, Relaxed);
    }
}

impl Traffic {
    pub fn received(&self, bytes: usize) {
        self.received.fetch_add(bytes as u64, Relaxed);
    }

    pub fn sending(&self, bytes: usize) -> Upload<'_> {
        self.sending.fetch_add(bytes as u64, Relaxed);
        Upload(self, bytes as u64)
    }

    /// Waits for `next`, unless the link is nearly quiet for as long as `patience`.
    pub async fn unless_stalled<F: Future + Unpin>(
        &self,
        patience: Duration,
        mut next: F,
    ) -> Result<F::Output, Failure> {
        let gives_up_at = Instant::now() + LONGEST_STALL;
        loop {
            let before = self.received.load(Relaxed);
            let upload_time = Duration::from_secs(self.sending.load(Relaxed) / UPLOAD_RATE);
            if let Ok(output) = timeout_at(gives_up_at.min(Instant::now() + patience + upload_time), &mut next).await {
                return Ok(output);
            }
            let is_busy = self.received.load(Relaxed) - before > BUSY_RATE * patience.as_secs();
            if !is_busy || Instant::now() >= gives_up_at {
                return Err(silent());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    /// After how many seconds a call that is never answered is given up on.
    async fn given_up_after(received_a_second: usize, sending: usize) -> u64 {
        let (traffic, began) = (Traffic::default(), Instant::now());
        let _upload = traffic.sending(sending);
        let others = async {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                traffic.received(received_a_second);
            }
        };
        tokio::select! {
            outcome = traffic.unless_stalled(Duration::from_secs(10), pending::<()>()) => assert_eq!(outcome, Err(silent())),
            () = others => {}
        }
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_waits_longer_only_while_the_link_is_busy() {
        assert_eq!(given_up_after(0, 0).await, 10);
        assert_eq!(given_up_after(200, 2000).await, 10);
        assert_eq!(given_up_after(0, 400 << 10).await, 60);
        assert_eq!(given_up_after(0, 20 << 20).await, 300);
        assert_eq!(given_up_after(16_000, 0).await, 300);
    }
}
