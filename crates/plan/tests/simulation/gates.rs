//! The model's gates that answer once, a Job in the soak and a webhook before the turn, and the rules that they add.

use std::sync::Arc;

use serde_json::{Value, json};
use tranche_api::{Action, GateObjects, GateTime, Pin, Reason, RolloutTarget, State};
use tranche_plan::rollout::{GateQuery, GateResult, GateSweep};

use crate::{fleet::Fleet, operator::Killed};

pub fn job() -> Value {
    json!({"name": "smoke", "job": {"namespace": "shop", "spec": {}}, "interval": "20s"})
}

pub fn webhook() -> Value {
    json!({"name": "ticket", "webhook": {"endpoint": "desk"}, "when": "BeforeTurn", "interval": "1m", "timeout": "8m"})
}

impl Fleet {
    fn noted(&self, cluster: &str) -> Option<GateObjects> {
        GateObjects::of(&self.targets[cluster]).next()
    }

    fn note(&mut self, cluster: &str, objects: Option<GateObjects>) -> Result<(), Killed> {
        self.hub_write(Some(cluster), format_args!("gate objects {}", json!(objects)))?;
        let annotations = objects.map(|it| [(GateObjects::annotation(&it.gate), json!(it).to_string())].into());
        Arc::make_mut(self.targets.get_mut(cluster).unwrap()).metadata.annotations = annotations;
        Ok(())
    }

    pub fn ask_once(&mut self, query: GateQuery) -> Result<(), Killed> {
        let (name, target) = (query.cluster.clone(), self.targets[&query.cluster].clone());
        if target.spec.pin.turn != query.turn {
            return Ok(());
        }
        assert!(target.spec.pin.batch > 0 && !self.is_rolled_back(), "gates: {name} is asked about a rollback");
        let member = &self.members[&name];
        let answer = match query.gate.when {
            _ if member.cannot_test || (member.offline && query.gate.job.is_some()) => {
                GateResult::Miss("it cannot run".into())
            }
            GateTime::BeforeTurn if member.lacks_ticket => GateResult::Wait("no ticket yet".into()),
            GateTime::BeforeTurn => GateResult::Pass,
            GateTime::Soak => {
                let Some(answer) = self.run_job(&query)? else { return Ok(()) };
                answer
            }
        };
        let stop = match (&answer, query.gate.when) {
            (GateResult::Fail(_), GateTime::Soak) => Some(Reason::GateFailed),
            (GateResult::Miss(_), GateTime::Soak) if query.misses == 2 => Some(Reason::GateInconclusive),
            _ => None,
        };
        let memory = &mut self.judge.tests;
        memory.unstored.extend(stop.map(|reason| (name.clone(), (query.turn, reason))));
        memory.passed.extend((answer == GateResult::Pass).then(|| (name, query.turn, query.gate.name.clone())));
        self.operator.gates.record(query, self.now, answer);
        self.operator.wake_rollout();
        Ok(())
    }

    /// `None` while the Job runs.
    fn run_job(&mut self, query: &GateQuery) -> Result<Option<GateResult>, Killed> {
        let (name, run) = (&query.cluster, query.run());
        let objects =
            GateObjects { gate: query.gate.name.clone(), run: run.clone(), failed: false, objects: Vec::new() };
        if self.noted(name).is_none_or(|noted| noted.run != run) {
            let earlier = self.noted(name).map(|noted| noted.run).unwrap_or_default();
            self.members.get_mut(name).unwrap().jobs.remove(&earlier);
            self.note(name, Some(objects.clone()))?;
        }
        if !self.members[name].jobs.contains_key(&run) {
            self.survive()?;
            assert!(!self.clusters[name].spec.suspend, "gates: a Job on {name}, which is suspended");
            assert_eq!(self.targets[name].state(), State::Compliant, "gates: a Job tests {name} too early");
            assert!(self.judge.tests.runs.insert(run.clone()), "gates: a Job runs twice on {name}");
            let member = self.members.get_mut(name).unwrap();
            let passes = member.objects.values().all(|object| !member.test_fails.contains(&object.digest));
            member.jobs.insert(run.clone(), (self.now + member.test_time, passes));
        }
        Ok(match self.members[name].jobs[&run] {
            (ends, _) if ends > self.now => None,
            (_, true) => Some(GateResult::Pass),
            (_, false) => {
                self.note(name, Some(GateObjects { failed: true, ..objects }))?;
                Some(GateResult::Fail("exit code 1".into()))
            }
        })
    }

    pub fn sweep_gate(&mut self, GateSweep { cluster, objects }: GateSweep) -> Result<(), Killed> {
        if self.members[&cluster].offline {
            return Ok(());
        }
        assert!(!self.clusters[&cluster].spec.suspend, "gates: a Job is deleted from {cluster}, which is suspended");
        let pin = &self.targets[&cluster].spec.pin;
        let is_leaving = self.rollout.metadata.deletion_timestamp.is_some() || pin.action != Action::Apply;
        assert!(
            !objects.failed || is_leaving || self.rollout.spec.gates.is_empty(),
            "gates: the failed Job of {cluster} goes"
        );
        // A Job that is given up on, because its cluster has left the run, has to run again if the cluster comes back.
        if !self.is_due(&cluster, pin) || self.is_rolled_back() {
            self.judge.tests.runs.remove(&objects.run);
        }
        self.members.get_mut(&cluster).unwrap().jobs.remove(&objects.run);
        self.note(&cluster, None)
    }

    /// Why a soaking cluster's Job has stopped it, if it has.
    pub fn stopped_by_test(&self, target: &RolloutTarget) -> Option<Reason> {
        let pin = Some(&target.spec.pin).filter(|pin| pin.soaking && target.state() == State::Compliant)?;
        let status = self.rollout.status.as_ref().filter(|status| status.revision == Some(pin.revision));
        let retries = status.and_then(|status| status.run.as_ref()).map_or(0, |run| run.retries);
        let stored = pin.gates.iter().filter(|record| record.retries == retries).find_map(|record| record.failure());
        let unstored = self.judge.tests.unstored.get(&target.spec.cluster).filter(|(turn, _)| *turn == pin.turn);
        unstored.map(|(_, reason)| *reason).or(stored.map(|failure| failure.reason))
    }

    /// Whether a check of this run has been inconclusive three times.
    pub fn has_unchecked_cluster(&self) -> bool {
        self.turns().any(|target| {
            let is_stopped_early =
                target.state().is_failure() && target.answer().unwrap().reason == Some(Reason::GateInconclusive);
            is_stopped_early
                || (self.stopped_by_test(target) == Some(Reason::GateInconclusive) && !self.is_failing(target))
        })
    }

    /// Whether a turn has passed each gate that answers once, of those at this time.
    pub fn has_passed_gates(&self, name: &str, pin: &Pin, when: GateTime) -> bool {
        let mut gates = self.rollout.spec.gates.iter().filter(|gate| gate.when == when && !gate.is_periodic());
        gates.all(|gate| self.judge.tests.passed.contains(&(name.into(), pin.turn, gate.name.clone())))
    }
}
