//! Which freezes apply to a rollout's change, and what they do to a turn that has begun.

use std::sync::Arc;

use jiff::Timestamp;
use tranche_api::{
    Action, ClusterGroupRollout, FleetCluster, FleetFreeze, FreezeException, FreezePhase, FreezeRepairs, Labels, Pin,
    Selector,
};

/// Whether a freeze's or a budget's `rolloutSelector` selects a rollout with these labels.
pub fn selects_rollout(selector: Option<&Selector>, labels: Option<&Labels>) -> bool {
    selector.is_none_or(|selector| selector.matches(labels.unwrap_or(&Labels::new())))
}

/// Whether a freeze, while it is active, holds the change of this rollout that has this digest.
pub fn holds_change(freeze: &FleetFreeze, rollout: &ClusterGroupRollout, digest: Option<&str>) -> bool {
    // Deleting the rollout is another change than the one that a digest names.
    let digest = digest.filter(|_| rollout.metadata.deletion_timestamp.is_none());
    let passes = |exception: &FreezeException| {
        Some(&exception.rollout) == rollout.metadata.name.as_ref()
            && exception.digest.as_deref().is_none_or(|named| Some(named) == digest)
    };
    selects_rollout(freeze.spec.rollout_selector.as_ref(), rollout.metadata.labels.as_ref())
        && !freeze.spec.except.iter().any(passes)
}

/// Whether a freeze has a say in this pin's turn. Letting go of objects changes no workload.
pub fn can_hold(pin: &Pin) -> bool {
    pin.rolls_back.is_none() && pin.action != Action::Release
}

/// What the active freezes do to one rollout on one cluster. The target reads them itself, so a pin that was on its way to the hub
/// as a freeze began still leads to no write.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetFreeze {
    /// The freeze that keeps the turn from its first write.
    pub(crate) holds_turn: Option<String>,
    /// The freeze that keeps drift from being repaired.
    pub(crate) stops_repairs: Option<String>,
    /// When the passing of time alone changes either.
    pub(crate) changes_at: Option<Timestamp>,
}

impl TargetFreeze {
    /// `digest` is that of the pin's revision, if that can be read.
    pub fn new(
        freezes: &[Arc<FleetFreeze>],
        rollout: &ClusterGroupRollout,
        cluster: &FleetCluster,
        (pin, digest): (&Pin, Option<&str>),
        now: Timestamp,
    ) -> Self {
        let mut found = Self::default();
        for freeze in freezes.iter().filter(|it| it.spec.selects(cluster) && holds_change(it, rollout, digest)) {
            found.changes_at = found.changes_at.into_iter().chain(freeze.spec.changes_at(now)).min();
            let name = freeze.metadata.name.clone().filter(|_| freeze.spec.phase(now) == FreezePhase::Active);
            found.holds_turn = found.holds_turn.or(name.clone().filter(|_| can_hold(pin)));
            found.stops_repairs = found.stops_repairs.or(name.filter(|_| freeze.spec.repairs == FreezeRepairs::Stop));
        }
        found
    }
}
