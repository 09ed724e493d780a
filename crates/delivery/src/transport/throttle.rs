//! Remembers how long a server's 429s have asked us to wait.
//!
//! A wait holds for one path. An API server also answers 429 for a single kind whose cache cannot be filled, for as long as
//! that lasts, and the other kinds must not wait with it.

use std::time::Duration;

use http::{HeaderMap, header::RETRY_AFTER};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use parking_lot::Mutex;
use tokio::time::Instant;

/// A server that asks for no wait at all must not make us spin.
const MIN_WAIT: Duration = Duration::from_millis(250);
/// One mistaken header must not cut a member off for a day.
const MAX_WAIT: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Throttle(Mutex<Vec<(String, Instant)>>);

impl Throttle {
    /// When this path may be asked for again, if not now.
    pub fn held_until(&self, path: &str) -> Option<Instant> {
        let (mut holds, now) = (self.0.lock(), Instant::now());
        holds.retain(|(_, until)| *until > now);
        holds.iter().filter(|(held, _)| held == path).map(|(_, until)| *until).max()
    }

    /// Takes in the headers of a 429, and returns whether they say how long to wait.
    pub fn hold(&self, path: &str, headers: &HeaderMap) -> bool {
        let asked = headers.get(RETRY_AFTER).and_then(|value| wait(value.to_str().ok()?, Timestamp::now()));
        let Some(asked) = asked else { return false };
        // Or all that were turned away together would come back together.
        let jitter = 1.0 + fastrand::f64() / 4.0;
        self.0.lock().push((path.to_owned(), Instant::now() + asked.mul_f64(jitter)));
        true
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn wait(retry_after: &str, now: Timestamp) -> Option<Duration> {
    let asked = match retry_after.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let date = DateTimeParser::new().parse_timestamp(retry_after).ok()?;
            date.duration_since(now).try_into().unwrap_or_default()
        }
    };
    Some(asked.clamp(MIN_WAIT, MAX_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_seconds_or_a_date_and_has_bounds() {
        let asked = |text| wait(text, Timestamp::from_second(60).unwrap());
        assert_eq!(asked("7"), Some(Duration::from_secs(7)));
        assert_eq!(asked("Thu, 01 Jan 1970 00:01:30 GMT"), Some(Duration::from_secs(30)));
        assert_eq!(["0", "Thu, 01 Jan 1970 00:00:00 GMT"].map(asked), [Some(MIN_WAIT); 2]);
        assert_eq!(asked("18446744073709551615"), Some(MAX_WAIT));
        assert_eq!(["", "-1", "soon"].map(asked), [None; 3]);
    }

    #[test]
    fn a_wait_holds_only_its_own_path() {
        let throttle = Throttle::default();
        assert!(!throttle.hold("/a", &HeaderMap::new()) && throttle.held_until("/a").is_none());
        let began = Instant::now();
        assert!(throttle.hold("/a", &HeaderMap::from_iter([(RETRY_AFTER, 100.into())])));
        assert!(throttle.held_until("/a").unwrap() >= began + Duration::from_secs(100));
        assert_eq!(throttle.held_until("/b"), None);
    }
}
