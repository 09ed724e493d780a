//! How a loop sleeps: until something that it has read changes, or until a time.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::{sync::Notify, time::Instant};

/// Wakes one loop. Any number of wake-ups before it next sleeps make one.
pub type Waker = Arc<Notify>;

/// Sleeps until woken, or until `deadline`.
pub async fn sleep(waker: &Waker, deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => drop(tokio::time::timeout_at(deadline, waker.notified()).await),
        None => waker.notified().await,
    }
}

/// A time on the wall clock, as a timer's deadline.
pub fn instant(time: Timestamp) -> Instant {
    let wait = std::time::Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
    // Waking early costs one pass, which asks again.
    Instant::now() + wait.min(std::time::Duration::from_secs(24 * 3600))
}

/// The first of these deadlines.
pub fn earliest(deadlines: impl IntoIterator<Item = Option<Instant>>) -> Option<Instant> {
    deadlines.into_iter().flatten().min()
}
