//! Runs helm for one rollout, in the background.
//!
//! A rollout has one slot of its own, and shares the others with every rollout. So a chart that loops holds up no other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::task::AbortOnDropHandle;
use tranche_render::{ChartJob, ChartRender, ChartRenders, RenderKey};
use tranche_source::{RenderError, RenderPrograms, render_chart};

use crate::runtime::wake::Waker;

/// A chart that has hit a limit is not tried again sooner, unless its inputs change. The wait doubles up to the second.
const RETRY_WAITS: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(600));
/// Each run may take a GiB, so more cores than this are not used.
const MAX_SHARED_SLOTS: usize = 7;

/// What the rollouts share.
pub struct HelmPool {
    programs: RenderPrograms,
    slots: Semaphore,
}

impl HelmPool {
    pub fn new(programs: RenderPrograms) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { programs, slots: Semaphore::new((cores - 1).min(MAX_SHARED_SLOTS)) }
    }
}

/// The jobs that have no render yet.
#[derive(Default)]
pub struct WantedJobs {
    /// Those that the rollout's inputs need. If one has no answer, the inputs are bad.
    pub of_inputs: HashMap<RenderKey, Arc<ChartJob>>,
    /// Those that only its stored revisions need, as for a rollback.
    pub of_revisions: HashMap<RenderKey, Arc<ChartJob>>,
}

impl WantedJobs {
    pub fn all(&self) -> impl Iterator<Item = (&RenderKey, &Arc<ChartJob>)> {
        self.of_revisions.iter().chain(&self.of_inputs)
    }
}

/// A job of the inputs that has no answer.
pub struct FailedJob {
    key: RenderKey,
    pub error: RenderError,
    /// `None` if another try would end the same.
    pub retry_at: Option<Instant>,
    wait: Duration,
}

type Outcome = (RenderKey, Result<Arc<ChartRender>, RenderError>);

pub struct HelmRuns {
    pool: Arc<HelmPool>,
    own_slot: Arc<Semaphore>,
    running: HashMap<RenderKey, AbortOnDropHandle<()>>,
    ended: Arc<Mutex<Ended>>,
    /// The renders that are made, and yet to be stored.
    pub made: HashMap<RenderKey, Arc<ChartRender>>,
    /// While there is one, no other job of the inputs is run: a thousand may each be about to fail in the same way.
    pub failed: Option<FailedJob>,
    /// How often the run had been retried at the last pass.
    pub retries: Option<u32>,
}

#[derive(Default)]
struct Ended {
    outcomes: Vec<Outcome>,
    /// The rollout is woken when so many have ended. A pass for each would cost more than the runs.
    awaited: usize,
}

impl HelmRuns {
    pub fn new(pool: Arc<HelmPool>) -> Self {
        let own_slot = Arc::new(Semaphore::new(1));
        Self {
            pool,
            own_slot,
            running: HashMap::new(),
            ended: Arc::default(),
            made: HashMap::new(),
            failed: None,
            retries: None,
        }
    }

    /// Takes in what has ended, ends what is no longer wanted, and starts the rest of `wanted`.
    pub fn run(&mut self, wanted: &WantedJobs, renders: &Arc<ChartRenders>, waker: &Waker) {
        let shared = self.ended.clone();
        let mut ended = shared.lock();
        for (key, outcome) in ended.outcomes.drain(..) {
            self.running.remove(&key);
            let retried = self.failed.take_if(|failed| failed.key == key);
            match outcome {
                Ok(render) => drop(self.made.insert(key, render)),
                Err(error) if !wanted.of_inputs.contains_key(&key) => self.give_up(wanted, &key, &error),
                Err(error) => {
                    let wait = retried.map_or(RETRY_WAITS.0, |failed| (failed.wait * 2).min(RETRY_WAITS.1));
                    let retry_at = matches!(error, RenderError::Aborted(_)).then(|| Instant::now() + wait);
                    self.failed.get_or_insert(FailedJob { key, error, retry_at, wait });
                }
            }
        }
        if let Some(FailedJob { key, error, .. }) =
            self.failed.take_if(|failed| !wanted.of_inputs.contains_key(&failed.key))
        {
            self.give_up(wanted, &key, &error);
        }
        self.made.retain(|key, _| wanted.of_inputs.contains_key(key) || wanted.of_revisions.contains_key(key));
        let is_due = |key: &RenderKey| match &self.failed {
            _ if self.made.contains_key(key) => false,
            _ if wanted.of_revisions.contains_key(key) => true,
            Some(failed) => failed.key == *key && failed.retry_at.is_some_and(|at| at <= Instant::now()),
            None => wanted.of_inputs.contains_key(key),
        };
        self.running.retain(|key, _| is_due(key));
        let new: Vec<_> = wanted.all().filter(|(key, _)| is_due(key) && !self.running.contains_key(*key)).collect();
        for (key, job) in new {
            let task = self.render(key.clone(), job.clone(), renders.clone(), waker.clone());
            self.running.insert(key.clone(), AbortOnDropHandle::new(tokio::spawn(task)));
        }
        ended.awaited = self.running.len();
    }

    /// Makes a stored revision's failure the answer to its jobs with that chart. It fails their clusters under that revision, and
    /// does not keep a fix from becoming the next.
    fn give_up(&mut self, wanted: &WantedJobs, key: &RenderKey, error: &RenderError) {
        let Some(chart) = wanted.of_revisions.get(key).map(|job| &job.artifact.files_digest) else { return };
        let is_alike = |other: &RenderKey, job: &ChartJob| {
            other == key || (matches!(error, RenderError::Aborted(_)) && job.artifact.files_digest == *chart)
        };
        let failure = Arc::new(ChartRender::failed(&error.to_string()));
        for (key, _) in wanted.of_revisions.iter().filter(|(key, job)| is_alike(key, job)) {
            self.made.entry(key.clone()).or_insert(failure.clone());
        }
    }

    fn render(
        &self,
        key: RenderKey,
        job: Arc<ChartJob>,
        renders: Arc<ChartRenders>,
        waker: Waker,
    ) -> impl Future<Output = ()> + use<> {
        let (pool, own_slot, ended) = (self.pool.clone(), self.own_slot.clone(), self.ended.clone());
        async move {
            let _slot = tokio::select! {
                slot = own_slot.acquire() => slot,
                slot = pool.slots.acquire() => slot,
            };
            let outcome = render_chart(&pool.programs, &job, &key.1, &renders).await;
            let (is_failure, mut ended) = (outcome.is_err(), ended.lock());
            ended.outcomes.push((key, outcome));
            if is_failure || ended.outcomes.len() >= ended.awaited {
                waker.notify_one();
            }
        }
    }

    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }
}
