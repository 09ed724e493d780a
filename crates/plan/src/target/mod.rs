//! Decides how one cluster comes to hold what its target pins. It knows nothing of batches.
//!
//! The caller asks, takes the step, and asks again until the step is to rest. Drift is repaired first, and what
//! may refuse the turn's writes is cleared away. Each policy in turn is then looked at, recorded in the inventory, applied and waited for; then what is no longer wanted is removed.

mod applying;
mod backup;
mod clearing;
mod clock;
mod drift;
pub mod dry_run;
mod facts;
mod held;
mod hooks;
mod inventory;
mod left_behind;
mod memory;
mod messages;
mod objects;
mod ownership;
mod pauses;
mod plan;
mod readiness;
mod refusals;
mod removal;
mod reporting;
mod side_by_side;
mod status;
mod step;
mod trail;
mod undo;
mod updates;

use tranche_api::{DriftEntry, Failure, GateOutcome, GateRecord, Reason, State};

use self::{drift::DriftScan, left_behind::LeftBehind, status::TurnFinding};
#[doc(hidden)]
pub use crate::compat::target::*;
pub use backup::backups_kept;
pub use facts::{Backups, TargetFacts, UndoFacts, UndoState};
pub use held::Held;
pub use memory::Memory;
pub use objects::{Earlier, ObjectState, Others, Wanted, WantedPolicy};
pub(crate) use ownership::may_delete;
pub use ownership::other_helm_release;
pub use pauses::misspelt_pauses;
pub use plan::TargetPlan;
pub use refusals::Refusals;
pub use removal::left_in_place;
pub use reporting::StatusNews;
pub use side_by_side::side_by_side;
pub use status::overdue;
pub use step::{Approval, Repair, Step, Write};
pub use trail::{DriftNews, MAX_DRIFT_ENTRIES, repaired};

/// What to do next on one cluster.
pub fn next(facts: &TargetFacts) -> TargetPlan {
    let pinned = facts.wanted.unwrap_or_default();
    if (facts.pin.frozen.is_empty() && !pinned.iter().any(hooks::matter)) || facts.wanted.is_err() {
        return decide(facts, pinned);
    }
    let moving: Vec<_> = pinned
        .iter()
        .filter(|policy| !facts.pin.frozen.contains(&policy.name))
        .map(|it| hooks::due(facts, it))
        .collect();
    decide(&TargetFacts { wanted: Ok(&moving), ..*facts }, pinned)
}

/// `pinned` has all the pin's policies, and `facts` what the turn does not leave alone.
fn decide<'a>(facts: &TargetFacts<'a>, pinned: &'a [WantedPolicy]) -> TargetPlan {
    let touched = facts.answer().is_some_and(|status| status.touched) || (facts.shows_this_turn() && !facts.pin.gated);
    let cut_off = undo::cut_off(facts);
    let may_write = match facts.answer().and_then(|status| status.state) {
        _ if facts.suspended || cut_off.is_some() => false,
        Some(State::NotApplied | State::Skipped) => false,
        Some(State::Compliant) => true,
        _ => touched || !(facts.is_on_hold() || facts.pin.skipped || facts.pin.gated),
    };

    let mut passed = facts.passed_before();
    if cut_off.is_some() || facts.undo_is_reported() {
        passed.retain(|digest| pinned.iter().any(|policy| policy.digest == *digest && undo::is_intact(facts, policy)));
    }
    let is_shut = cut_off.is_some() || (!touched && (!may_write || facts.wanted.is_err()) && !facts.has_passed());
    let mut scan = facts.member.ok().map(|_| drift::scan(facts, pinned, &passed, is_shut));
    let (drift, news) =
        scan.as_ref().map_or_else(|| (facts.status.drift.clone(), Vec::new()), |it| trail::update(facts, it));
    let DriftScan { step: first, unwatched, wake_at, cases, .. } = scan.take().unwrap_or_default();
    let next = match cut_off {
        Some(failure) => (Step::Rest, Some(failure)),
        None => work(facts, (pinned, touched), &cases, &mut passed),
    };
    let (step, blocker) = match next {
        (Step::Record(_) | Step::Write(_), _) if !may_write => (Step::Rest, Some(held_back(facts))),
        (write @ Step::Write(_), blocker) => {
            match backup::before_writing(facts, pinned, touched).or_else(|| undo::before_writing(facts, pinned)) {
                Some((step, failure)) => (step, Some(failure)),
                None => (write, blocker),
            }
        }
        (Step::Rest, blocker) if unwatched => (Step::Retry, blocker),
        work => work,
    };
    let step = first.unwrap_or(step);
    let dormant = hooks::dormant(facts.wanted.unwrap_or_default(), pinned);
    let unready = readiness::assess(facts, &passed, blocker.as_ref(), &dormant);
    let pods = unready.pods();
    let mut status = status::build(facts, TurnFinding { blocker, passed, touched, unready });
    status.left_changed = left_behind::left_changed(facts, &step);
    (status.drifted, status.drift) = (drift.iter().any(DriftEntry::is_open), drift);
    status.holds_undo = facts.holds_undo();
    status.undone = facts.is_undone() && status.state != Some(State::Compliant);
    let withdraws_undo = undo::is_withdrawn(facts, &step, &status);
    // A member that a write cuts off must not look, after a crash, as if it had been offline all along.
    let report_first = facts.pin.skippable && status.state != Some(State::Compliant) && matches!(step, Step::Write(_));
    let thaws_at = facts.freeze.changes_at.filter(|_| status.drifted || status.state != Some(State::Compliant));
    let wake_at =
        [clock::wake_at(facts.pin, &status), wake_at, facts.next_pause_end(), thaws_at].into_iter().flatten().min();
    let updating = if may_write { applying::updating(facts) } else { Vec::new() };
    TargetPlan {
        step,
        report_first,
        withdraws_undo,
        news,
        wake_at,
        status,
        pods,
        updating,
        held: Held::new(facts, &dormant),
    }
}

/// The next step, and what keeps the cluster from being compliant.
fn work(
    facts: &TargetFacts,
    (pinned, touched): (&[WantedPolicy], bool),
    drifted: &[drift::DriftCase],
    passed: &mut Vec<String>,
) -> (Step, Option<Failure>) {
    // A render that fails does so whether or not the member answers.
    let wanted = match (facts.wanted, facts.member) {
        (Err(failure), _) => return (Step::Retry, Some(failure.clone())),
        (_, Err(failure)) => return (Step::Rest, Some(failure.clone())),
        (Ok(wanted), Ok(_)) => wanted,
    };
    if let Some(failure) = applying::listed_twice(wanted) {
        return (Step::Rest, Some(failure));
    }
    if let Some(pause) = pauses::ahead(facts, wanted, pinned, passed).filter(|_| !touched) {
        return (Step::Retry, Some(pause));
    }
    let inventory = inventory::with_wanted(facts, wanted);
    let left = LeftBehind::new(facts, (wanted, pinned), &inventory);
    let next = removal::hand_over(facts, wanted)
        .or_else(|| clearing::next(facts, wanted, pinned))
        .or_else(|| applying::next(facts, wanted, &inventory, drifted, |id| left.has(id), passed));
    let next = match next {
        // Inventory first: an object is recorded on the hub before it is written, so that a crash leaks nothing.
        Some((step, failure)) if inventory != *facts.inventory && !matches!(step, Step::Look(_)) => {
            (Step::Record(inventory), Some(failure))
        }
        Some((step, failure)) => (step, Some(removal::with_hint(facts, (wanted, pinned), failure))),
        None => removal::next(facts, (wanted, pinned), inventory, |id| left.keeps(id)),
    };
    left.after(facts, wanted, next)
}

/// The failure when a write is due, and may not be made.
fn held_back(facts: &TargetFacts) -> Failure {
    if facts.pin.gated && !facts.suspended {
        if let Some(failure) = facts.pin.gates.iter().find_map(GateRecord::failure) {
            return failure;
        } else if !facts.is_on_hold() && !facts.pin.skipped {
            let unpassed = facts.pin.gates.iter().find(|record| record.answer.result != GateOutcome::Pass);
            let message = unpassed.map_or(messages::AWAITING_GATES.into(), |record| record.answer.complaint());
            return Failure::transient(Reason::WaitingForGate, message);
        }
    }
    // What stopped it before it was held says more than the hold does.
    if let Some(status) = facts.answer().filter(|status| status.state.is_some_and(State::is_failure))
        && let Some(reason @ (Reason::Rejected | Reason::Forbidden | Reason::OverrideFailed | Reason::BackupFailed)) =
            status.reason
    {
        let failure = Failure::transient(reason, status.message.clone().unwrap_or_default());
        return Failure { policy: status.policy.clone(), override_: status.override_.clone(), ..failure };
    }
    match facts.suspended {
        true => Failure::transient(Reason::Suspended, messages::SUSPENDED),
        false => Failure::transient(Reason::NotReady, messages::ON_HOLD),
    }
}
