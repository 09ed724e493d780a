//! Winding up a deleted rollout: each cluster gets one last turn, and then the targets and revisions go.

use std::{collections::HashMap, sync::Arc};

use jiff::SignedDuration;
use tranche_api::{Action, DeletionPolicy, RolloutTarget, State, count, some_names};

use super::{
    RolloutFacts, RolloutPlan,
    batches::Schedule,
    events,
    pins::PinWrites,
    precache,
    rules::ResolvedStrategy,
    selection::{Selected, Selection, sort_by_name},
    standing::RolloutState,
    status,
    table::{ClusterRow, ClusterTable},
    windows::Windows,
};

/// How long `Orphan`, and the removal of pre-caching's pods, wait for a member. They change no workload,
/// so an offline site must not hold the deletion up.
const RELEASE_TIMEOUT: SignedDuration = SignedDuration::from_secs(20);

pub fn next(facts: &RolloutFacts) -> RolloutPlan {
    let mut status = facts.status.clone();
    status.run.iter_mut().for_each(|run| run.rollback = None);
    let facts = &RolloutFacts { status: &status, ..facts.clone() };
    let orphan = facts.rollout.spec.deletion_policy == DeletionPolicy::Orphan;
    let mut table = table(facts, if orphan { Action::Release } else { Action::Remove });
    // A deletion waits for nobody and nothing: a folder that is being pruned must not hang.
    let clusters = table.rows.iter().map(|row| Selected { cluster: row.cluster, canary: false, stage: row.stage });
    let mut rules = ResolvedStrategy::new(facts, &Selection { clusters: clusters.collect(), problem: None });
    (rules.wants_canary, rules.timeout, rules.windows, rules.max_unreachable) = (false, None, Windows::default(), 0);
    if orphan {
        (rules.rest.max_concurrency, rules.batch_timeout) = (usize::MAX, Some(RELEASE_TIMEOUT));
    }
    let left: Vec<_> =
        table.rows.iter().filter(|row| row.state() != State::Compliant).map(|row| row.cluster.name()).collect();

    let sweeps: Vec<_> = precache::sweeps(facts).collect();
    // A suspended cluster is not swept, and so not waited for, but it is named.
    let (is_sweeping, unswept) = (!sweeps.is_empty(), Vec::from_iter(facts.pulls.unswept.iter().cloned()));
    let mut plan = RolloutPlan { errands: Some(sweeps), ..RolloutPlan::default() };
    if left.is_empty() || (orphan && !table.has_work()) {
        let deleted_at = facts.rollout.metadata.deletion_timestamp.as_ref().map_or(facts.now, |time| time.0);
        let swept_by = deleted_at.max(facts.watching_since).checked_add(RELEASE_TIMEOUT).unwrap_or(facts.now);
        if is_sweeping && facts.now < swept_by {
            return RolloutPlan { wake_at: Some(swept_by), ..plan };
        }
        plan.events.extend((!unswept.is_empty()).then(|| events::not_swept(&unswept)));
        plan.events.extend((!left.is_empty() && !facts.targets.is_empty()).then(|| events::not_released(&left)));
        plan.dropped_targets = facts.targets.iter().map(|target| target.spec.cluster.clone()).collect();
        plan.dropped_revisions = facts.stored.iter().copied().collect();
        plan.finalize = true;
        return plan;
    }

    let schedule = Schedule::new(facts, &mut table, &rules);
    let suspended = facts.rollout.spec.suspend && !orphan;
    let mut pins = PinWrites::default();
    if !suspended {
        schedule.start(facts, &mut table, &rules, &mut plan, &mut pins);
    }
    table.hold_back(facts, false, &mut pins);
    plan.pins = pins.into_writes();
    let left = format!("{} ({})", count(left.len(), "cluster"), some_names(&left));
    let message = match () {
        () if orphan => format!("Letting go of the objects on {left}."),
        () if suspended => format!("Objects are still to be removed from {left}. Set spec.suspend to false to go on."),
        () if table.has_work() => format!("Removing the objects from {left}."),
        () => {
            format!("Objects could not be removed from {left}. To leave them there, set spec.deletionPolicy to Orphan.")
        }
    };
    plan.status = Some(status::of(facts, &RolloutState::Deleting(message), &table, &schedule, &rules));
    plan
}

/// Every cluster that has a target, selected or not. A deleted FleetCluster cannot be reached, and keeps its objects.
fn table<'a>(facts: &RolloutFacts<'a>, action: Action) -> ClusterTable<'a> {
    let fleet: HashMap<_, _> = facts.clusters.iter().map(|cluster| (cluster.name(), &**cluster)).collect();
    let revision = facts.last_number();
    let row = |target: &'a Arc<RolloutTarget>| {
        Some(ClusterRow::new(fleet.get(&*target.spec.cluster)?, Some(&**target), action, Arc::default(), revision))
    };
    let mut rows: Vec<_> = facts.targets.iter().filter_map(row).collect();
    sort_by_name(&mut rows, |row| row.cluster.name());
    ClusterTable { revision, rows }
}
