//! The Events on a rollout: one for each revision, batch and stop, and none for each cluster.

use tranche_api::{
    Action, Condition, ConditionStatus, ConditionType, Phase, Queued, RevisionHead, RolloutApproval, RolloutStatus,
    one_line, some_names,
};

use super::{
    approvals,
    waiting::{WAITING_FOR_BUDGET, WAITING_FOR_DEPENDENCY},
};
use crate::{
    event::Event,
    rollout::{
        act::decisions::{BatchMember, Notice},
        model::spec_error::SourceFault,
    },
};

pub fn revision_created(head: &RevisionHead) -> Event {
    Event::normal("RevisionCreated", format!("Revision {} ({}): {}.", head.number, head.digest, head.cause))
}

pub fn revision_restored(head: &RevisionHead) -> Event {
    let message = format!("The Secret of revision {} was gone, and has been made again from the inputs.", head.number);
    Event::warning("RevisionRestored", message)
}

pub fn of_notice(notice: Notice) -> Event {
    match notice {
        Notice::Approved { approval, clusters } => approved(approval, &clusters),
        Notice::BatchStarted { revision, number, total, clusters } => {
            let names =
                some_names(clusters.iter().map(|BatchMember { name, action, canary }| match (action, canary) {
                    (Action::Remove, _) => format!("{name} (removing its objects)"),
                    (Action::Release, _) => format!("{name} (letting go of its objects)"),
                    (Action::Apply, true) => format!("canary {name}"),
                    (Action::Apply, false) => (*name).to_owned(),
                }));
            Event::normal("BatchStarted", format!("Revision {revision}, batch {number} of {total}: {names}."))
        }
        Notice::Skipped(names) => Event::warning(
            "ClustersSkipped",
            format!("Offline, and skipped until their return: {}.", some_names(names)),
        ),
        Notice::Removing(names) => Event::warning(
            "Removing",
            format!("No longer selected, so objects are being removed from {}.", some_names(names)),
        ),
        Notice::NotReleased(names) => {
            let advice = "Remove it there before another rollout takes the objects.";
            Event::warning(
                "NotReleased",
                format!("Could not clear the annotation tranche.dev/owner on {}. {advice}", some_names(names)),
            )
        }
        Notice::GatesNotSwept(names) => {
            let advice = "Delete the objects labelled tranche.dev/gate there.";
            Event::warning("NotSwept", format!("Could not remove what a gate left on {}. {advice}", some_names(names)))
        }
        Notice::NotSwept(names) => {
            let advice = "Delete the pods and Secrets labelled tranche.dev/pre-cache there.";
            Event::warning(
                "NotSwept",
                format!("Could not remove what pre-caching left on {}. {advice}", some_names(names)),
            )
        }
    }
}

fn approved(approval: &RolloutApproval, clusters: &[String]) -> Event {
    let (name, effect) = (approval.metadata.name.as_deref().unwrap_or_default(), approvals::effect(approval, clusters));
    let why = approval.spec.reason.as_ref().map(|why| format!(" Its reason: {}", one_line(why, 200)));
    let message = format!("RolloutApproval {name} {effect}.{}", why.unwrap_or_default());
    match approval.spec.bypass.is_empty() {
        true => Event::normal(if clusters.is_empty() { "StageApproved" } else { "RemovalApproved" }, message),
        false => Event::warning("Bypassed", message),
    }
}

/// The Events for what is new in a status.
pub fn of_change(before: &RolloutStatus, after: &RolloutStatus) -> Vec<Event> {
    let incomplete = |status: &RolloutStatus| {
        let condition = Condition::find(&status.conditions, ConditionType::RollbackComplete);
        condition
            .filter(|condition| condition.status == ConditionStatus::False)
            .map(|condition| condition.message.clone())
    };
    let incomplete = if incomplete(before).is_none() { incomplete(after) } else { None };
    let queued = after.queued.as_ref().filter(|_| before.queued != after.queued).map(|Queued { digest, cause }| {
        Event::normal("RevisionQueued", format!("Queued ({digest}) until this run has ended: {cause}."))
    });
    of_phase(before, after)
        .into_iter()
        .chain(queued)
        .chain(incomplete.map(|message| Event::warning("RollbackIncomplete", message)))
        .collect()
}

fn of_phase(before: &RolloutStatus, after: &RolloutStatus) -> Option<Event> {
    let ready = after.ready()?;
    let same_run = before.revision == after.revision;
    if same_run && before.phase == after.phase && before.ready().is_some_and(|old| old.reason == ready.reason) {
        return None;
    }
    // A rollout may wait for a place before each batch, and the batch has its own Event.
    let was_queueing = before.ready().is_some_and(|old| old.reason == WAITING_FOR_BUDGET);
    let was_stopped =
        same_run && !was_queueing && before.phase.is_some_and(|phase| phase.is_stopped() || phase == Phase::Paused);
    let reason = match after.phase? {
        Phase::Progressing if was_stopped => "Resumed",
        Phase::Pending if [WAITING_FOR_DEPENDENCY, SourceFault::NotPromoted.reason()].contains(&&*ready.reason) => {
            &ready.reason
        }
        Phase::Progressing | Phase::Pending => return None,
        Phase::RollingBack => "RollingBack",
        Phase::RolledBack => "RolledBack",
        Phase::Paused | Phase::Halted | Phase::TimedOut | Phase::Succeeded => &ready.reason,
    };
    Some(Event { warning: ready.status == ConditionStatus::False, ..Event::normal(reason, ready.message.clone()) })
}
