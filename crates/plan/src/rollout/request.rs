//! Answering the annotation that asks for a retry or a rollback.

use serde_json::Value;
use tranche_api::{
    HistoryEntry, Phase, Reason, Request, RequestAction, RequestResult, Rollback, RolloutStatus, Run, digest, marks,
    one_line, some_names,
};

use super::{Event, Facts, revisions::RELABELLED, rollback};
use crate::MESSAGE_BYTES;

const MOST_ID_BYTES: usize = 256;

/// What a request is known by. One that cannot be read is answered once too.
pub fn id(text: &str) -> String {
    let given = serde_json::from_str::<Value>(text).ok().and_then(|json| Some(json["id"].as_str()?.to_owned()));
    given.filter(|id| id.len() <= MOST_ID_BYTES).unwrap_or_else(|| digest(&text))
}

/// The status that answers a request which has not been answered yet, and the Event for it.
pub fn answer(facts: &Facts) -> Option<(RolloutStatus, Event)> {
    let text = facts.rollout.metadata.annotations.as_ref()?.get(marks::REQUEST).filter(|text| !text.is_empty())?;
    let id = id(text);
    if facts.status.last_handled_request.as_ref() == Some(&id) {
        return None;
    }
    let unreadable = |error| format!("the annotation {} cannot be read: {error}", marks::REQUEST);
    let outcome = serde_json::from_str(text).map_err(unreadable).and_then(|request| act(facts, &request));
    let (accepted, mut status, message) = match outcome {
        Ok((status, message)) => (true, status, message),
        Err(why) => (false, facts.status.clone(), format!("Refused: {why}.")),
    };
    let message = one_line(&message, MESSAGE_BYTES);
    let reason = if accepted { "RequestAccepted" } else { "RequestRefused" };
    let event = Event { warning: !accepted, reason: reason.into(), message: message.clone() };
    (status.last_handled_request, status.last_request_result) = (Some(id), Some(RequestResult { accepted, message }));
    Some((status, event))
}

fn act(facts: &Facts, request: &Request) -> Result<(RolloutStatus, String), String> {
    let current = facts.current().map(|current| current.head.number).ok_or("the rollout has no revision yet")?;
    if request.revision != current {
        return Err(format!("it is about revision {}, and the current one is {current}", request.revision));
    }
    match (request.action, request.to) {
        (RequestAction::Retry, None) => {
            let is_stuck = facts.is_rolled_back()
                || facts.status.phase == Some(Phase::TimedOut)
                || facts.targets.iter().any(|it| it.state().is_failure())
                || facts.status.failures.iter().any(|group| group.reason == Reason::PreCacheFailed);
            let idle = "No cluster has failed its turn, so only the timeout starts again. Readiness and gates are watched all along.";
            Ok((retry(facts), if is_stuck { format!("Revision {current} is tried again.") } else { idle.into() }))
        }
        (RequestAction::Retry, Some(_)) => Err("a Retry takes no \"to\"".into()),
        (RequestAction::Rollback, to) => roll_back(facts, current, to),
    }
}

fn retry(facts: &Facts) -> RolloutStatus {
    let run = facts.run();
    let again = Run { retries: run.retries.saturating_add(1), ..Run::default() };
    match run.rollback {
        Some(_) => RolloutStatus { batch: None, ..facts.status_with(again) },
        None => facts.status_with(Run { finished_batches: run.finished_batches, ..again }),
    }
}

fn roll_back(facts: &Facts, current: u64, to: Option<u64>) -> Result<(RolloutStatus, String), String> {
    let (stable, before) = (facts.status.stable_revision, facts.run().rollback);
    if before.is_some() && to.is_none() {
        return Err(format!("revision {current} has been rolled back already. To go further, name a revision"));
    }
    let last_stable = super::stable::proven(facts, stable).into_iter().rfind(|number| *number < current);
    let number = to.or(last_stable);
    let kept = || match some_names(facts.stored.range(..current).rev().map(u64::to_string)) {
        none if none.is_empty() => "No earlier revision is kept".to_owned(),
        some => format!("Kept: {some}"),
    };
    let number = match number {
        None => return Err(format!("no revision before {current} has succeeded and is still kept. {}", kept())),
        Some(number) if number >= current || number == 0 => {
            return Err(format!("there is no revision {number} before the current one, {current}. {}", kept()));
        }
        Some(number) if !facts.stored.contains(&number) => {
            return Err(format!("revision {number} is gone. {}", kept()));
        }
        Some(number) => number,
    };
    let failures = before.map(|before| before.failures).or(facts.same_run().map(|status| status.failures.clone()));
    let rollback = Rollback {
        reason: "Requested".into(),
        cause: "it was requested".into(),
        all: to.is_some() || Some(number) != stable,
        failures: failures.unwrap_or_default(),
    };
    let status = RolloutStatus { stable_revision: Some(number), ..rollback::decide(facts, rollback) };
    let mut message = format!("Revision {current} is being rolled back to revision {number}.");
    let is_lost = |it: &&HistoryEntry| {
        it.revision > number && Some(it.revision) <= last_stable && it.cause.starts_with(RELABELLED)
    };
    if let Some(HistoryEntry { revision, cause, .. }) = facts.status.history.iter().find(is_lost) {
        message += &format!(" That does not undo revision {revision} ({cause}): their old values are not kept.");
    }
    Ok((status, message))
}
