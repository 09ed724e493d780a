//! Decides who holds which revision, for one rollout. It never talks to a member.

mod reading;
mod writing;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until, timeout};
use tranche_api::{ClusterGroupRollout, Mode, RevisionHead, RolloutStatus, ServiceAccountRef, State, names};
use tranche_delivery::Backoff;
use tranche_plan::rollout::{self, RolloutPlan, Settling};
use tranche_render::{Content, RenderCache};

use self::reading::Reading;
use crate::{
    Revision, events,
    gates::Gates,
    hub::{Guard, Hub, HubError, has_finalizer},
    metrics::Loop,
    precache::PreCaching,
    preflight::Preflight,
    reports::ProgressReport,
    store::Key,
    unreadable::is_readable,
    variables::SecretVariableStore,
    wake::{self, Waker},
};

/// A status is large, and a report costly, so mere progress goes into either at most this often.
const STATUS_INTERVAL: Duration = Duration::from_millis(500);

struct RolloutLoop {
    hub: Arc<Hub>,
    key: Key,
    waker: Waker,
    newest: Option<Arc<Revision>>,
    stable: Option<Arc<Revision>>,
    forced: Option<Arc<Revision>>,
    began: Timestamp,
    gates: Gates,
    render_cache: RenderCache,
    variables: SecretVariableStore,
    preflight: Preflight,
    pre_caching: PreCaching,
    settling: Settling,
    /// The last plan's status, which may not be written yet.
    status: RolloutStatus,
    status_due: Instant,
    report_due: Instant,
    /// The clusters whose pin we may or may not have written. Nothing is decided until the hub has said which.
    doubts: BTreeSet<String>,
    last_failure: Option<String>,
    /// How many clusters there were when the backups of those that have gone were last deleted.
    fleet_size: usize,
    /// The `serviceAccount` that the targets have been told of.
    account: Option<ServiceAccountRef>,
}

pub async fn run(hub: Arc<Hub>, key: Key) {
    let status = hub.rollouts.peek(&key).and_then(|rollout| rollout.status.clone()).unwrap_or_default();
    let mut this = RolloutLoop {
        hub,
        key,
        waker: Waker::default(),
        newest: None,
        stable: None,
        forced: None,
        began: Timestamp::now(),
        gates: Gates::default(),
        render_cache: RenderCache::default(),
        variables: SecretVariableStore::default(),
        preflight: Preflight::new(0),
        pre_caching: PreCaching::default(),
        settling: Settling::default(),
        status,
        status_due: Instant::now(),
        report_due: Instant::now(),
        doubts: BTreeSet::new(),
        last_failure: None,
        fleet_size: 0,
        account: None,
    };
    let (mut backoff, metrics) = (Backoff::from_millis(50), this.hub.metrics.clone());
    loop {
        match metrics.controllers.pass(Loop::Rollout, this.reconcile()).await {
            Ok(wake_at) => {
                backoff.reset();
                wake::sleep(&this.waker, wake_at).await;
            }
            Err(error) => {
                error.log();
                let retry_at = Instant::now() + backoff.wait();
                this.report_failure(&error);
                // A pass that fails halfway may wake itself.
                tokio::time::sleep(Duration::from_millis(50)).await;
                wake::sleep(&this.waker, Some(retry_at)).await;
            }
        }
    }
}

impl RolloutLoop {
    /// One pass. Returns when the next is due, if nothing changes.
    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let Some(rollout) = self.hub.rollouts.get_readable(&self.key, &self.waker) else { return Ok(None) };
        if !has_finalizer(&*rollout) {
            return match rollout.metadata.deletion_timestamp {
                Some(_) => Ok(None),
                None => self.hub.set_finalizer(&self.hub.rollouts, &rollout, true).await.map(|()| Some(Instant::now())),
            };
        }
        if self.account != rollout.spec.service_account {
            (self.account, self.preflight) = (rollout.spec.service_account.clone(), Preflight::new(0));
            // Whatever is under way has the old account's session.
            self.pre_caching.run((&self.hub, &self.key, &self.waker), (&rollout, None), &self.variables, Vec::new());
            self.hub.targets.touch(&self.key.sibling(names::target_prefix(&self.key.name)));
        }
        let reading = self.read(&rollout).await?;
        let began = Instant::now();
        let mut pulls = std::mem::take(&mut self.pre_caching.log);
        self.with_facts(&rollout, &reading, |facts| pulls.follow(facts));
        self.pre_caching.log = pulls;
        let plan = self.with_facts(&rollout, &reading, rollout::next);
        let planning = began.elapsed();
        let awaited = self.awaited(&rollout, &reading, &plan);
        let wake_at = self.carry_out(&rollout, plan, reading).await?;
        self.render_cache.sweep();
        self.rest(began, planning, awaited).await;
        Ok(wake_at)
    }

    /// The turns that a large rollout's next batch waits for.
    fn awaited(&self, rollout: &ClusterGroupRollout, reading: &Reading, plan: &RolloutPlan) -> Vec<Key> {
        let status = plan.status.as_ref().unwrap_or(&self.status);
        if rollout.spec.strategy.mode != Mode::Batch || status.clusters_omitted <= Some(0) {
            return Vec::new();
        }
        let under_way = reading.targets.iter().filter(|target| target.state() == State::InProgress);
        let pinned = plan.pins.iter().map(|(cluster, _)| self.target_key(cluster));
        under_way.map(|target| Key::new(&**target)).chain(pinned).collect()
    }

    /// A pass costs as much as the fleet is large. Resting in proportion gathers many changes into the next.
    async fn rest(&self, began: Instant, planning: Duration, awaited: Vec<Key>) {
        if planning <= Duration::from_millis(1) {
            return;
        }
        match awaited.is_empty() {
            true => sleep_until(began + planning + (planning * 3).min(STATUS_INTERVAL)).await,
            false => drop(timeout((planning * 20).min(STATUS_INTERVAL * 2), self.until_ended(awaited)).await),
        }
    }

    /// Returns when these turns have all ended, or the one that is waited for has failed. No batch can start sooner.
    async fn until_ended(&self, targets: Vec<Key>) {
        let waker = Waker::default();
        for key in targets {
            loop {
                match self.hub.targets.get(&key, &waker).map(|target| target.state()) {
                    Some(State::InProgress) => waker.notified().await,
                    Some(state) if state.is_failure() => return,
                    _ => break,
                }
            }
        }
    }

    /// The policies and overrides of a new revision.
    fn content_for(&self, head: &RevisionHead, reading: &Reading) -> Option<Arc<Content>> {
        match &head.hold {
            Some(hold) => self.revisions().find(|it| it.head.number == hold.content_of).map(|it| it.content.clone()),
            None => reading.inputs.resolved.as_ref().ok().map(|inputs| inputs.content.clone()),
        }
    }

    async fn carry_out(
        &mut self,
        rollout: &Arc<ClusterGroupRollout>,
        plan: RolloutPlan,
        reading: Reading,
    ) -> Result<Option<Instant>, HubError> {
        if let Some(head) = plan.new_revision
            && let Some(content) = self.content_for(&head, &reading)
        {
            let revision = Arc::new(Revision { head, content });
            self.hub.save_revision(&self.key, &revision).await?;
            self.newest = Some(revision);
            events::publish(&self.hub, &**rollout, plan.events);
            return Ok(Some(Instant::now()));
        }
        self.settling = plan.settling;
        if let Some(status) = plan.status.as_ref().filter(|_| plan.binding) {
            self.hub.set(&self.hub.rollouts, rollout, Guard::Uid, "/status", status).await?;
        }
        self.gates.ask((&self.hub, &self.key, &self.waker), plan.asks);
        if let Some(errands) = plan.errands {
            let context = (&self.hub, &self.key, &self.waker);
            self.pre_caching.run(context, (rollout, self.newest.as_ref()), &self.variables, errands);
        }
        self.write_approvals(&reading, plan.approvals).await?;
        self.write_labels(plan.labels).await?;
        let pins = reading.targets.iter().map(|target| &target.spec.pin).chain(plan.pins.iter().map(|(_, pin)| pin));
        let pinned = pins.flat_map(|pin| pin.kept_variables().cloned()).filter(|_| !plan.finalize).collect();
        // A target that cannot be read may be pinned to any of the revisions and secret variables.
        let knows_every_pin = plan.finalize || reading.targets.iter().all(|target| is_readable(&**target));
        self.variables.keep((&self.hub, &self.key, &self.waker), pinned, knows_every_pin).await?;
        self.write_pins(plan.pins).await?;
        events::publish(&self.hub, &**rollout, plan.events);
        let trials_due = (self.newest.as_ref()).and_then(|newest| {
            self.preflight.start((&self.hub, &self.key, &self.waker), newest, &self.variables, plan.trials)
        });

        self.protect_targets(&reading, &plan.dropped_targets).await?;

        let (mut due, fleet_size) = (None, reading.clusters.len());
        if let Some(status) = plan.status {
            self.hub.metrics.record(&self.key, &self.status, &status);
            let is_news = headline(&status) != headline(&self.status);
            self.status = status;
            due = wake::earliest([self.write_status(rollout).await?, self.report(rollout, reading, is_news)]);
        }
        if plan.finalize || !plan.dropped_targets.is_empty() || self.fleet_size != fleet_size {
            // A deselected cluster keeps its backups: the last holds what was removed from it.
            let is_gone = |cluster: &str| self.hub.clusters.peek(&self.key.sibling(cluster)).is_none();
            self.hub.drop_backups((&self.key, None), |backup| plan.finalize || is_gone(&backup.cluster)).await?;
            self.fleet_size = fleet_size;
        }
        self.drop_targets(plan.dropped_targets).await?;
        let dropped = |number| plan.finalize || (knows_every_pin && plan.dropped_revisions.contains(&number));
        self.hub.drop_revisions(&self.key, &self.waker, dropped).await?;
        if plan.finalize {
            self.hub.set_finalizer(&self.hub.rollouts, rollout, false).await?;
        }
        Ok(wake::earliest([plan.wake_at.map(wake::instant), due, trials_due]))
    }

    /// Tells the policies and overrides how far they have got, or returns when it will.
    fn report(&mut self, rollout: &ClusterGroupRollout, reading: Reading, is_news: bool) -> Option<Instant> {
        let began = Instant::now();
        if is_news || began >= self.report_due {
            self.hub.metrics.failures(&self.key, self.with_facts(rollout, &reading, rollout::failure_report));
        }
        // Counts from before each cluster has been looked at would be written, and then taken back.
        if reading.targets.iter().any(|target| reading.unverified.contains(&target.spec.cluster)) {
            return None;
        }
        let same_inputs =
            self.hub.reports.progress.borrow().get(&self.key).is_some_and(|last| last.seen == reading.inputs.seen);
        if same_inputs && !is_news && Instant::now() < self.report_due {
            return Some(self.report_due);
        }
        let progress =
            self.with_facts(rollout, &reading, |facts| rollout::progress(facts, &self.hub.reports.held(&self.key)));
        let (seen, content) = (reading.inputs.seen, reading.inputs.resolved.ok().map(|inputs| inputs.content));
        self.hub
            .reports
            .publish(&self.key, ProgressReport { generation: rollout.metadata.generation, seen, progress, content });
        self.report_due = Instant::now() + STATUS_INTERVAL.max(began.elapsed() * 30).min(STATUS_INTERVAL * 10);
        None
    }

    /// Tells the rollout's users of a refusal by the hub, such as a quota, once. They cannot read the operator's log.
    fn report_failure(&mut self, error: &HubError) {
        let message = tranche_api::one_line(&error.to_string(), 1024);
        if let Some(rollout) = self.hub.rollouts.peek(&self.key).filter(|_| error.code.is_some() && !error.is_race())
            && self.last_failure.replace(message.clone()).as_ref() != Some(&message)
        {
            events::publish(
                &self.hub,
                &*rollout,
                vec![rollout::Event { warning: true, reason: "HubRefused".into(), message }],
            );
        }
    }
}

/// The part of a status whose change is told at once.
fn headline(status: &RolloutStatus) -> impl PartialEq + use<> {
    let reason = status.ready().map(|ready| ready.reason.clone());
    let conditions: Vec<_> = status.conditions.iter().map(|condition| (condition.type_, condition.status)).collect();
    (status.observed_generation, status.revision, status.phase, reason, conditions, status.inputs.clone())
}

impl Drop for RolloutLoop {
    fn drop(&mut self) {
        self.hub.metrics.forget(&self.key);
        self.hub.reports.forget(&self.key);
        self.hub.input_cache.forget(&self.key);
    }
}
