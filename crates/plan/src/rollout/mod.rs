//! Decides who holds which revision.

mod batches;
mod deletion;
mod events;
mod facts;
mod health;
mod history;
mod outcome;
mod problem;
mod revisions;
mod roster;
mod rules;
mod selection;
mod standing;
mod status;

pub use facts::{Facts, Inputs, Render, Revision, Settling};
pub use outcome::{Event, Plan};
pub use problem::Problem;
use tranche_api::{ClusterStatus, Holding};

use self::{
    batches::Schedule, health::Health, revisions::Change, roster::Roster, rules::Rules, selection::Selection,
    standing::Standing,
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

    let mut roster = Roster::for_run(facts, &selection);
    let health = Health::of(facts, &roster, &rules);
    let standing = Standing::of(facts, change, &roster, &health, &rules);
    let schedule = Schedule::of(facts, &mut roster, &rules);

    let mut plan = Plan { settling, ..Plan::default() };
    if matches!(standing, Standing::Progressing) && !roster.awaits_first_look(facts) {
        schedule.start(facts, &mut roster, &rules, &mut plan);
    }
    roster.hold_back(facts, health.stopped_by_the_change, &mut plan);
    let status = status::of(facts, &standing, &roster, &schedule, &rules);
    if !standing.is_about_inputs() {
        revisions::tidy(facts, &roster, status.stable_revision, &mut plan);
    }
    plan.events.extend(events::of_change(facts.status, &status));
    plan.wake_at = [standing.ends_at(facts, &rules), health.changes_at].into_iter().flatten().min();
    plan.status = Some(status);
    plan
}

/// Every selected cluster as the status would list it if it had room, in batch order.
pub fn every_cluster(facts: &Facts) -> Vec<ClusterStatus> {
    let selection = Selection::of(facts);
    let mut roster = Roster::for_run(facts, &selection);
    Schedule::of(facts, &mut roster, &Rules::of(facts.strategy(), selection.clusters.len()));
    let mut rows: Vec<_> = roster.rows.iter().collect();
    rows.sort_by_key(|row| row.batch.unwrap_or(u32::MAX));
    rows.into_iter().map(|row| status::cluster(facts, row)).collect()
}

/// What a cluster gets when there is no revision to render.
fn nothing() -> Holding {
    Holding { digest: String::new(), policies: Vec::new() }
}
