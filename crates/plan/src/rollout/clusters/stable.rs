//! What each cluster held before its turn: the last pin that is known to be good, which a rollback returns it to, and the other
//! pins whose objects may still be on it. Also which revisions have succeeded.

use tranche_api::{Action, Phase, Pin, RolloutTarget, Snapshot, State};

use super::{row::ClusterRow, table::ClusterTable};
use crate::rollout::model::{
    facts::RolloutFacts,
    role::{PinRole, is_in_run},
};

/// Each costs a render and keeps a revision. Objects that are older still are not repaired until they are replaced.
const MAX_EARLIER: usize = 4;
const MAX_PROVEN: usize = 200;

/// Whether the cluster passed with its pin, and no later revision than the stable one gave it.
pub fn has_passed(stable: Option<u64>, target: &RolloutTarget) -> bool {
    let pin = &target.spec.pin;
    pin.action == Action::Apply && target.state() == State::Compliant && !pin.soaking && Some(pin.revision) <= stable
}

/// Whether a run that has ended shows its revision to be good: a cluster that it changes has passed with it, or it
/// changes none. Clusters that it leaves as they were show nothing.
pub fn is_proven(facts: &RolloutFacts, table: &ClusterTable) -> bool {
    let had_turn = |row: &ClusterRow| row.target.is_some_and(|target| is_in_run(&target.spec.pin, table.revision));
    let selected = || table.rows.iter().filter(|row| row.action == Action::Apply);
    selected().any(|row| had_turn(row) && row.needs_nothing() && !row.is_unhealthy(facts.now))
        || selected().all(|row| !had_turn(row) && row.needs_nothing())
}

/// The cluster's last stable pin: the present one, or the one that this carries.
pub fn last(facts: &RolloutFacts, target: &RolloutTarget) -> Option<Snapshot> {
    let pin = &target.spec.pin;
    if !has_passed(facts.status.stable_revision, target) {
        return pin.stable.clone();
    }
    if let Some(stable) = facts.stable()
        && (stable.render)(target.cluster_values()).digest == pin.digest
    {
        return Some(Snapshot { revision: stable.head.number, ..pin.snapshot() });
    }
    if has_failed(facts, pin) { pin.stable.clone() } else { Some(pin.snapshot()) }
}

/// Whether a pin is of a run that did not succeed. A cluster that was away since may have been left with one.
pub fn has_failed(facts: &RolloutFacts, pin: &Pin) -> bool {
    !PinRole::new(pin).gives_stable()
        && Some(pin.revision) != facts.status.stable_revision
        && !facts.status.proven.contains(&pin.revision)
}

/// The kept revisions that have been stable, ending with the one that is.
pub fn proven(facts: &RolloutFacts, stable: Option<u64>) -> Vec<u64> {
    let mut proven = facts.status.proven.clone();
    if proven.is_empty() {
        // A status from a release that did not keep them.
        let succeeded = facts.status.history.iter().rev().filter(|entry| entry.phase == Phase::Succeeded.to_string());
        proven.extend(
            succeeded.map(|entry| entry.revision).filter(|number| Some(*number) <= facts.status.stable_revision),
        );
    }
    let undone = facts.is_rolled_back().then(|| facts.last_number());
    proven.retain(|number| facts.stored.contains(number) && Some(*number) != stable && Some(*number) != undone);
    proven.extend(stable);
    proven.split_off(proven.len().saturating_sub(MAX_PROVEN))
}

/// The kept revisions that have been stable, and are not among those that are `proven` now.
pub fn given_up(facts: &RolloutFacts, proven: &[u64]) -> Vec<u64> {
    let once = facts.status.given_up.iter().chain(&facts.status.proven).copied();
    let mut given_up: Vec<_> =
        once.filter(|number| facts.stored.contains(number) && !proven.contains(number)).collect();
    given_up.split_off(given_up.len().saturating_sub(MAX_PROVEN))
}

/// The pins that a new turn must know of to repair what it has not replaced yet.
pub fn earlier(target: &RolloutTarget) -> Vec<Snapshot> {
    let (pin, is_compliant) = (&target.spec.pin, target.state() == State::Compliant);
    let passed = |name: &String| {
        let reported = target.answer().into_iter().flat_map(|status| &status.policies);
        reported.into_iter().any(|policy| policy.name == *name && policy.state == State::Compliant)
    };
    let own =
        Snapshot { policies: pin.policies.iter().filter(|name| passed(name)).cloned().collect(), ..pin.snapshot() };
    // A turn that is under way may have written more than it has reported.
    let has_written = target.touched() || matches!(target.state(), State::Compliant | State::InProgress);
    let older = pin.left_over(is_compliant).iter().cloned();
    has_written
        .then_some(own)
        .into_iter()
        .chain(older)
        .filter(|_| pin.action == Action::Apply)
        .take(MAX_EARLIER)
        .collect()
}
