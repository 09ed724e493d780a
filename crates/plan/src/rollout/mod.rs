//! Decides who holds which revision.

mod approvals;
mod batches;
mod bits;
mod completeness;
mod deletion;
mod dependencies;
mod events;
mod facts;
mod gates;
mod health;
mod history;
mod hold;
mod in_sync;
mod joiners;
mod labels;
mod listing;
mod offline;
mod outcome;
mod pins;
mod precache;
mod preflight;
mod problem;
mod progress;
mod pull_log;
mod queues;
mod removals;
mod request;
mod restore;
mod revisions;
mod rollback;
mod rules;
mod running;
mod selection;
mod sentence;
mod soak;
mod stable;
mod standing;
mod status;
mod table;
mod troubles;
mod windows;
mod withheld;

use tranche_api::{ClusterStatus, FleetCluster, Phase, Reason, RevisionHead, RolloutStatus};

use self::{
    batches::Schedule,
    health::Health,
    pins::PinWrites,
    revisions::InputChange,
    rollback::RollbackQueue,
    rules::ResolvedStrategy,
    selection::Selection,
    soak::Soak,
    standing::{Blocker, RolloutState},
    table::{ClusterTable, RowPhase},
};
#[doc(hidden)]
pub use crate::compat::rollout::*;
pub use approvals::approval_status;
pub use dependencies::PeerRollout;
pub use facts::{EmptyMemory, Inputs, Render, RevisionRef, RolloutFacts, Settling, newest_pinned};
pub use gates::{GateLog, GateQuery, GateResult};
pub use listing::{amend, listing};
pub use outcome::{Event, RolloutPlan};
pub use preflight::{DryRunResult, DryRuns};
pub use problem::SpecError;
pub use progress::progress;
pub use pull_log::{PreCacheAction, PreCacheEvent, PreCacheLog, PreCacheTask, TaskSubject};
pub use request::{Preview, preview};
pub use selection::sort_by_name;
pub(crate) use sentence::largest_cause;
pub use troubles::{FailingCluster, FailureReport, failure_report};
pub use withheld::{Masked, masked};

/// What to do next for one rollout.
pub fn next(facts: &RolloutFacts) -> RolloutPlan {
    if facts.rollout.metadata.deletion_timestamp.is_some() {
        return deletion::next(facts);
    }
    if let Some(status) = restore::status(facts) {
        // These go first: once the status is on the hub, nothing shows that they were restored.
        let approvals = approvals::after_restore(facts);
        if !approvals.is_empty() {
            return RolloutPlan { approvals, wake_at: Some(facts.now), ..RolloutPlan::default() };
        }
        return record(facts, &status, None);
    }
    let approvals = approvals::of_a_predecessor(facts);
    if !approvals.is_empty() {
        return RolloutPlan { approvals, wake_at: Some(facts.now), ..RolloutPlan::default() };
    }
    if let Some(head) = revisions::lost(facts) {
        return RolloutPlan {
            events: vec![events::stored_again(&head)],
            new_revision: Some(head),
            ..RolloutPlan::default()
        };
    }
    if let Some((status, event)) = request::answer(facts) {
        return record(facts, &status, Some(event));
    }
    step(facts)
}

/// Puts a decision that only the status holds on the hub, before anything is done about it.
fn record(facts: &RolloutFacts, decided: &RolloutStatus, event: Option<Event>) -> RolloutPlan {
    let facts_then = RolloutFacts { status: decided, ..facts.clone() };
    let selection = Selection::new(facts);
    let rules = ResolvedStrategy::new(facts, &selection);
    // A forced revision is read, and what a retry no longer withholds is worked out, only once the status says so.
    let is_held = facts.current().is_some_and(|current| current.head.hold.is_some());
    let lacks_facts =
        facts_then.run().forced.is_some() || (is_held && facts.is_rolled_back() && !facts_then.is_rolled_back());
    let change = match lacks_facts {
        true => InputChange::Settling { until: facts.now, problem: None },
        false => revisions::change(&facts_then, &selection, &rules).0,
    };
    let survey = Assessment::new(
        &facts_then,
        &selection,
        &rules,
        change,
        &mut RolloutPlan::default(),
        &mut PinWrites::default(),
    );
    let mut status = status::of(&facts_then, &survey.standing, &survey.table, &survey.schedule, &rules);
    if event.is_some() {
        status.last_request_result.clone_from(&decided.last_request_result);
    }
    RolloutPlan {
        events: event.into_iter().chain(events::of_change(facts.status, &status)).collect(),
        status: Some(status),
        binding: true,
        settling: facts.settling.clone(),
        wake_at: Some(facts.now),
        ..RolloutPlan::default()
    }
}

fn step(facts: &RolloutFacts) -> RolloutPlan {
    let selection = Selection::new(facts);
    let rules = ResolvedStrategy::new(facts, &selection);
    let (mut change, settling) = revisions::change(facts, &selection, &rules);
    // Reverting the change in Git must not put the rest of its rollback behind windows and approvals.
    if matches!(&change, InputChange::Revision(head) if head.hold.is_none() && facts.stable().is_some_and(|stable| stable.head.digest == head.digest))
        && facts.is_rolled_back()
        && RollbackQueue::new(facts, &ClusterTable::for_run(facts, &selection)).left() > 0
    {
        change = InputChange::None;
    }
    if let InputChange::Revision(head) = change {
        return RolloutPlan {
            events: vec![events::revision(&head)],
            new_revision: Some(*head),
            ..RolloutPlan::default()
        };
    }

    let mut plan = RolloutPlan { settling: Settling { inputs: settling, leaving: None }, ..RolloutPlan::default() };
    let mut pins = PinWrites::default();
    let Assessment { mut table, health, schedule, returns, standing } =
        Assessment::new(facts, &selection, &rules, change, &mut plan, &mut pins);
    if let Some(decided) = rollback::on_failure(facts, &table, &health, &standing) {
        return record(facts, &decided, None);
    }
    if !table.awaits_first_look(facts) && !facts.rollout.spec.suspend {
        match &standing {
            RolloutState::Progressing if plan.trials.due.is_empty() && !precache::holds_the_run(facts, &table) => {
                schedule.start(facts, &mut table, &rules, &mut plan, &mut pins);
            }
            RolloutState::RollingBack(_) => returns.start(facts, &mut table, &rules, &mut pins),
            RolloutState::Stopped(_) | RolloutState::RolledBack(_) => {
                joiners::start(facts, &table, &rules, &mut plan, &mut pins)
            }
            _ => {}
        }
    }
    precache::assign(facts, &mut table, &standing, &mut plan);
    table.hold_back(facts, health.stopped_by_the_change || facts.is_rolled_back(), &mut pins);
    labels::apply(facts, &table, &rules, &mut plan, &mut pins);
    selection::note_moves(facts, &table, &mut pins);
    let status = status::of(facts, &standing, &table, &schedule, &rules);
    if !standing.is_about_inputs() {
        revisions::tidy(facts, &table, &status, &mut plan, &mut pins);
    }
    plan.pins = pins.into_writes();
    for time in [standing.ends_at(facts, &rules), health.changes_at, schedule.changes_at] {
        plan.wake_by(time);
    }
    if !last_word_stands(facts, &standing, &table) {
        plan.events.extend(events::of_change(facts.status, &status));
        plan.status = Some(status);
    }
    plan
}

/// A restart loses the verdicts of preflight and of gates. The status stays as it is until they are back.
fn last_word_stands(facts: &RolloutFacts, standing: &RolloutState, table: &ClusterTable) -> bool {
    let Some(before) = facts.same_run() else { return false };
    match (standing, before.phase) {
        (RolloutState::Preflight, Some(Phase::Halted | Phase::Succeeded)) => facts.preflight.is_empty(),
        (RolloutState::Progressing, Some(Phase::Halted)) => {
            Some(before.observed_generation) == facts.rollout.metadata.generation
                && before.failures.iter().any(|group| group.reason == Reason::GateFailed)
                && table.rows.iter().any(|row| row.soak == Some(Soak::Unanswered))
                && table.with(RowPhase::Starting).next().is_none()
        }
        _ => false,
    }
}

/// How a run stands before any cluster is started.
struct Assessment<'a> {
    table: ClusterTable<'a>,
    health: Health,
    schedule: Schedule,
    returns: RollbackQueue,
    standing: RolloutState,
}

impl<'a> Assessment<'a> {
    fn new(
        facts: &RolloutFacts<'a>,
        selection: &Selection<'a>,
        rules: &ResolvedStrategy,
        change: InputChange,
        plan: &mut RolloutPlan,
        pins: &mut PinWrites,
    ) -> Self {
        let mut table = ClusterTable::for_run(facts, selection);
        let is_live = matches!(change, InputChange::None) && !facts.is_rolled_back();
        let dependency = dependencies::wait(facts, &table).filter(|_| is_live);
        // What a dependency brings, such as a CRD, is not there to be tried against before it.
        let trials = if dependency.is_none() { preflight::judge(facts, &mut table) } else { DryRuns::default() };
        precache::judge(facts, &mut table);
        let mut removals = None;
        if is_live {
            removals = removals::guard(facts, &mut table, rules, plan);
            plan.trials = trials;
        }
        if !facts.is_rolled_back() {
            offline::skip(&mut table, rules, plan, pins);
        }
        soak::watch(facts, &mut table, rules, plan, pins);
        let health = Health::new(facts, &table, rules);
        let schedule = Schedule::new(facts, &mut table, rules);
        let wait = dependency.or_else(|| schedule.wait(facts, rules)).or(removals.filter(|_| schedule.is_done()));
        if matches!(change, InputChange::None) {
            let reached = if let Some(Blocker::Stage(stage)) = &wait { Some(&**stage) } else { None };
            approvals::keep(facts, &table, reached, plan);
        }
        let returns = RollbackQueue::new(facts, &table);
        let standing = RolloutState::new(facts, change, &table, (&health, &returns), rules, (wait, &plan.trials));
        Self { table, health, schedule, returns, standing }
    }
}

/// Every cluster as the status would list it if it had room, in batch order.
pub fn every_cluster(facts: &RolloutFacts) -> Vec<ClusterStatus> {
    let selection = Selection::new(facts);
    let mut table = ClusterTable::for_run(facts, &selection);
    let mut pulls = PreCacheLog::default();
    pulls.follow(facts);
    precache::judge(&RolloutFacts { pulls: &pulls, ..facts.clone() }, &mut table);
    Schedule::new(facts, &mut table, &ResolvedStrategy::new(facts, &selection));
    let mut rows: Vec<_> = table.rows.iter().collect();
    rows.sort_by_key(|row| row.batch.unwrap_or(u32::MAX));
    rows.into_iter().map(|row| status::cluster(facts, row)).collect()
}

/// The revision that the inputs would make once they had settled, if any; or why they cannot.
pub fn next_revision(facts: &RolloutFacts) -> Result<Option<RevisionHead>, SpecError> {
    let selection = Selection::new(facts);
    match revisions::change(facts, &selection, &ResolvedStrategy::new(facts, &selection)).0 {
        InputChange::Revision(head) => Ok(Some(*head)),
        InputChange::Invalid(problem) | InputChange::Settling { problem: Some(problem), .. } => Err(problem),
        InputChange::None | InputChange::Settling { .. } => Ok(None),
    }
}

/// The clusters whose turn waits for an approval of removals.
pub fn needs_approval(facts: &RolloutFacts) -> Vec<String> {
    let selection = Selection::new(facts);
    let rules = ResolvedStrategy::new(facts, &selection);
    match removals::guard(facts, &mut ClusterTable::for_run(facts, &selection), &rules, &mut RolloutPlan::default()) {
        Some(Blocker::Removal { clusters, .. }) => clusters,
        _ => Vec::new(),
    }
}

/// Whether a rollout selects a cluster.
pub fn selects(spec: &tranche_api::RolloutSpec, cluster: &FleetCluster) -> bool {
    spec.clusters.iter().any(|name| name == cluster.name())
        || spec.cluster_selector.as_ref().is_some_and(|selector| selector.matches(cluster.labels()))
}

/// Whether a rollout names a cluster that it selects as a canary.
pub fn is_canary(spec: &tranche_api::RolloutSpec, cluster: &FleetCluster) -> bool {
    spec.strategy.canaries.iter().any(|name| name == cluster.name())
        || spec.strategy.canary_selector.as_ref().is_some_and(|selector| selector.matches(cluster.labels()))
}
