//! A rollout's status. Its size is bounded whatever the fleet's is: it has counts for every cluster, and names for a few.

use std::collections::BTreeMap;

use tranche_api::{
    Columns, Input, Part, PartKind, Phase, PolicySummary, Queued, Readiness, ReadinessRollup, RolloutStatus, Run,
    State, Summary, microseconds, seconds,
};

use super::{
    clusters::{list_clusters, policy_state},
    conditions, history, holds,
    messages::{clusters::as_it_stands, phrases::StatusParts, revisions::cause},
    outbox, running,
};
use crate::rollout::{
    assess::assessment::Assessment,
    clusters::{
        health::{MAX_GROUPS, failure_groups},
        row::{ClusterRow, RowPhase, Soak},
        stable,
        table::ClusterTable,
    },
    model::{blocker::Blocker, facts::RolloutFacts, precache_record, state::RolloutState},
};

const MAX_INPUTS: usize = 128;
const MAX_SOURCES: usize = 3;

pub fn build(facts: &RolloutFacts, assessment: &Assessment) -> RolloutStatus {
    let Assessment { state, table, schedule, strategy, .. } = assessment;
    let (current, before) = (facts.current(), facts.same_run());
    let batch = schedule.current(facts, table, strategy);
    let mut summary = Summary::default();
    table.rows.iter().for_each(|row| summary.add(row.state()));
    summary.drifted = table.rows.iter().filter(|row| row.drift().next().is_some()).count() as u32;
    let failing: Vec<_> = table.rows.iter().filter(|row| row.is_unhealthy(facts.now)).collect();
    let failures = match facts.run().rollback {
        // Why it was rolled back stays in sight, after whatever the rollback itself runs into.
        Some(rollback) => {
            let returning: Vec<_> = failing.iter().copied().filter(|row| row.phase == RowPhase::Returning).collect();
            let own = failure_groups(&returning).into_iter().take(MAX_GROUPS - rollback.failures.len().min(MAX_GROUPS));
            own.chain(rollback.failures.into_iter().map(|group| as_it_stands(group, table))).collect()
        }
        None => failure_groups(&failing),
    };
    let parts = StatusParts { batch: batch.as_ref(), summary: &summary, failures: &failures };

    let (succeeded, revisions) = (state.has_succeeded(), running::counts(facts, table));
    // The answer to a request stays through the revision that the request itself has made.
    let is_answer_current =
        before.is_some() || facts.status.run.as_ref().is_some_and(|run| run.lifted || run.forced.is_some());
    // A request to give way lapses if the queued change is taken back.
    let is_superseded = facts.run().superseded && !assessment.inputs_are_current;
    let is_answer_current = is_answer_current && is_superseded == facts.run().superseded;
    let completed_before = before.and_then(|status| status.completed_at.clone());
    let batch_number = batch.as_ref().map_or(0, |batch| batch.current);
    let mut status = RolloutStatus {
        observed_generation: facts.rollout.metadata.generation.unwrap_or_default(),
        phase: Some(state.phase()),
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
            (Ok(_) | Err(_), _) => current.map(|current| inputs(&current.head.parts)).unwrap_or_default(),
        },
        started_at: current.map(|current| seconds(current.head.created_at)),
        completed_at: match succeeded {
            true => completed_before.or(Some(seconds(facts.now))),
            false => completed_before.filter(|_| state.is_about_inputs()),
        },
        readiness: Some(readiness(table)),
        policies: current.map(|current| policies(&current.head.parts, table)).unwrap_or_default(),
        conditions: conditions::all(facts, assessment, &parts),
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
        run: Some(Run { superseded: is_superseded, ..run(facts, assessment, batch_number) }),
        held_by: holds::held_by(facts, assessment),
        frozen: holds::frozen(facts, assessment),
        queued: assessment.queued.as_ref().map(|new| Queued { digest: new.head.digest.clone(), cause: cause(new) }),
        awaited_approval: state.blocker().and_then(Blocker::awaited_approval).map(str::to_owned),
        last_handled_request: facts.status.last_handled_request.clone(),
        last_request_result: facts
            .status
            .last_request_result
            .clone()
            .filter(|_| is_answer_current || table.revision == 0),
        pre_cached: precache_record::record(
            facts,
            table.rows.iter().filter(|row| row.may_pull).map(|row| row.cluster.name()),
        ),
        batch,
        summary: Some(summary),
        failures,
        ..RolloutStatus::default()
    };
    status.proven = stable::proven(facts, status.stable_revision);
    status.given_up = stable::given_up(facts, &status.proven);
    status.history = history::entries(facts, &status, state);
    status.outbox = outbox::next(facts, assessment, &status);
    list_clusters(facts, table, &mut status);
    status
}

fn inputs(parts: &[Part]) -> Vec<Input> {
    let input = |part: &Part| Input {
        kind: part.kind.to_string(),
        name: part.name.clone(),
        generation: part.generation,
        sources: part.sources.iter().take(MAX_SOURCES).cloned().collect(),
    };
    parts.iter().take(MAX_INPUTS).map(input).collect()
}

fn run(facts: &RolloutFacts, Assessment { state, table, .. }: &Assessment, batch: u32) -> Run {
    let run = facts.run();
    let awaits_credential = table.rows.iter().any(|row| row.is_active() && row.awaits_credential());
    if state.has_succeeded() {
        // A cluster that joins later has the whole `timeout` again.
        Run { finished_batches: batch, retries: run.retries, ..Run::default() }
    } else if state.phase() == Phase::Progressing && !awaits_credential {
        Run { progressing_since: run.progressing_since.or(Some(microseconds(facts.now))), ..run }
    } else {
        let spent_millis = i64::try_from(facts.time_spent().as_millis()).unwrap_or(i64::MAX);
        Run { spent_millis, progressing_since: None, ..run }
    }
}

fn readiness(table: &ClusterTable) -> ReadinessRollup {
    let count = |readiness| table.rows.iter().filter(|row| row.readiness() == readiness).count() as u32;
    let [ready, degraded, not_ready, unknown] = Readiness::ALL.map(count);
    let is_untouched = |row: &&ClusterRow| row.state() == State::NotApplied && row.target.is_none();
    let untouched =
        table.rows.iter().filter(is_untouched).filter(|row| row.readiness() == Readiness::Unknown).count() as u32;
    let state = match (ready + degraded, not_ready) {
        (0, 0) => Readiness::Unknown,
        (0, _) => Readiness::NotReady,
        _ if degraded + not_ready + unknown == untouched => Readiness::Ready,
        _ => Readiness::Degraded,
    };
    ReadinessRollup { state, ready, degraded, not_ready, unknown }
}

fn policies(parts: &[Part], table: &ClusterTable) -> Vec<PolicySummary> {
    let mut summaries: BTreeMap<&str, Summary> = BTreeMap::new();
    for row in &table.rows {
        for policy in &row.rendered.policies {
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

/// Whether the status on the hub is to stay as it is. A restart loses the results of dry runs and of gates, and a halted
/// rollout must not look as if it had recovered until they are back.
pub fn last_word_stands(facts: &RolloutFacts, Assessment { state, table, .. }: &Assessment) -> bool {
    let Some(before) = facts.same_run() else { return false };
    if state.blocker() == Some(&Blocker::Preflight) {
        return matches!(before.phase, Some(Phase::Halted | Phase::Succeeded)) && facts.preflight.is_empty();
    }
    matches!(state, RolloutState::Progressing)
        && before.phase == Some(Phase::Halted)
        && Some(before.observed_generation) == facts.rollout.metadata.generation
        && before.failures.iter().any(|group| group.reason.is_of_a_gate())
        && table.rows.iter().any(|row| row.soak == Some(Soak::Unanswered))
        && table.with(RowPhase::Starting).next().is_none()
}
