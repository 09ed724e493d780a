//! A pin: the revision that one cluster must hold, and the turn in which the rollout told it so.
//!
//! A write costs the hub as much as the resource has fields, so the usual pin is stored in a short form. Nearly always a
//! cluster's `stable` pin is also its one `earlier` pin, and differs from the present one only in its revision and digest. The
//! two are then stored as `previous: REVISION/DIGEST`.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::json;

use crate::{ClusterValues, GateRecord, Labels, RenderSummary, RulesVersion, compact::is_zero};

/// What a cluster must hold, and the turn in which it was told so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "camelCase")]
#[schemars(rename = "Pin", transform = add_previous)]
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
    /// Whether the turn writes nothing, and does not time out, until its `BeforeTurn` gates have passed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gated: bool,
    /// The gates' last answers in this turn. Those of queries are kept from the end of the soak.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<GateRecord>,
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
    /// Whether the turn went ahead of `dependsOn`, to mend a cluster that fills a budget.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub early: bool,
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
    pub fn new(revision: u64, cluster_values: ClusterValues, summary: &RenderSummary) -> Self {
        Self {
            revision,
            digest: summary.digest.clone(),
            labels: cluster_values.labels.clone(),
            variables: cluster_values.variables.clone(),
            secret_variables: cluster_values.secret_variables.map(str::to_owned),
            policies: summary.policies.iter().map(|policy| policy.name.clone()).collect(),
        }
    }

    /// What it is rendered for, on the cluster of this name.
    pub fn cluster_values<'a>(&'a self, name: &'a str) -> ClusterValues<'a> {
        let Self { labels, variables, secret_variables, .. } = self;
        ClusterValues { name, labels, variables, secret_variables: secret_variables.as_deref() }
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
            started_at: crate::microseconds(started_at),
            deadline: crate::microseconds(deadline),
            hold: false,
            stage: None,
            retries: 0,
            soaking: false,
            gated: false,
            gates: Vec::new(),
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
            early: false,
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

#[derive(Serialize, Deserialize)]
struct StoredPin {
    #[serde(flatten, with = "Pin")]
    pin: Pin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    previous: Option<String>,
}

fn add_previous(schema: &mut Schema) {
    let description =
        "Short for `stable` and one `earlier` pin, where both are this pin with another revision and digest.";
    let properties = schema.get_mut("properties").and_then(|properties| properties.as_object_mut());
    properties.map(|all| all.insert("previous".into(), json!({"type": "string", "description": description})));
}

impl Pin {
    fn at(&self, revision: u64, digest: &str) -> Snapshot {
        Snapshot { revision, digest: digest.to_owned(), ..self.snapshot() }
    }
}

impl Serialize for Pin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_short = |stable: &&Snapshot| {
            self.earlier == [(*stable).clone()] && **stable == self.at(stable.revision, &stable.digest)
        };
        let Some(stable) = self.stable.as_ref().filter(is_short) else { return Self::serialize(self, serializer) };
        let previous = Some(format!("{}/{}", stable.revision, stable.digest));
        StoredPin { pin: Self { stable: None, earlier: Vec::new(), ..self.clone() }, previous }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Pin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredPin { pin, previous } = StoredPin::deserialize(deserializer)?;
        let Some(previous) = previous else { return Ok(pin) };
        let snapshot =
            previous.split_once('/').and_then(|(revision, digest)| Some(pin.at(revision.parse().ok()?, digest)));
        let snapshot = snapshot.ok_or_else(|| D::Error::custom("previous is not REVISION/DIGEST"))?;
        Ok(Self { earlier: vec![snapshot.clone()], stable: Some(snapshot), ..pin })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_usual_pin_is_shortened_and_every_pin_opens_whole() {
        let long = json!({"turn": 2, "action": "Apply", "revision": 2, "digest": "b", "labels": {"region": "eu"},
            "batch": 1, "batchSize": 1, "canary": false, "hold": false,
            "startedAt": "2026-01-01T00:00:00.000000Z", "deadline": "2026-01-01T00:00:00.000000Z",
            "stable": {"revision": 1, "digest": "a", "labels": {"region": "eu"}},
            "earlier": [{"revision": 1, "digest": "a", "labels": {"region": "eu"}}]});
        let usual: Pin = serde_json::from_value(long).unwrap();
        let others =
            [Pin { earlier: Vec::new(), ..usual.clone() }, Pin { labels: Default::default(), ..usual.clone() }];
        for (pin, previous) in [(usual, json!("1/a"))].into_iter().chain(others.map(|pin| (pin, json!(null)))) {
            let stored = json!(pin);
            assert_eq!((&stored["previous"], stored["stable"].is_null()), (&previous, !previous.is_null()));
            assert_eq!(serde_json::from_value::<Pin>(stored).unwrap(), pin);
        }
    }
}
