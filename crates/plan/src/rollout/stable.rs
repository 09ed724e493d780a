//! What each cluster last held that is known to be good.

use tranche_api::{Action, Phase, RolloutTarget, Snapshot, State};

use super::Facts;

/// Whether the cluster passed with its pin, and no later revision than the stable one gave it.
pub fn has_passed(stable: Option<u64>, target: &RolloutTarget) -> bool {
    let pin = &target.spec.pin;
    pin.action == Action::Apply && target.state() == State::Compliant && !pin.soaking && Some(pin.revision) <= stable
}

/// The cluster's last stable pin: the present one, or the one that this carries.
pub fn last(facts: &Facts, target: &RolloutTarget) -> Option<Snapshot> {
    let pin = &target.spec.pin;
    if !has_passed(facts.status.stable_revision, target) {
        return pin.stable.clone();
    }
    if let Some(stable) = facts.stable()
        && (stable.render)(target.site()).digest == pin.digest
    {
        return Some(Snapshot { revision: stable.head.number, ..pin.snapshot() });
    }
    // It was away during the stable run, and may have been left with a revision that failed elsewhere.
    let succeeded = Phase::Succeeded.to_string();
    let failed = facts.status.history.iter().any(|it| it.revision == pin.revision && it.phase != succeeded);
    if failed { pin.stable.clone() } else { Some(pin.snapshot()) }
}
