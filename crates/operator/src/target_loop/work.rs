//! One pass over a target: ask the planner, take its step, and ask again until it says to rest.

use std::{collections::HashMap, future::pending, sync::Arc};

use jiff::Timestamp;
use tokio::{sync::watch, time::Instant};
use tranche_api::{FleetCluster, Inventory, ObjectId, Reason, RolloutTarget, State, Trouble, names};
use tranche_delivery::{Backoff, CallError, Writer};
use tranche_plan::target::{self, Facts, Others, Sight, Step, Write};
use tranche_render::{RenderedPolicy, Target};

use super::{
    pacing::Pacing,
    pinned::Pinned,
    report::Reporter,
    verdicts::Grace,
    view::{Observed, View},
};
use crate::{
    blame::{self, Origin},
    cluster_loop::FIRST_DEADLINE,
    hub::{Guard, Hub, HubError},
    links::{Link, Reach},
    store::Key,
    wake::{self, Waker},
};

pub struct Worker<'a> {
    hub: &'a Hub,
    key: &'a Key,
    waker: &'a Waker,
    reporter: &'a Reporter<'a>,
    pinned: Option<Arc<Pinned>>,
    view: Option<View>,
    turn: Turn,
}

/// What is remembered within one turn.
struct Turn {
    number: u64,
    refusal: Option<(ObjectId, Trouble)>,
    pacing: Pacing,
    retries: Backoff,
    grace: Grace,
}

impl Turn {
    fn new(number: u64) -> Self {
        Self { number, refusal: None, pacing: Pacing::new(), retries: Backoff::from_millis(50), grace: Grace::new() }
    }
}

/// The hub's side of the facts. A write to the member is made only while it still holds.
struct Orders {
    target: Arc<RolloutTarget>,
    rollout: Key,
    cluster: Arc<FleetCluster>,
}

impl<'a> Worker<'a> {
    pub fn new(hub: &'a Hub, key: &'a Key, waker: &'a Waker, reporter: &'a Reporter<'a>) -> Self {
        Self { hub, key, waker, reporter, pinned: None, view: None, turn: Turn::new(0) }
    }

    pub fn member_changes(&mut self) -> Option<&mut watch::Receiver<()>> {
        self.view.as_mut().map(|view| &mut view.changes)
    }

    /// Lets go of the member's session and its watches.
    pub fn look_away(&mut self) {
        self.view = None;
    }

    /// Returns when the next pass is due, if nothing changes.
    pub async fn pass(&mut self, link: &Link, reach: Reach) -> Result<Option<Instant>, HubError> {
        let down = self.reach(reach).await;
        // What the member has said by name. It is good for this pass only, since no watch keeps it fresh.
        let mut looked = HashMap::new();
        let mut watching_pods = false;
        loop {
            let Some(orders) = self.orders() else {
                self.look_away();
                return Ok(None);
            };
            let (target, pin) = (&*orders.target, &orders.target.spec.pin);
            if self.turn.number != pin.turn {
                self.turn = Turn::new(pin.turn);
                down.as_ref().inspect(|_| link.retry.notify_one());
                // A session can outlast its member by half a minute. If this one has, the pass is cancelled.
                if let Some(view) = self.view.as_ref().filter(|_| pin.skippable && target.answer().is_none())
                    && !view.session.answers(FIRST_DEADLINE).await
                {
                    return pending().await;
                }
            }
            let pinned = self.pinned(&orders).await?;
            let (inventory, policies) = readable(target, &pinned);
            let objects = policies.as_ref().copied().unwrap_or_default();
            let mut observed = match &mut self.view {
                Some(view) => view.observe(objects, &inventory).await,
                None => Observed::of(objects, |_| None),
            };
            overlay(&mut observed.sights, &looked);

            let others = self.others(&orders, &observed, &inventory).await?;
            let status = self.reporter.status.lock().clone();
            let has_passed = (status.turn, status.state) == (Some(pin.turn), Some(State::Compliant));
            let grace_ends = if has_passed { None } else { self.turn.grace.hold(&mut observed, pin.revision) };
            let plan = target::next(&Facts {
                now: Timestamp::now(),
                owner: &orders.rollout.to_string(),
                pin,
                status: &status,
                suspended: orders.cluster.spec.suspend,
                wanted: policies.as_ref().map(|_| &*observed.wanted),
                inventory: &inventory,
                member: down.as_ref().map_or(Ok(&observed.sights), Err),
                refusal: self.turn.refusal.as_ref(),
                others: &others,
                pod_causes: &self.view.as_ref().map(View::pod_causes).unwrap_or_default(),
            });
            *self.reporter.status.lock() = plan.status;

            let retry_at = match (plan.step, &self.view) {
                (Step::Look(ids), Some(view)) => {
                    looked.extend(view.look(&observed, ids).await);
                    continue;
                }
                (Step::Record(inventory), _) => {
                    let stored = inventory.encode().map_err(|error| HubError::local("encode the inventory", &error))?;
                    self.hub.set(&self.hub.targets, target, Guard::Uid, "/spec/inventory", stored).await?;
                    continue;
                }
                (Step::Write(_), _) if plan.report_first && !target.answer().is_some_and(|status| status.reached) => {
                    self.reporter.write(target).await?;
                    continue;
                }
                (Step::Write(writes), _) => match writes.first().map(|first| self.turn.pacing.admit(first.id())) {
                    Some(Err(later)) => Some(later),
                    _ => {
                        self.write(&orders, &pinned, &observed, writes, &mut looked).await;
                        self.turn.retries.reset();
                        continue;
                    }
                },
                (Step::Retry, _) => Some(Instant::now() + self.turn.retries.wait()),
                (Step::Rest | Step::Look(_), _) => None,
            };

            // Pods are watched only for a status that is written: most turns are over before that.
            let due = self.reporter.due(target);
            let is_due = due.is_some_and(|due| due <= Instant::now());
            if let Some(view) = &mut self.view
                && view.keep_pods(&plan.pods)
                && (is_due || due.is_none())
                && !std::mem::replace(&mut watching_pods, true)
            {
                view.watch_pods(plan.pods).await;
                continue;
            }
            if plan.held.is_some() {
                self.hub.reports.hold(&orders.rollout, &target.spec.cluster, plan.held);
            }
            if is_due {
                self.reporter.write(target).await?;
            }
            if is_due || due.is_none() {
                if self.hub.reports.is_unverified(&orders.rollout, &target.spec.cluster) {
                    tracing::debug!("checked since the start");
                }
                self.hub.reports.verified(&orders.rollout, &target.spec.cluster);
            }
            return Ok(wake::earliest([
                retry_at,
                grace_ends,
                plan.wake_at.map(wake::instant),
                due.filter(|_| !is_due),
            ]));
        }
    }

    /// Takes up the member's session, or returns why there is none. While that is not known, it waits to be cancelled.
    async fn reach(&mut self, reach: Reach) -> Option<Trouble> {
        let view = self.view.take();
        match reach {
            Reach::Up(session) => {
                self.view =
                    view.filter(|view| Arc::ptr_eq(&view.session, &session)).or_else(|| Some(View::new(session)));
                None
            }
            Reach::Down(trouble) => Some(trouble),
            Reach::Connecting => {
                drop(view);
                pending().await
            }
        }
    }

    /// `None` if the target, its cluster or its rollout is gone: nothing then vouches for the pin.
    fn orders(&self) -> Option<Orders> {
        let target = self.hub.targets.get(self.key, self.waker)?;
        let rollout = self.key.sibling(&target.spec.rollout);
        // A rollout's edits reach a target through its pin, so it is followed only while it is missing.
        self.hub.rollouts.peek(&rollout).or_else(|| self.hub.rollouts.get(&rollout, self.waker))?;
        let cluster = self.hub.clusters.get(&self.key.sibling(&target.spec.cluster), self.waker)?;
        Some(Orders { target, rollout, cluster })
    }

    async fn pinned(&mut self, orders: &Orders) -> Result<Arc<Pinned>, HubError> {
        if let Some(pinned) = self.pinned.as_ref().filter(|pinned| pinned.serves(&orders.target)) {
            return Ok(pinned.clone());
        }
        let pinned = Arc::new(Pinned::render(self.hub, &orders.rollout, &orders.target).await?);
        Ok(self.pinned.insert(pinned).clone())
    }

    /// Who else has a claim. That takes a render for each rollout, so it is worked out only when it can matter.
    async fn others(
        &self,
        orders: &Orders,
        observed: &Observed<'_>,
        inventory: &Inventory,
    ) -> Result<Others, HubError> {
        let live = || {
            observed
                .sights
                .values()
                .filter_map(|sight| if let Sight::Present(live) = sight { Some(live) } else { None })
        };
        let owner = Some(orders.rollout.to_string());
        let contested = live().any(|live| live.owner.is_some() && live.owner != owner)
            || (!observed.sights.is_empty()
                && inventory.0.iter().any(|entry| entry.informed || !observed.objects.contains_key(&entry.id)));
        let mut others = if contested {
            self.hub.others(&orders.rollout, &orders.cluster, self.waker).await?
        } else {
            Others::default()
        };
        let marked = live().filter_map(|live| live.cluster.as_ref()).filter(|name| *name != orders.cluster.name());
        let has_target = |name: &&String| {
            self.hub.targets.get(&self.key.sibling(names::target(&orders.rollout.name, name)), self.waker).is_some()
        };
        others.twins = marked.filter(has_target).cloned().collect();
        Ok(others)
    }

    async fn write(
        &mut self,
        orders: &Orders,
        pinned: &Pinned,
        observed: &Observed<'_>,
        writes: Vec<Write>,
        looked: &mut HashMap<ObjectId, Sight>,
    ) {
        let (pin, owner) = (&orders.target.spec.pin, orders.rollout.to_string());
        let writer = Writer { owner: &owner, cluster: orders.cluster.name(), revision: pin.revision };
        for write in writes {
            let id = write.id();
            let still_ordered =
                self.orders().is_some_and(|now| now.target.spec.pin == *pin && !now.cluster.spec.suspend);
            let (Some(view), Some(resource), true) = (&self.view, observed.resources.get(id), still_ordered) else {
                return;
            };
            self.turn.pacing.tried(id);
            looked.remove(id);
            let applied = observed.objects.get(id).filter(|_| matches!(write, Write::Apply(..)));
            let (verb, result) = match (&write, applied) {
                (Write::Apply(_, seen), Some(object)) => (
                    "applied",
                    view.session.apply(resource, id, &blame::desired(object, writer), seen.as_deref()).await,
                ),
                (Write::Apply(..), None) => return,
                (Write::Delete(_, seen), _) => ("deleted", view.session.delete(resource, id, seen).await),
                (Write::Release(_, seen), _) => ("released", view.session.release(resource, id, seen).await),
            };
            let refusal = match result {
                Ok(()) => {
                    self.reporter.status.lock().touched = true;
                    self.turn.grace.applied(id);
                    self.turn.refusal.take_if(|(refused, _)| refused == id);
                    match write {
                        Write::Apply(..) => tracing::debug!(object = %id, revision = pin.revision, "{verb}"),
                        _ => tracing::info!(object = %id, revision = pin.revision, "{verb}"),
                    }
                    continue;
                }
                Err(CallError::Changed) => return,
                Err(CallError::Trouble(refusal)) => refusal,
            };
            let blamed = |(refused, known): &(ObjectId, Trouble)| {
                refused == id && known.override_.is_some() && known.message.contains(&refusal.message)
            };
            let trouble = match applied.zip(pinned.revision.as_ref()) {
                _ if self.turn.refusal.as_ref().is_some_and(blamed) => return,
                Some((object, revision)) => {
                    let target = Target { site: orders.target.site(), secrets: pinned.secrets.as_ref() };
                    blame::explain(
                        &view.session,
                        Origin { content: &revision.content, target, writer },
                        (id, object),
                        refusal,
                    )
                    .await
                }
                None => refusal.about(id),
            };
            self.turn.refusal = Some((id.clone(), trouble));
            return;
        }
    }
}

/// The inventory and the policies. Without the first, nothing may be written: it could not be recorded.
fn readable<'a>(target: &RolloutTarget, pinned: &'a Pinned) -> (Inventory, Result<&'a [RenderedPolicy], Trouble>) {
    match Inventory::decode(&target.spec.inventory) {
        Ok(inventory) => (inventory, pinned.policies.as_deref().map_err(Trouble::clone)),
        Err(error) => (
            Inventory::default(),
            Err(Trouble::lasting(Reason::RenderFailed, error.to_string()).about("the RolloutTarget")),
        ),
    }
}

/// Fills in what the watches do not show from what the member said by name.
fn overlay(sights: &mut HashMap<ObjectId, Sight>, looked: &HashMap<ObjectId, Sight>) {
    for (id, sight) in looked {
        if matches!(sights.get(id), None | Some(Sight::Unlisted | Sight::Finished(_))) {
            sights.insert(id.clone(), sight.clone());
        }
    }
}
