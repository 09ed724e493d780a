//! Keeps the status of one FleetPolicy or FleetOverride. It adds up what the rollouts that use it have reported.

use std::{collections::HashMap, marker::PhantomData, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;
use tokio::{sync::watch, time::Instant};
use tranche_api::{Condition, ConditionStatus, FleetOverride, FleetPolicy, Matched, OverrideStatus, PartKind};
use tranche_plan::input;

use super::reports::{ProgressReport, Reports};
use crate::{
    hub::{
        client::{Guard, Hub},
        error::HubError,
        placeholder::Placeholder,
        unreadable::is_readable,
    },
    metrics::{Loop, Metrics},
    notify::events::EventRecorder,
    runtime::{
        key::Key,
        reconcile::{self, Reconciler},
        wake::Waker,
    },
};

/// Mere progress is written at most this often. A change of reason is written at once.
const INTERVAL: Duration = Duration::from_secs(1);

/// A kind that revisions are made from.
pub trait InputKind: Placeholder {
    const PART: PartKind;
    fn status(&self) -> OverrideStatus;
    /// What this kind's status says of how much it matches.
    fn matched(matched: Matched) -> Option<Matched>;
    /// What is wrong with it, whether or not a rollout uses it.
    fn fault(&self) -> Option<String> {
        None
    }
}

impl InputKind for FleetPolicy {
    const PART: PartKind = PartKind::FleetPolicy;

    fn status(&self) -> OverrideStatus {
        OverrideStatus { progress: self.status.clone().unwrap_or_default(), matched: None }
    }

    fn matched(_: Matched) -> Option<Matched> {
        None
    }

    fn fault(&self) -> Option<String> {
        tranche_health::Checks::compile(&self.spec.health_checks).err()
    }
}

impl InputKind for FleetOverride {
    const PART: PartKind = PartKind::FleetOverride;

    fn status(&self) -> OverrideStatus {
        self.status.clone().unwrap_or_default()
    }

    fn matched(matched: Matched) -> Option<Matched> {
        Some(matched)
    }
}

pub struct InputDeps {
    pub hub: Arc<Hub>,
    pub reports: Arc<Reports>,
    pub events: EventRecorder,
    pub metrics: Arc<Metrics>,
}

struct InputController<K> {
    deps: Arc<InputDeps>,
    key: Key,
    waker: Waker,
    reports: watch::Receiver<HashMap<Key, Arc<ProgressReport>>>,
    /// When mere progress may next be written.
    due: Instant,
    kind: PhantomData<K>,
}

pub async fn run<K: InputKind>(deps: Arc<InputDeps>, key: Key) {
    let (waker, reports) = (Waker::default(), deps.reports.progress.subscribe());
    reconcile::run(&mut InputController::<K> { deps, key, waker, reports, due: Instant::now(), kind: PhantomData })
        .await;
}

impl<K: InputKind> Reconciler for InputController<K> {
    type Error = HubError;

    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        self.reports.mark_unchanged();
        let pass = update_status::<K>(&self.deps, &self.key, &self.waker, &mut self.due);
        self.deps.metrics.controllers.pass(Loop::Input, pass).await
    }

    async fn changed(&mut self) {
        tokio::select! {
            () = self.waker.notified() => {}
            _ = self.reports.changed() => {}
        }
    }
}

async fn update_status<K: InputKind>(
    deps: &InputDeps,
    key: &Key,
    waker: &Waker,
    due: &mut Instant,
) -> Result<Option<Instant>, HubError> {
    let hub = &*deps.hub;
    let Some(resource) = K::store(hub).get_readable(key, waker) else { return Ok(None) };
    let (part, version) = ((K::PART, key.name.clone()), (resource.uid(), resource.meta().generation));
    let mut rollouts = hub.rollouts.with_prefix(&key.sibling(""), waker);
    rollouts.retain(|it| it.metadata.deletion_timestamp.is_none());
    // One that cannot be read gives no report. That leaves its policies unanswered, and must not every override.
    rollouts.retain(|it| match K::PART {
        PartKind::FleetOverride => is_readable(&**it),
        PartKind::FleetPolicy => it.policy_names().any(|name| *name == key.name),
    });
    let report = |rollout: &Arc<tranche_api::ClusterGroupRollout>| {
        let report = deps.reports.progress.borrow().get(&Key::new(&**rollout))?.clone();
        (report.generation == rollout.metadata.generation && report.seen.get(&part) == Some(&version)).then_some(report)
    };
    // Until every rollout has seen this generation, `observedGeneration` says that there is no answer yet.
    let Some(reports) = rollouts.iter().map(report).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let own: Vec<_> =
        reports.iter().flat_map(|it| &it.progress).filter(|it| it.kind == K::PART && it.name == key.name).collect();

    let before = resource.status();
    let (mut progress, matched) =
        input::status(K::PART, version.1.unwrap_or_default(), &own, &before.progress.conditions, Timestamp::now());
    if let Some(fault) = own.is_empty().then(|| resource.fault()).flatten() {
        let (why, before) = (("InvalidSpec", &*fault), &before.progress.conditions);
        progress.conditions =
            Condition::all(ConditionStatus::False, true, why, progress.observed_generation, before, Timestamp::now());
    }
    let sources =
        reports.iter().flat_map(|report| &report.sources).filter(|(by, _)| *by == part).map(|(_, source)| source);
    let progress =
        input::with_sources(progress, &Vec::from_iter(sources), &before.progress.conditions, Timestamp::now());
    let status = OverrideStatus { progress, matched: K::matched(matched) };
    let headline = |it: &OverrideStatus| {
        (it.progress.observed_generation, it.progress.conditions.first().map(|it| it.reason.clone()))
    };
    if status == before {
        return Ok(None);
    }
    if headline(&status) == headline(&before) && Instant::now() < *due {
        return Ok(Some(*due));
    }
    hub.set(K::store(hub), &resource, Guard::Uid, "/status", &status).await?;
    *due = Instant::now() + INTERVAL;
    let content =
        reports.iter().find_map(|report| report.content.as_ref()).filter(|_| K::PART == PartKind::FleetPolicy);
    let (before, after) = (&before.progress, &status.progress);
    let mut events = input::events(before, after, content.map_or(&[][..], |content| content.left_out(&key.name)));
    events.extend(input::source_events(before, after));
    if let Some(content) = content {
        events.extend(input::chart_events(
            before,
            after,
            content.uses_lookup(&key.name),
            &content.left_out_of_chart(&key.name),
        ));
    }
    deps.events.publish(&*resource, events);
    Ok(None)
}
