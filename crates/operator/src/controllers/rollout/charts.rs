//! Gets a rollout the chart renders that its planner asks for, and deletes those that nothing needs.
//!
//! The planner is first asked only to see which renders it misses. While any is missing, it is told that the inputs are not ready:
//! no batch starts, and a rollback goes on.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;
use tranche_api::{ClusterGroupRollout, Phase, count, some_names};
use tranche_plan::rollout::{self, SourceFault, SpecError, selects};
use tranche_render::{ChartJob, ChartRenders, ChartUse, NewRenders, RenderKey};
use tranche_source::{RenderError, minor_version, too_many_renders};

use super::{
    reading::Reading,
    state::{Pruned, RolloutController},
};
use crate::{
    hub::{error::HubError, unreadable::is_readable},
    rendering::helm_runs::{FailedJob, WantedJobs},
};

/// How often the status counts the renders that are left.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);
/// How soon to look again for a new cluster's version. Its status does not wake a rollout.
const VERSION_INTERVAL: Duration = Duration::from_millis(100);
/// Renders are stored in packs of at least this many, or all that were missing. A restart then loses no more.
const PACK_RENDERS: usize = 100;

/// What is missing, by the render that it needs.
#[derive(Default)]
struct Missing {
    jobs: HashMap<RenderKey, Arc<ChartJob>>,
    clusters: BTreeSet<(RenderKey, String)>,
    /// The clusters that have yet to be tried for the first time.
    unversioned: Vec<String>,
}

impl RolloutController {
    /// Makes the inputs an error until every render is there. Returns when to look again, if nothing wakes the rollout.
    pub(super) async fn prepare_charts(
        &mut self,
        rollout: &ClusterGroupRollout,
        reading: &mut Reading,
    ) -> Result<Option<Instant>, HubError> {
        reading.has_charts = reading.inputs.resolved.iter().any(|inputs| inputs.content.has_charts())
            || self.revisions().any(|revision| revision.content.has_charts());
        if !reading.has_charts {
            self.helm.run(&WantedJobs::default(), &Arc::default(), &self.waker);
            return Ok(None);
        }
        let renders = self.deps.revisions.renders.load(&self.key).await?;
        self.forget_failures_on_retry(&renders);
        loop {
            let of_inputs = self.missing(self.missed_by_inputs(rollout, reading), &renders).await?;
            self.with_facts(rollout, reading, rollout::next);
            let mut missing = self.missing(self.variables.renderer.take_missing(), &renders).await?;
            let mut wanted = WantedJobs { of_inputs: of_inputs.jobs, of_revisions: std::mem::take(&mut missing.jobs) };
            wanted.of_revisions.retain(|key, _| !wanted.of_inputs.contains_key(key));
            missing.clusters.extend(of_inputs.clusters);
            missing.unversioned.extend(of_inputs.unversioned);
            let too_many = too_many_renders(wanted.of_inputs.values());
            if too_many.is_some() {
                wanted.of_inputs.clear();
            }
            self.helm.run(&wanted, &renders, &self.waker);
            if self.store(&renders, &missing).await? {
                continue;
            }
            let (error, again) = match too_many {
                Some(refusal) => (SpecError::invalid(&refusal), None),
                None if wanted.all().next().is_none() && missing.unversioned.is_empty() => return Ok(None),
                None => self.hindrance(&wanted, &missing.unversioned),
            };
            // A fault of the inputs themselves says more.
            if reading.inputs.resolved.is_ok() {
                reading.inputs.resolved = Err(error);
            }
            reading.lacks_renders = true;
            return Ok(again);
        }
    }

    /// A retry gives helm another go at each job that it has refused.
    fn forget_failures_on_retry(&mut self, renders: &ChartRenders) {
        let retries = self.status.run.as_ref().map_or(0, |run| run.retries);
        if self.helm.retries.replace(retries).is_some_and(|before| retries > before) {
            renders.forget_failures();
            self.helm.failed = None;
            self.variables.renderer.cache = Default::default();
        }
    }

    /// The inputs are rendered for every cluster before they become a revision.
    fn missed_by_inputs(&self, rollout: &ClusterGroupRollout, reading: &Reading) -> Vec<ChartUse> {
        let (renderer, Ok(inputs)) = (&self.variables.renderer, &reading.inputs.resolved) else { return Vec::new() };
        let (summary, selected) =
            (renderer.summaries(&inputs.rendered_as), reading.clusters.iter().filter(|it| selects(&rollout.spec, it)));
        tokio::task::block_in_place(|| selected.for_each(|cluster| drop(summary(renderer.current(cluster).site))));
        renderer.take_missing()
    }

    async fn missing(&self, uses: Vec<ChartUse>, renders: &ChartRenders) -> Result<Missing, HubError> {
        let mut missing = Missing::default();
        for ChartUse { key, cluster, missing: job, .. } in uses {
            let Some(job) = job else { continue };
            let status = self.hub.clusters.peek(&self.key.sibling(&cluster)).map(|found| found.status.clone());
            let version = match (&job.kube_version, status) {
                (Some(fixed), _) => fixed.clone(),
                (None, Some(status)) if status.as_ref().is_none_or(|status| status.conditions.is_empty()) => {
                    missing.unversioned.push(cluster);
                    continue;
                }
                (None, status) => {
                    match status.flatten().and_then(|status| minor_version(&status.kubernetes_version?)) {
                        Some(own) => own,
                        None => minor_version(self.hub.version().await?).unwrap_or_default(),
                    }
                }
            };
            missing.clusters.extend(job.kube_version.is_none().then(|| ((key.clone(), version.clone()), cluster)));
            missing.jobs.extend(Some(((key, version), job)).filter(|(key, _)| !renders.has(key)));
        }
        Ok(missing)
    }

    /// Stores what has been made, and which clusters are to have what. Returns whether it has stored anything.
    async fn store(&mut self, renders: &ChartRenders, missing: &Missing) -> Result<bool, HubError> {
        let made = &self.helm.made;
        if self.helm.is_running() && made.len() < PACK_RENDERS {
            return Ok(false);
        }
        let mut new = NewRenders::default();
        new.renders = made.clone().into_iter().collect();
        new.clusters =
            missing.clusters.iter().filter(|(key, _)| made.contains_key(key) || renders.has(key)).cloned().collect();
        if new.renders.is_empty() && new.clusters.is_empty() {
            return Ok(false);
        }
        self.deps.revisions.renders.add(&self.key, renders, &new).await?;
        self.helm.made.clear();
        Ok(true)
    }

    /// Why these are missing, and when to look again.
    fn hindrance(&self, wanted: &WantedJobs, unversioned: &[String]) -> (SpecError, Option<Instant>) {
        let pending = |message: String, wait| {
            (SpecError::of_source(SourceFault::Rendering, &message), Some(Instant::now() + wait))
        };
        if let Some(FailedJob { error, retry_at, .. }) = &self.helm.failed {
            let error = match error {
                RenderError::Unstable(message) => SpecError::invalid(message),
                RenderError::Aborted(message) => SpecError::of_source(SourceFault::RenderFailed, message),
            };
            return (error, retry_at.filter(|_| !self.helm.is_running()));
        }
        if !unversioned.is_empty() {
            let names = some_names(unversioned.iter().collect::<BTreeSet<_>>());
            return pending(
                format!("Waiting to learn the Kubernetes version of {names}, to render the chart for it."),
                VERSION_INTERVAL,
            );
        }
        let policies = some_names(wanted.all().map(|(_, job)| &job.policy).collect::<BTreeSet<_>>());
        let left = count(wanted.all().count() - self.helm.made.len(), "render");
        pending(format!("Rendering the chart of FleetPolicy {policies}, with {left} to go."), PROGRESS_INTERVAL)
    }

    /// Deletes the renders that neither this pass nor any pin has needed, once a run is over and they are a fair share.
    pub(super) async fn prune_renders(&mut self, reading: &Reading) -> Result<(), HubError> {
        let store = &self.deps.revisions.renders;
        let is_over = matches!(self.status.phase, Some(Phase::Succeeded | Phase::RolledBack | Phase::Halted));
        let (run, secrets) = ((self.status.revision, self.status.phase, reading.targets.len()), store.names(&self.key));
        let has_lost_one = self.pruned.secrets.iter().any(|name| !secrets.contains(name));
        let is_pruned = secrets.is_empty() || (self.pruned.run, &self.pruned.secrets) == (run, &secrets);
        if !is_over || reading.inputs.resolved.is_err() || (is_pruned && !has_lost_one) {
            return Ok(());
        }
        let renders = store.load(&self.key).await?;
        let Some(uses) = self.chart_uses(reading).await? else { return Ok(()) };
        let unused = renders.count() - renders.used(&uses).renders.len();
        if has_lost_one || (unused > 0 && unused * 4 >= renders.count()) {
            store.keep_only(&self.key, &renders, &uses).await?;
        }
        self.pruned = Pruned { run, secrets: store.names(&self.key) };
        Ok(())
    }

    /// What this pass has asked for, and what the pins name. `None` if a pin cannot be read.
    async fn chart_uses(&self, reading: &Reading) -> Result<Option<Vec<ChartUse>>, HubError> {
        if !reading.targets.iter().all(|target| is_readable(&**target)) {
            return Ok(None);
        }
        let pins = reading.targets.iter().flat_map(|target| {
            let pin = &target.spec.pin;
            let all = pin.earlier.iter().chain(&pin.stable).cloned().chain([pin.snapshot()]);
            all.map(|snapshot| (&*target.spec.cluster, snapshot))
        });
        let (pins, renderer): (Vec<_>, _) = (pins.collect(), &self.variables.renderer);
        for number in pins.iter().map(|(_, snapshot)| snapshot.revision).collect::<BTreeSet<_>>() {
            let Some(revision) = self.load(Some(number)).await?.filter(|it| it.content.has_charts()) else { continue };
            let own = pins.iter().filter(|(_, snapshot)| snapshot.revision == number);
            let summary = renderer.summaries(&revision.content);
            tokio::task::block_in_place(|| {
                own.for_each(|(cluster, snapshot)| drop(summary(snapshot.cluster_values(cluster))))
            });
        }
        Ok(Some(renderer.cache.chart_uses()))
    }
}
