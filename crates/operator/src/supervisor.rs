//! Keeps the stores filled from the hub, and one task running for each of tranche's resources.

use std::{
    collections::HashMap,
    convert::identity,
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use kube::{Api, runtime::watcher};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use tranche_api::{FleetOverride, FleetPolicy};

use crate::{
    cluster_loop,
    hub::{Hub, HubKind},
    input_loop, rollout_loop,
    source_loop::{self, ClusterSource},
    store::{Key, Store},
    target_loop,
    unreadable::{self, Guarded, Placeholder, is_readable},
    watching::{self, Notice},
};

type Loop = fn(Arc<Hub>, Key) -> BoxFuture<'static, ()>;

pub async fn run(hub: Arc<Hub>, sources: Vec<ClusterSource>) {
    let channel = mpsc::unbounded_channel::<Notice>;
    let [clusters, targets, rollouts, policies, overrides, approvals, secrets, config_maps] =
        std::array::from_fn(|_| channel());
    let watches = async {
        tokio::join!(
            fill(&hub, &hub.clusters, clusters.0, guarded),
            fill(&hub, &hub.targets, targets.0, guarded),
            fill(&hub, &hub.rollouts, rollouts.0, guarded),
            fill(&hub, &hub.policies, policies.0, guarded),
            fill(&hub, &hub.overrides, overrides.0, guarded),
            fill(&hub, &hub.approvals, approvals.0, guarded),
            // Behind a guard, these would be sent whole instead of as metadata.
            fill(&hub, &hub.secrets, secrets.0, identity),
            fill(&hub, &hub.config_maps, config_maps.0, identity),
        )
    };
    let loops = async {
        // A loop that ran on half-filled stores would take resources for deleted.
        let mut notices =
            [clusters.1, targets.1, rollouts.1, policies.1, overrides.1, approvals.1, secrets.1, config_maps.1];
        for notices in &mut notices {
            notices.recv().await;
        }
        let [clusters, targets, rollouts, policies, overrides, approvals, unused @ ..] = notices;
        drop(unused);
        hub.rollouts.all().iter().for_each(|rollout| hub.metrics.open(&Key::new(&**rollout)));
        for target in hub.targets.all().into_iter().filter(|target| is_readable(&**target)) {
            let rollout = Key::new(&*target).sibling(&target.spec.rollout);
            hub.reports.inherit(rollout, &target.spec.cluster);
        }
        hub.ready.store(true, Ordering::Relaxed);
        hub.ocm.review.notify_one();
        tracing::info!(namespace = hub.namespace, "ready");
        let sources = sources.into_iter().map(|source| {
            let span = tracing::info_span!("loop", kind = "inventory", resource = %source);
            source_loop::run(hub.clone(), source).instrument(span).boxed()
        });
        tokio::join!(
            join_all(sources),
            supervise(&hub, &hub.clusters, clusters, |hub, key| cluster_loop::run(hub, key).boxed()),
            supervise(&hub, &hub.targets, targets, |hub, key| target_loop::run(hub, key).boxed()),
            supervise(&hub, &hub.rollouts, rollouts, |hub, key| rollout_loop::run(hub, key).boxed()),
            supervise(&hub, &hub.policies, policies, |hub, key| input_loop::run::<FleetPolicy>(hub, key).boxed()),
            supervise(&hub, &hub.overrides, overrides, |hub, key| input_loop::run::<FleetOverride>(hub, key).boxed()),
            supervise(&hub, &hub.approvals, approvals, |hub, key| input_loop::approval(hub, key).boxed()),
        )
    };
    tokio::join!(watches, loops);
}

fn guarded<K>(Guarded(resource): Guarded<K>) -> K {
    resource
}

async fn fill<K: HubKind, Sent: HubKind>(
    hub: &Hub,
    store: &Store<K>,
    notices: mpsc::UnboundedSender<Notice>,
    read: fn(Sent) -> K,
) {
    let api: Api<Sent> = match &hub.namespace {
        Some(namespace) => Api::namespaced(hub.client.clone(), namespace),
        None => Api::all(hub.client.clone()),
    };
    let kind = K::kind(&());
    loop {
        watching::fill((&kind, api.clone(), watcher::Config::default()), store, &notices, |sent| Some(read(sent)))
            .await;
        tracing::error!(%kind, "the hub does not serve this kind. Run: tranche crds | kubectl apply -f -");
    }
}

/// Runs `work` for each resource of a store, and ends it when that resource is deleted, replaced or cannot be read.
async fn supervise<K: Placeholder>(
    hub: &Arc<Hub>,
    store: &Store<K>,
    mut notices: mpsc::UnboundedReceiver<Notice>,
    work: Loop,
) {
    let mut tasks: HashMap<Key, (_, AbortOnDropHandle<()>)> = HashMap::new();
    let mut notice = Some(Notice::Listed);
    while let Some(next) = notice {
        let keys = match next {
            Notice::Listed => store.all().iter().map(|found| Key::new(&**found)).chain(tasks.keys().cloned()).collect(),
            Notice::Changed(key) => vec![key],
        };
        for key in keys {
            let found = store.peek(&key).map(|resource| (resource.meta().uid.clone(), is_readable(&*resource)));
            if tasks.get(&key).map(|(known, _)| known) == found.as_ref() {
                continue;
            }
            if let Some((_, task)) = tasks.remove(&key) {
                // It must have let go of its link or its metrics before its successor takes them up.
                task.abort();
                let _ = task.await;
            }
            if let Some(found @ (_, is_readable)) = found {
                let work = if is_readable { work } else { |hub, key| unreadable::report::<K>(hub, key).boxed() };
                let span = tracing::info_span!("loop", kind = %K::kind(&()), resource = %key);
                let task = tokio::spawn(keep_running(hub.clone(), key.clone(), work).instrument(span));
                tasks.insert(key, (found, AbortOnDropHandle::new(task)));
            }
        }
        notice = notices.recv().await;
    }
}

/// A bug that one resource trips must neither stop the others nor leave that one unattended.
async fn keep_running(hub: Arc<Hub>, key: Key, work: Loop) {
    while AssertUnwindSafe(work(hub.clone(), key.clone())).catch_unwind().await.is_err() {
        tracing::error!("the loop panicked, and starts again in 10 s");
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
}
