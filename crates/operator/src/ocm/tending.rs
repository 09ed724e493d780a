//! Takes each work on to its next stage when the agent has answered, and clears away those that no target wants.

use std::{
    collections::BTreeSet,
    future::pending,
    sync::{Arc, atomic::Ordering},
};

use futures::{FutureExt, StreamExt, stream};
use tokio::sync::mpsc;
use tranche_api::names;
use tranche_delivery::Backoff;

use super::Ocm;
use crate::{
    hub::{CALLS_AT_ONCE, Hub, HubError},
    store::Key,
    watching::Notice,
};

pub async fn run(ocm: &Ocm, hubs: &[Arc<Hub>], notices: &mut mpsc::UnboundedReceiver<Notice>) {
    let (mut due, mut backoff, mut notice) = (BTreeSet::new(), Backoff::from_millis(250), Some(Notice::Listed));
    loop {
        let mut is_all_due = false;
        for notice in notice.into_iter().chain(std::iter::from_fn(|| notices.try_recv().ok())) {
            match notice {
                Notice::Listed => is_all_due = true,
                Notice::Changed(key) => drop(due.insert(key)),
            }
        }
        if is_all_due {
            due.extend(ocm.works.all().iter().map(|work| Key::new(&**work)));
        }
        let steps = stream::iter(due)
            .map(|key| async move { tend(ocm, hubs, &key).await.err().map(|error| (key, error)) }.boxed());
        let failures: Vec<_> =
            steps.buffer_unordered(CALLS_AT_ONCE).filter_map(std::future::ready).collect().boxed().await;
        failures.first().inspect(|(_, error)| error.log());
        // After a race, the watch brings the work again.
        due = failures.into_iter().filter(|(_, error)| !error.is_race()).map(|(key, _)| key).collect();
        if due.is_empty() {
            backoff.reset();
        }
        let retry = async { if due.is_empty() { pending().await } else { tokio::time::sleep(backoff.wait()).await } };
        notice = tokio::select! {
            notice = notices.recv() => notice,
            () = retry => None,
            () = ocm.review.notified() => {
                // Targets go by the thousand, and a review reads every work.
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
                Some(Notice::Listed)
            }
        };
    }
}

async fn tend(ocm: &Ocm, hubs: &[Arc<Hub>], key: &Key) -> Result<(), HubError> {
    let Some(stored) = ocm.works.peek(key) else { return Ok(()) };
    let Some(work) = &stored.work else { return Ok(()) };
    let (owner, cluster) = work.sender();
    let (fleet, rollout) = owner.split_once('/').unwrap_or_default();
    // Any other fleet may be another operator's.
    let hub = hubs.iter().find(|hub| hub.namespace.as_deref().is_none_or(|namespace| namespace == fleet));
    let Some(hub) = hub.filter(|hub| hub.ready.load(Ordering::Relaxed) && ocm.serves(fleet)) else { return Ok(()) };
    let cluster = Key { namespace: fleet.into(), name: cluster.into() };
    let is_wanted = hub.targets.peek(&cluster.sibling(names::target(rollout, &cluster.name))).is_some()
        && hub.clusters.peek(&cluster).is_some_and(|it| {
            it.spec.open_cluster_management.as_ref().is_some_and(|managed| managed.cluster_name == key.namespace)
        });
    match work.next(!is_wanted, tranche_health::judged_fields) {
        Some(edit) => hub.edit_work(key, Some(&stored), edit).await,
        None => Ok(()),
    }
}
