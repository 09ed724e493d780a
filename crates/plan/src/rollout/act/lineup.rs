//! The turns that are next in line, before anything that blocks them is looked at. Each kind of turn has its own order, and its
//! own pin. Whether a turn starts is for `admit` to say.

use std::num::NonZeroU32;

use jiff::SignedDuration;
use tranche_api::{Action, Pin, Snapshot, Undone};

use super::pins;
use crate::rollout::{
    assess::assessment::Assessment,
    clusters::{
        joiners, rollback,
        row::{ClusterRow, RowPhase, Soak},
        schedule::Batch,
        stable,
    },
    model::{
        blocker::{ProposedTurn, TurnKind},
        facts::RolloutFacts,
        role::{BatchSlot, PinRole},
    },
    spec::strategy::ResolvedStrategy,
};

pub struct Lineup<'s> {
    pub turn: ProposedTurn,
    /// A group begins only if every turn of the group before it has started.
    pub groups: Vec<TurnGroup<'s>>,
    /// The clusters that take a slot though they are not in progress, since they are soaking.
    pub occupied: Vec<usize>,
}

pub struct TurnGroup<'s> {
    /// The batch that these turns are, if they are one.
    pub batch: Option<&'s Batch>,
    /// Each with the index of its cluster's row.
    pub turns: Vec<(usize, Goal<'s>)>,
}

/// What a turn gives its cluster.
pub enum Goal<'s> {
    /// The current revision, as part of this batch.
    Current(&'s Batch),
    Return(&'s Snapshot),
    Join(Snapshot),
}

/// `None` if no turn of this kind is next.
pub fn next<'s>(facts: &RolloutFacts, assessment: &'s Assessment, kind: TurnKind) -> Option<Lineup<'s>> {
    let Assessment { table, strategy, .. } = assessment;
    let alone = |turn, turns| Lineup { turn, groups: vec![TurnGroup { batch: None, turns }], occupied: Vec::new() };
    match kind {
        TurnKind::Batch | TurnKind::Removal | TurnKind::Release => batches(assessment),
        TurnKind::Rollback => {
            let turn = ProposedTurn { revision: facts.status.stable_revision?, length: strategy.lone_turn_length() };
            Some(alone(
                turn,
                assessment.rollback.due.iter().map(|(index, goal)| (*index, Goal::Return(goal))).collect(),
            ))
        }
        TurnKind::Join if joiners::failed(table) > strategy.max_failures => None,
        TurnKind::Join => {
            let length = strategy.lone_turn_length().min(strategy.turn_length(SignedDuration::ZERO, 1));
            let turn = ProposedTurn { revision: joiners::stable_revision(facts, table)?.head.number, length };
            Some(alone(
                turn,
                joiners::waiting(facts, table).into_iter().map(|(index, goal)| (index, Goal::Join(goal))).collect(),
            ))
        }
    }
}

/// The next batch, once the clusters that must come before it have passed. In `Sliding` mode, the rest of its stage follows.
fn batches<'s>(Assessment { table, strategy, schedule, offline, .. }: &'s Assessment) -> Option<Lineup<'s>> {
    let first = schedule.upcoming.first()?;
    // That an offline cluster is no failure must be on the hub before anything rests on it.
    if !offline.to_skip.is_empty() {
        return None;
    }
    let (queue, slides) = (first.queue, strategy.sliding && first.queue.regular && first.queue.fresh);
    let is_alongside = |row: &ClusterRow| {
        let is_retry = row
            .target
            .and_then(|target| PinRole::new(&target.spec.pin).batch())
            .is_some_and(|slot| slot.size.is_none());
        match slides {
            true => !row.canary && !is_retry && row.stage == queue.stage && row.soak != Some(Soak::Unanswered),
            false => row.batch == Some(first.number),
        }
    };
    let active = table.indexed().filter(|(_, row)| row.phase == RowPhase::Started && row.is_active());
    let occupied = active.map(|(index, row)| is_alongside(row).then_some(index)).collect::<Option<_>>()?;
    let due =
        schedule.upcoming.iter().take_while(|batch| batch.queue == queue).take(if slides { usize::MAX } else { 1 });
    let group = |batch: &'s Batch| TurnGroup {
        batch: Some(batch),
        turns: batch.rows.iter().map(|index| (*index, Goal::Current(batch))).collect(),
    };
    let turn = ProposedTurn { revision: table.revision, length: schedule.turn_length };
    Some(Lineup { turn, groups: due.map(group).collect(), occupied })
}

impl Goal<'_> {
    /// The pin of a turn that starts now.
    pub fn pin(self, facts: &RolloutFacts, strategy: &ResolvedStrategy, row: &ClusterRow, turn: ProposedTurn) -> Pin {
        let (number, times, retries) = (row.next_turn(), (facts.now, facts.after(turn.length)), facts.run().retries);
        match self {
            Self::Current(batch) => {
                let size =
                    batch.queue.fresh.then(|| u32::try_from(batch.size).unwrap_or(u32::MAX)).and_then(NonZeroU32::new);
                let slot = BatchSlot {
                    number: batch.number,
                    size,
                    canary: row.canary,
                    stage: strategy.pace(row.stage).name.as_deref(),
                };
                let is_labelled =
                    facts.rollout.spec.cluster_labels.as_ref().is_some_and(|labels| labels.on_compliant.is_some());
                PinRole::Batch(slot).store(Pin {
                    retries,
                    soaking: row.must_soak(strategy),
                    gated: strategy.has_turn_gates && row.action == Action::Apply,
                    unlabelled: is_labelled && row.action == Action::Apply,
                    early: row.is_early,
                    skippable: strategy.max_unreachable > 0,
                    ..pins::current(facts, row, number, times)
                })
            }
            Self::Return(goal) => {
                let undone = Undone { revision: facts.last_number(), digest: row.rendered.digest.clone() };
                PinRole::Rollback(&undone).store(Pin {
                    retries,
                    earlier: row.target.map(stable::earlier).unwrap_or_default(),
                    stable: Some(goal.clone()),
                    frozen: rollback::frozen(facts),
                    ..Pin::new(number, goal.clone(), times)
                })
            }
            Self::Join(goal) => {
                PinRole::Join.store(Pin { stable: Some(goal.clone()), ..Pin::new(number, goal, times) })
            }
        }
    }
}
