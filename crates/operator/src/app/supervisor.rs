//! Keeps the stores filled from the hub, and one task running for each of tranche's resources.

use std::{
    convert::identity,
    sync::{Arc, atomic::Ordering},
};

use futures::{FutureExt, future::join_all};
use kube::{Api, runtime::watcher};
use tokio::sync::mpsc;
use tracing::Instrument;
use tranche_api::{FleetOverride, FleetPolicy};

use super::wiring::Wiring;
use crate::{
    controllers::{
        approval, budget, cluster, cluster_import,
        cluster_source::ClusterSource,
        freeze, input, notifier,
        rollout::{self, state::RolloutDeps},
        target, unreadable,
    },
    hub::{
        client::Hub,
        kind::HubKind,
        placeholder::{Guarded, Placeholder},
        store::Store,
        unreadable::is_readable,
        watch::{self, StoreEvent},
    },
    runtime::{
        key::Key,
        tasks::{KeyedTasks, Start},
    },
    storage::records,
};

/// A page is held whole, as text and parsed, before its resources are trimmed. Each may have 256 KiB of annotations.
const PAGE_SIZE: u32 = 100;

pub async fn run(wiring: Wiring, sources: Vec<ClusterSource>, keep_records: Option<std::time::Duration>) {
    let RolloutDeps { hub, reports, events, metrics, .. } = &*wiring.rollout;
    let channel = mpsc::unbounded_channel::<StoreEvent>;
    let [
        clusters,
        targets,
        rollouts,
        policies,
        overrides,
        approvals,
        freezes,
        budgets,
        notifiers,
        secrets,
        config_maps,
    ] = std::array::from_fn(|_| channel());
    let watches = async {
        tokio::join!(
            fill(hub, &hub.clusters, clusters.0, guarded),
            fill(hub, &hub.targets, targets.0, guarded),
            fill(hub, &hub.rollouts, rollouts.0, guarded),
            fill(hub, &hub.policies, policies.0, guarded),
            fill(hub, &hub.overrides, overrides.0, guarded),
            fill(hub, &hub.approvals, approvals.0, guarded),
            fill(hub, &hub.freezes, freezes.0, guarded),
            fill(hub, &hub.budgets, budgets.0, guarded),
            fill(hub, &hub.notifiers, notifiers.0, guarded),
            // Behind a guard, these would be sent whole instead of as metadata.
            fill(hub, &hub.secrets, secrets.0, identity),
            fill(hub, &hub.config_maps, config_maps.0, identity),
        )
    };
    let loops = async {
        // A loop that ran on half-filled stores would take resources for deleted.
        let mut notices = [
            clusters.1,
            targets.1,
            rollouts.1,
            policies.1,
            overrides.1,
            approvals.1,
            freezes.1,
            budgets.1,
            notifiers.1,
            secrets.1,
            config_maps.1,
        ];
        for notices in &mut notices {
            notices.recv().await;
        }
        let [clusters, targets, rollouts, policies, overrides, approvals, freezes, budgets, notifiers, unused @ ..] =
            notices;
        drop(unused);
        hub.rollouts.all().iter().for_each(|rollout| metrics.open(&Key::new(&**rollout)));
        for target in hub.targets.all().into_iter().filter(|target| is_readable(&**target)) {
            let rollout = Key::new(&*target).sibling(&target.spec.rollout);
            wiring.target.first_lists.expect(&rollout, &target.spec.cluster);
            reports.inherit(rollout, &target.spec.cluster);
        }
        hub.ready.store(true, Ordering::Relaxed);
        hub.ocm.review.notify_one();
        tracing::info!(namespace = hub.namespace, "ready");
        let sources = sources.into_iter().map(|source| {
            let span = tracing::info_span!("loop", kind = "inventory", resource = %source);
            cluster_import::run(hub.clone(), events.clone(), source).instrument(span).boxed()
        });
        tokio::join!(
            join_all(sources),
            join_all(keep_records.map(|keep| records::expire(hub, keep))),
            supervise(&wiring, clusters, &hub.clusters, start(&wiring.cluster, cluster::run)),
            supervise(&wiring, targets, &hub.targets, start(&wiring.target, target::run)),
            supervise(&wiring, rollouts, &hub.rollouts, start(&wiring.rollout, rollout::run)),
            supervise(&wiring, policies, &hub.policies, start(&wiring.input, input::run::<FleetPolicy>)),
            supervise(&wiring, overrides, &hub.overrides, start(&wiring.input, input::run::<FleetOverride>)),
            supervise(&wiring, approvals, &hub.approvals, start(hub, approval::run)),
            supervise(&wiring, freezes, &hub.freezes, start(&wiring.fleet, freeze::run)),
            supervise(&wiring, budgets, &hub.budgets, start(&wiring.fleet, budget::run)),
            supervise(&wiring, notifiers, &hub.notifiers, start(&wiring.notifier, notifier::run)),
            budget::wake_waiters(&wiring.fleet),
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
    notices: mpsc::UnboundedSender<StoreEvent>,
    read: fn(Sent) -> K,
) {
    let api: Api<Sent> = match &hub.namespace {
        Some(namespace) => Api::namespaced(hub.client.clone(), namespace),
        None => Api::all(hub.client.clone()),
    };
    let kind = K::kind(&());
    loop {
        watch::fill((&kind, api.clone(), watcher::Config::default().page_size(PAGE_SIZE)), store, &notices, |sent| {
            Some(read(sent))
        })
        .await;
        tracing::error!(%kind, "the hub does not serve this kind. Run: tranche crds | kubectl apply -f -");
    }
}

fn start<Deps: Send + Sync + 'static, F: Future<Output = ()> + Send + 'static>(
    deps: &Arc<Deps>,
    controller: fn(Arc<Deps>, Key) -> F,
) -> Start {
    let deps = deps.clone();
    Arc::new(move |key| controller(deps.clone(), key).boxed())
}

/// Runs a controller for each resource of a store, and ends it when that resource is deleted, replaced or cannot be read.
async fn supervise<K: Placeholder>(
    wiring: &Wiring,
    mut notices: mpsc::UnboundedReceiver<StoreEvent>,
    store: &Store<K>,
    controller: Start,
) {
    let (mut tasks, stand_in) = (KeyedTasks::new(), start(&wiring.unreadable, unreadable::run::<K>));
    let mut notice = Some(StoreEvent::Listed);
    while let Some(next) = notice {
        let keys = match next {
            StoreEvent::Listed => {
                store.all().iter().map(|found| Key::new(&**found)).chain(tasks.keys().cloned()).collect()
            }
            StoreEvent::Changed(key) => vec![key],
        };
        for key in keys {
            let found = store.peek(&key).map(|resource| (resource.meta().uid.clone(), is_readable(&*resource)));
            if tasks.identity(&key) == found.as_ref() {
                continue;
            }
            tasks.stop(&key).await;
            if let Some(found @ (_, is_readable)) = found {
                let span = tracing::info_span!("loop", kind = %K::kind(&()), resource = %key);
                tasks.start(key, found, if is_readable { controller.clone() } else { stand_in.clone() }, span);
            }
        }
        notice = notices.recv().await;
    }
}
