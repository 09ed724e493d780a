//! The model hub, and what a story or a random run can do to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, from_value, json};
use tranche_api::{
    ClusterGroupRollout, Condition, ConditionStatus, ConditionType, Duration, FleetCluster, Phase, Request,
    RequestAction, RevisionHead, RolloutApproval, RolloutStatus, RolloutTarget, State, marks,
};
use tranche_plan::rollout::PeerRollout;

use crate::{
    journal::Journal,
    judge::Judge,
    member::Member,
    operator::Operator,
    release::{Policy, Release},
};

pub struct Fleet {
    pub now: Timestamp,
    pub random: fastrand::Rng,
    /// The chance that the operator is killed before any one write.
    pub crashes: f32,
    pub rollout: ClusterGroupRollout,
    pub finalized: bool,
    pub records: Vec<tranche_api::RolloutRecord>,
    /// `None` while a policy is missing, or its chart is being rendered.
    pub release: Option<Release>,
    /// Which of those two it is.
    pub is_rendering: bool,
    pub clusters: BTreeMap<String, Arc<FleetCluster>>,
    pub members: BTreeMap<String, Member>,
    pub targets: BTreeMap<String, Arc<RolloutTarget>>,
    pub revisions: BTreeMap<u64, (RevisionHead, Release)>,
    pub approvals: Vec<Arc<RolloutApproval>>,
    pub request: Option<Request>,
    /// The other rollouts. The first is `platform`.
    pub peers: Vec<PeerRollout>,
    pub notifiers: Vec<Arc<tranche_api::FleetNotifier>>,
    /// What the notifier has been told, and how much of that a story has looked at.
    pub told: Vec<tranche_api::Notification>,
    pub heard: usize,
    pub events: Vec<String>,
    pub hub_writes: usize,
    pub journal: Journal,
    /// The most clusters that have been pulling at once.
    pub most_pulling: usize,
    pub operator: Operator,
    pub judge: Judge,
}

pub fn duration(text: &str) -> SignedDuration {
    Duration::from(text).get().unwrap()
}

/// Another rollout, in this phase with its present inputs.
pub fn peer(name: &str, depends_on: &[&str], phase: &str) -> PeerRollout {
    let status =
        json!({"observedGeneration": 1, "phase": phase, "digest": "0", "summary": tranche_api::Summary::default()});
    let spec = json!({"policies": [], "dependsOn": depends_on});
    let rollout = json!({"metadata": {"name": name, "generation": 1}, "spec": spec, "status": status});
    PeerRollout {
        rollout: Arc::new(from_value(rollout).unwrap()),
        digest: Some("0".into()),
        offline: Default::default(),
    }
}

impl Fleet {
    /// Clusters `edge-1` and up, the odd ones in the EU, and version 1 of three policies, not yet rolled out.
    pub fn new(size: usize, strategy: Value) -> Self {
        let spec = json!({"clusterSelector": {"matchLabels": {"in": "yes"}}, "policies": [], "strategy": strategy});
        let policy = |name, eu_only| Policy { eu_only, ..Policy::first(name) };
        let mut fleet = Self {
            now: "2026-01-01T00:00:00Z".parse().unwrap(),
            random: fastrand::Rng::with_seed(1),
            crashes: 0.0,
            rollout: from_value(json!({"metadata": {"name": "web", "generation": 1}, "spec": spec})).unwrap(),
            finalized: false,
            records: Vec::new(),
            is_rendering: false,
            release: Some(Release(vec![policy("base", false), policy("web", false), policy("gdpr", true)])),
            clusters: BTreeMap::new(),
            members: BTreeMap::new(),
            targets: BTreeMap::new(),
            revisions: BTreeMap::new(),
            approvals: Vec::new(),
            request: None,
            peers: Vec::new(),
            notifiers: Vec::new(),
            told: Vec::new(),
            heard: 0,
            events: Vec::new(),
            hub_writes: 0,
            journal: Journal::default(),
            most_pulling: 0,
            operator: Operator::default(),
            judge: Judge::default(),
        };
        fleet.set_platform("Succeeded");
        (0..size).for_each(|_| drop(fleet.join()));
        fleet
    }

    pub fn settled(mut self) -> Self {
        self.run_for("24h");
        assert_eq!(self.reason(), "Succeeded");
        self
    }

    pub fn join(&mut self) -> String {
        let number = self.members.len() + 1;
        let name = format!("edge-{number}");
        let labels = json!({"in": "yes", "region": if number % 2 == 1 { "eu" } else { "us" }});
        let cluster =
            json!({"metadata": {"name": name, "labels": labels}, "spec": {"kubeconfigSecretRef": {"name": name}}});
        self.clusters.insert(name.clone(), Arc::new(from_value(cluster).unwrap()));
        self.members.insert(name.clone(), Member { delay: duration("5s"), ..Member::default() });
        self.operator.wake(&name);
        name
    }

    pub fn leave(&mut self, name: &str) {
        self.clusters.remove(name);
        self.operator.wake(name);
    }

    /// Gives a policy its next version, and returns that version's digest.
    pub fn edit(&mut self, name: &str) -> String {
        let policy = self.release.as_mut().unwrap().0.iter_mut().find(|policy| policy.name == name).unwrap();
        policy.version += 1;
        let digest = policy.digest();
        self.inputs_changed();
        digest
    }

    /// The same, and the version has a webhook or has none.
    pub fn edit_webhook(&mut self, name: &str, has_webhook: bool) -> String {
        self.release.as_mut().unwrap().0.iter_mut().find(|policy| policy.name == name).unwrap().has_webhook =
            has_webhook;
        self.edit(name)
    }

    pub fn set_release(&mut self, release: Option<Release>) {
        self.release = release;
        self.inputs_changed();
    }

    fn inputs_changed(&mut self) {
        self.judge.inputs_changed(self.now);
        self.operator.wake_rollout();
    }

    pub fn label(&mut self, name: &str, key: &str, value: &str) {
        self.cluster(name).metadata.labels.get_or_insert_default().insert(key.into(), value.into());
    }

    pub fn cluster(&mut self, name: &str) -> &mut FleetCluster {
        self.operator.wake(name);
        Arc::make_mut(self.clusters.get_mut(name).unwrap())
    }

    pub fn member(&mut self, name: &str) -> &mut Member {
        self.operator.wake_target(name);
        self.members.get_mut(name).unwrap()
    }

    pub fn spec(&mut self) -> &mut tranche_api::RolloutSpec {
        *self.rollout.metadata.generation.get_or_insert(0) += 1;
        self.operator.wake_rollout();
        &mut self.rollout.spec
    }

    /// Merges fields into the rollout's spec.
    pub fn with(mut self, fields: Value) -> Self {
        let mut spec = json!(self.rollout.spec);
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        *self.spec() = from_value(spec).unwrap();
        self
    }

    /// Approves removals under the digest that the status shows.
    pub fn approve(&mut self) {
        self.approve_with(json!({"stage": "removal"}));
    }

    pub fn approve_with(&mut self, mut spec: Value) {
        let digest = self.rollout.status.as_ref().and_then(|status| status.digest.clone()).unwrap_or_default();
        spec.as_object_mut().unwrap().entry("digest").or_insert(digest.into());
        spec["rollout"] = json!("web");
        let metadata = json!({"name": format!("approval-{}", self.approvals.len()), "generation": 1});
        self.approvals.push(Arc::new(from_value(json!({"metadata": metadata, "spec": spec})).unwrap()));
        self.operator.wake_rollout();
    }

    /// Asks for a retry or a rollback of the revision that the status shows.
    pub fn ask(&mut self, action: RequestAction, to: Option<u64>) {
        self.request(action, to, false);
    }

    pub fn force(&mut self, to: u64) {
        self.request(RequestAction::Rollback, Some(to), true);
    }

    fn request(&mut self, action: RequestAction, to: Option<u64>, force: bool) {
        let revision = self.rollout.status.as_ref().and_then(|status| status.revision).unwrap_or(1);
        let id = self.request.as_ref().map_or(0, |last| last.id.parse::<u32>().unwrap()) + 1;
        self.request = Some(Request { id: id.to_string(), action, revision, to, force });
        self.annotate(&json!(self.request).to_string());
    }

    pub fn annotate(&mut self, request: &str) {
        self.rollout.metadata.annotations = Some([(marks::REQUEST.into(), request.into())].into());
        self.operator.wake_rollout();
    }

    pub fn set_platform(&mut self, phase: &str) {
        self.peers.retain(|peer| peer.rollout.metadata.name.as_deref() != Some("platform"));
        self.peers.insert(0, peer("platform", &[], phase));
        self.operator.wake_rollout();
    }

    pub fn platform_is_done(&self) -> bool {
        self.peers[0].rollout.status.as_ref().unwrap().phase == Some(Phase::Succeeded)
            && self.peers[0].digest.as_deref() == Some("0")
    }

    pub fn delete_rollout(&mut self) {
        self.rollout.metadata.deletion_timestamp = Some(tranche_api::seconds(self.now));
        self.operator.wake_rollout();
    }

    pub fn status(&self) -> &RolloutStatus {
        self.rollout.status.as_ref().unwrap()
    }

    pub fn phase(&self) -> Phase {
        self.status().phase.unwrap()
    }

    pub fn reason(&self) -> &str {
        &self.status().ready().unwrap().reason
    }

    pub fn message(&self) -> &str {
        &self.status().ready().unwrap().message
    }

    /// The status and the message of `RollbackComplete`.
    pub fn completeness(&self) -> Option<(ConditionStatus, &str)> {
        Condition::find(&self.status().conditions, ConditionType::RollbackComplete).map(|it| (it.status, &*it.message))
    }

    pub fn state(&self, name: &str) -> State {
        self.status().clusters.iter().find(|cluster| cluster.name == name).unwrap().state
    }

    fn names(&self) -> impl Iterator<Item = String> {
        (1..=self.members.len()).map(|number| format!("edge-{number}"))
    }

    /// The version of a policy's Deployment on each member; 0 where there is none.
    pub fn versions(&self, policy: &str) -> Vec<u32> {
        let version = |name: String| {
            let (_, object) = self.members[&name].objects.iter().find(|(id, _)| id.name == policy)?;
            object.digest.rsplit('@').next()?.parse().ok()
        };
        self.names().map(|name| version(name).unwrap_or(0)).collect()
    }

    /// Each member's batch in the current run; 0 if it has none.
    pub fn batches(&self) -> Vec<u32> {
        let batch = |name: String| self.status().clusters.iter().find(|cluster| cluster.name == name)?.batch;
        self.names().map(|name| batch(name).unwrap_or(0)).collect()
    }

    pub fn member_writes(&self) -> Vec<usize> {
        self.names().map(|name| self.members[&name].writes).collect()
    }

    pub fn stored(&self) -> BTreeSet<u64> {
        self.revisions.keys().copied().collect()
    }

    pub fn is_selected(&self, name: &str) -> bool {
        self.clusters.get(name).is_some_and(|cluster| cluster.labels()["in"] == "yes")
    }
}
