//! `RolloutTarget`: one rollout on one cluster. It is the record that joins the two loops.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    DriftEntry, Holding, Labels, PolicyStatus, Readiness, Reason, RulesVersion, Site, State, StepStatus, Upgrade,
};

/// Internal: what the cluster must hold. Only the operator reads and writes it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "RolloutTarget",
    doc = "One rollout on one cluster: its pinned revision, inventory and full detail. The operator makes it when \
           the cluster's first turn comes, with the labels `tranche.dev/rollout` and `tranche.dev/cluster`.",
    shortname = "rt",
    category = "tranche",
    namespaced,
    status = "TargetStatus",
    selectable = ".status.state",
    printcolumn(name = "Rollout", type_ = "string", json_path = ".spec.rollout"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".status.revision"),
    printcolumn(name = "Batch", type_ = "integer", json_path = ".status.batch"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Readiness", type_ = "string", json_path = ".status.readiness"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct TargetSpec {
    /// The ClusterGroupRollout's name.
    pub rollout: String,
    /// The FleetCluster's name.
    pub cluster: String,
    /// The cluster's latest turn.
    pub pin: Pin,
    /// The objects that the rollout may have written to the cluster, compressed. It is in the spec so that it
    /// survives a backup that drops statuses.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub inventory: String,
}

/// What a cluster must hold, and the turn in which it was told so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "camelCase")]
#[schemars(rename = "Pin", transform = crate::stored_pin::add_previous)]
pub struct Pin {
    /// Counts this cluster's turns. A status counts only if it repeats this number.
    pub turn: u64,
    /// What the turn does.
    pub action: Action,
    /// The revision to hold.
    pub revision: u64,
    /// A digest of what that revision renders for this cluster.
    pub digest: String,
    /// The cluster's labels when the turn began.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Its variables then.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub variables: Labels,
    /// A digest of its secret variables then. It names the Secret in which they are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_variables: Option<String>,
    /// The policies that selected it then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
    /// The batch that the turn is in; 0 if it is in none.
    pub batch: u32,
    /// How many clusters that batch was to have, so that a batch cut short by a restart is filled up.
    pub batch_size: u32,
    /// Whether that is a batch of canaries.
    pub canary: bool,
    /// When the turn began.
    pub started_at: MicroTime,
    /// When the cluster times out.
    pub deadline: MicroTime,
    /// If true, and the turn has written nothing to the cluster yet, it writes nothing.
    pub hold: bool,
    /// The stage that its batch is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// How many times the run had been retried when the turn began.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retries: u32,
    /// Whether the cluster has yet to pass its soak and gates with these objects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub soaking: bool,
    /// Whether the FleetCluster has yet to be given the labels of `clusterLabels.onCompliant`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unlabelled: bool,
    /// Whether the turn begins by finding out if the member is offline.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skippable: bool,
    /// If true, and the turn has written nothing to the cluster, it ends as skipped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    /// What a rollback of this turn returns the cluster to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stable: Option<Snapshot>,
    /// The pins before it whose objects the cluster may still hold, newest first, each with the policies that it
    /// passed. Drift is repaired from them until this turn has replaced their objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Snapshot>,
    /// What this turn takes off the cluster, if it is part of a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolls_back: Option<Undone>,
    /// Whether this turn gives the stable revision to a cluster that joined a stopped rollout.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub joins: bool,
    /// The policies whose objects this turn neither applies nor removes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frozen: Vec<String>,
    /// Whether its revision upholds a rollback. The turn then takes the same care as the rollback's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub upholds: bool,
    /// Whether that rollback had failed on the cluster, so that failing again says nothing of this turn's change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_behind: bool,
    /// The version of the rules by which the turn is carried out; 1 if absent.
    #[serde(default, skip_serializing_if = "RulesVersion::is_first")]
    #[schemars(with = "u32")]
    pub rules: RulesVersion,
    /// The stage with `approval: Required` that the cluster has been in since, if `labels` do not show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
}

/// A revision, and the cluster as it was rendered for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The revision.
    pub revision: u64,
    /// A digest of what it renders for this cluster.
    pub digest: String,
    /// The cluster's labels then.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Its variables then.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub variables: Labels,
    /// A digest of its secret variables then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_variables: Option<String>,
    /// The policies that selected it then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
}

/// What a rollback takes off a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Undone {
    /// The revision that is rolled back.
    pub revision: u64,
    /// A digest of what it rendered for this cluster.
    pub digest: String,
}

impl Snapshot {
    /// What a revision gives a cluster that is as `site` says.
    pub fn of(revision: u64, site: Site, holding: &Holding) -> Self {
        Self {
            revision,
            digest: holding.digest.clone(),
            labels: site.labels.clone(),
            variables: site.variables.clone(),
            secret_variables: site.secret_variables.map(str::to_owned),
            policies: holding.policies.iter().map(|policy| policy.name.clone()).collect(),
        }
    }

    /// What it is rendered for, on the cluster of this name.
    pub fn site<'a>(&'a self, name: &'a str) -> Site<'a> {
        let Self { labels, variables, secret_variables, .. } = self;
        Site { name, labels, variables, secret_variables: secret_variables.as_deref() }
    }
}

impl Pin {
    /// A turn that applies a snapshot, in no batch. It begins and times out at these times.
    pub fn new(turn: u64, snapshot: Snapshot, (started_at, deadline): (Timestamp, Timestamp)) -> Self {
        let Snapshot { revision, digest, labels, variables, secret_variables, policies } = snapshot;
        Self {
            turn,
            action: Action::Apply,
            revision,
            digest,
            labels,
            variables,
            secret_variables,
            policies,
            batch: 0,
            batch_size: 0,
            canary: false,
            started_at: MicroTime(started_at),
            deadline: MicroTime(deadline),
            hold: false,
            stage: None,
            retries: 0,
            soaking: false,
            unlabelled: false,
            skippable: false,
            skipped: false,
            stable: None,
            earlier: Vec::new(),
            rolls_back: None,
            joins: false,
            frozen: Vec::new(),
            rules: RulesVersion::CURRENT,
            upholds: false,
            was_behind: false,
            moved_to: None,
        }
    }

    /// What it holds the cluster to.
    pub fn snapshot(&self) -> Snapshot {
        let Self { revision, digest, labels, variables, secret_variables, policies, .. } = self.clone();
        Snapshot { revision, digest, labels, variables, secret_variables, policies }
    }

    /// Whether it is a rollback's turn, or upholds one.
    pub fn goes_back(&self) -> bool {
        self.rolls_back.is_some() || self.upholds
    }

    /// The earlier pins whose objects the cluster may still hold. A turn that is compliant has replaced them all, unless
    /// it leaves policies alone.
    pub fn left_over(&self, is_compliant: bool) -> &[Snapshot] {
        if is_compliant && self.frozen.is_empty() { &[] } else { &self.earlier }
    }

    /// The digests of the secret variables that it needs to be kept, to be applied or rolled back.
    pub fn kept_variables(&self) -> impl Iterator<Item = &String> {
        self.secret_variables
            .iter()
            .chain(self.earlier.iter().chain(&self.stable).flat_map(|earlier| &earlier.secret_variables))
    }
}

pub(crate) fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// What a turn does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    /// Makes the cluster hold the revision.
    Apply,
    /// Deletes the rollout's objects.
    Remove,
    /// Lets go of the rollout's objects, and leaves them in place.
    Release,
}

/// How far the pinned revision got on the cluster, and how the cluster is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetStatus {
    /// The generation that this status answers; -1 until the operator has seen the resource.
    pub observed_generation: i64,
    /// Internal: the turn that this status answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
    /// How far the pinned revision got. `--field-selector status.state=timedOut` selects by it. A turn that ends
    /// within a second goes straight to its result, without `inProgress`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The objects that were there before a revision changed them, and keep its values after its rollback; at most 5.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_changed: Vec<String>,
    /// The newest revision whose objects the cluster has been given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// The batch that its turn was in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
    /// Whether it was a canary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<bool>,
    /// How well it serves now: as well as its worst object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Readiness>,
    /// Since when the member has not been seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreachable_since: Option<Time>,
    /// When its turn began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it became compliant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// Why it is not compliant, or not ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The object, and what is wrong with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The policy that `message` is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The override that is the cause.
    #[serde(default, rename = "override", skip_serializing_if = "Option::is_none")]
    pub override_: Option<String>,
    /// How far each of its policies got.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyStatus>,
    /// The backup of its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<StepStatus>,
    /// Its platform's upgrade, if a policy has a ClusterVersion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
    /// The objects that are in trouble, worst first; at most 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<TroubledObject>,
    /// Whether one of its objects has drifted, and is not repaired.
    #[serde(default)]
    pub drifted: bool,
    /// The trail of drift: the cases that still stand, then the newest; at most 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<DriftEntry>,
    /// The objects that are annotated `tranche.dev/pause-repair`, drifted or not; at most 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paused: Vec<PausedObject>,
    /// Internal: whether this turn has written to the cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub touched: bool,
    /// Internal: whether the member has answered in this turn. It is left out once the turn is compliant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reached: bool,
    /// Internal: whether the policy under way restarts nodes, so that losing sight of the member is no failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rebooting: bool,
    /// Internal: whether its trouble is with its credentials, or is a 429, and so rolls nothing back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blameless: bool,
    /// While it soaks, since when a controller has been at work on one of its objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsettled_since: Option<MicroTime>,
    /// While it soaks, since when it has been compliant and Ready without a break.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_since: Option<MicroTime>,
    /// Internal: the digests of the policies that have been compliant on the cluster as they now stand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<String>,
}

/// An object that nothing is written to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PausedObject {
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// When the pause ends. If absent, when the annotation is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// Whether the annotation is neither `true` nor a time. It pauses all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub misspelt: bool,
}

/// An object that is not ready, or not settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TroubledObject {
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The policy that it is in.
    pub policy: String,
    /// How well it serves.
    pub readiness: Readiness,
    /// What is wrong with it.
    pub message: String,
}

impl RolloutTarget {
    /// What its pin is rendered for.
    pub fn site(&self) -> Site<'_> {
        let Pin { labels, variables, secret_variables, .. } = &self.spec.pin;
        Site { name: &self.spec.cluster, labels, variables, secret_variables: secret_variables.as_deref() }
    }

    /// The status, if it is about the present turn.
    pub fn answer(&self) -> Option<&TargetStatus> {
        self.status.as_ref().filter(|status| status.turn == Some(self.spec.pin.turn))
    }

    /// How far the present turn has got. One that has not reported yet is in progress.
    pub fn state(&self) -> State {
        self.answer().and_then(|status| status.state).unwrap_or(State::InProgress)
    }

    /// Whether the present turn has reported a write to the cluster.
    pub fn touched(&self) -> bool {
        self.answer().is_some_and(|status| status.touched)
    }
}
