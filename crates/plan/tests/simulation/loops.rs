//! A model of the operator: it asks the planners and carries their answers out, and can be killed between any two
//! writes.

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Display,
    sync::Arc,
};

use futures::FutureExt;
use jiff::Timestamp;
use serde_json::json;
use tranche_api::{
    Action, ClusterValues, Failure, Inventory, Pin, Reason, RenderSummary, RevisionHead, RolloutTarget, State,
    TargetStatus, digest,
};
use tranche_plan::{
    rollout::{self, SourceFault, SpecError},
    target::{self, Earlier, Memory, ObjectState, Refusals, Repair, Step, WantedPolicy, Write},
};

use crate::{
    executor::Pass,
    fleet::{Fleet, duration},
    member::Object,
    operator::{Killed, Operator},
    release::Release,
};

pub const OWNER: &str = "fleet/web";

impl Fleet {
    pub fn run_for(&mut self, time: &str) {
        self.run_until(self.now + duration(time));
    }

    pub fn run_until(&mut self, end: Timestamp) {
        let mut steps = 0;
        loop {
            while let Some(name) = self.random.choice(&self.operator.awake).cloned() {
                steps += 1;
                assert!(steps < 2000 * (self.members.len() + 10), "the loops do not come to rest");
                self.operator.awake.remove(&name);
                self.operator.timers.remove(&name);
                self.run_task(&name);
                if (if name.is_empty() { self.rollout_pass() } else { self.target_step(&name) }).is_err() {
                    self.restart();
                }
            }
            let events = self.members.iter().filter_map(|(name, member)| Some((name, member.next_event(self.now)?)));
            let pulls = self.members.iter().filter_map(|(name, member)| Some((name, member.pods_until?)));
            let rollout = String::new();
            let jobs = self.members.values().flat_map(|member| member.jobs.values()).map(|(ends, _)| (&rollout, *ends));
            let events = events.chain(pulls.chain(jobs).filter(|(_, time)| *time > self.now));
            let timers: Vec<_> = self.operator.timers.iter().map(|(name, time)| (name, *time)).chain(events).collect();
            let next = timers.iter().map(|(_, time)| *time).min().unwrap_or(Timestamp::MAX).min(end).max(self.now);
            let due = timers.iter().filter(|(_, time)| *time <= next).map(|(name, _)| (*name).clone());
            let due: Vec<_> = due.collect();
            self.judge.time_passes(&self.rollout, next.duration_since(self.now));
            self.now = next;
            if due.is_empty() {
                return self.judge_rest();
            }
            steps = 0;
            self.operator.awake.extend(due);
        }
    }

    pub fn restart(&mut self) {
        let unverified: BTreeSet<_> = self.targets.keys().cloned().collect();
        let awake = unverified.iter().cloned().chain([String::new()]).collect();
        self.operator = Operator { awake, unverified, started_at: self.now, ..Operator::default() };
        self.judge.restarted(self.now);
    }

    pub fn survive(&mut self) -> Result<(), Killed> {
        if self.random.f32() < self.crashes { Err(Killed) } else { Ok(()) }
    }

    pub fn hub_write(&mut self, cluster: Option<&str>, write: impl Display) -> Result<(), Killed> {
        self.survive()?;
        self.journal.note(self.now, format_args!("hub {} {write}", cluster.unwrap_or("-")));
        self.hub_writes += 1;
        self.operator.wake(cluster.unwrap_or_default());
        Ok(())
    }

    pub fn plan(&self) -> rollout::RolloutPlan {
        self.with_facts(rollout::next)
    }

    pub fn with_facts<T>(&self, ask: impl FnOnce(&rollout::RolloutFacts) -> T) -> T {
        let digests = self.release.as_ref().map(|release| release.parts()).unwrap_or_default();
        let inputs = self
            .release
            .as_ref()
            .map(|release| |cluster_values: ClusterValues| Arc::new(release.holding(cluster_values.labels)));
        fn stored(
            (head, release): &(RevisionHead, Release),
        ) -> (&RevisionHead, impl Fn(ClusterValues) -> Arc<RenderSummary>) {
            (head, |cluster_values: ClusterValues| Arc::new(release.holding(cluster_values.labels)))
        }
        let newest = self.revisions.values().last().map(stored);
        let stable =
            self.rollout.status.as_ref().and_then(|status| self.revisions.get(&status.stable_revision?)).map(stored);
        let digest = digest(&digests);
        let inputs = inputs.as_ref().map(|render| rollout::Inputs { digest: &digest, parts: &digests, render });
        let targets: Vec<_> = self.targets.values().cloned().collect();
        let forced =
            self.rollout.status.as_ref().and_then(|it| self.revisions.get(&it.run.as_ref()?.forced?)).map(stored);
        let facts = rollout::RolloutFacts {
            now: self.now,
            rollout: &self.rollout,
            status: &self.rollout.status.clone().unwrap_or_default(),
            clusters: &self.clusters.values().cloned().collect::<Vec<_>>(),
            targets: &targets,
            newest_pinned: rollout::newest_pinned(&targets),
            secret_variables: &HashMap::new(),
            secret_keys: &|_| None,
            masked: &HashMap::new(),
            forced: forced.as_ref().map(|(head, render)| rollout::RevisionRef { head, render }),
            approvals: &self.approvals,
            preflight: &self.operator.verdicts,
            pulls: &self.operator.pulls,
            gates: &self.operator.gates,
            prometheus: Some(&["default".into()].into()),
            webhooks: None,
            notifiers: &self.notifiers,
            freezes: &[],
            budgets: &[],
            load: &Default::default(),
            peers: &self.peers,
            watching_since: self.operator.started_at,
            stable: stable.as_ref().map(|(head, render)| rollout::RevisionRef { head, render }),
            unverified: &self.operator.unverified,
            inputs: inputs.ok_or_else(|| match self.is_rendering {
                true => SpecError::of_source(SourceFault::Rendering, "Rendering the chart of FleetPolicy web."),
                false => SpecError::policies_not_found(&["web"]),
            }),
            newest: newest.as_ref().map(|(head, render)| rollout::RevisionRef { head, render }),
            stored: &self.stored(),
            settling: &self.operator.settling,
        };
        ask(&rollout::RolloutFacts { masked: &rollout::masked(&facts, |_, _, _| None), ..facts.clone() })
    }

    fn rollout_pass(&mut self) -> Result<(), Killed> {
        if self.finalized {
            return Ok(());
        }
        let mut pulls = std::mem::take(&mut self.operator.pulls);
        self.with_facts(|facts| pulls.follow(facts));
        self.operator.pulls = pulls;
        let plan = self.plan();
        let updates = plan.status.as_ref().map(|status| self.record_updates(status));
        rollout::carry_out(plan, &mut Pass::new(self)).now_or_never().unwrap()?;
        updates.into_iter().for_each(|updates| self.keep_records(updates));
        Ok(())
    }

    pub fn wanted(&self, pin: &Pin) -> Vec<WantedPolicy> {
        if pin.action == Action::Apply { self.revisions[&pin.revision].1.wanted(&pin.labels) } else { Vec::new() }
    }

    /// One step, or one write of it, so that the loops interleave finely.
    fn target_step(&mut self, name: &str) -> Result<(), Killed> {
        self.run_agent(name);
        let (Some(target), Some(cluster)) = (self.targets.get(name).cloned(), self.clusters.get(name)) else {
            return Ok(());
        };
        let (pin, member) = (&target.spec.pin, &self.members[name]);
        let (wanted, inventory) = (self.wanted(pin), Inventory::decode(&target.spec.inventory).unwrap());
        let ids = wanted
            .iter()
            .flat_map(|policy| &policy.objects)
            .map(|it| &it.id)
            .chain(inventory.0.iter().map(|it| &it.id));
        let mut object_states = ids
            .map(|id| (id.clone(), member.live(id, self.now).map_or(ObjectState::Absent, ObjectState::Present)))
            .collect();
        let is_reverted = !member.offline && member.undo.as_ref().is_some_and(|undo| undo.reverted.is_some());
        if is_reverted {
            self.operator.memories.remove(name);
        }
        if !member.offline {
            self.operator.memories.entry(name.into()).or_default().observe(OWNER, &mut object_states);
        }
        let earlier = pin.left_over(target.state() == State::Compliant).iter();
        let earlier = earlier.filter_map(|it| Some((it, self.revisions.get(&it.revision)?.1.wanted(&it.labels))));
        let earlier: Vec<_> = earlier
            .flat_map(|(it, policies)| {
                policies.into_iter().map(|policy| Earlier { passed: it.policies.contains(&policy.name), policy })
            })
            .collect();
        let offline = Failure {
            blameless: member.signed_out || member.awaits_credential,
            stops_clock: member.awaits_credential,
            ..Failure::transient(Reason::Unreachable, "the member does not answer")
        };
        let turn = (name.to_owned(), pin.turn);
        let (irreversible, held) = (self.irreversible(pin), member.undo.as_ref().map(|undo| undo.state(pin)));
        let undo = target::UndoFacts { is_wanted: true, irreversible: &irreversible, held, failure: None };
        let plan = target::next(&target::TargetFacts {
            now: self.now,
            owner: OWNER,
            pin,
            status: self.operator.statuses.get(name).or(target.status.as_ref()).unwrap_or(&TargetStatus::default()),
            suspended: cluster.spec.suspend,
            freeze: &Default::default(),
            wanted: Ok(&wanted),
            earlier: &earlier,
            memory: self.operator.memories.get(name).unwrap_or(&Memory::default()),
            inventory: &inventory,
            member: if member.offline { Err(&offline) } else { Ok(&object_states) },
            refusal: self.operator.refusals.get(&turn).and_then(Refusals::last),
            earlier_refusals: self.operator.refusals.get(&turn).map_or(&[], Refusals::earlier),
            others: &target::Others::default(),
            backups: None,
            undo: (self.has_agents() && !member.offline).then_some(undo),
            pod_causes: &HashMap::new(),
        });
        let mut status = plan.status;
        let rests = match plan.step {
            Step::Record(inventory) => {
                let stored = inventory.encode().unwrap();
                self.hub_write(Some(name), format_args!("inventory {stored}"))?;
                Arc::make_mut(self.targets.get_mut(name).unwrap()).spec.inventory = stored;
                false
            }
            Step::Write(_) if plan.report_first && !target.answer().is_some_and(|status| status.reached) => {
                self.report(&target, status.clone())?;
                false
            }
            Step::Write(writes) => self.write(turn, &writes[0], &wanted, &mut status)?,
            Step::Repair(repair) => self.repair(name, repair, &mut status)?,
            Step::Look(_) => unreachable!("the model's watch lists everything"),
            Step::Backup(_) => unreachable!("the model takes no backups"),
            Step::LeaveUndo(objects) => {
                self.survive()?;
                self.leave_undo(name, objects);
                false
            }
            Step::Rest | Step::Retry => true,
        };
        self.operator.statuses.insert(name.into(), status.clone());
        if !rests {
            self.operator.wake_target(name);
            return Ok(());
        }
        if plan.withdraws_undo && is_reverted && target.status.as_ref() != Some(&status) {
            self.operator.wake_target(name);
        } else if plan.withdraws_undo && self.survive().map(|()| self.withdraw_undo(name, status.state))? {
            self.operator.wake_target(name);
            return Ok(());
        }
        if target.status.as_ref() != Some(&status) {
            self.report(&target, status)?;
        }
        if self.operator.unverified.remove(name) {
            self.operator.wake_rollout();
        }
        self.operator.timers.extend(plan.wake_at.map(|time| (name.to_owned(), time)));
        Ok(())
    }

    fn repair(&mut self, name: &str, repair: Repair, status: &mut TargetStatus) -> Result<bool, Killed> {
        self.survive()?;
        let Repair { id, digest, seen, .. } = repair.clone();
        let (digest, member) = (digest.unwrap(), self.members.get_mut(name).unwrap());
        assert!(!self.clusters[name].spec.suspend, "a repair on {name}, which is suspended");
        assert!(seen.is_none() || !member.paused.contains(&id.name), "a repair of {id}, which is paused");
        assert!(
            member.given.contains(&(id.clone(), digest.clone())),
            "rule 2: the repair of {id} brings {digest}, which {name} never had"
        );
        assert!(
            member.objects.get(&id).is_none_or(|object| object.digest == digest),
            "rule 2: the repair of {id} changes its version"
        );
        assert!(!member.undone.contains(&(id.clone(), digest.clone())), "undo: a repair brings {id} back to {name}");
        let revision =
            seen.and_then(|seen| seen.revision).or(status.revision).unwrap_or(self.targets[name].spec.pin.revision);
        self.journal.note(self.now, format_args!("member {name} repair {id} {digest}"));
        member.edited.remove(&id);
        member.writes += 1;
        member.objects.entry(id.clone()).or_insert(Object {
            digest,
            owner: Some(OWNER.into()),
            revision,
            ready_at: self.now,
        });
        self.operator.memories.get_mut(name).unwrap().repaired(&repair, self.now);
        target::repaired(status, &id, &[], self.now);
        Ok(false)
    }

    fn report(&mut self, target: &RolloutTarget, status: TargetStatus) -> Result<(), Killed> {
        let name = &target.spec.cluster;
        self.hub_write(Some(name), format_args!("target status {}", json!(status)))?;
        Arc::make_mut(self.targets.get_mut(name).unwrap()).status = Some(status);
        self.judge_target(name, target);
        Ok(())
    }

    /// Returns whether the loop rests: it does when the member refuses the same write again.
    fn write(
        &mut self,
        turn: (String, u64),
        write: &Write,
        wanted: &[WantedPolicy],
        status: &mut TargetStatus,
    ) -> Result<bool, Killed> {
        let (name, id) = (&turn.0, write.id());
        let object = wanted.iter().flat_map(|policy| &policy.objects).find(|object| object.id == *id);
        if let Some(refusal) = self.members[name].refusal(id, object.map(|object| &object.digest)) {
            let (refusal, refusals) =
                ((id.clone(), refusal.about(id)), self.operator.refusals.entry(turn.clone()).or_default());
            let is_known = refusals.earlier().iter().chain(refusals.last()).any(|known| *known == refusal);
            self.judge.hindered.insert(name.clone());
            refusals.refused(&self.targets[name].spec.pin, id, refusal.1, self.now);
            return Ok(is_known);
        }
        self.survive()?;
        self.judge_write(name, write);
        let verb = match write {
            Write::Apply(..) => format!("apply {}", object.unwrap().digest),
            Write::Delete(..) => "delete".into(),
            Write::Release(..) => "release".into(),
            Write::Approve(..) => "approve".into(),
        };
        self.journal.note(self.now, format_args!("member {name} {verb} {id}"));
        let (revision, member) = (self.targets[name].spec.pin.revision, self.members.get_mut(name).unwrap());
        member.writes += 1;
        match write {
            Write::Apply(..) => {
                let (digest, ready_at) = (object.unwrap().digest.clone(), self.now + member.delay);
                member.undone.remove(&(id.clone(), digest.clone()));
                member.given.insert((id.clone(), digest.clone()));
                member.offline |= member.cuts_off.contains(&digest);
                member.objects.insert(id.clone(), Object { digest, owner: Some(OWNER.into()), revision, ready_at });
            }
            Write::Delete(..) => drop(member.objects.remove(id)),
            Write::Approve(..) => unreachable!("the model has no Subscription"),
            Write::Release(..) => member.objects.get_mut(id).unwrap().owner = None,
        }
        if !matches!(write, Write::Apply(..)) {
            member.edited.remove(id);
            self.operator.memories.get_mut(name).unwrap().forget(id);
        }
        status.touched = true;
        self.operator.refusals.entry(turn).or_default().taken(write, self.now);
        Ok(false)
    }
}
