//! The model of a fleet with several rollouts, and what a story or a random run can do to it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::{Value, from_value, json};
use tranche_api::{
    ApprovalStatus, ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, Pin, RevisionHead, RolloutApproval,
    RolloutStatus, RolloutTarget, TargetStatus, marks,
};
use tranche_plan::{
    fleet::BudgetLedger,
    rollout::{RolloutPlan, Settling},
};

use crate::{
    fleet::duration,
    journal::Journal,
    member::Member,
    release::{Policy, Release},
};

pub struct World {
    pub now: Timestamp,
    pub random: fastrand::Rng,
    /// The chance that the operator is killed before any one step.
    pub crashes: f32,
    pub clusters: Vec<Arc<FleetCluster>>,
    pub freezes: Vec<Arc<FleetFreeze>>,
    pub budgets: Vec<Arc<FleetBudget>>,
    pub apps: BTreeMap<&'static str, App>,
    pub process: Process,
    /// Each turn that has started, as `ROLLOUT CLUSTER`.
    pub starts: Vec<String>,
    pub journal: Journal,
}

/// One rollout, with its share of the hub and of each member.
pub struct App {
    pub rollout: Arc<ClusterGroupRollout>,
    pub release: Release,
    pub revisions: BTreeMap<u64, (RevisionHead, Release)>,
    pub targets: BTreeMap<String, Arc<RolloutTarget>>,
    pub approvals: Vec<Arc<RolloutApproval>>,
    pub members: BTreeMap<String, Member>,
    pub is_gone: bool,
    /// For the rules: the turns that have written, the releases that have been stable, and the clusters that a freeze has left behind.
    pub written: BTreeSet<(String, u64)>,
    pub passed: Vec<Release>,
    pub behind: BTreeSet<String>,
}

/// A rollout's controller, or that of its target on a cluster.
pub type Task = (&'static str, Option<String>);

/// What the operator loses when it is killed.
#[derive(Default)]
pub struct Process {
    pub started_at: Timestamp,
    pub awake: BTreeSet<Task>,
    pub timers: BTreeMap<Task, Timestamp>,
    pub ledger: BudgetLedger,
    pub passes: BTreeMap<&'static str, PassState>,
    /// The rollouts that wait for a place, each with the fingerprint of the load that it saw.
    pub waiting: BTreeMap<&'static str, u64>,
    pub settling: HashMap<&'static str, Settling>,
    pub unverified: HashMap<&'static str, BTreeSet<String>>,
    pub statuses: HashMap<Task, TargetStatus>,
}

pub enum PassState {
    Planned { plan: Box<RolloutPlan>, inputs: Option<Release>, seen: u64 },
    Writing(VecDeque<HubWrite>),
}

pub enum HubWrite {
    Revision(Box<RevisionHead>, Release),
    Status(Box<RolloutStatus>),
    Approval(String, ApprovalStatus),
    Pin(String, Box<Pin>),
    PinsWritten,
    DropTarget(String),
    DropRevision(u64),
    Finalize,
}

impl World {
    /// Clusters `edge-1` and up. The odd ones are in the EU, and those from `edge-3` on are in production.
    pub fn new(size: usize) -> Self {
        let cluster = |number: usize| {
            let labels = json!({"region": if number % 2 == 1 { "eu" } else { "us" }, "env": if number > 2 { "production" } else { "staging" }});
            Arc::new(
                from_value(json!({"metadata": {"name": format!("edge-{number}"), "labels": labels}, "spec": {}}))
                    .unwrap(),
            )
        };
        Self {
            now: "2026-01-01T00:00:00Z".parse().unwrap(),
            random: fastrand::Rng::with_seed(1),
            crashes: 0.0,
            clusters: (1..=size).map(cluster).collect(),
            freezes: Vec::new(),
            budgets: Vec::new(),
            apps: BTreeMap::new(),
            process: Process::default(),
            starts: Vec::new(),
            journal: Journal::default(),
        }
    }

    /// Adds a rollout of one policy to every cluster, with these fields over that.
    pub fn add(&mut self, name: &'static str, fields: Value) {
        let mut spec = json!({"clusterSelector": {}, "strategy": {}});
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        spec["strategy"].as_object_mut().unwrap().entry("batchTimeout").or_insert(json!("1m"));
        let metadata = json!({"name": name, "generation": 1, "labels": {"app": name}});
        let member = || Member { delay: duration("5s"), ..Member::default() };
        let app = App {
            rollout: Arc::new(from_value(json!({"metadata": metadata, "spec": spec})).unwrap()),
            release: Release(vec![Policy::first(name)]),
            revisions: BTreeMap::new(),
            targets: BTreeMap::new(),
            approvals: Vec::new(),
            members: self.clusters.iter().map(|cluster| (cluster.name().to_owned(), member())).collect(),
            is_gone: false,
            written: BTreeSet::new(),
            passed: Vec::new(),
            behind: BTreeSet::new(),
        };
        self.apps.insert(name, app);
        self.wake_rollouts();
    }

    pub fn wake_rollouts(&mut self) {
        self.process.awake.extend(self.apps.keys().map(|name| (*name, None)));
    }

    /// For a change that a user makes to one rollout. Others may depend on it.
    pub fn app(&mut self, name: &'static str) -> &mut App {
        self.wake_rollouts();
        self.apps.get_mut(name).unwrap()
    }

    /// Gives the policy its next version, and returns that version's digest.
    pub fn edit(&mut self, name: &'static str) -> String {
        let policy = &mut self.app(name).release.0[0];
        policy.version += 1;
        policy.digest()
    }

    pub fn member(&mut self, name: &'static str, cluster: &str) -> &mut Member {
        self.process.awake.insert((name, Some(cluster.to_owned())));
        self.apps.get_mut(name).unwrap().members.get_mut(cluster).unwrap()
    }

    /// Creates or replaces a freeze. With no spec, deletes it.
    pub fn freeze(&mut self, name: &str, spec: Option<Value>) {
        self.freezes.retain(|freeze| freeze.metadata.name.as_deref() != Some(name));
        self.freezes.extend(spec.map(|mut spec| {
            spec["reason"] = json!("a test");
            Arc::new(FleetFreeze::new(name, from_value(spec).unwrap()))
        }));
        self.wake_rollouts();
        // As in the operator, only the targets that a freeze may be holding follow it.
        let may_be_held =
            |it: &RolloutTarget| it.state().is_failure() || it.status.as_ref().is_some_and(|it| it.drifted);
        for (name, app) in &self.apps {
            let held = app.targets.iter().filter(|(_, target)| may_be_held(target));
            self.process.awake.extend(held.map(|(cluster, _)| (*name, Some(cluster.clone()))));
        }
    }

    pub fn budget(&mut self, spec: Value) {
        let name = format!("budget-{}", self.budgets.len() + 1);
        self.budgets.push(Arc::new(FleetBudget::new(&name, from_value(spec).unwrap())));
        self.wake_rollouts();
    }

    pub fn approve(&mut self, name: &'static str, mut spec: Value) {
        (spec["rollout"], spec["digest"]) = (json!(name), json!(self.status(name).digest.unwrap_or_default()));
        let approvals = &mut self.app(name).approvals;
        let metadata = json!({"name": approvals.len().to_string(), "generation": 1});
        approvals.push(Arc::new(from_value(json!({"metadata": metadata, "spec": spec})).unwrap()));
    }

    pub fn ask(&mut self, name: &'static str, action: &str) {
        let request =
            json!({"id": self.random.u64(..).to_string(), "action": action, "revision": self.status(name).revision});
        Arc::make_mut(&mut self.app(name).rollout).metadata.annotations =
            Some([(marks::REQUEST.into(), request.to_string())].into());
    }

    pub fn delete(&mut self, name: &'static str) {
        let now = tranche_api::seconds(self.now);
        let rollout = Arc::make_mut(&mut self.app(name).rollout);
        (rollout.metadata.deletion_timestamp, rollout.spec.deletion_policy) =
            (Some(now), tranche_api::DeletionPolicy::Delete);
    }

    pub fn status(&self, name: &str) -> RolloutStatus {
        self.apps[name].rollout.status.clone().unwrap_or_default()
    }

    pub fn reason(&self, name: &str) -> String {
        self.status(name).ready().map(|ready| ready.reason.clone()).unwrap_or_default()
    }

    /// The version of a rollout's Deployment on each member; 0 where there is none.
    pub fn versions(&self, name: &str) -> Vec<u32> {
        let version = |member: &Member| {
            let (_, object) = member.objects.iter().find(|(id, _)| id.kind == "Deployment")?;
            object.digest.rsplit('@').next()?.parse().ok()
        };
        self.apps[name].members.values().map(|member| version(member).unwrap_or(0)).collect()
    }

    pub fn cluster(&self, name: &str) -> &FleetCluster {
        self.clusters.iter().find(|cluster| cluster.name() == name).unwrap()
    }

    pub fn run_for(&mut self, time: &str) {
        let (end, mut steps) = (self.now + duration(time), 0);
        loop {
            loop {
                let in_pass = self.process.passes.keys().map(|name| (*name, None));
                let ready: BTreeSet<Task> = self.process.awake.iter().cloned().chain(in_pass).collect();
                let Some(task) = self.random.choice(ready) else { if self.wake_waiters() { continue } else { break } };
                steps += 1;
                assert!(steps < 20_000, "the loops do not come to rest");
                match task {
                    _ if self.random.f32() < self.crashes => self.restart(),
                    (name, None) => self.rollout_step(name),
                    (name, Some(cluster)) => self.target_step(name, &cluster),
                }
            }
            let events = self.apps.iter().flat_map(|(name, app)| {
                app.members
                    .iter()
                    .filter_map(|(cluster, it)| Some(((*name, Some(cluster.clone())), it.next_event(self.now)?)))
            });
            let timers: Vec<_> = self.process.timers.clone().into_iter().chain(events).collect();
            self.now = timers.iter().map(|(_, time)| *time).min().unwrap_or(end).min(end).max(self.now);
            self.process.awake.extend(timers.into_iter().filter(|(_, time)| *time <= self.now).map(|(task, _)| task));
            if self.process.awake.is_empty() {
                return;
            }
            steps = 0;
        }
    }

    pub fn restart(&mut self) {
        self.journal.note(self.now, "killed");
        self.process = Process { started_at: self.now, ..Process::default() };
        for (name, app) in &self.apps {
            self.process.unverified.insert(name, app.targets.keys().cloned().collect());
            self.process.awake.extend(app.targets.keys().map(|cluster| (*name, Some(cluster.clone()))));
        }
        self.wake_rollouts();
    }
}
