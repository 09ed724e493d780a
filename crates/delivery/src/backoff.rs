//! Waits that double.

use std::time::Duration;

/// The wait before each next try of something that keeps failing.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    next: Duration,
}

impl Backoff {
    /// The longest wait, and so how long a mended fault can go unnoticed.
    const MOST: Duration = Duration::from_secs(30);

    /// Waits that begin at this many milliseconds.
    pub fn from_millis(millis: u64) -> Self {
        let first = Duration::from_millis(millis);
        Self { first, next: first }
    }

    /// The next wait.
    pub fn wait(&mut self) -> Duration {
        let wait = self.next;
        self.next = (wait * 2).min(Self::MOST);
        wait
    }

    /// Goes back to the first wait.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}
