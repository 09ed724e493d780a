//! The freezes that hold one revision of a rollout, now or within a turn's length.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use tranche_api::{FleetCluster, FleetFreeze, FreezePhase};

use crate::{fleet::holds_change, rollout::model::facts::RolloutFacts};

/// Those that would be active at some time in a turn of this length that began now. The one that ends last comes first.
pub fn holding<'a>(
    facts: &RolloutFacts<'a>,
    cluster: &FleetCluster,
    revision: u64,
    length: SignedDuration,
) -> Vec<&'a FleetFreeze> {
    let head =
        [&facts.newest, &facts.stable].into_iter().flatten().map(|it| it.head).find(|head| head.number == revision);
    let (digest, end) = (head.map(|head| &*head.digest), facts.after(length));
    let meets_the_turn = |freeze: &FleetFreeze| match freeze.spec.phase(facts.now) {
        FreezePhase::Scheduled => freeze.spec.from.as_ref().is_some_and(|from| from.0 < end),
        FreezePhase::Active => true,
        FreezePhase::Ended => false,
    };
    let all = facts.freezes.iter().map(|freeze| &**freeze);
    let mut found: Vec<_> = all
        .filter(|it| meets_the_turn(it) && it.spec.selects(cluster) && holds_change(it, facts.rollout, digest))
        .collect();
    found.sort_by_key(|freeze| Reverse(freeze.spec.until.as_ref().map_or(Timestamp::MAX, |until| until.0)));
    found
}

/// When a freeze next begins or ends.
pub fn changes_at(facts: &RolloutFacts) -> Option<Timestamp> {
    facts.freezes.iter().filter_map(|freeze| freeze.spec.changes_at(facts.now)).min()
}
