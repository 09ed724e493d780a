//! Answering the annotation that asks for a retry or a rollback.

use serde_json::Value;
use tranche_api::{
    HistoryEntry, Phase, Reason, Request, RequestAction, RequestResult, Rollback, RolloutStatus, Run, Snapshot, digest,
    marks, one_line, some_names,
};

use super::{
    Event, RolloutFacts,
    revisions::RELABELLED,
    rollback::{self, RollbackQueue},
    selection::Selection,
    sentence,
    table::ClusterTable,
};
use crate::MESSAGE_BYTES;

const MAX_ID_BYTES: usize = 256;

/// What a request is known by. One that cannot be read is answered once too.
pub fn id(text: &str) -> String {
    let given = serde_json::from_str::<Value>(text).ok().and_then(|json| Some(json["id"].as_str()?.to_owned()));
    given.filter(|id| id.len() <= MAX_ID_BYTES).unwrap_or_else(|| digest(&text))
}

/// The status that answers a request which has not been answered yet, and the Event for it.
pub fn answer(facts: &RolloutFacts) -> Option<(RolloutStatus, Event)> {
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

fn act(facts: &RolloutFacts, request: &Request) -> Result<(RolloutStatus, String), String> {
    let current = facts.current().map(|current| current.head.number).ok_or("the rollout has no revision yet")?;
    if request.revision != current {
        return Err(format!("it is about revision {}, and the current one is {current}", request.revision));
    }
    match (request.action, request.to) {
        (_, None) if request.force => Err("\"force\" goes with a Rollback that has \"to\"".into()),
        (RequestAction::Retry, None) if let Some(undone) = upheld(facts) => {
            let status = facts.status_with(Run { lifted: true, ..facts.run() });
            Ok((status, format!("The change of revision {undone} is tried again, as a new revision.")))
        }
        (RequestAction::Retry, None) => {
            let is_stuck = facts.is_rolled_back()
                || facts.status.phase == Some(Phase::TimedOut)
                || facts.targets.iter().any(|it| it.state().is_failure())
                || facts.status.failures.iter().any(|group| group.reason == Reason::PreCacheFailed);
            let idle = "No cluster has failed its turn, so only the timeout starts again. Readiness and gates are watched all along.";
            Ok((retry(facts), if is_stuck { format!("Revision {current} is tried again.") } else { idle.into() }))
        }
        (RequestAction::Retry, Some(_)) => Err("a Retry takes no \"to\"".into()),
        (RequestAction::Rollback, to) => roll_back(facts, current, (to, request.force)),
    }
}

/// The revision whose rollback the current one upholds, once its own run has ended.
fn upheld(facts: &RolloutFacts) -> Option<u64> {
    let has_ended = facts.same_run()?.completed_at.is_some() && !facts.is_rolled_back();
    facts.current()?.head.hold.as_ref().filter(|_| has_ended).map(|hold| hold.revision)
}

fn retry(facts: &RolloutFacts) -> RolloutStatus {
    let run = facts.run();
    let again = Run { retries: run.retries.saturating_add(1), ..Run::default() };
    match run.rollback {
        Some(_) => RolloutStatus { batch: None, ..facts.status_with(again) },
        None => facts.status_with(Run { finished_batches: run.finished_batches, ..again }),
    }
}

fn roll_back(
    facts: &RolloutFacts,
    current: u64,
    (to, force): (Option<u64>, bool),
) -> Result<(RolloutStatus, String), String> {
    let (stable, before) = (facts.status.stable_revision, facts.run().rollback);
    if before.is_some() && to.is_none() {
        return Err(format!("revision {current} has been rolled back already. To go further, name a revision"));
    }
    let mut proven = super::stable::proven(facts, stable);
    proven.retain(|number| *number < current);
    let last_stable = proven.last().copied();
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
        Some(number) if proven.contains(&number) || facts.status.given_up.contains(&number) => number,
        Some(number) if force => {
            let message = format!("Revision {number} goes out again as a new revision, with canaries and approvals.");
            return Ok((facts.status_with(Run { forced: Some(number), lifted: false, ..facts.run() }), message));
        }
        Some(number) => {
            let others =
                if proven.is_empty() { "none".into() } else { some_names(proven.iter().rev().map(u64::to_string)) };
            return Err(format!(
                "revision {number} did not succeed. Revisions that did: {others}. With --force it goes \
                 out as a new run"
            ));
        }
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
        message += &format!(
            " That may not undo revision {revision} ({cause}): each cluster keeps only the values that it last passed with."
        );
    }
    if facts.rollout.spec.suspend {
        message +=
            &format!(" The rollout is suspended, so nothing moves until: {}", sentence::command(facts, "resume", ""));
    }
    Ok((status, message))
}

/// What a rollback would do.
#[derive(Clone, Debug)]
pub struct Preview {
    /// The revision that it goes to. `goals` is empty unless the facts have it as `stable`.
    pub to: u64,
    /// Whether that goes out as a new run.
    pub is_forced: bool,
    /// What each cluster that changes would be given.
    pub goals: Vec<(String, Snapshot)>,
    /// The clusters that would go back only on their return.
    pub away: Vec<String>,
    /// The policies that would stay as they are.
    pub frozen: Vec<String>,
}

/// What a request for a rollback would do, or why it would be refused.
pub fn preview(facts: &RolloutFacts, to: Option<u64>, force: bool) -> Result<Preview, String> {
    let current = facts.current().map(|current| current.head.number).ok_or("the rollout has no revision yet")?;
    let (mut status, _) = roll_back(facts, current, (to, force))?;
    let forced = status.run.as_ref().and_then(|run| run.forced);
    if forced.is_some() {
        let every = Rollback { reason: String::new(), cause: String::new(), all: true, failures: Vec::new() };
        status = RolloutStatus { stable_revision: forced, ..rollback::decide(facts, every) };
    }
    let facts = &RolloutFacts { status: &status, ..facts.clone() };
    let table = ClusterTable::for_run(facts, &Selection::new(facts));
    let returns = RollbackQueue::new(facts, &table);
    Ok(Preview {
        to: status.stable_revision.unwrap_or_default(),
        is_forced: forced.is_some(),
        away: returns.away.clone(),
        frozen: rollback::frozen(facts),
        goals: returns.goals(&table),
    })
}
