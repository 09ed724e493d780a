//! Keeps the status of one policy, override or approval. The rollouts do the counting.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;
use tokio::time::Instant;
use tranche_api::{Condition, ConditionStatus, FleetOverride, FleetPolicy, Matched, OverrideStatus, PartKind};
use tranche_delivery::Backoff;
use tranche_plan::{input, rollout::approval_status};

use crate::{
    events,
    hub::{Guard, Hub, HubError},
    metrics::Loop,
    store::Key,
    unreadable::{Placeholder, is_readable},
    wake::{self, Waker},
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

pub async fn run<K: InputKind>(hub: Arc<Hub>, key: Key) {
    let (waker, mut reports) = (Waker::default(), hub.reports.progress.subscribe());
    let (mut due, mut backoff) = (Instant::now(), Backoff::from_millis(50));
    loop {
        reports.mark_unchanged();
        let pass = hub.metrics.controllers.pass(Loop::Input, reconcile::<K>(&hub, &key, &waker, &mut due));
        let wake_at = pass.await.inspect(|_| backoff.reset()).unwrap_or_else(|error| {
            error.log();
            Some(Instant::now() + backoff.wait())
        });
        tokio::select! {
            () = wake::sleep(&waker, wake_at) => {}
            _ = reports.changed() => {}
        }
    }
}

async fn reconcile<K: InputKind>(
    hub: &Arc<Hub>,
    key: &Key,
    waker: &Waker,
    due: &mut Instant,
) -> Result<Option<Instant>, HubError> {
    let Some(resource) = K::store(hub).get_readable(key, waker) else { return Ok(None) };
    let (part, version) = ((K::PART, key.name.clone()), (resource.uid(), resource.meta().generation));
    let mut rollouts = hub.rollouts.with_prefix(&key.sibling(""), waker);
    rollouts.retain(|it| it.metadata.deletion_timestamp.is_none());
    // One that cannot be read gives no report. That leaves its policies unanswered, and must not every override.
    rollouts.retain(|it| match K::PART {
        PartKind::FleetOverride => is_readable(&**it),
        PartKind::FleetPolicy => it.spec.policies.contains(&key.name),
    });
    let report = |rollout: &Arc<tranche_api::ClusterGroupRollout>| {
        let report = hub.reports.progress.borrow().get(&Key::new(&**rollout))?.clone();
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
    let left_out = content.map_or(&[][..], |content| content.left_out(&key.name));
    events::publish(hub, &*resource, input::events(&before.progress, &status.progress, left_out));
    Ok(None)
}

/// An approval's rollout keeps its status. This speaks for one whose rollout does not exist.
pub async fn approval(hub: Arc<Hub>, key: Key) {
    let (waker, mut backoff) = (Waker::default(), Backoff::from_millis(50));
    loop {
        let mut retry_at = None;
        if let Some(approval) = hub.approvals.get_readable(&key, &waker)
            && hub.rollouts.get(&key.sibling(&approval.spec.rollout), &waker).is_none()
        {
            let message = format!("There is no rollout {} in this namespace.", approval.spec.rollout);
            let status = approval_status(&approval, ("RolloutNotFound", &message), Timestamp::now());
            if approval.status.as_ref() != Some(&status)
                && let Err(error) = hub.set(&hub.approvals, &approval, Guard::Version, "/status", status).await
            {
                error.log();
                retry_at = Some(Instant::now() + backoff.wait());
            }
        }
        wake::sleep(&waker, retry_at).await;
    }
}
