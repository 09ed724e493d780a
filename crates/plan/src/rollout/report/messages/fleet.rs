//! The words for what holds a rollout from outside: a freeze, a budget, or the rollout that it is promoted from.

use tranche_api::{FleetFreeze, count, one_line, some_names};

use super::phrases::{command, emergency, names};
use crate::{
    fleet::{
        budget_status::holders,
        places::{BudgetLimit, NoPlace},
    },
    rollout::{
        assess::assessment::Assessment,
        clusters::row::FrozenBy,
        model::{approvals::lacking, blocker::TurnKind, facts::RolloutFacts},
    },
};

/// A status may repeat a freeze's reason for a hundred clusters.
const MAX_REASON_BYTES: usize = 120;

fn title(freeze: &FleetFreeze) -> String {
    let name = freeze.metadata.name.as_deref().unwrap_or_default();
    format!("FleetFreeze {name} ({})", one_line(&freeze.spec.reason, MAX_REASON_BYTES))
}

/// For one cluster.
pub fn frozen_by(cause: FrozenBy) -> String {
    match cause {
        FrozenBy::Freeze(freeze) => format!("it is frozen by {}", title(freeze)),
        FrozenBy::Dependency(name) => {
            format!("the rollout {name} has skipped it for a freeze, and has not caught up here")
        }
    }
}

pub fn frozen(facts: &RolloutFacts, turn: Option<TurnKind>, freezes: &[String]) -> String {
    let Some((name, others)) = freezes.split_first() else { return String::new() };
    let Some(freeze) = facts.freezes.iter().find(|it| it.metadata.name.as_ref() == Some(name)) else {
        return String::new();
    };
    let until = freeze.spec.until.as_ref().map_or("it is deleted".into(), |until| until.0.to_string());
    let what = match freeze.spec.from.as_ref().filter(|from| from.0 > facts.now) {
        Some(from) => format!(
            "The next turn would not end before {} begins at {}. It holds until {until}.",
            title(freeze),
            from.0
        ),
        None => format!("Frozen by {} until {until}.", title(freeze)),
    };
    let others = if others.is_empty() { String::new() } else { format!(" Also frozen by {}.", some_names(others)) };
    let revision = if turn == Some(TurnKind::Join) { facts.stable() } else { facts.current() };
    let digest =
        revision.filter(|_| turn != Some(TurnKind::Removal)).map(|it| format!(", digest: \"{}\"", it.head.digest));
    let namespace = facts.rollout.metadata.namespace.as_ref().map(|name| format!(" -n {name}")).unwrap_or_default();
    format!(
        "{what}{others} To let this change pass, add {{rollout: {}{}}} to its except. To end it: tranche \
         unfreeze {name}{namespace}",
        facts.name(),
        digest.unwrap_or_default()
    )
}

pub fn no_place(facts: &RolloutFacts, Assessment { table, schedule, .. }: &Assessment, refusal: &NoPlace) -> String {
    let limit = match &refusal.limit {
        BudgetLimit::Disrupted { most, group } => {
            let group = match group {
                Some((key, value)) if value.is_empty() => format!(" without the label {key}"),
                Some((key, value)) => format!(" with {key}={value}"),
                None => String::new(),
            };
            format!("{}{group} to be disrupted", count(*most, "cluster"))
        }
        BudgetLimit::RolloutsPerCluster(most) => format!("{} at a time on a cluster", count(*most, "rollout")),
    };
    let mut message = format!("Waiting for a place in FleetBudget {}, which allows {limit}.", refusal.budget);
    if !refusal.holders.is_empty() {
        message += &format!(" Taken by {}.", holders(&refusal.holders));
    }
    if !refusal.ahead.is_empty() {
        message += &format!(" Ahead in the queue: {}.", some_names(&refusal.ahead));
    }
    let stand_ins = || schedule.stand_ins.iter().map(|index| &table.rows[*index]);
    if let Some((stage, name)) =
        stand_ins().find_map(|row| Some((row.stage, lacking(facts, table.revision, row.stage)?)))
    {
        let (first, run) = (names(stand_ins().filter(|row| row.stage == stage)), format!(" --stage {name}"));
        message +=
            &format!(" If this change is the fix, it can go to {first} first: {}.", command(facts, "approve", &run));
    }
    format!("{message} {}", emergency(facts))
}

/// A sentence on a rollout of `promoteFrom` that gives nothing, with a space before it.
pub fn lost_source(facts: &RolloutFacts) -> Option<String> {
    let name = &facts.rollout.spec.promote_from.as_ref().filter(|_| facts.current().is_some())?.rollout;
    let state = match facts.peers.iter().find(|peer| peer.name() == name).map(|peer| &peer.rollout) {
        Some(source) if source.metadata.deletion_timestamp.is_some() => "is being deleted",
        Some(source) if source.status.as_ref().is_some_and(|status| status.stable_revision.is_some()) => return None,
        Some(_) => "has no stable revision",
        None => "does not exist",
    };
    Some(format!(" The rollout {name} of promoteFrom {state}, so this one keeps what it has."))
}
