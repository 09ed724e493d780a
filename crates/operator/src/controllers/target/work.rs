//! One pass over a target: ask the planner, take its step, and ask again until it says to rest.

use std::{collections::HashMap, future::pending, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use tranche_api::{Failure, Inventory, ObjectId, Reason, RolloutTarget, RulesVersion, ServiceAccountRef, State};
use tranche_delivery::Session;
use tranche_plan::target::{self, Backups, Memory, ObjectState, Step, TargetFacts};
use tranche_render::RenderedPolicy;

use super::{
    announce::{announce, tell},
    deps::TargetDeps,
    inputs::TargetInputs,
    report::Reporter,
    turn::Turn,
};
use crate::{
    hub::{
        client::{Guard, Hub},
        error::HubError,
        queue,
    },
    member::{
        direct::DirectMember,
        interface::{Lookup, Member},
        manifest_work::ManifestWorkClient,
        observed::Observed,
        pods::PodWatches,
        registry::{FIRST_DEADLINE, MemberLink, Reach},
        relayed::RelayedMember,
    },
    runtime::{
        key::Key,
        wake::{self, Waker},
    },
    sources::pinned::{Pinned, Renders},
    storage::backups,
};

/// A backup is costly, so one that has failed is not tried again sooner.
const SAVING_INTERVAL: Duration = Duration::from_secs(1);

pub struct Worker<'a> {
    pub(super) deps: &'a TargetDeps,
    pub(super) hub: &'a Hub,
    pub(super) key: &'a Key,
    pub(super) waker: &'a Waker,
    pub(super) reporter: &'a Reporter<'a>,
    /// `None` while it cannot be reached.
    pub member: Option<Box<dyn Member>>,
    pods: PodWatches,
    pub(super) turn: Turn,
    pub(super) memory: Memory,
    renders: Option<Renders>,
}

impl<'a> Worker<'a> {
    pub fn new(deps: &'a TargetDeps, key: &'a Key, waker: &'a Waker, reporter: &'a Reporter<'a>) -> Self {
        Self {
            deps,
            hub: &deps.hub,
            key,
            waker,
            reporter,
            renders: None,
            memory: Memory::default(),
            member: None,
            pods: PodWatches::default(),
            turn: Turn::new(0),
        }
    }

    pub async fn member_changed(&mut self) {
        match &mut self.member {
            Some(member) => member.changed().await,
            None => pending().await,
        }
    }

    pub(super) fn session(&self) -> Option<&Arc<Session>> {
        self.member.as_ref()?.session()
    }

    /// Drops the member's session and its watches.
    pub fn disconnect(&mut self) {
        (self.member, self.pods) = Default::default();
    }

    /// Returns when the next pass is due, if nothing changes. A first pass waits for the `admission` of its cluster.
    pub async fn pass(
        &mut self,
        link: &MemberLink,
        reach: Reach,
        admission: Option<&Key>,
    ) -> Result<Option<Instant>, HubError> {
        let (account, goes_back) = TargetInputs::read(self.hub, self.key, self.waker)
            .map_or((None, false), |inputs| (inputs.account, inputs.target.spec.pin.goes_back()));
        let down = self.connect(reach.acting_as(account.as_ref()).await).await;
        // A rollback waits in no queue.
        if let (Some(cluster), Some(_), false) = (admission, self.session(), goes_back) {
            self.deps.first_lists.admit(cluster).await;
        }
        let outcome = self.take_steps(link, account, down).await;
        // It holds the cluster's ManifestWorks as they were, and the next pass makes another.
        self.member.take_if(|member| member.is_relayed());
        outcome
    }

    /// `down` says why the member cannot be reached as this `account`, if it cannot.
    pub async fn take_steps(
        &mut self,
        link: &MemberLink,
        account: Option<ServiceAccountRef>,
        down: Option<Failure>,
    ) -> Result<Option<Instant>, HubError> {
        // What the member has said by name. It is good for this pass only, since no watch keeps it fresh.
        let mut looked = HashMap::new();
        let mut watching_pods = false;
        loop {
            let Some(inputs) = TargetInputs::read(self.hub, self.key, self.waker) else {
                self.disconnect();
                return Ok(None);
            };
            if inputs.account != account {
                return Ok(Some(Instant::now()));
            }
            let (target, pin) = (&*inputs.target, &inputs.target.spec.pin);
            if self.turn.number != pin.turn {
                self.turn = Turn::new(pin.turn);
                self.reporter.begin_turn();
                down.as_ref().inspect(|_| link.retry.notify_one());
                // A session can outlast its member by half a minute. If this one has, the pass is cancelled.
                if let Some(session) = self.session().filter(|_| pin.skippable && target.answer().is_none())
                    && !session.answers(FIRST_DEADLINE).await
                {
                    return pending().await;
                }
            }
            let owner = inputs.rollout.to_string();
            let has_passed = {
                let status = self.reporter.status.lock();
                (status.turn, status.state) == (Some(pin.turn), Some(State::Compliant))
            };
            let renders = Renders::new(&self.deps.inputs, &inputs.rollout, target, has_passed, self.renders.as_ref());
            let renders = queue::urgent_if(pin.goes_back(), renders).await?;
            self.renders = Some(renders.clone());
            let (inventory, policies) = readable(target, &renders.pinned);
            let policies = policies.and_then(|all| inputs.beyond_agent(all).map_or(Ok(all), Err));
            // Once a run is over, a verdict moves nothing but alerts, and the best rules can be used.
            let running = renders.pinned.revision.as_ref().filter(|_| !(has_passed && inputs.is_stable));
            let lookup = Lookup {
                rollout: &inputs.rollout,
                cluster: &inputs.cluster,
                turn: pin.turn,
                rules: running.map_or(RulesVersion::CURRENT, |revision| revision.content.stored().rules()),
                policies: policies.as_ref().ok().copied(),
                renders: &renders,
                inventory: &inventory,
                first_lists: &self.deps.first_lists,
            };
            let mut observed = match &mut self.member {
                Some(member) => member.observe(lookup).await,
                None => Observed::new(lookup.policies.unwrap_or_default(), |_| None),
            };
            if policies.is_ok() {
                observed.sent.iter().for_each(|id| self.turn.grace.applied(id));
            }
            overlay(&mut observed.object_states, &looked);
            let undo = self.known_undo(&inputs, &renders);
            let is_reverted = undo.as_ref().is_some_and(|undo| undo.is_reverted());
            if is_reverted {
                self.memory = Memory::default();
            }
            self.memory.observe(&owner, &mut observed.object_states);

            let others = inputs.others(self.deps, self.waker, &observed, &inventory).await?;
            let status = self.reporter.status.lock().clone();
            let grace_ends = if has_passed { None } else { self.turn.grace.hold(&mut observed, pin.revision) };
            let backups = inputs.backups_kept.map(|_| backups::list(self.hub, &inputs.rollout, &target.spec.cluster));
            let cause = self.turn.unsaved.as_ref().map(|(failure, _)| failure);
            let plan = target::next(&TargetFacts {
                now: Timestamp::now(),
                owner: &owner,
                earlier: &observed.earlier,
                memory: &self.memory,
                pin,
                status: &status,
                suspended: inputs.cluster.spec.suspend,
                freeze: &inputs.freeze(renders.pinned.revision.as_ref().map(|revision| &*revision.head.digest)),
                wanted: policies.as_ref().map(|_| &*observed.wanted),
                inventory: &inventory,
                member: down.as_ref().map_or(Ok(&observed.object_states), Err),
                refusal: self.turn.refusals.last(),
                earlier_refusals: self.turn.refusals.earlier(),
                others: &others,
                backups: backups.as_ref().map(|all| Backups { newest: all.last(), failure: cause }),
                undo: undo.as_ref().map(|undo| undo.facts(&inputs, self.turn.undo_not_left.as_ref().map(|it| &it.0))),
                pod_causes: &self.turn.stuck_pods.beside(self.pods.causes()),
            });
            tell(self.deps, &inputs, target::misspelt_pauses(inputs.cluster.name(), &status, &plan.status));
            if plan.status.drifted || plan.status.state.is_some_and(State::is_failure) {
                inputs.follow_freezes(self.hub, self.waker);
            }
            if !has_passed && plan.status.state == Some(State::Compliant) {
                Box::pin(self.delete_helm_records(&inputs, policies.as_ref().map_or(&[][..], |all| all))).await;
            }
            self.reporter.update(plan.status);
            if !plan.news.is_empty() {
                announce(self.deps, &inputs, self.session(), &observed, plan.news);
            }

            let retry_at = match (plan.step, &self.member) {
                (Step::Look(ids), Some(member)) => {
                    looked.extend(member.look(&observed, ids).await);
                    continue;
                }
                (Step::Write(writes), _) if writes.first().is_some_and(|first| observed.awaits(first.id())) => None,
                (Step::Repair(repair), _) => {
                    looked.remove(&repair.id);
                    self.repair(&inputs, &observed, repair).await;
                    continue;
                }
                (Step::Record(inventory), _) => {
                    let stored = inventory.encode().map_err(|error| HubError::local("encode the inventory", &error))?;
                    let write = self.hub.set(&self.hub.targets, target, Guard::Uid, "/spec/inventory", stored);
                    queue::urgent_if(pin.goes_back(), write).await?;
                    continue;
                }
                (Step::Backup(ids), _) => match &self.turn.unsaved {
                    Some((_, again)) if Instant::now() < *again => Some(*again),
                    _ => {
                        let cause = Box::pin(self.save(&inputs, &observed, ids)).await.err();
                        let again = Instant::now() + self.turn.retries.wait().max(SAVING_INTERVAL);
                        self.turn.unsaved = cause.map(|failure| (failure, again));
                        continue;
                    }
                },
                (Step::LeaveUndo(objects), _) => match Box::pin(self.leave_undo(&inputs, &observed, objects)).await {
                    None => continue,
                    later => later,
                },
                (Step::Write(_), _) if plan.report_first && !target.answer().is_some_and(|status| status.reached) => {
                    self.reporter.write(target).await?;
                    continue;
                }
                (Step::Write(writes), _) => match writes.first().map(|first| self.turn.pacing.admit(first.id())) {
                    Some(Err(later)) => Some(later),
                    _ => {
                        let left = target::left_in_place(inputs.cluster.name(), pin, &inventory, &others, &writes);
                        self.write(&inputs, &renders.pinned, &observed, writes, &mut looked).await;
                        let is_told =
                            |_: &_| self.turn.refusals.last().is_none() && self.deps.leftovers.admit(&inputs.rollout);
                        tell(self.deps, &inputs, Vec::from_iter(left.filter(is_told)));
                        self.turn.retries.reset();
                        continue;
                    }
                },
                (Step::Retry, _) => Some(Instant::now() + self.turn.retries.wait()),
                (Step::Rest | Step::Look(_), _) => None,
            };

            let mut withdraw_at = None;
            if plan.withdraws_undo {
                // The agent's record is all that tells of the undo, until the hub has the status.
                if is_reverted && self.reporter.due(target).is_some() {
                    self.reporter.write(target).await?;
                    continue;
                }
                withdraw_at = Box::pin(self.withdraw_undo(&inputs)).await;
                if withdraw_at.is_none() {
                    continue;
                }
            }
            let pods_due = Box::pin(self.delete_stuck_pods(&inputs, &observed, plan.updating)).await;
            // Pods are watched only for a status that is written: most turns are over before that.
            let due = self.reporter.due(target);
            let is_due = due.is_some_and(|due| due <= Instant::now());
            if let Some(session) = self.session().cloned()
                && self.pods.keep(&plan.pods)
                && (is_due || due.is_none())
                && !std::mem::replace(&mut watching_pods, true)
            {
                self.pods.open(&session, plan.pods).await;
                continue;
            }
            if plan.held.is_some() {
                self.deps.reports.hold(&inputs.rollout, &target.spec.cluster, plan.held);
            }
            if is_due {
                self.reporter.write(target).await?;
            }
            if is_due || due.is_none() {
                if self.deps.reports.is_unverified(&inputs.rollout, &target.spec.cluster) {
                    tracing::debug!("checked since the start");
                }
                self.deps.reports.verified(&inputs.rollout, &target.spec.cluster);
            }
            return Ok(wake::earliest([
                retry_at,
                withdraw_at,
                grace_ends,
                pods_due,
                plan.wake_at.map(wake::instant),
                due.filter(|_| !is_due),
            ]));
        }
    }

    /// Takes up the member's session, or returns why there is none. While that is not known, it waits to be cancelled.
    async fn connect(&mut self, reach: Reach) -> Option<Failure> {
        if matches!((&reach, self.session()), (Reach::Up(new), Some(known)) if Arc::ptr_eq(new, known)) {
            return None;
        }
        self.disconnect();
        self.member = Some(match reach {
            Reach::Up(session) => Box::new(DirectMember::new(session)),
            Reach::Relayed(agent) => {
                Box::new(RelayedMember(ManifestWorkClient::new(self.deps.hub.clone(), self.waker.clone(), agent)))
            }
            Reach::Down(failure) => return Some(failure),
            Reach::Connecting => pending().await,
        });
        None
    }
}

/// The inventory and the policies. Without the first, nothing may be written: it could not be recorded.
fn readable<'a>(target: &RolloutTarget, pinned: &'a Pinned) -> (Inventory, Result<&'a [RenderedPolicy], Failure>) {
    match Inventory::decode(&target.spec.inventory) {
        Ok(inventory) => (inventory, pinned.policies.as_deref().map_err(Failure::clone)),
        Err(error) => (
            Inventory::default(),
            Err(Failure::permanent(Reason::RenderFailed, error.to_string()).about("the RolloutTarget")),
        ),
    }
}

/// Fills in what the watches do not show from what the member said by name.
fn overlay(object_states: &mut HashMap<ObjectId, ObjectState>, looked: &HashMap<ObjectId, ObjectState>) {
    for (id, object_state) in looked {
        if matches!(object_states.get(id), None | Some(ObjectState::Unlisted | ObjectState::Finished(_))) {
            object_states.insert(id.clone(), object_state.clone());
        }
    }
}
