//! The order in which a plan is carried out. It is stated here alone, and the operator and the simulation both run
//! [`carry_out`], each with an [`Executor`] of its own.
//!
//! # Guarantees
//!
//! It is safe to stop after any effect, or in the middle of one, since whatever a write rests on is written before it:
//!
//! - A decision in the status, and the mark on an approval, come before the first pin that follows from them.
//! - A cluster gets its `onStart` labels before its turn, and a pin says that it lacks its `onCompliant` labels until it has them.
//! - An Event tells only of pins that have been written.
//! - A revision goes after the targets that were pinned to it, and the finalizer goes last.

use jiff::Timestamp;
use tranche_api::{ApprovalStatus, LabelChange, Pin, RevisionHead, RolloutStatus};

use crate::{
    event::Event,
    rollout::model::{
        facts::Settling,
        gate_log::GateQuery,
        plan::{DryRuns, GateSweep, RolloutPlan},
        precache_log::PreCacheTask,
    },
};

/// One step of a plan.
enum Effect {
    StoreRevision(Box<RevisionHead>),
    Remember(Settling),
    RecordDecision(Box<RolloutStatus>),
    QueryGates(Vec<GateQuery>),
    SweepGates(Vec<GateSweep>),
    RunPreCacheTasks(Vec<PreCacheTask>),
    SetApprovals(Vec<(String, ApprovalStatus)>),
    LabelClusters(Vec<(String, LabelChange)>),
    SetPins(Vec<(String, Pin)>),
    Publish(Vec<Event>),
    StartDryRuns(DryRuns),
    ProtectTargets { except: Vec<String> },
    SetStatus(Box<RolloutStatus>),
    DropTargets(Vec<String>),
    DropRevisions(Vec<u64>),
    RemoveFinalizer,
    WakeAt(Timestamp),
}

/// What carries a plan's effects out: the operator on a real hub, or the simulation on its model.
///
/// A method that takes a list is also called when that list is empty. An error ends the pass.
#[allow(async_fn_in_trait, reason = "each caller knows its executor's type, and so whether the futures are Send")]
pub trait Executor {
    /// Why a write was not made, or may not have been.
    type Error;

    /// Stores a revision, and has the planner asked again at once.
    async fn store_revision(&mut self, head: RevisionHead) -> Result<(), Self::Error>;
    /// Keeps this for the next facts.
    fn remember(&mut self, settling: Settling);
    /// Writes a status now, however lately the last was written.
    async fn record_decision(&mut self, status: RolloutStatus) -> Result<(), Self::Error>;
    /// Starts each of these queries in the background, unless it is running.
    fn query_gates(&mut self, queries: Vec<GateQuery>);
    /// Makes these sweeps, and no others, be running in the background. Each ends the run whose objects it deletes.
    fn sweep_gates(&mut self, sweeps: Vec<GateSweep>);
    /// Makes these tasks, and no others, be running in the background.
    fn run_pre_cache_tasks(&mut self, tasks: Vec<PreCacheTask>);
    /// Gives each of these approvals this status.
    async fn set_approvals(&mut self, statuses: Vec<(String, ApprovalStatus)>) -> Result<(), Self::Error>;
    /// Changes the labels of these FleetClusters.
    async fn label_clusters(&mut self, changes: Vec<(String, LabelChange)>) -> Result<(), Self::Error>;
    /// Gives each of these clusters' targets this pin, in any order, creating the target if need be.
    async fn set_pins(&mut self, pins: Vec<(String, Pin)>) -> Result<(), Self::Error>;
    /// Publishes Events on the rollout.
    fn publish(&mut self, events: Vec<Event>);
    /// Starts dry runs in the background, unless some are running.
    fn start_dry_runs(&mut self, dry_runs: DryRuns);
    /// Gives the finalizer to the targets that lack it, except those of these clusters.
    async fn protect_targets(&mut self, except: Vec<String>) -> Result<(), Self::Error>;
    /// Keeps this status for the next facts, and writes it. A status that shows mere progress may be written later.
    async fn set_status(&mut self, status: RolloutStatus) -> Result<(), Self::Error>;
    /// Deletes these clusters' targets.
    async fn drop_targets(&mut self, clusters: Vec<String>) -> Result<(), Self::Error>;
    /// Deletes these revisions.
    async fn drop_revisions(&mut self, numbers: Vec<u64>) -> Result<(), Self::Error>;
    /// Lets a deleted rollout go.
    async fn remove_finalizer(&mut self) -> Result<(), Self::Error>;
    /// Has the planner asked again by this time, even if nothing changes.
    fn wake_at(&mut self, time: Timestamp);
}

fn effects(plan: RolloutPlan) -> Vec<Effect> {
    let RolloutPlan {
        new_revision,
        approvals,
        labels,
        pins,
        claim: _,
        dropped_targets,
        dropped_revisions,
        finalize,
        status,
        binding,
        events,
        settling,
        trials,
        errands,
        asks,
        gate_sweeps,
        wake_at,
    } = plan;
    if let Some(head) = new_revision {
        return vec![Effect::StoreRevision(head.into()), Effect::Publish(events)];
    }
    [
        Some(Effect::Remember(settling)),
        binding.then(|| status.clone()).flatten().map(|status| Effect::RecordDecision(status.into())),
        gate_sweeps.map(Effect::SweepGates),
        Some(Effect::QueryGates(asks)),
        errands.map(Effect::RunPreCacheTasks),
        Some(Effect::SetApprovals(approvals)),
        Some(Effect::LabelClusters(labels)),
        Some(Effect::SetPins(pins)),
        Some(Effect::Publish(events)),
        Some(Effect::StartDryRuns(trials)),
        Some(Effect::ProtectTargets { except: dropped_targets.clone() }),
        status.map(|status| Effect::SetStatus(status.into())),
        Some(Effect::DropTargets(dropped_targets)),
        Some(Effect::DropRevisions(dropped_revisions)),
        finalize.then_some(Effect::RemoveFinalizer),
        wake_at.map(Effect::WakeAt),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Carries a plan out, as far as the first effect that fails.
pub async fn carry_out<E: Executor>(plan: RolloutPlan, executor: &mut E) -> Result<(), E::Error> {
    for effect in effects(plan) {
        match effect {
            Effect::StoreRevision(head) => executor.store_revision(*head).await?,
            Effect::Remember(settling) => executor.remember(settling),
            Effect::RecordDecision(status) => executor.record_decision(*status).await?,
            Effect::QueryGates(queries) => executor.query_gates(queries),
            Effect::SweepGates(sweeps) => executor.sweep_gates(sweeps),
            Effect::RunPreCacheTasks(tasks) => executor.run_pre_cache_tasks(tasks),
            Effect::SetApprovals(statuses) => executor.set_approvals(statuses).await?,
            Effect::LabelClusters(changes) => executor.label_clusters(changes).await?,
            Effect::SetPins(pins) => executor.set_pins(pins).await?,
            Effect::Publish(events) => executor.publish(events),
            Effect::StartDryRuns(dry_runs) => executor.start_dry_runs(dry_runs),
            Effect::ProtectTargets { except } => executor.protect_targets(except).await?,
            Effect::SetStatus(status) => executor.set_status(*status).await?,
            Effect::DropTargets(clusters) => executor.drop_targets(clusters).await?,
            Effect::DropRevisions(numbers) => executor.drop_revisions(numbers).await?,
            Effect::RemoveFinalizer => executor.remove_finalizer().await?,
            Effect::WakeAt(time) => executor.wake_at(time),
        }
    }
    Ok(())
}
