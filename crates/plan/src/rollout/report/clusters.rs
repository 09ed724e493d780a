//! The list of clusters in a rollout's status. The clusters that need attention come first, and the list ends where the status
//! would grow too large.

use tranche_api::{ClusterStatus, PolicyDigest, PolicyStatus, RolloutStatus, State, seconds, sent_bytes};

use super::{
    messages::{
        clusters::{pull, reason_and_message},
        gates,
    },
    running,
};
use crate::rollout::{
    clusters::{
        row::{ClusterRow, RowPhase},
        table::ClusterTable,
    },
    model::{bits, facts::RolloutFacts},
};

const MAX_CLUSTERS: usize = 100;
/// The promise is 64 KiB.
const MAX_BYTES: usize = 56 << 10;

pub fn policy_state<'a>(row: &ClusterRow<'a>, policy: &PolicyDigest) -> (State, Option<&'a String>) {
    let passed = |policy: &PolicyDigest| row.status().is_some_and(|status| status.passed.contains(&policy.digest));
    let reported = row.answer().and_then(|status| status.policies.iter().find(|it| it.name == policy.name));
    match (row.phase, reported) {
        (RowPhase::Suspended | RowPhase::Offline | RowPhase::Paused | RowPhase::Frozen, _) => {
            return (State::Skipped, None);
        }
        (RowPhase::Started | RowPhase::Unaffected, Some(reported)) => {
            return (reported.state, reported.message.as_ref());
        }
        (RowPhase::Started | RowPhase::Unaffected, None) => {}
        (RowPhase::Waiting | RowPhase::Deferred | RowPhase::Refused | RowPhase::Starting | RowPhase::Returning, _) => {}
    }
    let failed_in = if row.state().is_failure() { row.cause().policy } else { None };
    let state = match failed_in {
        Some(name) if name == policy.name => row.state(),
        Some(_) if !passed(policy) => State::NotApplied,
        Some(_) | None if passed(policy) || row.state() == State::Compliant => State::Compliant,
        Some(_) | None if row.rendered.policies.iter().find(|policy| !passed(policy)) == Some(policy) => row.state(),
        Some(_) | None => State::NotApplied,
    };
    (state, None)
}

pub fn list_clusters(facts: &RolloutFacts, table: &ClusterTable, status: &mut RolloutStatus) {
    let mut rows: Vec<_> = table.rows.iter().collect();
    rows.sort_by_cached_key(|row| {
        (
            !row.is_unhealthy(facts.now),
            row.state() != State::InProgress,
            !row.is_pulling(),
            row.drift().next().is_none(),
            row.batch.unwrap_or(u32::MAX),
        )
    });
    status.unaffected = unaffected(table);
    let mut bytes = serde_json::to_string(&status).map_or(0, |json| sent_bytes(&json));
    let listed = rows.iter().take(MAX_CLUSTERS).map(|row| cluster(facts, row)).take_while(|cluster| {
        bytes += serde_json::to_string(cluster).map_or(0, |json| sent_bytes(&json) + 1);
        bytes <= MAX_BYTES
    });
    status.clusters = listed.collect();
    status.clusters_omitted = Some((rows.len() - status.clusters.len()) as u32);
    status.unaffected.take_if(|_| status.clusters_omitted == Some(0));
}

pub fn cluster(facts: &RolloutFacts, row: &ClusterRow) -> ClusterStatus {
    let (reason, message) = reason_and_message(row);
    let policy = |policy: &PolicyDigest| {
        let (state, message) = policy_state(row, policy);
        let given = row.target.iter().flat_map(|target| &target.status).flat_map(|status| &status.policies);
        let version = given.filter(|given| given.name == policy.name).find_map(|given| given.version.clone());
        PolicyStatus { name: policy.name.clone(), state, message: message.cloned(), version }
    };
    ClusterStatus {
        name: row.cluster.name().to_owned(),
        batch: row.batch,
        canary: row.canary,
        state: row.state(),
        revision: running::revision(facts, row),
        readiness: row.readiness(),
        drifted: row.drift().next().is_some(),
        started_at: row.started_at.map(seconds),
        completed_at: row.answer().filter(|_| row.phase == RowPhase::Started).and_then(|it| it.completed_at.clone()),
        policies: row.rendered.policies.iter().map(policy).collect(),
        gates: gates::answers(facts, row),
        pre_cache: row.pre_cache.as_ref().map(pull),
        reason,
        message,
        backup: row.answer().filter(|_| row.phase == RowPhase::Started).and_then(|status| status.backup.clone()),
        upgrade: row.status().and_then(|status| status.upgrade.clone()),
    }
}

/// Beyond this many clusters, the bits would crowd the failures out of a status.
const MAX_UNAFFECTED_BITS: usize = 40_000;

/// A bit for each row, set if it is unaffected.
fn unaffected(table: &ClusterTable) -> Option<String> {
    let digits = bits::encode(table.rows.iter().take(MAX_UNAFFECTED_BITS).map(|row| row.phase == RowPhase::Unaffected));
    Some(digits).filter(|digits| !digits.is_empty())
}
