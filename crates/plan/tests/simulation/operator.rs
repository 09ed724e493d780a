//! What the model of the operator holds in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use tranche_api::TargetStatus;
use tranche_plan::{
    rollout::{self, GateLog, Settling},
    target::{Memory, Refusals},
};

/// What the operator holds in memory, and so loses when it is killed.
#[derive(Default)]
pub struct Operator {
    /// The loops that have been woken: targets by their cluster's name, and the rollout by the empty name.
    pub awake: BTreeSet<String>,
    pub timers: BTreeMap<String, Timestamp>,
    pub settling: Settling,
    pub record: Option<tranche_api::RolloutRecord>,
    pub verdicts: HashMap<String, rollout::DryRunResult>,
    pub gates: GateLog,
    pub pulls: rollout::PreCacheLog,
    /// By cluster, each with whether it has reported.
    pub tasks: BTreeMap<String, (rollout::PreCacheTask, bool)>,
    pub started_at: Timestamp,
    pub unverified: BTreeSet<String>,
    pub statuses: HashMap<String, TargetStatus>,
    pub memories: HashMap<String, Memory>,
    pub refusals: HashMap<(String, u64), Refusals>,
}

impl Operator {
    pub fn wake(&mut self, cluster: &str) {
        self.wake_target(cluster);
        self.wake_rollout();
    }

    pub fn wake_target(&mut self, cluster: &str) {
        self.awake.insert(cluster.into());
    }

    pub fn wake_rollout(&mut self) {
        self.awake.insert(String::new());
    }

    pub fn verdict(&self, cluster: &str) -> Option<&rollout::DryRunResult> {
        self.verdicts.get(cluster)
    }

    /// Whether the rollout controller has seen all that is on the hub.
    pub fn has_caught_up(&self) -> bool {
        !self.awake.contains("")
    }
}

/// The operator was killed.
pub struct Killed;
