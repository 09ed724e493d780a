//! A freeze's status: its phase, the rollouts that it holds, and the turns that had begun.

use std::collections::HashSet;

use jiff::Timestamp;
use tranche_api::{
    Condition, ConditionStatus, FleetFreeze, FreezePhase, FreezeStatus, HoldKind, RolloutTarget, State, count,
    one_line, some_names,
};

use super::{freezes::selects_rollout, ledger::FleetView};
use crate::event::Event;

const MAX_HOLDING: usize = 100;

/// The turns in progress on a freeze's clusters, of the rollouts that it selects.
pub fn turns_under_way<'a>(freeze: &FleetFreeze, view: &FleetView<'a>) -> Vec<&'a RolloutTarget> {
    let clusters: HashSet<_> = view.clusters.iter().filter(|it| freeze.spec.selects(it)).map(|it| it.name()).collect();
    let selector = freeze.spec.rollout_selector.as_ref();
    let rollouts = view.rollouts.iter().filter(|it| selects_rollout(selector, it.metadata.labels.as_ref()));
    let rollouts: HashSet<_> = rollouts.filter_map(|it| it.metadata.name.as_deref()).collect();
    let in_progress = view.targets.iter().map(|it| &**it).filter(|target| target.state() == State::InProgress);
    in_progress.filter(|it| clusters.contains(&*it.spec.cluster) && rollouts.contains(&*it.spec.rollout)).collect()
}

/// The status of a freeze in this fleet.
pub fn freeze_status(freeze: &FleetFreeze, view: &FleetView, now: Timestamp) -> FreezeStatus {
    let (spec, phase, mut status) = (&freeze.spec, freeze.spec.phase(now), FreezeStatus::default());
    let name = freeze.metadata.name.as_deref().unwrap_or_default();
    let held = view.rollouts.iter().filter(|rollout| {
        let mut holds = rollout.status.iter().flat_map(|status| &status.held_by);
        phase != FreezePhase::Ended && holds.any(|hold| hold.kind == HoldKind::FleetFreeze && hold.name == name)
    });
    status.holding = held.filter_map(|rollout| rollout.metadata.name.clone()).take(MAX_HOLDING).collect();
    status.clusters = view.clusters.iter().filter(|cluster| spec.selects(cluster)).count() as u32;
    status.under_way = if phase == FreezePhase::Active { turns_under_way(freeze, view).len() as u32 } else { 0 };
    (status.phase, status.observed_generation) = (Some(phase), freeze.metadata.generation.unwrap_or_default());

    let clusters = count(status.clusters as usize, "cluster");
    let until = spec.until.as_ref().map_or("it is deleted".into(), |until| until.0.to_string());
    let why = one_line(&spec.reason, 512);
    let mut message = match (phase, &spec.from) {
        (FreezePhase::Scheduled, Some(from)) => {
            format!("It will freeze {clusters} from {} until {until}: {why}", from.0)
        }
        (FreezePhase::Scheduled | FreezePhase::Active, _) => format!("It freezes {clusters} until {until}: {why}"),
        (FreezePhase::Ended, _) => format!("It ended at {until}: {why}"),
    };
    let known: HashSet<_> = view.clusters.iter().map(|cluster| cluster.name()).collect();
    let missing = some_names(spec.clusters.iter().filter(|name| !known.contains(name.as_str())));
    if !missing.is_empty() {
        message = format!("There is no cluster {missing}. {message}");
    }
    let has_rollout = |name: &String| view.rollouts.iter().any(|it| it.metadata.name.as_ref() == Some(name));
    let strays = some_names(spec.except.iter().map(|it| &it.rollout).filter(|name| !has_rollout(name)));
    if !strays.is_empty() {
        message = format!("There is no rollout {strays}. {message}");
    }
    let selector = spec.rollout_selector.as_ref();
    if selector.is_some() && !view.rollouts.iter().any(|it| selects_rollout(selector, it.metadata.labels.as_ref())) {
        message = format!("Its rolloutSelector selects no rollout. {message}");
    }
    let before = freeze.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let why = (&*phase.to_string(), &*message);
    status.conditions = Condition::all(ConditionStatus::True, false, why, status.observed_generation, before, now);
    status
}

/// The Event for a change of phase. It is a warning if the freeze selects no cluster.
pub fn freeze_event(before: Option<&FreezeStatus>, after: &FreezeStatus) -> Option<Event> {
    let ready = after.conditions.first().filter(|_| before.and_then(|status| status.phase) != after.phase)?;
    Some(Event { warning: after.clusters == 0, ..Event::normal(&ready.reason, ready.message.clone()) })
}
