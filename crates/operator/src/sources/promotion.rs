//! `promoteFrom`: which stored revision gives a rollout its inputs.

use std::sync::Arc;

use tranche_plan::rollout::{SourceFault, SpecError};

use crate::{
    hub::{client::Hub, error::HubError},
    runtime::{key::Key, wake::Waker},
    storage::revisions::{Revision, RevisionError, RevisionStore},
};

/// The stable revision of `source`. If there is none, the rollout keeps the inputs that it has.
pub async fn revision(
    hub: &Hub,
    revisions: &RevisionStore,
    (rollout, source): (&Key, &str),
    waker: &Waker,
) -> Result<Result<Arc<Revision>, SpecError>, HubError> {
    let load = async |key: &Key, number: Option<u64>| {
        let Some(number) = number.filter(|number| revisions.numbers(key, waker).contains(number)) else {
            return Ok(None);
        };
        match revisions.load(key, number).await {
            Ok(revision) => Ok(Some(revision)),
            Err(RevisionError::Fetch(error)) => Err(error),
            Err(RevisionError::Lost(_) | RevisionError::UnknownFormat(_)) => Ok(None),
        }
    };
    let found = hub.rollouts.get(&rollout.sibling(source), waker);
    let live = found.as_ref().filter(|found| found.metadata.deletion_timestamp.is_none());
    let stable = live.and_then(|live| live.status.as_ref()?.stable_revision);
    if let Some(revision) = load(&rollout.sibling(source), stable).await? {
        return Ok(Ok(revision));
    }
    // A revision that upholds a rollback has older content than its inputs. The one that was rolled back has those.
    let mut next = revisions.numbers(rollout, waker).last().copied();
    while let Some(own) = load(rollout, next).await? {
        match &own.head.hold {
            Some(hold) => next = Some(hold.revision).filter(|undone| *undone < own.head.number),
            None => return Ok(Ok(own)),
        }
    }
    let state = match (found, stable) {
        (None, _) => "it does not exist".into(),
        (Some(_), None) => "none of its revisions has succeeded yet".into(),
        (Some(_), Some(number)) => format!("its revision {number} cannot be read"),
    };
    let follow = format!("tranche status {source} -n {}", rollout.namespace);
    let message = format!("Waiting for a stable revision of the rollout {source}: {state}. See: {follow}");
    Ok(Err(SpecError::of_source(SourceFault::NotPromoted, &message)))
}
