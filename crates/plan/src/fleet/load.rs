//! Which clusters are disrupted, by which rollouts, and which rollouts wait for a place.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use jiff::Timestamp;
use tranche_api::{
    Action, ClusterGroupRollout, Disruption, DisruptionCause, FleetCluster, Labels, Readiness, Reason, RolloutTarget,
    State, seconds,
};

/// What follows a rollout's name in the message of a turn that waits for one of its objects.
pub const HAND_OVER: &str = " to hand it over";

/// All that a fleet's rollouts ask of its budgets at one moment.
#[derive(Debug, Default)]
pub struct Load {
    pub(crate) occupants: Vec<Occupant>,
    /// The one that has waited longest comes first.
    pub(crate) waiters: Vec<(String, Waiter)>,
    /// Each rollout's labels.
    pub(crate) labels: BTreeMap<String, Labels>,
}

/// A rollout that disrupts a cluster.
#[derive(Debug, Hash)]
pub(crate) struct Occupant {
    pub disruption: Disruption,
    /// Whether it counts toward `maxRolloutsPerCluster`. Only what ends by itself does.
    pub locks: bool,
    /// The rollout that must take its turn on this cluster before this one can go on.
    pub awaits: Option<String>,
}

/// A rollout that lacks nothing but a place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Waiter {
    pub(crate) since: Timestamp,
    /// The clusters that it could start on, in its order.
    pub(crate) clusters: Vec<String>,
    /// How many of them it would start.
    pub(crate) most: usize,
}

impl Load {
    /// Differs between any two loads that could give a waiting rollout different answers.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.occupants, &self.waiters, &self.labels).hash(&mut hasher);
        hasher.finish()
    }
}

/// False for the targets that a [`Load`] can do without, which in a fleet at rest is nearly all.
pub fn may_disrupt(target: &RolloutTarget) -> bool {
    let state = target.state();
    state == State::InProgress || state.is_failure() || target.spec.pin.soaking || is_down(target)
}

fn is_down(target: &RolloutTarget) -> bool {
    target.status.as_ref().is_some_and(|status| status.readiness == Some(Readiness::NotReady))
}

pub(super) fn occupants(
    rollouts: &[Arc<ClusterGroupRollout>],
    clusters: &[Arc<FleetCluster>],
    targets: &[Arc<RolloutTarget>],
) -> Vec<Occupant> {
    let rollouts: HashMap<_, _> = rollouts.iter().map(|it| (it.metadata.name.as_deref(), &**it)).collect();
    let clusters: HashMap<_, _> = clusters.iter().map(|it| (it.name(), &**it)).collect();
    let occupant = |target: &Arc<RolloutTarget>| {
        let (rollout, cluster) = (rollouts.get(&Some(&*target.spec.rollout))?, clusters.get(&*target.spec.cluster)?);
        let (why, locks) = match target.state() {
            _ if target.spec.pin.action == Action::Release => return None,
            State::InProgress => (DisruptionCause::InProgress, true),
            State::TimedOut => (DisruptionCause::TimedOut, false),
            State::Failed => (DisruptionCause::Failed, false),
            State::Compliant | State::NotApplied | State::Skipped if is_down(target) => {
                (DisruptionCause::NotReady, false)
            }
            State::Compliant => soak(rollout, cluster, target)?,
            State::NotApplied | State::Skipped => return None,
        };
        let (cluster, rollout) = (target.spec.cluster.clone(), target.spec.rollout.clone());
        Some(Occupant { disruption: Disruption { cluster, rollout, why }, locks, awaits: giver(target) })
    };
    targets.iter().filter_map(occupant).collect()
}

/// A pin says `soaking` until it has passed, and so for ever if its run has been left. The rollout's status may be older than
/// the pin, and then says nothing of it.
fn soak(
    rollout: &ClusterGroupRollout,
    cluster: &FleetCluster,
    target: &RolloutTarget,
) -> Option<(DisruptionCause, bool)> {
    let pin = Some(&target.spec.pin).filter(|pin| pin.soaking)?;
    if cluster.spec.suspend || rollout.metadata.deletion_timestamp.is_some() || !rollout.spec.selects(cluster) {
        return None;
    }
    let is_seen = target.answer().is_some_and(|status| status.unreachable_since.is_none());
    let Some(status) = rollout.status.as_ref().filter(|status| status.revision >= Some(pin.revision)) else {
        return Some((DisruptionCause::Soaking, is_seen));
    };
    let run = status.run.as_ref();
    if status.revision > Some(pin.revision) || run.is_some_and(|run| run.rollback.is_some()) {
        return None;
    }
    let listed = status.clusters.iter().find(|it| it.name == target.spec.cluster);
    if listed.is_some_and(|it| {
        it.reason.is_some_and(Reason::is_of_a_gate) && it.started_at == Some(seconds(pin.started_at.0))
    }) {
        return Some((DisruptionCause::GateFailed, false));
    }
    let is_stopped = status.phase.is_some_and(|phase| phase.is_stopped())
        && status.batch.as_ref().is_some_and(|batch| batch.current >= pin.batch);
    run.is_none_or(|run| pin.batch > run.finished_batches).then_some((DisruptionCause::Soaking, is_seen && !is_stopped))
}

/// The rollout that a turn waits for, to be handed an object.
fn giver(target: &RolloutTarget) -> Option<String> {
    let status = target.answer().filter(|status| status.reason == Some(Reason::Conflict))?;
    let (_, name) = status.message.as_ref()?.split_once(HAND_OVER)?.0.rsplit_once('/')?;
    Some(name.to_owned())
}
