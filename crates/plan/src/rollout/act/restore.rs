//! Carrying on from a backup that has no statuses. What they held is read back from the pins and the newest revision, and
//! whatever cannot be is settled the way that changes no cluster.

use tranche_api::{Pin, Request, RequestAction, Rollback, Run, marks, microseconds};

use super::{
    binding::{Binding, Ground},
    request,
};
use crate::rollout::model::{facts::RolloutFacts, state::REQUESTED};

/// The status of a rollout that has lost its own.
pub fn status(facts: &RolloutFacts) -> Option<Binding> {
    if facts.status.phase.is_some() || facts.targets.is_empty() {
        return None;
    }
    let revision = facts.last_number();
    let pins = || facts.targets.iter().map(|target| &target.spec.pin);
    let undoes = |pin: &Pin| pin.rolls_back.as_ref().is_some_and(|undone| undone.revision == revision);
    let retries = pins().filter(|pin| pin.revision == revision || undoes(pin)).map(|pin| pin.retries).max();
    let retries = retries.unwrap_or(0);
    // Without the rollback, the revision that it took off would go out again.
    let returned_to = pins().filter(|pin| undoes(pin) && pin.retries == retries).map(|pin| pin.revision).max();
    let rollback =
        returned_to.map(|_| Rollback { reason: REQUESTED.into(), cause: String::new(), all: false, failures: vec![] });

    let past = facts.current().and_then(|current| current.head.past.as_ref());
    let mut proven = match past {
        Some(past) => past.proven.clone(),
        // A revision from a release that kept no past.
        None => Vec::from_iter(pins().filter_map(|pin| Some(pin.stable.as_ref()?.revision)).max()),
    };
    proven.retain(|number| *number < revision);
    let mut status =
        facts.status_with(Run { retries, rollback, restored_at: Some(microseconds(facts.now)), ..Run::default() });
    status.stable_revision = returned_to.or(proven.last().copied());
    status.proven = proven;

    // A request acts once. But a rollback that has given no turn yet would be lost, so that is asked for again.
    let text = facts.rollout.metadata.annotations.as_ref().and_then(|all| all.get(marks::REQUEST));
    let is_outstanding = |text: &str| {
        serde_json::from_str(text).is_ok_and(|it: Request| {
            (it.action, it.revision) == (RequestAction::Rollback, revision)
                && !it.force
                && returned_to.is_none()
                && past.is_none_or(|past| past.request.as_ref() != Some(&it.id))
        })
    };
    status.last_handled_request = text.filter(|text| !is_outstanding(text)).map(|text| request::id(text));
    Some(Binding { status, ground: Ground::Restored })
}
