//! Starts turns. Every turn of every kind starts here and nowhere else, so no kind can forget a rule.
//!
//! A turn starts if it is next in line, no [`Blocker`] applies to its kind, and there is a slot for it.

use std::collections::BTreeSet;

use tranche_api::microseconds;

use super::{
    approvals,
    decisions::{BatchMember, Decisions, Notice},
    lineup::{self, Lineup, TurnGroup},
};
use crate::{
    fleet::{BudgetClaim, Waiter, places::Places},
    rollout::{
        assess::assessment::{Assessment, Begun},
        checks::{self, budget},
        clusters::{schedule::Batch, slots::Slots},
        model::{
            blocker::{Blocker, TurnKind},
            facts::RolloutFacts,
        },
    },
};

/// Gives a pin to each cluster whose turn starts now. Returns the rows that the status is to show as starting.
pub fn admit<'a>(facts: &RolloutFacts<'a>, assessment: &Assessment<'a>, decisions: &mut Decisions<'a>) -> Begun {
    let Assessment { table, strategy, early, schedule, .. } = assessment;
    let is_open =
        |kind: &TurnKind| !checks::run_blockers(facts, table, early, *kind).any(|blocker| blocker.applies_to(*kind));
    let Some(kind) = assessment.state.turn_kind().filter(is_open) else { return Begun::default() };
    let Some(Lineup { turn, groups, occupied }) = lineup::next(facts, assessment, kind) else {
        return Begun::default();
    };

    let mut places = if matches!(kind, TurnKind::Rollback) { Places::default() } else { assessment.places.clone() };
    let mut slots = Slots::new(facts);
    slots.0.extend(occupied.iter().map(|index| table.rows[*index].cluster.name()));
    let (mut started, mut unapproved, mut held, mut unplaced) = (Vec::new(), BTreeSet::new(), None, Vec::new());
    for TurnGroup { batch, turns } in groups {
        let (before, size) = (started.len(), turns.len());
        for (index, goal) in turns {
            let row = &table.rows[index];
            let (name, limit) = (row.cluster.name(), strategy.pace(row.stage).max_concurrency);
            let blocker = checks::cluster_blockers(facts, strategy, &places, row, turn).find(|it| it.applies_to(kind));
            if let Some(blocker) = blocker {
                decisions.plan.wake_by(blocker.ends_at());
                unapproved.extend(blocker.awaited_approval().map(str::to_owned));
                if matches!(blocker, Blocker::Budget(_) | Blocker::Frozen { .. }) && slots.has_room(name, limit) {
                    let lacks_place = matches!(blocker, Blocker::Budget(_));
                    // A wait for a budget must be in the status, which has the rollout's place in the queue.
                    if held.is_none() || (lacks_place && unplaced.is_empty()) {
                        held = Some(blocker);
                    }
                    unplaced.extend(lacks_place.then_some(index));
                }
            } else if slots.take(name, limit) {
                places.take(facts.name(), name);
                decisions.pins.set(name, goal.pin(facts, strategy, row, turn));
                started.push(index);
            }
        }
        batch.inspect(|batch| announce(facts, assessment, batch, &started[before..], decisions));
        if started.len() - before < size {
            break;
        }
    }
    let names = |rows: &[usize]| Vec::from_iter(rows.iter().map(|index| table.rows[*index].cluster.name().to_owned()));
    let waiter = unplaced.first().filter(|_| started.is_empty()).map(|first| Waiter {
        since: budget::waiting_since(facts).unwrap_or(microseconds(facts.now).0),
        clusters: names(if kind == TurnKind::Join || schedule.unplaced.is_empty() {
            &unplaced
        } else {
            &schedule.unplaced
        }),
        most: strategy.pace(table.rows[*first].stage).max_concurrency.saturating_sub(slots.0.len()).max(1),
    });
    let starts = if kind == TurnKind::Release { Vec::new() } else { names(&started) };
    decisions.plan.claim = BudgetClaim { starts, passes: places.is_unlimited() && !started.is_empty(), waiter };
    let held = held.filter(|_| started.is_empty());
    if kind == TurnKind::Join {
        unapproved.iter().for_each(|stage| approvals::take_for_stable(facts, stage, decisions));
        // For the run itself, these clusters are still waiting.
        started.clear();
    }
    Begun { turns: started, held, ..Begun::default() }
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
