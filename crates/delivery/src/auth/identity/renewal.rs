//! Keeps a value that expires, for everyone who shares it.
//!
//! It is renewed in the background from half its life on. So no request waits for a renewal, and a token service that is down for
//! less than half a life is never noticed.

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::services::Issued;
use crate::transport::backoff::Backoff;

/// A value is not used for this much of the end of its life, so that it does not expire on its way.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
/// A member's refusal renews a value only once it is this old. One member that trusts nobody must not flood the token service.
const MIN_AGE: Duration = Duration::from_secs(30);
/// A longer life is taken for a mistake.
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 3600);

type Fetch<T> = Box<dyn Fn() -> BoxFuture<'static, Result<Issued<T>, String>> + Send + Sync>;

pub struct Renewed<T> {
    fetch: Fetch<T>,
    state: Mutex<RenewalState<T>>,
}

struct RenewalState<T> {
    /// With when it was asked for, and until when it may be used.
    value: Option<(Arc<T>, Instant, Instant)>,
    failure: String,
    next_fetch: Instant,
    fetching: Option<Shared<BoxFuture<'static, ()>>>,
    backoff: Backoff,
}

impl<T> RenewalState<T> {
    fn usable(&self) -> Result<Arc<T>, String> {
        let usable = self.value.as_ref().filter(|(_, _, until)| Instant::now() < *until);
        usable.map(|(value, ..)| value.clone()).ok_or_else(|| self.failure.clone())
    }
}

impl<T: Send + Sync + 'static> Renewed<T> {
    pub fn new(fetch: impl Fn() -> BoxFuture<'static, Result<Issued<T>, String>> + Send + Sync + 'static) -> Arc<Self> {
        let (failure, backoff) = (String::new(), Backoff::from_millis(500));
        let state = RenewalState { value: None, failure, next_fetch: Instant::now(), fetching: None, backoff };
        Arc::new(Self { fetch: Box::new(fetch), state: Mutex::new(state) })
    }

    pub async fn current(self: &Arc<Self>) -> Result<Arc<T>, String> {
        let fetching = {
            let mut state = self.state.lock();
            if state.fetching.is_none() && Instant::now() >= state.next_fetch {
                // A task of its own, since whoever asked first may give up.
                state.fetching = Some(tokio::spawn(self.clone().renew()).map(drop).boxed().shared());
            }
            match (state.usable(), state.fetching.clone()) {
                // After a failure nobody waits, or a service that hangs would look like a member that does.
                (Err(failure), Some(fetching)) if failure.is_empty() => fetching,
                (known, _) => return known,
            }
        };
        fetching.await;
        self.state.lock().usable()
    }

    /// Takes note that a member has refused this value, and returns whether another is at hand.
    pub fn doubt(&self, refused: &Arc<T>) -> bool {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        match &state.value {
            Some((value, asked_at, _)) if Arc::ptr_eq(value, refused) => {
                // It is not dropped: the other members may go on using it.
                if now >= *asked_at + MIN_AGE && state.failure.is_empty() {
                    state.next_fetch = now;
                }
                false
            }
            Some(_) | None => true,
        }
    }

    async fn renew(self: Arc<Self>) {
        let asked_at = Instant::now();
        let issued = (self.fetch)().await.and_then(|issued| match asked_at.elapsed() < issued.lifetime / 2 {
            true => Ok(issued),
            false => Err("the token service gives credentials that have expired. Check the hub's clock".into()),
        });
        let mut state = self.state.lock();
        state.fetching = None;
        match issued {
            Ok(Issued { value, lifetime }) => {
                let lifetime = lifetime.min(MAX_LIFETIME);
                state.value = Some((Arc::new(value), asked_at, asked_at + lifetime - EXPIRY_MARGIN.min(lifetime / 4)));
                (state.failure, state.next_fetch) = (String::new(), asked_at + lifetime / 2);
                state.backoff.reset();
            }
            Err(failure) => (state.failure, state.next_fetch) = (failure, Instant::now() + state.backoff.wait()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    /// A stand-in for a token service, which takes a second to give the number of the call, good for an hour.
    fn service() -> (Arc<Renewed<u32>>, Arc<(AtomicU32, AtomicBool)>) {
        let service = Arc::<(AtomicU32, AtomicBool)>::default();
        let shared = service.clone();
        let renewed = Renewed::new(move || {
            let (value, is_down) = (shared.0.fetch_add(1, Relaxed) + 1, shared.1.load(Relaxed));
            let answer =
                if is_down { Err("down".into()) } else { Ok(Issued { value, lifetime: Duration::from_secs(3600) }) };
            sleep(Duration::from_secs(1)).map(|()| answer).boxed()
        });
        (renewed, service)
    }

    async fn after(seconds: u64, renewed: &Arc<Renewed<u32>>) -> Result<u32, String> {
        sleep(Duration::from_secs(seconds)).await;
        renewed.current().await.map(|value| *value)
    }

    #[tokio::test(start_paused = true)]
    async fn one_call_serves_everyone_and_a_renewal_keeps_nobody_waiting() {
        let (renewed, _) = service();
        assert!(join_all((0..100).map(|_| after(0, &renewed))).await.iter().all(|value| *value == Ok(1)));
        assert_eq!(
            [after(1700, &renewed).await, after(200, &renewed).await, after(2, &renewed).await],
            [1, 1, 2].map(Ok)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_shows_only_once_the_value_has_expired_and_is_asked_about_seldom() {
        let (renewed, service) = service();
        assert_eq!(after(0, &renewed).await, Ok(1));
        service.1.store(true, Relaxed);
        assert_eq!([after(3500, &renewed).await, after(100, &renewed).await], [Ok(1), Err("down".into())]);
        for _ in 0..600 {
            assert!(after(1, &renewed).await.is_err());
        }
        assert!(service.0.load(Relaxed) < 50);
        service.1.store(false, Relaxed);
        assert_eq!([after(31, &renewed).await.is_ok(), after(2, &renewed).await.is_ok()], [false, true]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_member_that_refuses_everything_causes_two_calls_a_minute() {
        let (renewed, service) = service();
        for _ in 0..600 {
            sleep(Duration::from_millis(100)).await;
            renewed.doubt(&renewed.current().await.unwrap());
        }
        assert!((2..=3).contains(&service.0.load(Relaxed)));
    }
}
