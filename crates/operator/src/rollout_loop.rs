//! Decides who holds which revision, for one rollout. It never talks to a member.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::{ResourceExt, api::ObjectMeta};
use tokio::time::Instant;
use tranche_api::{ClusterGroupRollout, Labels, Pin, RolloutStatus, RolloutTarget, TargetSpec, marks, names};
use tranche_delivery::Backoff;
use tranche_plan::rollout::{self, Facts, Plan, Problem, Settling};

use crate::{
    Revision, RevisionError, events,
    hub::{CALLS_AT_ONCE, Guard, Hub, HubError},
    inputs::{Inputs, Resolved},
    store::Key,
    wake::{self, Waker},
};

/// A status is large, so mere progress is written at most this often. A change of phase or reason is written at once.
const STATUS_INTERVAL: Duration = Duration::from_millis(500);

struct RolloutLoop {
    hub: Arc<Hub>,
    key: Key,
    waker: Waker,
    inputs: Inputs,
    newest: Option<Arc<Revision>>,
    settling: Option<Settling>,
    /// The last plan's status, which may not be written yet.
    status: RolloutStatus,
    status_due: Instant,
    /// The clusters whose pin we may or may not have written. Nothing is decided until the hub has said which.
    doubts: BTreeSet<String>,
    last_failure: Option<String>,
}

pub async fn run(hub: Arc<Hub>, key: Key) {
    let status = hub.rollouts.peek(&key).and_then(|rollout| rollout.status.clone()).unwrap_or_default();
    let mut this = RolloutLoop {
        hub,
        key,
        waker: Waker::default(),
        inputs: Inputs::default(),
        newest: None,
        settling: None,
        status,
        status_due: Instant::now(),
        doubts: BTreeSet::new(),
        last_failure: None,
    };
    let mut backoff = Backoff::from_millis(50);
    loop {
        match this.reconcile().await {
            Ok(wake_at) => {
                backoff.reset();
                wake::sleep(&this.waker, wake_at).await;
            }
            Err(error) => {
                error.log();
                let retry_at = Instant::now() + backoff.wait();
                this.report_failure(&error);
                tokio::time::sleep(Duration::from_millis(50)).await;
                wake::sleep(&this.waker, Some(retry_at)).await;
            }
        }
    }
}

impl RolloutLoop {
    /// One pass. Returns when the next is due, if nothing changes.
    async fn reconcile(&mut self) -> Result<Option<Instant>, HubError> {
        let Some(rollout) = self.hub.rollouts.get(&self.key, &self.waker) else { return Ok(None) };
        if !rollout.finalizers().iter().any(|name| name == marks::FINALIZER) {
            return match rollout.metadata.deletion_timestamp {
                Some(_) => Ok(None),
                None => self.set_finalizer(&rollout, true).await.map(|()| Some(Instant::now())),
            };
        }
        self.resolve_doubts().await?;
        let inputs = self.inputs.read(&self.hub, &self.key, &rollout.spec.policies, &self.waker).await?;
        let stored = self.hub.stored_revisions(&self.key, &self.waker);
        self.newest = self.load(stored.last().copied()).await?;

        let began = Instant::now();
        let plan = self.plan(&rollout, &inputs, &stored);
        let planning = began.elapsed();
        let wake_at = self.carry_out(&rollout, plan, inputs.ok()).await?;
        // A pass costs as much as the fleet is large. Resting in proportion gathers many changes into the next.
        if planning > Duration::from_millis(1) {
            tokio::time::sleep_until(began + planning * 4).await;
        }
        Ok(wake_at)
    }

    fn plan(&self, rollout: &ClusterGroupRollout, inputs: &Result<Resolved, Problem>, stored: &BTreeSet<u64>) -> Plan {
        let unverified = self.hub.unverified.lock().get_mut(&self.key).map(|unverified| {
            unverified.waker = Some(self.waker.clone());
            unverified.clusters.clone()
        });
        let render_inputs = inputs.as_ref().map(|it| (it, |labels: &Labels| it.content.holding(labels)));
        let render_newest = self.newest.as_ref().map(|it| (it, |labels: &Labels| it.content.holding(labels)));
        let mut targets =
            self.hub.targets.with_prefix(&self.key.sibling(names::target_prefix(&self.key.name)), &self.waker);
        targets.retain(|target| target.spec.rollout == self.key.name);
        rollout::next(&Facts {
            now: Timestamp::now(),
            rollout,
            status: &self.status,
            clusters: &self.hub.clusters.with_prefix(&self.key.sibling(""), &self.waker),
            targets: &targets,
            unverified: &unverified.unwrap_or_default(),
            inputs: match &render_inputs {
                Ok((Resolved { content, resources }, render)) => Ok(rollout::Inputs {
                    digest: content.digest(),
                    policies: content.policy_digests(),
                    resources,
                    render,
                }),
                Err(problem) => Err((*problem).clone()),
            },
            newest: render_newest.as_ref().map(|(newest, render)| rollout::Revision { head: &newest.head, render }),
            stored,
            settling: self.settling.as_ref(),
        })
    }

    async fn carry_out(
        &mut self,
        rollout: &ClusterGroupRollout,
        plan: Plan,
        inputs: Option<Resolved>,
    ) -> Result<Option<Instant>, HubError> {
        if let Some((head, inputs)) = plan.new_revision.zip(inputs) {
            let revision = Arc::new(Revision { head, content: inputs.content });
            self.hub.save_revision(&self.key, &revision).await?;
            self.newest = Some(revision);
            self.waker.notify_one();
        }
        self.settling = plan.settling;
        self.write_pins(plan.pins).await?;
        events::publish(&self.hub, rollout, plan.events);
        if let Some(status) = plan.status {
            self.hub.metrics.record(&self.key, &status);
            self.status = status;
        }
        let status_due = if plan.finalize { None } else { self.write_status(rollout).await? };

        self.drop_targets(plan.dropped_targets).await?;
        let dropped = |number| plan.finalize || plan.dropped_revisions.contains(&number);
        self.hub.drop_revisions(&self.key, &self.waker, dropped).await?;
        if plan.finalize {
            self.set_finalizer(rollout, false).await?;
        }
        Ok(wake::earliest([plan.wake_at.map(wake::instant), status_due]))
    }

    async fn load(&self, number: Option<u64>) -> Result<Option<Arc<Revision>>, HubError> {
        let Some(number) = number else { return Ok(None) };
        match self.hub.load_revision(&self.key, number).await {
            Ok(revision) => Ok(Some(revision)),
            Err(RevisionError::Lost(_)) => Ok(None),
            Err(RevisionError::Fetch(error)) => Err(error),
            Err(error @ RevisionError::UnknownFormat(_)) => Err(HubError::local("go on", &error)),
        }
    }

    fn target_key(&self, cluster: &str) -> Key {
        self.key.sibling(names::target(&self.key.name, cluster))
    }

    async fn write_pins(&mut self, pins: Vec<(String, Pin)>) -> Result<(), HubError> {
        let this = &*self;
        let writes =
            stream::iter(pins).map(|(cluster, pin)| async move { (this.write_pin(&cluster, pin).await, cluster) });
        let mut outcome = Ok(());
        for (result, cluster) in writes.buffer_unordered(CALLS_AT_ONCE).collect::<Vec<_>>().await {
            if result.is_err() {
                self.doubts.insert(cluster);
                outcome = result;
            }
        }
        outcome
    }

    async fn write_pin(&self, cluster: &str, pin: Pin) -> Result<(), HubError> {
        let key = self.target_key(cluster);
        if let Some(target) = self.hub.targets.peek(&key) {
            return self.hub.set(&self.hub.targets, &target, Guard::Uid, "/spec/pin", pin).await;
        }
        // No ownerReference: a foreground deletion would take the inventory before the finalizer could use it.
        let labels = [(marks::ROLLOUT.into(), self.key.name.clone()), (marks::CLUSTER.into(), cluster.to_owned())];
        let metadata = ObjectMeta {
            namespace: Some(key.namespace),
            name: Some(key.name),
            labels: Some(labels.into()),
            ..Default::default()
        };
        let spec =
            TargetSpec { rollout: self.key.name.clone(), cluster: cluster.to_owned(), pin, inventory: String::new() };
        self.hub.targets.answered(self.hub.create(&RolloutTarget { metadata, spec, status: None }).await?);
        Ok(())
    }

    async fn resolve_doubts(&mut self) -> Result<(), HubError> {
        while let Some(cluster) = self.doubts.first() {
            let key = self.target_key(cluster);
            match self.hub.fetch(&key).await? {
                Some(target) => self.hub.targets.answered(target),
                None => self.hub.targets.forget(&key),
            }
            self.doubts.pop_first();
        }
        Ok(())
    }

    async fn drop_targets(&self, clusters: Vec<String>) -> Result<(), HubError> {
        let deletes = stream::iter(clusters).map(|cluster| async move {
            let key = self.target_key(&cluster);
            self.hub.delete::<RolloutTarget>(&key).await.map(|()| self.hub.targets.forget(&key))
        });
        deletes.buffer_unordered(CALLS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    /// Writes the status if it differs, or returns when it will.
    async fn write_status(&mut self, rollout: &ClusterGroupRollout) -> Result<Option<Instant>, HubError> {
        let Some(stored) = self.hub.rollouts.peek(&self.key) else { return Ok(None) };
        if stored.status.as_ref() == Some(&self.status) || self.status.phase.is_none() {
            return Ok(None);
        }
        let headline = |status: &RolloutStatus| {
            (
                status.observed_generation,
                status.revision,
                status.phase,
                status.ready().map(|ready| ready.reason.clone()),
            )
        };
        if stored.status.as_ref().map(headline) == Some(headline(&self.status)) && Instant::now() < self.status_due {
            return Ok(Some(self.status_due));
        }
        self.hub.set(&self.hub.rollouts, rollout, Guard::Uid, "/status", &self.status).await?;
        self.status_due = Instant::now() + STATUS_INTERVAL;
        Ok(None)
    }

    async fn set_finalizer(&self, rollout: &ClusterGroupRollout, present: bool) -> Result<(), HubError> {
        let others = rollout.finalizers().iter().map(String::as_str).filter(|name| *name != marks::FINALIZER);
        let finalizers: Vec<_> = others.chain(present.then_some(marks::FINALIZER)).collect();
        self.hub.set(&self.hub.rollouts, rollout, Guard::Version, "/metadata/finalizers", finalizers).await
    }

    /// Tells the rollout's users of a refusal by the hub, such as a quota, once. They cannot read the operator's log.
    fn report_failure(&mut self, error: &HubError) {
        let message = tranche_api::one_line(&error.to_string(), 1024);
        if let Some(rollout) = self.hub.rollouts.peek(&self.key).filter(|_| error.code.is_some() && !error.is_race())
            && self.last_failure.replace(message.clone()).as_ref() != Some(&message)
        {
            events::publish(
                &self.hub,
                &rollout,
                vec![rollout::Event { warning: true, reason: "HubRefused".into(), message }],
            );
        }
    }
}

impl Drop for RolloutLoop {
    fn drop(&mut self) {
        self.hub.metrics.forget(&self.key);
        self.hub.unverified.lock().remove(&self.key);
    }
}
