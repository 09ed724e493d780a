//! One pass of the planner, as a list of steps.
//!
//! Most passes assess the run and act on it. A pass that has something to store first, such as a new revision or the decision
//! to roll back, does only that, and the planner is then asked again.

use super::{
    act::{
        admit::admit,
        approvals,
        binding::{self, Binding},
        decisions::Decisions,
        deletion, finishing, labels, moves, pulls, request, restore, retention, running,
    },
    assess::assessment::Assessment,
    model::{
        facts::{RolloutFacts, Settling},
        plan::RolloutPlan,
    },
    report::{messages::requests, outbox, plan, status},
    revision::{
        change::{self, InputChange},
        head,
    },
    spec::{selection::Selection, strategy::ResolvedStrategy},
};

/// What to do next for one rollout.
pub fn next(facts: &RolloutFacts) -> RolloutPlan {
    if facts.rollout.metadata.deletion_timestamp.is_some() {
        return delete(facts);
    }
    if let Some(restored) = restore::status(facts) {
        // The approvals go first: once the status is on the hub, nothing shows that they were restored.
        return approvals::after_restore(facts)
            .map_or_else(|| record(facts, restored), |spent| plan::from_decisions(facts, spent));
    }
    if let Some(spent) = approvals::of_a_predecessor(facts) {
        return plan::from_decisions(facts, spent);
    }
    if let Some(head) = head::lost(facts) {
        return plan::restore_revision(head);
    }
    match request::answer(facts) {
        Some(answer) => record(facts, answer),
        None => advance(facts),
    }
}

fn advance(facts: &RolloutFacts) -> RolloutPlan {
    let selection = Selection::new(facts);
    let strategy = ResolvedStrategy::new(facts, &selection);
    let (change, settling_inputs) = change::detect(facts, &selection, &strategy);
    let assessment = match (finishing::with_queued(facts, &selection, &change), change) {
        (Some(finishing), _) => finishing,
        (None, InputChange::Revision(new)) if change::waits_for_rollback(facts, &selection, &new) => {
            Assessment::new(facts, &selection, strategy, InputChange::None)
        }
        (None, InputChange::Revision(new)) => return plan::create_revision(*new),
        (None, change) => Assessment::new(facts, &selection, strategy, change),
    };
    if let Some(rollback) = binding::on_failure(facts, &assessment) {
        return record(facts, rollback);
    }

    let mut decisions = Decisions::default();
    decisions.plan.settling = Settling { inputs: settling_inputs, leaving: assessment.removals.leaving.clone() };
    decisions.plan.trials = assessment.early.preflight.dry_runs.clone();
    approvals::take_for_removals(facts, &assessment, &mut decisions);
    running::follow_checks(facts, &assessment, &mut decisions);
    approvals::review(facts, &assessment, &mut decisions);
    let mut begun = admit(facts, &assessment, &mut decisions);
    pulls::assign(facts, &assessment, &mut begun, &mut decisions.plan);

    let assessment = assessment.after(&begun, facts.now);
    running::hold_back(facts, &assessment, &mut decisions.pins);
    labels::apply(facts, &assessment, &mut decisions);
    moves::note_moves(facts, &assessment.table, &mut decisions.pins);
    decisions.plan.wake_by(assessment.changes_at(facts));
    decisions.plan.wake_by(finishing::due_at(facts, &assessment));
    let status = status::build(facts, &assessment);
    decisions.plan.wake_by(outbox::due_at(facts, &status));
    if !assessment.state.is_about_inputs() {
        retention::tidy(facts, &assessment.table, &status, &mut decisions);
    }
    let plan = plan::from_decisions(facts, decisions);
    if status::last_word_stands(facts, &assessment) { plan } else { plan::with_status(facts, plan, status) }
}

/// Puts a decision that only the status holds on the hub, before anything is done about it.
fn record(facts: &RolloutFacts, binding: Binding) -> RolloutPlan {
    let (decided, answer) = requests::explain(facts, binding);
    let facts_then = RolloutFacts { status: &decided, ..facts.clone() };
    let selection = Selection::new(facts);
    let strategy = ResolvedStrategy::new(facts, &selection);
    // A forced revision is read, and what a retry no longer withholds is worked out, only once the status says so.
    let lifts_hold = facts.hold().is_some() && facts.is_rolled_back() && !facts_then.is_rolled_back();
    let change = match facts_then.run().forced.is_some() || lifts_hold {
        true => InputChange::Settling { until: facts.now, error: None },
        false => change::detect(&facts_then, &selection, &strategy).0,
    };
    let assessment = finishing::with_queued(&facts_then, &selection, &change)
        .unwrap_or_else(|| Assessment::new(&facts_then, &selection, strategy, change));
    let mut status = status::build(&facts_then, &assessment);
    if answer.is_some() {
        status.last_request_result.clone_from(&decided.last_request_result);
    }
    let (events, settling) = (Vec::from_iter(answer), facts.settling.clone());
    plan::with_status(
        facts,
        RolloutPlan { events, binding: true, settling, wake_at: Some(facts.now), ..RolloutPlan::default() },
        status,
    )
}

/// Gives each cluster of a deleted rollout its last turn. A rollback that was under way is given up.
fn delete(facts: &RolloutFacts) -> RolloutPlan {
    let mut status = facts.status.clone();
    status.run.iter_mut().for_each(|run| run.rollback = None);
    let facts = &RolloutFacts { status: &status, ..facts.clone() };
    let assessment = Assessment::for_deletion(facts);
    if let Some(last) = deletion::finish(facts, &assessment) {
        return plan::from_decisions(facts, last);
    }
    let mut decisions = Decisions::default();
    decisions.plan.errands = Some(pulls::sweeps(facts).collect());
    decisions.plan.gate_sweeps = Some(assessment.soak.gates.sweeps(facts));
    let begun = admit(facts, &assessment, &mut decisions);
    let assessment = assessment.after(&begun, facts.now);
    running::hold_back(facts, &assessment, &mut decisions.pins);
    RolloutPlan { status: Some(status::build(facts, &assessment)), ..plan::from_decisions(facts, decisions) }
}
