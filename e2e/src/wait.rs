//! Waiting for conditions.

use std::time::{Duration, Instant};

/// Waits until `check` gives `Ok`, and fails with its last complaint if that takes a minute and a half.
#[track_caller]
pub fn eventually<T>(check: impl FnMut() -> Result<T, String>) -> T {
    within(Duration::from_secs(90), check)
}

/// The same, for a limit that the product promises.
#[track_caller]
pub fn within<T>(limit: Duration, mut check: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match check() {
            Ok(found) => return found,
            Err(complaint) => assert!(began.elapsed() < limit, "after {limit:?}: {complaint}"),
        }
        std::thread::sleep(Duration::from_millis(40));
    }
}
