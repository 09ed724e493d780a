//! Which version of each of a rollout's policies is on which cluster, worked out with no Secret.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use serde::Serialize;
use tranche_api::{
    ClusterGroupRollout, ClusterStatus, FleetCluster, Phase, PolicyStatus, Readiness, RolloutStatus, RolloutTarget,
    State, TargetStatus,
};

use super::listing::listing;
use crate::rollout::spec::selection::sort_by_name;

/// For a cluster that has not been given the policy yet.
const NONE: &str = "(none)";
/// For a policy with no chart and no workload.
const UNVERSIONED: &str = "(unversioned)";

/// One policy of one rollout, across its clusters.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PolicyVersions {
    /// The fleet.
    pub namespace: String,
    /// The FleetPolicy's name.
    pub policy: String,
    /// The ClusterGroupRollout's name.
    pub rollout: String,
    /// The version that most clusters have comes first.
    pub versions: Vec<VersionGroup>,
    /// The clusters that do not have what the rollout wants of this policy, or where it has drifted or is not ready.
    pub stragglers: Vec<Straggler>,
}

/// The clusters that have one version.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct VersionGroup {
    /// The version; `(none)` before the first, and `(unversioned)` if the policy has no chart and no workload.
    pub version: String,
    /// Their names.
    pub clusters: Vec<String>,
}

/// A cluster that is behind, has failed or has drifted.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Straggler {
    /// The FleetCluster's name.
    pub cluster: String,
    /// The version that it has.
    pub version: String,
    /// How far the current revision got on it.
    pub state: State,
    /// Why it is not further.
    pub why: String,
}

/// A cluster, its version of one policy, and why it is a straggler if it is one.
type PolicyOnCluster<'a> = (&'a ClusterStatus, &'a str, Option<String>);

/// The versions of a rollout's policies on the clusters that `is_shown`. `targets` are the rollout's own.
pub fn versions(
    rollout: &ClusterGroupRollout,
    clusters: &[Arc<FleetCluster>],
    targets: &[Arc<RolloutTarget>],
    is_shown: impl Fn(&str) -> bool,
    now: Timestamp,
) -> Vec<PolicyVersions> {
    let Some(status) = &rollout.status else { return Vec::new() };
    let mut listed = listing(rollout, clusters, targets, now);
    sort_by_name(&mut listed, |cluster| &cluster.name);
    let given: HashMap<_, _> = targets.iter().filter_map(|it| Some((&*it.spec.cluster, it.status.as_ref()?))).collect();
    let mut by_policy = BTreeMap::<&str, Vec<PolicyOnCluster>>::new();
    for cluster in &listed {
        let given = given.get(&*cluster.name).copied();
        let held = given.map_or(&[][..], |it| &it.policies);
        for policy in held {
            let why = shortfall(status, cluster, given, policy);
            by_policy.entry(&policy.name).or_default().push((cluster, version(policy), why));
        }
        // Only the status knows which policies select a cluster that has had no turn.
        let is_known = !cluster.policies.is_empty() || !held.is_empty() || cluster.state == State::Compliant;
        let awaited =
            cluster.policies.iter().map(|policy| &policy.name).chain(rollout.policy_names().filter(|_| !is_known));
        for policy in awaited.filter(|name| held.iter().all(|policy| policy.name != **name)) {
            let why = (!is_up_to_date(status, cluster)).then(|| why(status, cluster));
            by_policy.entry(policy).or_default().push((cluster, NONE, why));
        }
    }
    let of_policy = |(policy, rows): (&str, Vec<PolicyOnCluster>)| {
        let (mut groups, mut stragglers) = (BTreeMap::<&str, Vec<String>>::new(), Vec::new());
        for (cluster, version, why) in rows.into_iter().filter(|row| is_shown(&row.0.name)) {
            groups.entry(version).or_default().push(cluster.name.clone());
            let straggler = |why| Straggler {
                cluster: cluster.name.clone(),
                version: version.to_owned(),
                state: cluster.state,
                why,
            };
            stragglers.extend(why.map(straggler));
        }
        let mut versions: Vec<_> = groups
            .into_iter()
            .map(|(version, clusters)| VersionGroup { version: version.to_owned(), clusters })
            .collect();
        versions.sort_by_key(|group| Reverse(group.clusters.len()));
        let (namespace, rollout) = (rollout.metadata.namespace.clone(), rollout.metadata.name.clone());
        let (namespace, rollout) = (namespace.unwrap_or_default(), rollout.unwrap_or_default());
        PolicyVersions { namespace, policy: policy.to_owned(), rollout, versions, stragglers }
    };
    by_policy.into_iter().map(of_policy).filter(|policy| !policy.versions.is_empty()).collect()
}

/// Why a cluster does not run what the rollout wants of a policy that it has been given.
fn shortfall(
    status: &RolloutStatus,
    cluster: &ClusterStatus,
    given: Option<&TargetStatus>,
    policy: &PolicyStatus,
) -> Option<String> {
    let blamed = given.and_then(|given| given.policy.as_ref());
    let is_down = cluster.readiness == Readiness::NotReady && blamed.is_none_or(|name| *name == policy.name);
    // The revision may leave this policy as it is. That is known only of the clusters that the status lists.
    let is_unchanged = status.run.as_ref().is_none_or(|run| run.rollback.is_none())
        && cluster.policies.iter().any(|it| it.name == policy.name && it.state == State::Compliant);
    if is_down || policy.state.is_failure() || !(is_unchanged || is_up_to_date(status, cluster)) {
        return Some(why(status, cluster));
    }
    let entry = given?.drift.iter().find(|entry| entry.is_open() && entry.policy == policy.name)?;
    Some(format!("{} {} has drifted: see tranche drift", entry.kind, entry.name))
}

fn version(policy: &PolicyStatus) -> &str {
    policy.version.as_deref().unwrap_or(if policy.state == State::NotApplied { NONE } else { UNVERSIONED })
}

/// After a rollback, a cluster is where it should be if it has an earlier revision.
fn is_up_to_date(status: &RolloutStatus, cluster: &ClusterStatus) -> bool {
    match status.run.as_ref().is_some_and(|run| run.rollback.is_some()) {
        true => cluster.state == State::NotApplied && cluster.revision.is_some() && cluster.revision != status.revision,
        false => cluster.state == State::Compliant,
    }
}

fn why(status: &RolloutStatus, cluster: &ClusterStatus) -> String {
    let reason = status.ready().map_or("", |ready| &ready.reason);
    match (&cluster.message, &status.awaited_approval, status.phase) {
        (Some(message), ..) => message.clone(),
        _ if cluster.state == State::InProgress => "it is being updated".into(),
        (None, Some(stage), _) => format!("the rollout waits for an approval of {stage}"),
        (None, None, Some(Phase::Progressing | Phase::RollingBack) | None) => "its turn has not come".into(),
        (None, None, Some(phase)) if phase.to_string() == reason => format!("the rollout is {phase}"),
        (None, None, Some(phase)) => format!("the rollout is {phase} ({reason})"),
    }
}
