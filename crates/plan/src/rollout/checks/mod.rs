//! One file for each reason to wait. A check reads the facts and the table of clusters, changes nothing, and returns a report or
//! a [`Blocker`].
//!
//! Every blocker that can keep a proposed turn from starting is in one of the two lists here. The status reports the first blocker in their order, and
//! `admit` starts a turn only if none applies to it.

pub mod approval;
pub mod budget;
pub mod dependency;
pub mod early;
pub mod freeze;
pub mod gates;
pub mod offline;
pub mod precache;
pub mod preflight;
pub mod removal;
pub mod restart;
pub mod soak;
pub mod window;

use super::{
    clusters::{row::ClusterRow, table::ClusterTable},
    model::{
        blocker::{Blocker, ProposedTurn, TurnKind},
        facts::RolloutFacts,
    },
    spec::strategy::ResolvedStrategy,
};
use crate::fleet::places::Places;

/// The reports that are made before the table of clusters is complete.
#[derive(Default)]
pub struct EarlyReports {
    pub dependency: Option<Blocker>,
    pub preflight: preflight::PreflightReport,
}

/// What holds up every cluster of a run.
pub fn run_blockers(
    facts: &RolloutFacts,
    table: &ClusterTable,
    early: &EarlyReports,
    kind: TurnKind,
) -> impl Iterator<Item = Blocker> + use<> {
    [
        facts.rollout.spec.suspend.then_some(Blocker::Suspended),
        early.preflight.blocker(),
        // A joining cluster is in no batch, so it waits for a dependency even after the first batch.
        if kind == TurnKind::Join { dependency::unmet(facts, table) } else { early.dependency.clone() },
        precache::check_run(facts, table),
        restart::check(facts, table),
    ]
    .into_iter()
    .flatten()
}

/// What holds up one cluster's turn. A budget comes last, since only a rollout that lacks nothing else joins the queue for a place.
pub fn cluster_blockers(
    facts: &RolloutFacts,
    strategy: &ResolvedStrategy,
    places: &Places,
    row: &ClusterRow,
    turn: ProposedTurn,
) -> impl Iterator<Item = Blocker> + use<> {
    [
        freeze::check(facts, row, turn),
        approval::check(facts, row, turn),
        window::check(facts, strategy, row, turn),
        precache::check_cluster(row),
        budget::check(facts, places, row),
    ]
    .into_iter()
    .flatten()
}
