//! What the rules remember of a run, beside what is on the model's hub and members.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{ClusterGroupRollout, Phase, Reason};
use tranche_plan::rollout::GateResult;

use crate::release::Release;

#[derive(Default)]
pub struct Judge {
    /// The turns that an agent has undone.
    pub reverted: BTreeSet<(String, u64, Timestamp)>,
    pub inputs_changed_at: Option<Timestamp>,
    /// Time spent Progressing since the run began, or last succeeded.
    pub spent: SignedDuration,
    /// The turns that were over when the run last succeeded, by cluster and number.
    pub sealed: BTreeSet<(String, u64)>,
    /// The clusters that have passed as canaries in this run.
    pub canary_passed: bool,
    /// For each cluster, the policy versions that it has been seen to serve.
    pub served: BTreeMap<String, BTreeSet<String>>,
    /// Since when each cluster has been seen compliant and Ready in its turn.
    pub ready_since: BTreeMap<String, Timestamp>,
    /// By cluster and turn.
    pub gates: BTreeMap<(String, u64), GateRecord>,
    pub tests: GateMemory,
    /// The clusters whose turn has met a refusal or a pause, or is out of time.
    pub hindered: BTreeSet<String>,
    /// The turns that have written to their member.
    pub written: BTreeSet<(String, u64)>,
    pub succeeded: Vec<Release>,
    /// As the last status gave it.
    pub stable_revision: Option<u64>,
    /// The digest that each cluster held, having passed with it, when a run last succeeded.
    pub stable: BTreeMap<String, String>,
    /// The revisions that have been stable, and have not been rolled back since.
    pub proven: BTreeSet<u64>,
    /// The same, with those that have been.
    pub once_stable: BTreeSet<u64>,
    /// The inputs that have been rolled back, until they are edited or retried.
    pub undone: Option<Release>,
    /// The revision that the last request has forced.
    pub forced: Option<u64>,
    /// The requests that have acted.
    pub answered: BTreeSet<String>,
}

#[derive(Default)]
pub struct GateRecord {
    /// When it was last asked, if it passed then.
    pub passed_at: Option<Timestamp>,
    /// A zero counts three, and any other answer that is no pass one.
    pub strikes: u32,
}

impl Judge {
    pub fn inputs_changed(&mut self, now: Timestamp) {
        self.inputs_changed_at = Some(now);
    }

    /// A cluster's next target counts its turns from 1 again.
    pub fn target_dropped(&mut self, cluster: &str) {
        self.sealed.retain(|(name, _)| name != cluster);
        self.written.retain(|(name, _)| name != cluster);
        self.gates.retain(|(name, _), _| name != cluster);
        self.tests.passed.retain(|(name, ..)| name != cluster);
        self.tests.unstored.remove(cluster);
        self.stable.remove(cluster);
    }

    /// A turn that is no new revision's may give the cluster another stable pin.
    pub fn turn_begins(&mut self, cluster: &str, is_of_stable: bool) {
        self.ready_since.remove(cluster);
        self.hindered.remove(cluster);
        self.stable.retain(|name, _| name != cluster || !is_of_stable);
    }

    pub fn restarted(&mut self, now: Timestamp) {
        self.gates.clear();
        self.tests.unstored.clear();
        self.ready_since.values_mut().for_each(|since| *since = now);
    }

    pub fn gate_answered(&mut self, turn: (String, u64), answer: &GateResult, now: Timestamp) {
        let record = self.gates.entry(turn).or_default();
        (record.passed_at, record.strikes) = match answer {
            GateResult::Pass => (Some(now), 0),
            GateResult::Fail(_) => (None, 3),
            GateResult::Miss(_) | GateResult::Wait(_) => (None, record.strikes + 1),
        };
    }

    pub fn time_passes(&mut self, rollout: &ClusterGroupRollout, time: SignedDuration) {
        // The clock of a run stands still while a token service is down, which happens only in the fleets with agents.
        let is_timed = |status: &&tranche_api::RolloutStatus| {
            rollout.spec.strategy.revert_if_cut_off.is_none()
                || status.run.as_ref().is_some_and(|run| run.progressing_since.is_some())
        };
        if rollout.status.as_ref().filter(is_timed).and_then(|status| status.phase) == Some(Phase::Progressing) {
            self.spent += time;
        }
    }
}

/// What the rules remember of the gates that answer once.
#[derive(Default)]
pub struct GateMemory {
    /// By cluster, turn and gate.
    pub passed: BTreeSet<(String, u64, String)>,
    /// Every Job that has been created.
    pub runs: BTreeSet<String>,
    /// By cluster, the turn that a Job has stopped, until the pin says so or the operator is killed.
    pub unstored: BTreeMap<String, (u64, Reason)>,
}
