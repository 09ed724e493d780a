//! Decides how one cluster comes to hold what its target pins. It knows nothing of batches.
//!
//! The caller asks, takes the step, and asks again until the step is to rest. Each policy in turn is looked at,
//! recorded in the inventory, applied and waited for; then what is no longer wanted is removed.

mod applying;
mod facts;
mod held;
mod inventory;
mod outcome;
mod ownership;
mod readiness;
mod removal;
mod status;
pub mod trial;

pub use facts::{Facts, Sight, Wanted, WantedPolicy};
pub use held::Held;
pub use outcome::{Plan, Step, Write};
pub use ownership::Others;
pub use status::overdue;
use tranche_api::{Reason, State, Trouble};

use self::status::Finding;

/// What to do next on one cluster.
pub fn next(facts: &Facts) -> Plan {
    let Some(wanted) = facts.wanted.ok().filter(|_| !facts.pin.frozen.is_empty()) else { return plan(facts, &[]) };
    let (frozen, others): (Vec<_>, Vec<_>) = wanted.iter().cloned().partition(|it| facts.pin.frozen.contains(&it.name));
    plan(&Facts { wanted: Ok(&others), ..*facts }, &frozen)
}

/// `frozen` has the pinned policies that the turn leaves alone, and `facts` the others.
fn plan(facts: &Facts, frozen: &[WantedPolicy]) -> Plan {
    let touched = facts.answer().is_some_and(|status| status.touched) || facts.shows_this_turn();
    let may_write = match facts.answer().and_then(|status| status.state) {
        _ if facts.suspended => false,
        Some(State::NotApplied | State::Skipped) => false,
        Some(State::Compliant) => true,
        _ => touched || !(facts.pin.hold || facts.pin.skipped),
    };

    let mut passed = facts.passed_before();
    let (step, blocker) = match work(facts, frozen, &mut passed) {
        (Step::Record(_) | Step::Write(_), _) if !may_write => (Step::Rest, Some(held_back(facts))),
        work => work,
    };
    let troubled = readiness::of(facts, &passed);
    let pods = troubled.pods();
    let status = status::of(facts, Finding { blocker, passed, touched, troubled });
    // A member that a write cuts off must not look, after a crash, as if it had been offline all along.
    let report_first = facts.pin.skippable && status.state != Some(State::Compliant) && matches!(step, Step::Write(_));
    Plan { step, report_first, wake_at: status::wake_at(facts.pin, &status), status, pods, held: Held::of(facts) }
}

/// The next step, and what keeps the cluster from being compliant.
fn work(facts: &Facts, frozen: &[WantedPolicy], passed: &mut Vec<String>) -> (Step, Option<Trouble>) {
    // A render that fails does so whether or not the member answers.
    let wanted = match (facts.wanted, facts.member) {
        (Err(trouble), _) => return (Step::Retry, Some(trouble.clone())),
        (_, Err(trouble)) => return (Step::Rest, Some(trouble.clone())),
        (Ok(wanted), Ok(_)) => wanted,
    };
    if let Some(trouble) = applying::listed_twice(wanted) {
        return (Step::Rest, Some(trouble));
    }
    let inventory = inventory::with_wanted(facts, wanted);
    match removal::hand_over(facts, wanted).or_else(|| applying::next(facts, wanted, &inventory, passed)) {
        // Inventory first: an object is recorded on the hub before it is written, so that a crash leaks nothing.
        Some((step, trouble)) if inventory != *facts.inventory && !matches!(step, Step::Look(_)) => {
            (Step::Record(inventory), Some(trouble))
        }
        Some((step, trouble)) => (step, Some(trouble)),
        None => removal::next(facts, (wanted, frozen), inventory),
    }
}

/// The trouble when a write is due, and may not be made.
fn held_back(facts: &Facts) -> Trouble {
    // What stopped it before it was held says more than the hold does.
    if let Some(status) = facts.answer().filter(|status| status.state.is_some_and(State::is_failure))
        && let Some(reason @ (Reason::Rejected | Reason::Forbidden | Reason::OverrideFailed)) = status.reason
    {
        let trouble = Trouble::passing(reason, status.message.clone().unwrap_or_default());
        return Trouble { policy: status.policy.clone(), override_: status.override_.clone(), ..trouble };
    }
    match facts.suspended {
        true => Trouble::passing(Reason::Suspended, "the FleetCluster is suspended"),
        false => Trouble::passing(Reason::NotReady, "nothing is written to it until the run reaches it again"),
    }
}
