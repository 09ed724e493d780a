//! Events: one for each revision, batch and stop, and none for each cluster.

use tranche_api::{
    Action, Condition, ConditionStatus, ConditionType, Phase, RevisionHead, RolloutApproval, RolloutStatus, some_names,
};

use super::{Event, approvals, table::ClusterRow};

pub fn revision(head: &RevisionHead) -> Event {
    normal("RevisionCreated", format!("Revision {} ({}): {}.", head.number, head.digest, head.cause))
}

pub fn batch(revision: u64, number: u32, total: u32, rows: &[&ClusterRow]) -> Event {
    let names = some_names(rows.iter().map(|row| match (row.action, row.canary) {
        (Action::Remove, _) => format!("{} (removing its objects)", row.cluster.name()),
        (Action::Release, _) => format!("{} (letting go of its objects)", row.cluster.name()),
        (Action::Apply, true) => format!("canary {}", row.cluster.name()),
        (Action::Apply, false) => row.cluster.name().to_owned(),
    }));
    normal("BatchStarted", format!("Revision {revision}, batch {number} of {total}: {names}."))
}

/// The Events for what is news in a status.
pub fn of_change(before: &RolloutStatus, after: &RolloutStatus) -> Vec<Event> {
    let incomplete = |status: &RolloutStatus| {
        let condition = Condition::find(&status.conditions, ConditionType::RollbackComplete);
        condition.filter(|it| it.status == ConditionStatus::False).map(|it| it.message.clone())
    };
    let incomplete = incomplete(after).filter(|_| incomplete(before).is_none());
    let incomplete = incomplete.map(|message| Event { warning: true, ..normal("RollbackIncomplete", message) });
    of_phase(before, after).into_iter().chain(incomplete).collect()
}

fn of_phase(before: &RolloutStatus, after: &RolloutStatus) -> Option<Event> {
    let ready = after.ready()?;
    let same_run = before.revision == after.revision;
    if same_run && before.phase == after.phase && before.ready().is_some_and(|old| old.reason == ready.reason) {
        return None;
    }
    let was_stopped = same_run && before.phase.is_some_and(|phase| phase.is_stopped() || phase == Phase::Paused);
    let reason = match after.phase? {
        Phase::Progressing if was_stopped => "Resumed",
        Phase::Pending if ready.reason == "WaitingForDependency" => &ready.reason,
        Phase::Progressing | Phase::Pending => return None,
        Phase::RollingBack => "RollingBack",
        Phase::RolledBack => "RolledBack",
        _ => &ready.reason,
    };
    Some(Event { warning: ready.status == ConditionStatus::False, ..normal(reason, ready.message.clone()) })
}

pub fn approved(approval: &RolloutApproval, clusters: &[String]) -> Event {
    let (name, effect) = (approval.metadata.name.as_deref().unwrap_or_default(), approvals::effect(approval, clusters));
    let why = approval.spec.reason.as_ref().map(|why| format!(" Its reason: {}", tranche_api::one_line(why, 200)));
    let message = format!("RolloutApproval {name} {effect}.{}", why.unwrap_or_default());
    match approval.spec.bypass.is_empty() {
        true => normal(if clusters.is_empty() { "StageApproved" } else { "RemovalApproved" }, message),
        false => Event { warning: true, ..normal("Bypassed", message) },
    }
}

pub fn skipped(names: &[&str]) -> Event {
    let message = format!("Offline, and skipped until their return: {}.", some_names(names));
    Event { warning: true, ..normal("ClustersSkipped", message) }
}

pub fn removing(names: &[&str]) -> Event {
    let message = format!("No longer selected, so objects are being removed from {}.", some_names(names));
    Event { warning: true, ..normal("Removing", message) }
}

pub fn not_released(names: &[&str]) -> Event {
    let message = format!(
        "Could not clear the annotation tranche.dev/owner on {}. Remove it there before another rollout takes the objects.",
        some_names(names)
    );
    Event { warning: true, ..normal("NotReleased", message) }
}

pub fn not_swept(names: &[String]) -> Event {
    let message = format!(
        "Could not remove what pre-caching left on {}. Delete the pods and Secrets labelled tranche.dev/pre-cache there.",
        some_names(names)
    );
    Event { warning: true, ..normal("NotSwept", message) }
}

fn normal(reason: &str, message: String) -> Event {
    Event { warning: false, reason: reason.to_owned(), message }
}

pub fn stored_again(head: &RevisionHead) -> Event {
    let message = format!("The Secret of revision {} was gone, and has been made again from the inputs.", head.number);
    Event { warning: true, reason: "RevisionRestored".into(), message }
}
