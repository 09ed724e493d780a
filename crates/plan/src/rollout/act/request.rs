//! Answers the annotation by which `tranche retry`, `rollback` and `supersede` ask for something. A request has an id, and acts
//! once: the status notes the id of the last one that was answered.

use serde_json::Value;
use tranche_api::{Phase, Reason, Request, RequestAction, RolloutStatus, Run, digest, marks};

use super::binding::{self, Binding, Grant, Ground, RequestRefusal};
use crate::rollout::{
    clusters::stable,
    model::{facts::RolloutFacts, state::REQUESTED},
};

/// Ids come from users, and go into the status.
const MAX_ID_BYTES: usize = 256;

type RequestOutcome = Result<(RolloutStatus, Grant), RequestRefusal>;

/// What a request is known by. A request that cannot be read is answered once too.
pub fn id(text: &str) -> String {
    let given = serde_json::from_str::<Value>(text).ok().and_then(|json| Some(json["id"].as_str()?.to_owned()));
    given.filter(|id| id.len() <= MAX_ID_BYTES).unwrap_or_else(|| digest(&text))
}

/// `None` unless there is a request that has not been answered yet.
pub fn answer(facts: &RolloutFacts) -> Option<Binding> {
    let text = facts.rollout.metadata.annotations.as_ref()?.get(marks::REQUEST).filter(|text| !text.is_empty())?;
    let id = Some(id(text));
    if facts.status.last_handled_request == id {
        return None;
    }
    let request = serde_json::from_str(text).map_err(|error| RequestRefusal::Unreadable(error.to_string()));
    let (status, outcome) = match request.and_then(|request| decide(facts, &request)) {
        Ok((status, grant)) => (status, Ok(grant)),
        Err(refusal) => (facts.status.clone(), Err(refusal)),
    };
    Some(Binding { status: RolloutStatus { last_handled_request: id, ..status }, ground: Ground::Request(outcome) })
}

fn decide(facts: &RolloutFacts, request: &Request) -> RequestOutcome {
    if request.revision != facts.current().ok_or(RequestRefusal::NoRevision)?.head.number {
        return Err(RequestRefusal::OtherRevision { asked: request.revision });
    }
    match (request.action, request.to) {
        (RequestAction::Supersede, None) if !request.force => supersede(facts),
        (RequestAction::Supersede, _) => Err(RequestRefusal::SupersedeWithTarget),
        (RequestAction::Retry | RequestAction::Rollback, None) if request.force => {
            Err(RequestRefusal::ForceWithoutTarget)
        }
        (RequestAction::Retry, None) => Ok(retry(facts)),
        (RequestAction::Retry, Some(_)) => Err(RequestRefusal::RetryWithTarget),
        (RequestAction::Rollback, to) => roll_back(facts, to, request.force),
    }
}

fn supersede(facts: &RolloutFacts) -> RequestOutcome {
    let queued = facts.same_run().and_then(|status| status.queued.as_ref()).ok_or(RequestRefusal::NothingQueued)?;
    Ok((facts.status_with(Run { superseded: true, ..facts.run() }), Grant::Supersede { cause: queued.cause.clone() }))
}

fn retry(facts: &RolloutFacts) -> (RolloutStatus, Grant) {
    let run = facts.run();
    let has_ended = facts.same_run().is_some_and(|status| status.completed_at.is_some()) && !facts.is_rolled_back();
    // A second retry must not take back the first, which waits for the inputs to be quiet.
    if (has_ended || run.lifted)
        && let Some(hold) = facts.hold()
    {
        return (facts.status_with(Run { lifted: true, ..run }), Grant::LiftHold { undone: hold.revision });
    }
    let is_stuck = facts.is_rolled_back()
        || facts.status.phase == Some(Phase::TimedOut)
        || facts.targets.iter().any(|target| target.state().is_failure())
        || facts.status.failures.iter().any(|group| group.reason == Reason::PreCacheFailed)
        || facts.targets.iter().flat_map(|target| &target.spec.pin.gates).any(|record| record.failure().is_some());
    let again = Run { retries: run.retries.saturating_add(1), ..Run::default() };
    let status = match run.rollback {
        Some(_) => RolloutStatus { batch: None, ..facts.status_with(again) },
        None => facts.status_with(Run { finished_batches: run.finished_batches, ..again }),
    };
    (status, Grant::Retry { is_stuck })
}

/// A rollback to the revision `to`, or to the last that succeeded.
pub fn roll_back(facts: &RolloutFacts, to: Option<u64>, force: bool) -> RequestOutcome {
    let current = facts.current().ok_or(RequestRefusal::NoRevision)?.head.number;
    let (stable, before) = (facts.status.stable_revision, facts.run().rollback);
    if before.is_some() && to.is_none() {
        return Err(RequestRefusal::AlreadyRolledBack);
    }
    let mut proven = stable::proven(facts, stable);
    proven.retain(|number| *number < current);
    let (is_named, last_stable) = (to.is_some(), proven.last().copied());
    let to = to.or(last_stable).ok_or(RequestRefusal::NoneSucceeded)?;
    if to >= current || to == 0 {
        return Err(RequestRefusal::NotEarlier { to });
    }
    if !facts.stored.contains(&to) {
        return Err(RequestRefusal::Gone { to });
    }
    if !proven.contains(&to) && !facts.status.given_up.contains(&to) {
        return match force {
            true => {
                Ok((facts.status_with(Run { forced: Some(to), lifted: false, ..facts.run() }), Grant::Force { to }))
            }
            false => Err(RequestRefusal::NeverSucceeded { to, proven }),
        };
    }
    let failures = before.map(|before| before.failures).or(facts.same_run().map(|status| status.failures.clone()));
    let status = binding::roll_back(facts, REQUESTED, is_named || Some(to) != stable, failures.unwrap_or_default());
    Ok((RolloutStatus { stable_revision: Some(to), ..status }, Grant::RollBack { to, last_stable }))
}
