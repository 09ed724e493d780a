//! Decides how one cluster comes to hold what its target pins. It knows nothing of batches.
//!
//! The caller asks, takes the step, and asks again until the step is to rest. Each policy in turn is looked at,
//! recorded in the inventory, applied and waited for; then what is no longer wanted is removed.

mod applying;
mod facts;
mod inventory;
mod outcome;
mod readiness;
mod removal;
mod status;

pub use facts::{Facts, Sight, Wanted, WantedPolicy};
pub use outcome::{Plan, Step, Write};
pub use status::overdue;
use tranche_api::{State, Trouble};

use self::{outcome::Blocker, status::Finding};

/// What to do next on one cluster.
pub fn next(facts: &Facts) -> Plan {
    let touched = facts.answer().is_some_and(|status| status.touched) || facts.shows_this_turn();
    let may_write = match facts.answer().and_then(|status| status.state) {
        _ if facts.suspended => false,
        Some(State::NotApplied | State::Skipped) => false,
        Some(State::Compliant) => true,
        _ => touched || !facts.pin.hold,
    };

    let mut passed = facts.passed_before();
    let (step, blocker) = match work(facts, &mut passed) {
        (Step::Record(_) | Step::Write(_), _) if !may_write => (Step::Rest, Some(Blocker::held(facts))),
        work => work,
    };
    let troubled = readiness::of(facts, &passed);
    let pods = troubled.pods();
    let status = status::of(facts, Finding { blocker, passed, touched, troubled });
    Plan { step, wake_at: status::wake_at(facts.pin, &status), status, pods }
}

/// The next step, and what keeps the cluster from being compliant.
fn work(facts: &Facts, passed: &mut Vec<String>) -> (Step, Option<Blocker>) {
    let stuck = |trouble: &Trouble| Some(Blocker { trouble: trouble.clone(), policy: None });
    if let Err(trouble) = facts.member {
        return (Step::Rest, stuck(trouble));
    }
    let wanted = match facts.wanted {
        Ok(wanted) => wanted,
        Err(trouble) => return (Step::Retry, stuck(trouble)),
    };
    if let Some(blocker) = applying::listed_twice(wanted) {
        return (Step::Rest, Some(blocker));
    }
    let inventory = inventory::with_wanted(facts, wanted);
    match applying::next(facts, wanted, &inventory, passed) {
        // Inventory first: an object is recorded on the hub before it is written, so that a crash leaks nothing.
        Some((step, blocker)) if inventory != *facts.inventory && !matches!(step, Step::Look(_)) => {
            (Step::Record(inventory), Some(blocker))
        }
        Some((step, blocker)) => (step, Some(blocker)),
        None => removal::next(facts, wanted, inventory),
    }
}
