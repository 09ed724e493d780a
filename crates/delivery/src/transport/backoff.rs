//! Waits that double, with jitter.

use std::time::Duration;

/// The wait before each next try of something that keeps failing.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    next: Duration,
}

impl Backoff {
    /// With its jitter this is 30 s: the longest wait, and so how long a fixed fault can go unnoticed.
    const MAX: Duration = Duration::from_secs(24);

    /// Waits that begin at this many milliseconds.
    pub fn from_millis(millis: u64) -> Self {
        let first = Duration::from_millis(millis);
        Self { first, next: first }
    }

    /// The next wait, give or take a quarter, so that what failed together does not try again together.
    pub fn wait(&mut self) -> Duration {
        let wait = self.next;
        self.next = (wait * 2).min(Self::MAX);
        wait.mul_f64(0.75 + fastrand::f64() / 2.0)
    }

    /// Goes back to the first wait.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn waits_that_begin_together_are_spread_out_and_stay_in_bounds() {
        for (tries, least, most) in [(1, 750, 1250), (2, 1500, 2500), (20, 18_000, 30_000)] {
            let last = |mut backoff: Backoff| (0..tries).map(|_| backoff.wait()).collect::<Vec<_>>()[tries - 1];
            let waits: BTreeSet<_> = (0..100).map(|_| last(Backoff::from_millis(1000))).collect();
            assert!(
                waits.len() > 50 && waits.iter().all(|wait| (least..=most).contains(&wait.as_millis())),
                "{waits:?}"
            );
        }
    }
}
