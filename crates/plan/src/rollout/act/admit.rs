//! Starts turns. Every turn of every kind starts here and nowhere else, so no kind can forget a rule.
//!
//! A turn starts if it is next in line, no [`Blocker`] applies to its kind, and there is a slot for it.

use std::collections::BTreeSet;

use super::{
    approvals,
    decisions::{BatchMember, Decisions, Notice},
    lineup::{self, Lineup, TurnGroup},
};
use crate::rollout::{
    assess::assessment::Assessment,
    checks,
    clusters::{schedule::Batch, slots::Slots},
    model::{blocker::TurnKind, facts::RolloutFacts},
};

/// Gives a pin to each cluster whose turn starts now. Returns the rows that the status is to show as starting.
pub fn admit<'a>(facts: &RolloutFacts<'a>, assessment: &Assessment<'a>, decisions: &mut Decisions<'a>) -> Vec<usize> {
    let Assessment { table, strategy, early, .. } = assessment;
    let is_open =
        |kind: &TurnKind| !checks::run_blockers(facts, table, early, *kind).any(|blocker| blocker.applies_to(*kind));
    let Some(kind) = assessment.state.turn_kind().filter(is_open) else { return Vec::new() };
    let Some(Lineup { turn, groups, occupied }) = lineup::next(facts, assessment, kind) else { return Vec::new() };

    let mut slots = Slots::new(facts);
    slots.0.extend(occupied.iter().map(|index| table.rows[*index].cluster.name()));
    let (mut started, mut unapproved) = (Vec::new(), BTreeSet::new());
    for TurnGroup { batch, turns } in groups {
        let (before, size) = (started.len(), turns.len());
        for (index, goal) in turns {
            let row = &table.rows[index];
            if let Some(blocker) =
                checks::cluster_blockers(facts, strategy, row, turn).find(|blocker| blocker.applies_to(kind))
            {
                decisions.plan.wake_by(blocker.ends_at());
                unapproved.extend(blocker.awaited_approval().map(str::to_owned));
            } else if slots.take(row.cluster.name(), strategy.pace(row.stage).max_concurrency) {
                decisions.pins.set(row.cluster.name(), goal.pin(facts, strategy, row, turn));
                started.push(index);
            }
        }
        batch.inspect(|batch| announce(facts, assessment, batch, &started[before..], decisions));
        if started.len() - before < size {
            break;
        }
    }
    if kind == TurnKind::Join {
        unapproved.iter().for_each(|stage| approvals::take_for_stable(facts, stage, decisions));
        // For the run itself, these clusters are still waiting.
        started.clear();
    }
    started
}

/// `started` has the batch's rows that start in this pass.
fn announce<'a>(
    facts: &RolloutFacts,
    Assessment { table, schedule, .. }: &Assessment<'a>,
    batch: &Batch,
    started: &[usize],
    decisions: &mut Decisions<'a>,
) {
    if !started.is_empty() && batch.number > schedule.latest {
        let member = |index: &usize| {
            let row = &table.rows[*index];
            BatchMember { name: row.cluster.name(), action: row.action, canary: row.canary }
        };
        let clusters = batch.rows.iter().map(member).collect();
        decisions.notices.push(Notice::BatchStarted {
            revision: table.revision,
            number: batch.number,
            total: schedule.total(),
            clusters,
        });
    }
    let losing = started.iter().map(|index| &table.rows[*index]).filter(|row| row.loses_by_deselection(facts));
    let losing: Vec<_> = losing.map(|row| row.cluster.name()).collect();
    decisions.notices.extend((!losing.is_empty()).then_some(Notice::Removing(losing)));
}
