//! Takes copies of the objects that a turn may write, and puts them back. Both are done as the rollout's `serviceAccount`.

use std::{cmp::Reverse, collections::HashSet, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tranche_api::{
    Failure, Reason, ServiceAccountRef, Tier, Verdict, marks, one_line,
    tunnel::{UndoObject, UndoOrder},
};
use tranche_delivery::{CallError, Endpoint, Session};
use tranche_plan::agent::{Before, Reversion, reversion};

use super::storage::{SavedObject, UndoHead};

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const READS_AT_ONCE: usize = 8;
/// One object may be refused until another has gone back, and a controller may win a race.
const ROUNDS: usize = 3;
/// How many objects that did not go back are named.
const MAX_LEFT: usize = 5;

async fn session(endpoint: &Endpoint, account: Option<&ServiceAccountRef>) -> Result<Arc<Session>, String> {
    // An undo waits for nothing to become ready, so it needs no verdicts.
    let session =
        Session::connect_to(endpoint, |_, _, _| Verdict::READY, CONNECT_DEADLINE).await.map_err(|it| it.message)?;
    match account {
        Some(account) => session.acting_as(account).await.map_err(|failure| failure.message),
        None => Ok(session.into()),
    }
}

/// Adds to `saved` the objects of the order that it lacks.
pub async fn save(
    endpoint: &Endpoint,
    order: &UndoOrder,
    mut saved: Vec<SavedObject>,
) -> Result<Vec<SavedObject>, String> {
    let session = &*session(endpoint, order.service_account.as_ref()).await?;
    let mut known: HashSet<_> = saved.iter().map(|saved| saved.object.id()).collect();
    let new: Vec<_> = order.objects.iter().filter(|object| known.insert(object.id())).cloned().collect();
    let copy = |object: UndoObject| async move {
        let copy = match session.resolve_any(&object.group, &object.version, &object.kind).await {
            Ok(Some(resource)) => session.copy(&resource, &resource.identify(&object.id())).await,
            unserved => unserved.map(|_| None),
        };
        copy.map_err(|failure| failure.about(object.id()).message).map(|copy| SavedObject { object, copy })
    };
    saved.extend(stream::iter(new).map(copy).buffered(READS_AT_ONCE).try_collect::<Vec<_>>().await?);
    Ok(saved)
}

/// Returns the first objects that did not go back, each with why.
pub async fn revert(endpoint: &Endpoint, head: &UndoHead, saved: Result<Vec<SavedObject>, String>) -> Vec<String> {
    let (session, mut due) = match (session(endpoint, head.service_account.as_ref()).await, saved) {
        (Ok(session), Ok(saved)) => (session, saved),
        (Err(cause), _) | (_, Err(cause)) => return vec![cause],
    };
    // A new webhook may refuse everything else, so it goes first. Other new objects go last, as in a rollback.
    due.sort_by_key(|SavedObject { object, copy }| match (object.id().tier(), copy) {
        (Tier::Extensions, None) => (0, None, None),
        (tier, Some(_)) => (1, Some(tier), None),
        (tier, None) => (2, None, Some(Reverse(tier))),
    });
    let mut left = Vec::new();
    for _ in 0..ROUNDS {
        left.clear();
        for saved in std::mem::take(&mut due) {
            let cause = match revert_one(&session, &head.owner, &saved).await {
                Ok(()) => continue,
                Err(CallError::Changed) => "it changed at the same time".into(),
                Err(CallError::Trouble(failure)) => failure.message,
            };
            left.push(one_line(&format!("{}: {cause}", saved.object.id()), 200));
            due.push(saved);
        }
    }
    left.truncate(MAX_LEFT);
    left
}

async fn revert_one(
    session: &Session,
    owner: &str,
    SavedObject { object, copy }: &SavedObject,
) -> Result<(), CallError> {
    let version = copy.as_ref().and_then(|copy| copy["apiVersion"].as_str()?.rsplit('/').next());
    let resource = match session.resolve_any(&object.group, version.unwrap_or(&object.version), &object.kind).await? {
        Some(resource) => resource,
        None if copy.is_none() => return Ok(()),
        None => return Err(Failure::transient(Reason::NotReady, "the member does not serve its kind").into()),
    };
    let id = resource.identify(&object.id());
    let live = session.get(&resource, &id).await?;
    let before = copy.as_ref().map(|copy| {
        let annotations = &copy["metadata"]["annotations"];
        Before { owner: annotations[marks::OWNER].as_str(), digest: annotations[marks::DIGEST].as_str() }
    });
    match (reversion(owner, &id, before, live.as_deref(), Timestamp::now()), live, copy) {
        (Reversion::Paused, ..) => Err(Failure::transient(Reason::RepairPaused, "it is paused").into()),
        (Reversion::Delete, Some(live), _) => session.delete(&resource, &id, &live).await,
        (Reversion::PutBack { .. }, Some(live), _) if live.terminating => {
            Err(Failure::transient(Reason::NotReady, "it is being deleted").into())
        }
        (Reversion::PutBack { may_replace }, live, Some(copy)) => {
            match (session.revert(&resource, &id, copy, object.sensitive).await, live) {
                // Only an object that asks to be made anew can have changed in this way.
                (Err(CallError::Trouble(failure)), Some(live)) if failure.immutable && may_replace => {
                    session.delete(&resource, &id, &live).await?;
                    session.revert(&resource, &id, copy, object.sensitive).await
                }
                (outcome, _) => outcome,
            }
        }
        _ => Ok(()),
    }
}
