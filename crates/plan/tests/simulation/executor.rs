//! Carries a plan's effects out on the model. Their order is the planner's own, as it is in the operator.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tranche_api::{
    Action, ApprovalStatus, Failure, LabelChange, Pin, Reason, RevisionHead, RolloutStatus, RolloutTarget, TargetSpec,
};
use tranche_plan::rollout::{self, DryRuns, Event, Executor, GateQuery, GateResult, GateSweep, PreCacheTask, Settling};

use crate::{fleet::Fleet, operator::Killed};

/// One pass of the rollout controller.
pub struct Pass<'a> {
    fleet: &'a mut Fleet,
    /// These run in the background, so their answers come after the status has been written.
    dry_runs: DryRuns,
    queries: Vec<GateQuery>,
    sweeps: Vec<GateSweep>,
}

impl<'a> Pass<'a> {
    pub fn new(fleet: &'a mut Fleet) -> Self {
        Self { fleet, dry_runs: DryRuns::default(), queries: Vec::new(), sweeps: Vec::new() }
    }
}

impl Executor for Pass<'_> {
    type Error = Killed;

    async fn store_revision(&mut self, head: RevisionHead) -> Result<(), Killed> {
        let fleet = &mut *self.fleet;
        fleet.hub_write(None, format_args!("revision {}", json!(head)))?;
        fleet.judge_revision(&head);
        let held = head.hold.as_ref().map(|hold| &fleet.revisions[&hold.content_of].1);
        fleet.revisions.insert(head.number, (head.clone(), held.or(fleet.release.as_ref()).unwrap().clone()));
        Ok(())
    }

    fn remember(&mut self, settling: Settling) {
        self.fleet.operator.settling = settling;
    }

    async fn record_decision(&mut self, status: RolloutStatus) -> Result<(), Killed> {
        self.fleet.hub_write(None, format_args!("decision {}", json!(status)))?;
        self.fleet.judge_decision(&status);
        self.fleet.rollout.status = Some(status);
        self.fleet.run_notifier();
        Ok(())
    }

    fn query_gates(&mut self, queries: Vec<GateQuery>) {
        self.queries = queries;
    }

    fn sweep_gates(&mut self, sweeps: Vec<GateSweep>) {
        self.sweeps = sweeps;
    }

    fn run_pre_cache_tasks(&mut self, tasks: Vec<PreCacheTask>) {
        self.fleet.run_pre_cache_tasks(tasks);
    }

    async fn set_approvals(&mut self, statuses: Vec<(String, ApprovalStatus)>) -> Result<(), Killed> {
        for (name, status) in statuses {
            self.fleet.hub_write(None, format_args!("approval {name} {}", json!(status)))?;
            let approval = self.fleet.approvals.iter_mut().find(|it| it.metadata.name.as_ref() == Some(&name)).unwrap();
            Arc::make_mut(approval).status = Some(status);
        }
        Ok(())
    }

    async fn label_clusters(&mut self, changes: Vec<(String, LabelChange)>) -> Result<(), Killed> {
        for (name, change) in changes {
            self.fleet.hub_write(Some(&name), format_args!("labels {}", json!(change)))?;
            let labels = self.fleet.cluster(&name).metadata.labels.as_mut().unwrap();
            *labels = change.made_to(labels);
        }
        Ok(())
    }

    async fn set_pins(&mut self, mut pins: Vec<(String, Pin)>) -> Result<(), Killed> {
        self.fleet.judge_pulls(&pins);
        // The operator writes them all at once, so any of them may be the ones that a crash loses.
        self.fleet.random.shuffle(&mut pins);
        self.fleet.judge_pins(&pins);
        for (name, pin) in pins {
            self.fleet.hub_write(Some(&name), format_args!("pin {}", json!(pin)))?;
            self.fleet.pin(name, pin);
        }
        Ok(())
    }

    fn publish(&mut self, events: Vec<Event>) {
        for Event { warning, reason, message } in events {
            self.fleet.journal.note(self.fleet.now, format_args!("event {warning} {reason}: {message}"));
            self.fleet.events.push(format!("{reason}: {message}"));
        }
    }

    fn start_dry_runs(&mut self, dry_runs: DryRuns) {
        self.dry_runs = dry_runs;
    }

    /// The model's targets have no finalizers.
    async fn protect_targets(&mut self, _: Vec<String>) -> Result<(), Killed> {
        Ok(())
    }

    async fn set_status(&mut self, status: RolloutStatus) -> Result<(), Killed> {
        if self.fleet.rollout.status.as_ref() != Some(&status) {
            self.fleet.hub_write(None, format_args!("status {}", json!(status)))?;
            self.fleet.rollout.status = Some(status);
            self.fleet.judge_status();
            self.fleet.run_notifier();
        }
        Ok(())
    }

    async fn drop_targets(&mut self, clusters: Vec<String>) -> Result<(), Killed> {
        let fleet = &mut *self.fleet;
        self.dry_runs.due.iter().chain(&self.dry_runs.refused).for_each(|name| fleet.try_on(name));
        self.sweeps.drain(..).try_for_each(|sweep| fleet.sweep_gate(sweep))?;
        for query in self.queries.drain(..) {
            if query.gate.is_periodic() { fleet.ask_gate(query) } else { fleet.ask_once(query)? }
        }
        for name in clusters {
            fleet.hub_write(Some(&name), "delete target")?;
            fleet.targets.remove(&name);
            fleet.judge.target_dropped(&name);
            fleet.operator.statuses.remove(&name);
            fleet.operator.memories.remove(&name);
            fleet.operator.gates.keep(&fleet.targets.values().cloned().collect::<Vec<_>>());
        }
        Ok(())
    }

    async fn drop_revisions(&mut self, numbers: Vec<u64>) -> Result<(), Killed> {
        for number in numbers {
            self.fleet.hub_write(None, format_args!("delete revision {number}"))?;
            assert!(
                self.fleet.targets.values().all(|target| target.spec.pin.revision != number),
                "a pinned revision went"
            );
            self.fleet.revisions.remove(&number);
        }
        Ok(())
    }

    async fn remove_finalizer(&mut self) -> Result<(), Killed> {
        self.fleet.finalized = true;
        Ok(())
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.fleet.operator.timers.insert(String::new(), time);
    }
}

impl Fleet {
    /// A dry run, which the model answers at once.
    fn try_on(&mut self, name: &str) {
        let holding = self.revisions.values().last().unwrap().1.holding(&self.labels_of(name));
        let refuses = !self.members[name].offline
            && holding.policies.iter().any(|it| self.members[name].refuses.contains(&it.digest));
        let verdict = rollout::DryRunResult {
            digest: holding.digest,
            refusal: refuses.then(|| Failure::permanent(Reason::Rejected, "it is refused")),
        };
        if self.operator.verdicts.insert(name.into(), verdict.clone()) != Some(verdict) {
            self.operator.wake_rollout();
        }
    }

    /// A gate, which the model answers at once.
    fn ask_gate(&mut self, ask: GateQuery) {
        let member = &self.members[&ask.cluster];
        let answer = match member.objects.values().any(|object| member.gate_fails.contains(&object.digest)) {
            _ if member.unscraped => GateResult::Miss("the query gives no series".into()),
            true => GateResult::Fail("the query gives 0".into()),
            false => GateResult::Pass,
        };
        self.judge.gate_answered((ask.cluster.clone(), ask.turn), &answer, self.now);
        self.operator.gates.record(ask, self.now, answer);
        self.operator.wake_rollout();
    }

    fn pin(&mut self, name: String, pin: Pin) {
        if self.targets.get(&name).is_none_or(|target| target.spec.pin.turn != pin.turn) {
            self.judge.turn_begins(
                &name,
                Some(pin.revision) <= self.rollout.status.as_ref().and_then(|it| it.stable_revision)
                    || pin.action != Action::Apply,
            );
        }
        if self.targets.get(&name).is_none_or(|target| target.spec.pin.gates != pin.gates) {
            self.judge.tests.unstored.remove(&name);
        }
        let spec =
            TargetSpec { rollout: "web".into(), cluster: name.clone(), pin: pin.clone(), inventory: String::new() };
        let target = self.targets.entry(name).or_insert_with(|| Arc::new(RolloutTarget::new("target", spec)));
        Arc::make_mut(target).spec.pin = pin;
    }
}
