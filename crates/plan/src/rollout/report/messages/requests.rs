//! The words for a decision that the status records: why a rollback was made, and the answer to a request.

use tranche_api::{HistoryEntry, RequestResult, RolloutStatus, marks, one_line, some_names};

use super::{phrases::command, ready, revisions::RELABELLED};
use crate::{
    event::Event,
    limits::MESSAGE_BYTES,
    rollout::{
        act::binding::{Binding, Grant, Ground, RequestRefusal},
        model::facts::RolloutFacts,
    },
};

/// The status with its words, and the Event that answers a request.
pub fn explain(facts: &RolloutFacts, Binding { mut status, ground }: Binding) -> (RolloutStatus, Option<Event>) {
    let cause = match &ground {
        Ground::Restored => Some("the reason was lost with the status".into()),
        Ground::Failures(halt) => Some(ready::halt_cause(facts, halt)),
        Ground::Request(Ok(Grant::RollBack { .. })) => Some("it was requested".into()),
        Ground::Request(
            Ok(Grant::LiftHold { .. } | Grant::Retry { .. } | Grant::Force { .. } | Grant::Supersede { .. }) | Err(_),
        ) => None,
    };
    if let Some((rollback, cause)) = status.run.as_mut().and_then(|run| run.rollback.as_mut()).zip(cause) {
        rollback.cause = cause;
    }
    let Ground::Request(outcome) = ground else { return (status, None) };
    let event = match outcome {
        Ok(grant) => Event::normal("RequestAccepted", one_line(&granted(facts, &grant), MESSAGE_BYTES)),
        Err(refusal) => Event::warning(
            "RequestRefused",
            one_line(&format!("Refused: {}.", refused(facts, &refusal)), MESSAGE_BYTES),
        ),
    };
    status.last_request_result = Some(RequestResult { accepted: !event.warning, message: event.message.clone() });
    (status, Some(event))
}

fn granted(facts: &RolloutFacts, grant: &Grant) -> String {
    let current = facts.last_number();
    match *grant {
        Grant::LiftHold { undone } => format!("The change of revision {undone} is tried again, as a new revision."),
        Grant::Retry { is_stuck: true } => format!("Revision {current} is tried again."),
        Grant::Retry { is_stuck: false } => {
            "No cluster has failed its turn, so only the timeout starts again. Readiness and gates are watched all along.".into()
        }
        Grant::Supersede { ref cause } => format!("Revision {current} gives way to the queued change: {cause}."),
        Grant::Force { to } => format!("Revision {to} goes out again as a new revision, with canaries and approvals."),
        Grant::RollBack { to, last_stable } => {
            let mut message = format!("Revision {current} is being rolled back to revision {to}.");
            // The history keeps a cause only as text.
            let is_lost = |entry: &&HistoryEntry| entry.revision > to && Some(entry.revision) <= last_stable && entry.cause.starts_with(RELABELLED);
            if let Some(HistoryEntry { revision, cause, .. }) = facts.status.history.iter().find(is_lost) {
                message += &format!(
                    " That may not undo revision {revision} ({cause}): each cluster keeps only the values that it last \
                     passed with."
                );
            }
            if facts.rollout.spec.suspend {
                message += &format!(" The rollout is suspended, so nothing moves until: {}", command(facts, "resume", ""));
            }
            message
        }
    }
}

pub fn refused(facts: &RolloutFacts, refusal: &RequestRefusal) -> String {
    let current = facts.last_number();
    let kept = || match some_names(facts.stored.range(..current).rev().map(u64::to_string)) {
        none if none.is_empty() => "No earlier revision is kept".to_owned(),
        some => format!("Kept: {some}"),
    };
    match refusal {
        RequestRefusal::Unreadable(cause) => format!("the annotation {} cannot be read: {cause}", marks::REQUEST),
        RequestRefusal::NoRevision => "the rollout has no revision yet".into(),
        RequestRefusal::OtherRevision { asked } => {
            format!("it is about revision {asked}, and the current one is {current}")
        }
        RequestRefusal::ForceWithoutTarget => "\"force\" goes with a Rollback that has \"to\"".into(),
        RequestRefusal::RetryWithTarget => "a Retry takes no \"to\"".into(),
        RequestRefusal::SupersedeWithTarget => "a Supersede takes no \"to\" and no \"force\"".into(),
        RequestRefusal::NothingQueued => format!("no change is queued behind revision {current}"),
        RequestRefusal::AlreadyRolledBack => {
            format!("revision {current} has been rolled back already. To go further, name a revision")
        }
        RequestRefusal::NoneSucceeded => {
            format!("no revision before {current} has succeeded and is still kept. {}", kept())
        }
        RequestRefusal::NotEarlier { to } => {
            format!("there is no revision {to} before the current one, {current}. {}", kept())
        }
        RequestRefusal::Gone { to } => format!("revision {to} is gone. {}", kept()),
        RequestRefusal::NeverSucceeded { to, proven } => {
            let others =
                if proven.is_empty() { "none".into() } else { some_names(proven.iter().rev().map(u64::to_string)) };
            format!(
                "revision {to} did not succeed. Revisions that did: {others}. With --force it goes out as a new run"
            )
        }
    }
}
