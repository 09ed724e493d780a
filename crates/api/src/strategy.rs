//! The order and pace of a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Amount, Duration, Labels, Selector};

/// The order and pace of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Strategy {
    /// Selected clusters that go first, in batches of their own. The failure of a canary always stops the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 63)))]
    pub canaries: Vec<String>,
    /// More canaries, by label, among the selected clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary_selector: Option<Selector>,
    /// The size of a batch, and the most clusters in progress at once: a count, or a share of the selected clusters
    /// such as `"25%"` (rounded down, never to less than 1).
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(1)))]
    pub max_concurrency: Amount,
    /// `Batch` starts a batch when the last has ended. With `Sliding`, after the canaries, a cluster starts whenever a
    /// place is free, and soaks in it.
    pub mode: Mode,
    /// How long each cluster has to become compliant, from its start. If absent, the time left of `timeout` divided
    /// by the batches left, or 10m with no `timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub batch_timeout: Option<Duration>,
    /// How long a run may be Progressing; no cluster starts after it. If absent, there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub timeout: Option<Duration>,
    /// How long each batch, the last too, must be seen Ready without a break.
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(true)))]
    pub soak: Duration,
    /// How many clusters may fail without stopping the run: a count, or a share. `"100%"` never stops it, but for a
    /// canary.
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(0)))]
    pub max_failures: Amount,
    /// How many clusters that are offline when their turn comes are skipped, to catch up on their return: a count, or
    /// a share.
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(0)))]
    pub max_unreachable: Amount,
    /// How many clusters may be deselected at once, from the rollout or from a policy, without a RolloutApproval of the
    /// stage `removal`: a count, or a share (at least 1, unless it is `"0%"`). With 0, every removal waits.
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(0)))]
    pub max_removals: Amount,
    /// What follows when failures stop a run: `Halt` leaves the clusters as they are, and `Rollback` returns those
    /// that got the revision to their last stable one.
    pub on_failure: OnFailure,
    /// What a change does to a run that is under way: with `Restart` it begins again from the canaries, and with `Finish` the
    /// run goes to its end first.
    pub on_new_revision: OnNewRevision,
    /// For members with an agent: if the agent can make no new connection to the hub for this long during a turn or its soak, it
    /// undoes the turn by itself. If absent, it never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(false)))]
    pub revert_if_cut_off: Option<Duration>,
    /// A label of the FleetClusters. Each batch is dealt out across its values.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317))]
    pub spread_by: Option<String>,
    /// How long the inputs must be quiet before they make a revision, so that one commit usually makes one.
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(true)))]
    pub settle: Duration,
    /// The groups that follow the canaries, one after another. A cluster is in the first that selects it, and those
    /// that none selects go last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = unique_names("stage")))]
    pub stages: Vec<Stage>,
}

impl Default for Strategy {
    fn default() -> Self {
        Self {
            canaries: Vec::new(),
            canary_selector: None,
            max_concurrency: Amount::Count(1),
            batch_timeout: None,
            timeout: None,
            max_failures: Amount::Count(0),
            max_removals: Amount::Share("10%".into()),
            settle: "5s".into(),
            mode: Mode::Batch,
            soak: "0s".into(),
            max_unreachable: Amount::Count(0),
            on_failure: OnFailure::Halt,
            on_new_revision: OnNewRevision::Restart,
            revert_if_cut_off: None,
            spread_by: None,
            stages: Vec::new(),
        }
    }
}

/// When the next clusters start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    /// When the whole batch before them has ended.
    Batch,
    /// Whenever a place is free.
    Sliding,
}

/// What a change does to a run that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnNewRevision {
    /// It takes the run's place.
    Restart,
    /// It waits for the run's end.
    Finish,
}

/// What follows when failures stop a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    /// No further cluster starts.
    Halt,
    /// The clusters that got the revision return to their last stable one.
    Rollback,
}

/// A group of clusters with a pace of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// Its name, which approvals use.
    #[schemars(length(min = 1, max = 63), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^[A-Za-z0-9][-A-Za-z0-9_.]*$') && self != 'removal'",
        "message": "must be letters, digits, '-', '_' and '.', and not 'removal', which approves removals",
    }]))]
    pub name: String,
    /// Its clusters, among those of the rollout. If absent it selects none; `{}` selects all that are left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<Selector>,
    /// Its `maxConcurrency`; a share is of this stage. If absent, the strategy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Amount::rules(1)))]
    pub max_concurrency: Option<Amount>,
    /// Its `soak`. If absent, the strategy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = Duration::rules(true)))]
    pub soak: Option<Duration>,
    /// With `Required`, none of its clusters starts without a RolloutApproval of this stage and the revision's digest.
    #[serde(default)]
    pub approval: StageApproval,
}

impl Stage {
    /// Whether a cluster with these labels is in it, unless it is a canary or in an earlier one.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.cluster_selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}

/// Whether a stage waits for a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StageApproval {
    /// It does not.
    #[default]
    Automatic,
    /// It needs a RolloutApproval.
    Required,
}

/// The validation rule for a list whose items each have a name of their own.
pub(crate) fn unique_names(item: &str) -> Value {
    json!([{
        "rule": "self.all(one, self.exists_one(other, other.name == one.name))",
        "message": format!("a {item}'s name is used twice"),
    }])
}
