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
mod roster;
mod rules;
mod running;
mod selection;
mod sentence;
mod soak;
mod stable;
mod standing;
mod status;
mod troubles;
mod windows;
mod withheld;

pub use approvals::approval_status;
pub use dependencies::Peer;
pub use facts::{Facts, Inputs, Render, Revision, Settling, Unknowns, newest_pinned};
pub use gates::{Answer, Ask, GateLog};
pub use listing::{amend, listing};
pub use outcome::{Event, Plan};
pub use preflight::{Trials, Verdict};
pub use problem::Problem;
pub use progress::progress;
pub use pull_log::{About, Errand, News, PullLog, Task};
pub use request::{Preview, preview};
pub use selection::sort_by_name;
pub(crate) use sentence::largest_cause;
use tranche_api::{ClusterStatus, FleetCluster, Phase, Reason, RevisionHead, RolloutStatus};
pub use troubles::{Failing, Troubles, troubles};
pub use withheld::{Masked, masked};

use self::{
    batches::Schedule,
    health::Health,
    pins::Pins,
    revisions::Change,
    rollback::Returns,
    roster::{Place, Roster},
    rules::Rules,
    selection::Selection,
    soak::Soak,
    standing::{Standing, Wait},
};

/// What to do next for one rollout.
pub fn next(facts: &Facts) -> Plan {
    if facts.rollout.metadata.deletion_timestamp.is_some() {
        return deletion::next(facts);
    }
    if let Some(status) = restore::status(facts) {
        // These go first: once the status is on the hub, nothing shows that they were restored.
        let approvals = approvals::after_restore(facts);
        if !approvals.is_empty() {
            return Plan { approvals, wake_at: Some(facts.now), ..Plan::default() };
        }
        return record(facts, &status, None);
    }
    let approvals = approvals::of_a_predecessor(facts);
    if !approvals.is_empty() {
        return Plan { approvals, wake_at: Some(facts.now), ..Plan::default() };
    }
    if let Some(head) = revisions::lost(facts) {
        return Plan { events: vec![events::stored_again(&head)], new_revision: Some(head), ..Plan::default() };
    }
    if let Some((status, event)) = request::answer(facts) {
        return record(facts, &status, Some(event));
    }
    step(facts)
}

/// Puts a decision that only the status holds on the hub, before anything is done about it.
fn record(facts: &Facts, decided: &RolloutStatus, event: Option<Event>) -> Plan {
    let facts_then = Facts { status: decided, ..facts.clone() };
    let selection = Selection::of(facts);
    let rules = Rules::of(facts, &selection);
    // A forced revision is read, and what a retry no longer withholds is worked out, only once the status says so.
    let is_held = facts.current().is_some_and(|current| current.head.hold.is_some());
    let lacks_facts =
        facts_then.run().forced.is_some() || (is_held && facts.is_rolled_back() && !facts_then.is_rolled_back());
    let change = match lacks_facts {
        true => Change::Settling { until: facts.now, problem: None },
        false => revisions::change(&facts_then, &selection, &rules).0,
    };
    let survey = Survey::of(&facts_then, &selection, &rules, change, &mut Plan::default(), &mut Pins::default());
    let mut status = status::of(&facts_then, &survey.standing, &survey.roster, &survey.schedule, &rules);
    if event.is_some() {
        status.last_request_result.clone_from(&decided.last_request_result);
    }
    Plan {
        events: event.into_iter().chain(events::of_change(facts.status, &status)).collect(),
        status: Some(status),
        binding: true,
        settling: facts.settling.clone(),
        wake_at: Some(facts.now),
        ..Plan::default()
    }
}

fn step(facts: &Facts) -> Plan {
    let selection = Selection::of(facts);
    let rules = Rules::of(facts, &selection);
    let (mut change, settling) = revisions::change(facts, &selection, &rules);
    // Reverting the change in Git must not put the rest of its rollback behind windows and approvals.
    if matches!(&change, Change::Revision(head) if head.hold.is_none() && facts.stable().is_some_and(|stable| stable.head.digest == head.digest))
        && facts.is_rolled_back()
        && Returns::of(facts, &Roster::for_run(facts, &selection)).left() > 0
    {
        change = Change::None;
    }
    if let Change::Revision(head) = change {
        return Plan { events: vec![events::revision(&head)], new_revision: Some(*head), ..Plan::default() };
    }

    let mut plan = Plan { settling: Settling { inputs: settling, leaving: None }, ..Plan::default() };
    let mut pins = Pins::default();
    let Survey { mut roster, health, schedule, returns, standing } =
        Survey::of(facts, &selection, &rules, change, &mut plan, &mut pins);
    if let Some(decided) = rollback::on_failure(facts, &roster, &health, &standing) {
        return record(facts, &decided, None);
    }
    if !roster.awaits_first_look(facts) && !facts.rollout.spec.suspend {
        match &standing {
            Standing::Progressing if plan.trials.due.is_empty() && !precache::holds_the_run(facts, &roster) => {
                schedule.start(facts, &mut roster, &rules, &mut plan, &mut pins);
            }
            Standing::RollingBack(_) => returns.start(facts, &mut roster, &rules, &mut pins),
            Standing::Stopped(_) | Standing::RolledBack(_) => {
                joiners::start(facts, &roster, &rules, &mut plan, &mut pins)
            }
            _ => {}
        }
    }
    precache::assign(facts, &mut roster, &standing, &mut plan);
    roster.hold_back(facts, health.stopped_by_the_change || facts.is_rolled_back(), &mut pins);
    labels::apply(facts, &roster, &rules, &mut plan, &mut pins);
    selection::note_moves(facts, &roster, &mut pins);
    let status = status::of(facts, &standing, &roster, &schedule, &rules);
    if !standing.is_about_inputs() {
        revisions::tidy(facts, &roster, &status, &mut plan, &mut pins);
    }
    plan.pins = pins.into_writes();
    for time in [standing.ends_at(facts, &rules), health.changes_at, schedule.changes_at] {
        plan.wake_by(time);
    }
    if !last_word_stands(facts, &standing, &roster) {
        plan.events.extend(events::of_change(facts.status, &status));
        plan.status = Some(status);
    }
    plan
}

/// A restart loses the verdicts of preflight and of gates. The status stays as it is until they are back.
fn last_word_stands(facts: &Facts, standing: &Standing, roster: &Roster) -> bool {
    let Some(before) = facts.same_run() else { return false };
    match (standing, before.phase) {
        (Standing::Preflight, Some(Phase::Halted | Phase::Succeeded)) => facts.preflight.is_empty(),
        (Standing::Progressing, Some(Phase::Halted)) => {
            Some(before.observed_generation) == facts.rollout.metadata.generation
                && before.failures.iter().any(|group| group.reason == Reason::GateFailed)
                && roster.rows.iter().any(|row| row.soak == Some(Soak::Unanswered))
                && roster.with(Place::Starting).next().is_none()
        }
        _ => false,
    }
}

/// How a run stands before any cluster is started.
struct Survey<'a> {
    roster: Roster<'a>,
    health: Health,
    schedule: Schedule,
    returns: Returns,
    standing: Standing,
}

impl<'a> Survey<'a> {
    fn of(
        facts: &Facts<'a>,
        selection: &Selection<'a>,
        rules: &Rules,
        change: Change,
        plan: &mut Plan,
        pins: &mut Pins,
    ) -> Self {
        let mut roster = Roster::for_run(facts, selection);
        let is_live = matches!(change, Change::None) && !facts.is_rolled_back();
        let dependency = dependencies::wait(facts, &roster).filter(|_| is_live);
        // What a dependency brings, such as a CRD, is not there to be tried against before it.
        let trials = if dependency.is_none() { preflight::judge(facts, &mut roster) } else { Trials::default() };
        precache::judge(facts, &mut roster);
        let mut removals = None;
        if is_live {
            removals = removals::guard(facts, &mut roster, rules, plan);
            plan.trials = trials;
        }
        if !facts.is_rolled_back() {
            offline::skip(&mut roster, rules, plan, pins);
        }
        soak::watch(facts, &mut roster, rules, plan, pins);
        let health = Health::of(facts, &roster, rules);
        let schedule = Schedule::of(facts, &mut roster, rules);
        let wait = dependency.or_else(|| schedule.wait(facts, rules)).or(removals.filter(|_| schedule.is_done()));
        if matches!(change, Change::None) {
            let reached = if let Some(Wait::Stage(stage)) = &wait { Some(&**stage) } else { None };
            approvals::keep(facts, &roster, reached, plan);
        }
        let returns = Returns::of(facts, &roster);
        let standing = Standing::of(facts, change, &roster, (&health, &returns), rules, (wait, &plan.trials));
        Self { roster, health, schedule, returns, standing }
    }
}

/// Every cluster as the status would list it if it had room, in batch order.
pub fn every_cluster(facts: &Facts) -> Vec<ClusterStatus> {
    let selection = Selection::of(facts);
    let mut roster = Roster::for_run(facts, &selection);
    let mut pulls = PullLog::default();
    pulls.follow(facts);
    precache::judge(&Facts { pulls: &pulls, ..facts.clone() }, &mut roster);
    Schedule::of(facts, &mut roster, &Rules::of(facts, &selection));
    let mut rows: Vec<_> = roster.rows.iter().collect();
    rows.sort_by_key(|row| row.batch.unwrap_or(u32::MAX));
    rows.into_iter().map(|row| status::cluster(facts, row)).collect()
}

/// The revision that the inputs would make once they had settled, if any; or why they cannot.
pub fn next_revision(facts: &Facts) -> Result<Option<RevisionHead>, Problem> {
    let selection = Selection::of(facts);
    match revisions::change(facts, &selection, &Rules::of(facts, &selection)).0 {
        Change::Revision(head) => Ok(Some(*head)),
        Change::Invalid(problem) | Change::Settling { problem: Some(problem), .. } => Err(problem),
        Change::None | Change::Settling { .. } => Ok(None),
    }
}

/// The clusters whose turn waits for an approval of removals.
pub fn needs_approval(facts: &Facts) -> Vec<String> {
    let selection = Selection::of(facts);
    let rules = Rules::of(facts, &selection);
    match removals::guard(facts, &mut Roster::for_run(facts, &selection), &rules, &mut Plan::default()) {
        Some(Wait::Removal { clusters, .. }) => clusters,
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
