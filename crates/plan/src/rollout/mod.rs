//! Decides who holds which revision.

mod batches;
mod deletion;
mod events;
mod facts;
mod health;
mod history;
mod outcome;
mod preflight;
mod problem;
mod progress;
mod removals;
mod revisions;
mod roster;
mod rules;
mod selection;
mod standing;
mod status;

pub use facts::{Facts, Inputs, Render, Revision, Settling};
pub use outcome::{Event, Plan};
pub use preflight::{Trials, Verdict};
pub use problem::Problem;
pub use progress::progress;
pub use removals::approval_status;
pub use selection::sort_by_name;
pub(crate) use standing::largest_cause;
use tranche_api::{ClusterStatus, FleetCluster, Phase, RevisionHead};

use self::{
    batches::Schedule, health::Health, removals::Wait, revisions::Change, roster::Roster, rules::Rules,
    selection::Selection, standing::Standing,
};

/// What to do next for one rollout.
pub fn next(facts: &Facts) -> Plan {
    if facts.rollout.metadata.deletion_timestamp.is_some() {
        return deletion::next(facts);
    }
    let selection = Selection::of(facts);
    let rules = Rules::of(facts.strategy(), selection.clusters.len());
    let (change, settling) = revisions::change(facts, &selection, &rules);
    if let Change::Revision(head) = change {
        return Plan { events: vec![events::revision(&head)], new_revision: Some(head), ..Plan::default() };
    }

    let mut plan = Plan { settling: Settling { inputs: settling, leaving: None }, ..Plan::default() };
    let mut roster = Roster::for_run(facts, &selection);
    let mut removals = None;
    let trials = preflight::judge(facts, &mut roster);
    if matches!(change, Change::None) {
        removals = removals::guard(facts, &mut roster, &rules, &mut plan);
        plan.trials = trials;
    }
    let health = Health::of(facts, &roster, &rules);
    let standing = Standing::of(facts, change, &roster, &health, &rules, (removals.as_ref(), &plan.trials));
    let schedule = Schedule::of(facts, &mut roster, &rules);

    if matches!(standing, Standing::Progressing) && !roster.awaits_first_look(facts) && plan.trials.due.is_empty() {
        schedule.start(facts, &mut roster, &rules, &mut plan);
    }
    roster.hold_back(facts, health.stopped_by_the_change, &mut plan);
    let status = status::of(facts, &standing, &roster, &schedule, &rules);
    if !standing.is_about_inputs() {
        revisions::tidy(facts, &roster, &status, &mut plan);
    }
    let removals_settle_at = if let Some(Wait::Settling(until)) = removals { Some(until) } else { None };
    plan.wake_at = [standing.ends_at(facts, &rules), health.changes_at, removals_settle_at].into_iter().flatten().min();
    // A restart loses the verdicts of preflight. The last word stands until they are back.
    let had_verdict =
        facts.same_run().is_some_and(|before| matches!(before.phase, Some(Phase::Halted | Phase::Succeeded)));
    if !(matches!(standing, Standing::Preflight) && had_verdict && facts.preflight.is_empty()) {
        plan.events.extend(events::of_change(facts.status, &status));
        plan.status = Some(status);
    }
    plan
}

/// Every cluster as the status would list it if it had room, in batch order.
pub fn every_cluster(facts: &Facts) -> Vec<ClusterStatus> {
    let selection = Selection::of(facts);
    let mut roster = Roster::for_run(facts, &selection);
    Schedule::of(facts, &mut roster, &Rules::of(facts.strategy(), selection.clusters.len()));
    let mut rows: Vec<_> = roster.rows.iter().collect();
    rows.sort_by_key(|row| row.batch.unwrap_or(u32::MAX));
    rows.into_iter().map(|row| status::cluster(facts, row)).collect()
}

/// The revision that the inputs would make once they had settled, if any; or why they cannot.
pub fn next_revision(facts: &Facts) -> Result<Option<RevisionHead>, Problem> {
    let selection = Selection::of(facts);
    match revisions::change(facts, &selection, &Rules::of(facts.strategy(), selection.clusters.len())).0 {
        Change::Revision(head) => Ok(Some(head)),
        Change::Invalid(problem) | Change::Settling { problem: Some(problem), .. } => Err(problem),
        Change::None | Change::Settling { .. } => Ok(None),
    }
}

/// The clusters whose turn waits for an approval of removals.
pub fn needs_approval(facts: &Facts) -> Vec<String> {
    let selection = Selection::of(facts);
    let rules = Rules::of(facts.strategy(), selection.clusters.len());
    match removals::guard(facts, &mut Roster::for_run(facts, &selection), &rules, &mut Plan::default()) {
        Some(Wait::Approval(clusters)) => clusters,
        _ => Vec::new(),
    }
}

/// Whether a rollout selects a cluster.
pub fn selects(spec: &tranche_api::RolloutSpec, cluster: &FleetCluster) -> bool {
    spec.clusters.iter().any(|name| name == cluster.name())
        || spec.cluster_selector.as_ref().is_some_and(|selector| selector.matches(cluster.labels()))
}
