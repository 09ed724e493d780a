//! A rollout's status, bounded in size whatever the fleet's.

use std::{cmp::Reverse, collections::BTreeMap};

use tranche_api::{
    Action, ClusterStatus, Columns, FailureGroup, Input, Part, PartKind, Phase, PolicyDigest, PolicyStatus,
    PolicySummary, REMOVAL_STAGE, Readiness, ReadinessRollup, Reason, RolloutStatus, Run, State, Summary, microseconds,
    one_line, seconds, sent_bytes,
};

use super::{
    RolloutFacts,
    batches::Schedule,
    completeness,
    health::is_unhealthy,
    history, in_sync, listing, pull_log,
    rules::ResolvedStrategy,
    running,
    sentence::Progress,
    stable,
    standing::{Blocker, RolloutState},
    table::{ClusterRow, ClusterTable, RowCause, RowPhase},
};

use crate::MESSAGE_BYTES;

const MAX_CLUSTERS: usize = 100;
const MAX_INPUTS: usize = 128;
const MAX_GROUPS: usize = 10;
const MAX_NAMES: usize = 10;
/// The promise is 64 KiB.
const MAX_BYTES: usize = 56 << 10;

pub fn of(
    facts: &RolloutFacts,
    standing: &RolloutState,
    table: &ClusterTable,
    schedule: &Schedule,
    rules: &ResolvedStrategy,
) -> RolloutStatus {
    let (current, before) = (facts.current(), facts.same_run());
    let batch = schedule.current(facts, table, rules);
    let mut summary = Summary::default();
    table.rows.iter().for_each(|row| summary.add(row.state()));
    summary.drifted = table.rows.iter().filter(|row| row.drift().next().is_some()).count() as u32;
    let failing: Vec<_> = table.rows.iter().filter(|row| is_unhealthy(row, facts.now)).collect();
    let failures = match facts.run().rollback {
        // Why it was rolled back stays in sight, after whatever the rollback itself runs into.
        Some(rollback) => {
            let returning: Vec<_> = failing.iter().copied().filter(|row| row.place == RowPhase::Returning).collect();
            let own = failures(&returning).into_iter().take(MAX_GROUPS - rollback.failures.len().min(MAX_GROUPS));
            own.chain(rollback.failures.into_iter().map(|group| as_it_stands(group, table))).collect()
        }
        None => failures(&failing),
    };
    let progress = Progress { batch: batch.as_ref(), summary: &summary, failures: &failures };

    let (succeeded, revisions) = (standing.has_succeeded(), running::counts(facts, table));
    // The answer to a request stays through the revision that the request itself has made.
    let is_answer_current =
        before.is_some() || facts.status.run.as_ref().is_some_and(|run| run.lifted || run.forced.is_some());
    let completed_before = before.and_then(|status| status.completed_at.clone());
    let batch_number = batch.as_ref().map_or(0, |batch| batch.current);
    let mut status = RolloutStatus {
        observed_generation: facts.rollout.metadata.generation.unwrap_or_default(),
        phase: Some(standing.phase()),
        revision: Some(table.revision).filter(|number| *number > 0),
        stable_revision: if succeeded && stable::is_proven(facts, table) {
            Some(table.revision)
        } else {
            facts.status.stable_revision
        },
        // While the revision is lost, this is what tells whether the inputs can make it again.
        digest: current.map(|current| current.head.digest.clone()).or_else(|| before?.digest.clone()),
        inputs: match (&facts.inputs, current) {
            // An edit that changes nothing makes no revision, and its generation is out all the same.
            (Ok(now), Some(current)) if now.digest == current.head.digest => inputs(now.parts),
            _ => current.map(|current| inputs(&current.head.parts)).unwrap_or_default(),
        },
        started_at: current.map(|current| seconds(current.head.created_at)),
        completed_at: match succeeded {
            true => completed_before.or(Some(seconds(facts.now))),
            false => completed_before.filter(|_| standing.is_about_inputs()),
        },
        readiness: Some(readiness(table)),
        policies: current.map(|current| policies(&current.head.parts, table)).unwrap_or_default(),
        conditions: standing.conditions(facts, table, rules, &progress),
        columns: Some(Columns {
            batch: format!("{batch_number}/{}", schedule.total()),
            compliant: format!("{}/{}", summary.compliant, summary.total),
            failing: failing.len() as u32,
            running: Some(running::column(&revisions)),
        }),
        revisions,
        held: match current {
            Some(current) => current.head.hold.as_ref().map(|hold| hold.inputs_digest.clone()),
            None => facts.status.held.clone(),
        },
        run: Some(run(facts, standing, batch_number)),
        awaited_approval: match standing {
            RolloutState::Waiting(Blocker::Stage(stage)) => Some(stage.clone()),
            RolloutState::Waiting(Blocker::Removal { .. }) => Some(REMOVAL_STAGE.into()),
            _ => None,
        },
        last_handled_request: facts.status.last_handled_request.clone(),
        last_request_result: facts
            .status
            .last_request_result
            .clone()
            .filter(|_| is_answer_current || table.revision == 0),
        pre_cached: pull_log::record(facts, table.rows.iter().filter(|row| row.may_pull).map(|row| row.cluster.name())),
        batch,
        summary: Some(summary),
        failures,
        ..RolloutStatus::default()
    };
    status.proven = stable::proven(facts, status.stable_revision);
    status.given_up = stable::given_up(facts, &status.proven);
    status.conditions.push(in_sync::condition(facts, table));
    status.conditions.extend(completeness::condition(facts, standing, table));
    status.history = history::of(facts, &status, standing);
    list_clusters(facts, table, &mut status);
    status
}

fn inputs(parts: &[Part]) -> Vec<Input> {
    let input =
        |part: &Part| Input { kind: part.kind.to_string(), name: part.name.clone(), generation: part.generation };
    parts.iter().take(MAX_INPUTS).map(input).collect()
}

/// A cause of a rollback that was in the rendering is not repeated once it has been mended.
pub fn as_it_stands(group: FailureGroup, table: &ClusterTable) -> FailureGroup {
    let is_fixed = |name: &String| {
        table.rows.iter().find(|row| row.cluster.name() == name).is_some_and(|row| {
            let undone = row.target.and_then(|target| target.spec.pin.rolls_back.as_ref());
            row.holding.trouble.is_none() && undone.is_some_and(|undone| undone.digest != row.holding.digest)
        })
    };
    match matches!(group.reason, Reason::RenderFailed | Reason::OverrideFailed) && group.clusters.iter().all(is_fixed) {
        true => {
            FailureGroup { message: "its labels or variables would not do, and have changed since".into(), ..group }
        }
        false => group,
    }
}

fn run(facts: &RolloutFacts, standing: &RolloutState, batch: u32) -> Run {
    let run = facts.run();
    match standing.phase() {
        // A cluster that joins later has the whole `timeout` again.
        _ if standing.has_succeeded() => Run { finished_batches: batch, retries: run.retries, ..Run::default() },
        Phase::Progressing => Run { progressing_since: run.progressing_since.or(Some(microseconds(facts.now))), ..run },
        _ => {
            let spent_millis = i64::try_from(facts.time_spent().as_millis()).unwrap_or(i64::MAX);
            Run { spent_millis, progressing_since: None, ..run }
        }
    }
}

fn readiness(table: &ClusterTable) -> ReadinessRollup {
    let count = |readiness| table.rows.iter().filter(|row| row.readiness() == readiness).count() as u32;
    let [ready, degraded, not_ready, unknown] = Readiness::ALL.map(count);
    let state = match (ready + degraded, not_ready) {
        (0, 0) => Readiness::Unknown,
        (0, _) => Readiness::NotReady,
        _ if degraded + not_ready + unknown == 0 => Readiness::Ready,
        _ => Readiness::Degraded,
    };
    ReadinessRollup { state, ready, degraded, not_ready, unknown }
}

fn policies(parts: &[Part], table: &ClusterTable) -> Vec<PolicySummary> {
    let mut summaries: BTreeMap<&str, Summary> = BTreeMap::new();
    for row in &table.rows {
        for policy in &row.holding.policies {
            let summary = summaries.entry(&policy.name).or_default();
            summary.add(policy_state(row, policy).0);
            summary.drifted += u32::from(row.drift().any(|entry| entry.policy == policy.name));
        }
    }
    let summary = |policy: &Part| PolicySummary {
        name: policy.name.clone(),
        summary: summaries.remove(&*policy.name).unwrap_or_default(),
    };
    parts.iter().filter(|part| part.kind == PartKind::FleetPolicy).map(summary).collect()
}

pub fn policy_state<'a>(row: &ClusterRow<'a>, policy: &PolicyDigest) -> (State, Option<&'a String>) {
    let passed = |policy: &PolicyDigest| row.status().is_some_and(|status| status.passed.contains(&policy.digest));
    let reported = row.answer().and_then(|status| status.policies.iter().find(|it| it.name == policy.name));
    match (row.place, reported) {
        (RowPhase::Skipped | RowPhase::Offline | RowPhase::Paused, _) => (State::Skipped, None),
        (RowPhase::Started | RowPhase::Unaffected, Some(reported)) => (reported.state, reported.message.as_ref()),
        _ if row.state().is_failure() && row.cause().policy == Some(&policy.name) => (row.state(), None),
        _ if row.state().is_failure() && row.cause().policy.is_some() && !passed(policy) => (State::NotApplied, None),
        _ if passed(policy) || row.state() == State::Compliant => (State::Compliant, None),
        _ if row.holding.policies.iter().find(|policy| !passed(policy)) == Some(policy) => (row.state(), None),
        _ => (State::NotApplied, None),
    }
}

pub fn failures(failing: &[&ClusterRow]) -> Vec<FailureGroup> {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    failing.iter().for_each(|row| groups.entry(row.cause()).or_default().push(row.cluster.name()));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, clusters)| Reverse(clusters.len()));
    (groups.into_iter().take(MAX_GROUPS))
        .map(|(cause, clusters)| FailureGroup {
            reason: cause.reason.unwrap_or(Reason::NotReady),
            message: one_line(cause.message.unwrap_or_default(), MESSAGE_BYTES),
            policy: cause.policy.map(str::to_owned),
            override_: cause.override_.map(str::to_owned),
            count: clusters.len() as u32,
            clusters: clusters.into_iter().take(MAX_NAMES).map(str::to_owned).collect(),
        })
        .collect()
}

fn list_clusters(facts: &RolloutFacts, table: &ClusterTable, status: &mut RolloutStatus) {
    let mut rows: Vec<_> = table.rows.iter().collect();
    rows.sort_by_cached_key(|row| {
        (
            !is_unhealthy(row, facts.now),
            row.state() != State::InProgress,
            !row.is_pulling(),
            row.drift().next().is_none(),
            row.batch.unwrap_or(u32::MAX),
        )
    });
    status.unaffected = listing::unaffected(table);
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
    let (reason, message) = match (row.cause(), row.action) {
        (cause, Action::Remove)
            if row.place != RowPhase::Returning && matches!(row.state(), State::NotApplied | State::InProgress) =>
        {
            (
                None,
                Some(
                    cause
                        .message
                        .filter(|_| row.place == RowPhase::Started)
                        .unwrap_or("its objects are to be removed")
                        .to_owned(),
                ),
            )
        }
        (RowCause { message: None, .. }, _) if row.place == RowPhase::Returning => {
            let to = row.target.map_or(0, |target| target.spec.pin.revision);
            let verb = if row.state() == State::InProgress { "rolling" } else { "rolled" };
            (None, Some(format!("{verb} back to revision {to}")))
        }
        (cause, _) => (cause.reason, cause.message.map(|message| one_line(message, MESSAGE_BYTES))),
    };
    let policy = |policy: &PolicyDigest| {
        let (state, message) = policy_state(row, policy);
        PolicyStatus { name: policy.name.clone(), state, message: message.cloned() }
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
        completed_at: row.answer().filter(|_| row.place == RowPhase::Started).and_then(|it| it.completed_at.clone()),
        policies: row.holding.policies.iter().map(policy).collect(),
        pre_cache: row.pre_cache.clone(),
        reason,
        message,
        backup: row.answer().filter(|_| row.place == RowPhase::Started).and_then(|status| status.backup.clone()),
        upgrade: row.status().and_then(|status| status.upgrade.clone()),
    }
}
