//! Runs the checks in order, and gathers their reports into one [`Assessment`].
//!
//! The order matters, since each check sees the table as the earlier checks have marked it. A cluster that preflight has
//! refused, for example, is no longer waiting when the batches are dealt.

use jiff::Timestamp;
use tranche_api::{Action, DeletionPolicy, State};

use super::state;
use crate::fleet::places::Places;
use crate::rollout::{
    checks::{
        self, EarlyReports, budget, dependency, freeze,
        offline::{self, OfflineReport},
        precache,
        preflight::{self, PreflightReport},
        removal::{self, RemovalReport},
        soak::{self, SoakReport},
    },
    clusters::{
        health::Health,
        rollback::RollbackQueue,
        row::Soak,
        row::{PullState, RowPhase},
        schedule::Schedule,
        table::ClusterTable,
    },
    model::{
        blocker::{Blocker, ProposedTurn, TurnKind},
        facts::RolloutFacts,
        state::RolloutState,
    },
    revision::{change::InputChange, head::NewRevision},
    spec::{
        freezes,
        selection::{Selected, Selection},
        strategy::ResolvedStrategy,
    },
};

/// How a run stands. It is only ever lent out unchangeably, so every later step of a pass sees the same.
pub struct Assessment<'a> {
    pub strategy: ResolvedStrategy,
    pub table: ClusterTable<'a>,
    pub state: RolloutState,
    pub health: Health,
    pub schedule: Schedule,
    pub rollback: RollbackQueue,
    /// Whether the inputs are what the current revision was made from.
    pub inputs_are_current: bool,
    /// The stage whose approval is all that the next batch waits for, a dry run or a pull aside.
    pub reached_stage: Option<String>,
    pub early: EarlyReports,
    pub removals: RemovalReport,
    pub offline: OfflineReport,
    pub soak: SoakReport,
    /// The places in the budgets that are left for this rollout.
    pub places: Places<'a>,
    /// The freeze or budget that has kept this pass from starting a turn.
    pub held: Option<Blocker>,
    /// The change that waits for this run's end.
    pub queued: Option<Box<NewRevision>>,
}

/// The turns and pulls that a pass begins, as indexes into the table.
#[derive(Default)]
pub struct Begun {
    pub turns: Vec<usize>,
    /// The freeze or budget for which there are none.
    pub held: Option<Blocker>,
    /// The clusters that may pull once the hub has them down for sweeping.
    pub may_pull: Vec<usize>,
    /// The clusters among those that begin to pull now.
    pub pulls: Vec<usize>,
}

impl<'a> Assessment<'a> {
    pub fn new(
        facts: &RolloutFacts<'a>,
        selection: &Selection<'a>,
        strategy: ResolvedStrategy,
        change: InputChange,
    ) -> Self {
        let mut table = ClusterTable::for_run(facts, selection);
        let inputs_are_current = matches!(change, InputChange::None);
        let is_live = inputs_are_current && !facts.is_rolled_back();

        freeze::mark(facts, &mut table);
        let dependency = is_live.then(|| dependency::check(facts, &table)).flatten();
        // What a dependency brings, such as a CRD, is not there to be tried against before it.
        let preflight = if dependency.is_none() { preflight::check(facts, &table) } else { PreflightReport::default() };
        preflight.mark(&mut table);
        let mut early = if is_live { EarlyReports { dependency, preflight } } else { EarlyReports::default() };
        precache::check(facts, &table).mark(&mut table);
        let removals = if is_live { removal::check(facts, &table, &strategy) } else { RemovalReport::default() };
        removals.mark(&mut table);
        let offline = offline::check(facts, &table, &strategy);
        offline.mark(&mut table);
        let mut soak = soak::check(facts, &table, &strategy);
        soak.mark(&mut table);

        let health = Health::new(facts, &table, &strategy);
        let places = budget::places(facts);
        early.dependency.take_if(|_| checks::early::mark(facts, &places, &mut table));
        let schedule = Schedule::new(facts, &mut table, &strategy, &places);
        let rollback = RollbackQueue::new(facts, &table);
        let turn = ProposedTurn { revision: table.revision, length: schedule.turn_length };
        let next: Vec<_> = match schedule.next(&table) {
            Some((_, first)) => checks::cluster_blockers(facts, &strategy, &places, first, turn).collect(),
            None => removals.blocker.iter().cloned().collect(),
        };
        let stage =
            |blocker: &Blocker| if let Blocker::Approval { stage } = blocker { Some(stage.clone()) } else { None };
        let reached_stage = early.dependency.is_none().then(|| next.iter().find_map(stage)).flatten();

        let state = state::of_inputs_or_rollback(facts, change, &table, &rollback).unwrap_or_else(|| {
            let blockers = checks::run_blockers(facts, &table, &early, TurnKind::Batch).chain(next);
            state::of_run(facts, &table, &strategy, &health, blockers)
        });
        if health.halt.is_some() || matches!(state, RolloutState::TimedOut) {
            soak.gates.stop(&table);
        }
        Self {
            strategy,
            table,
            state,
            health,
            schedule,
            rollback,
            inputs_are_current,
            reached_stage,
            early,
            removals,
            offline,
            soak,
            places,
            held: None,
            queued: None,
        }
    }

    /// For a deleted rollout, in which each cluster gets one last turn. Only freezes and budgets hold its removals up: a folder that
    /// is being pruned must not hang.
    pub fn for_deletion(facts: &RolloutFacts<'a>) -> Self {
        let (action, turn) = match facts.rollout.spec.deletion_policy {
            DeletionPolicy::Orphan => (Action::Release, TurnKind::Release),
            DeletionPolicy::Delete => (Action::Remove, TurnKind::Removal),
        };
        let mut table = ClusterTable::for_deletion(facts, action);
        for row in table.rows.iter_mut().filter(|row| turn == TurnKind::Removal && row.state() == State::Compliant) {
            row.soak = row.target.is_some_and(|target| target.holds_undo()).then_some(Soak::Reconnecting);
        }
        let clusters = table.rows.iter().map(|row| Selected { cluster: row.cluster, canary: false, stage: row.stage });
        let strategy =
            ResolvedStrategy::new(facts, &Selection { clusters: clusters.collect(), error: None }).for_deletion(turn);
        let places = if turn == TurnKind::Release { Places::default() } else { budget::places(facts) };
        let left = table
            .rows
            .iter()
            .filter(|row| row.state() != State::Compliant || row.soak.is_some())
            .map(|row| row.cluster.name().to_owned());
        Self {
            state: RolloutState::Deleting { left: left.collect(), turn },
            schedule: Schedule::new(facts, &mut table, &strategy, &places),
            strategy,
            table,
            health: Health::default(),
            rollback: RollbackQueue::default(),
            inputs_are_current: false,
            reached_stage: None,
            early: EarlyReports::default(),
            removals: RemovalReport::default(),
            offline: OfflineReport::default(),
            soak: SoakReport::default(),
            places,
            held: None,
            queued: None,
        }
    }

    /// How the run will stand once this has begun, which is what its status is to say.
    pub fn after(mut self, begun: &Begun, now: Timestamp) -> Self {
        self.held.clone_from(&begun.held);
        let rows = &mut self.table.rows;
        for &index in &begun.turns {
            (rows[index].phase, rows[index].started_at, rows[index].gate) = (RowPhase::Starting, Some(now), None);
        }
        begun.may_pull.iter().for_each(|&index| rows[index].may_pull = true);
        for &index in &begun.pulls {
            if let Some(PullState::Queued(images)) = rows[index].pre_cache {
                rows[index].pre_cache = Some(PullState::Starting(images));
            }
        }
        self
    }

    /// When the passing of time alone may change it.
    pub fn changes_at(&self, facts: &RolloutFacts) -> Option<Timestamp> {
        let blockers = self.removals.blocker.iter().chain(self.state.blocker()).map(Blocker::ends_at);
        let others =
            [state::ends_at(&self.state, facts, &self.strategy), self.health.changes_at, self.schedule.changes_at];
        let next_look = self.early.dependency.as_ref().and_then(|_| checks::early::next_look(facts, &self.table));
        blockers
            .chain(others)
            .chain([self.soak.ends_at, self.soak.gates.next_due, freezes::changes_at(facts), next_look])
            .flatten()
            .min()
    }
}
