//! What the page is told about a rollout, and about a cluster in it. `page/types.js` describes the same shapes.
//!
//! Each field is picked by name, and no spec goes out whole: those of clusters and targets hold variables.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use jiff::Timestamp;
use kube::{Resource, ResourceExt, runtime::reflector::ObjectRef};
use serde::Serialize;
use serde_json::{Result, Value, json};
use tranche_api::{
    ClusterGroupRollout, ClusterStatus, Condition, ConditionType, FleetCluster, Inventory, Labels, RolloutTarget, State,
};
use tranche_plan::rollout::{listing, selects};

use super::{feed::View, mirror::Mirror};
use crate::commands::drift::audit_command;

/// Of one rollout. A cluster's own view has all of its cases.
const MAX_DRIFT: usize = 200;
const MAX_EVENTS: usize = 100;

/// One cluster in a rollout's grid.
#[derive(Serialize)]
pub struct Row<'a> {
    #[serde(flatten)]
    status: ClusterStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    stage: Option<&'a str>,
    /// Whether the current revision has been rolled back, and the cluster is on an earlier one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stable: bool,
    labels: Option<&'a Labels>,
}

pub fn rollout(mirror: &Mirror, namespace: &str, name: &str, view: &mut View) -> Result<()> {
    let Some(RunView { rollout, clusters, targets }) = RunView::new(mirror, namespace, name) else { return Ok(()) };
    view.set("rollout", &outline(&rollout))?;
    view.set("events", &events(mirror, &rollout))?;
    view.set("drift", &drift(&targets, MAX_DRIFT))?;

    let listed = listing(&rollout, &clusters, &targets, Timestamp::now());
    view.set("order", &listed.iter().map(|cluster| &cluster.name).collect::<Vec<_>>())?;
    let labels: HashMap<_, _> = clusters.iter().map(|cluster| (cluster.name(), cluster.labels())).collect();
    for mut status in listed {
        // They would multiply the size of a large fleet's view, and only a cluster's own shows them.
        status.policies.clear();
        let labels = labels.get(&*status.name).copied();
        let stage = rollout.spec.strategy.stages.iter().find(|stage| labels.is_some_and(|it| stage.selects(it)));
        let stage = stage.filter(|_| !status.canary).map(|stage| &*stage.name);
        view.set(format!("row/{}", status.name), &Row { stage, labels, ..row(&rollout, status) })?;
    }
    Ok(())
}

pub fn cluster(mirror: &Mirror, namespace: &str, rollout: &str, name: &str, view: &mut View) -> Result<()> {
    let Some(RunView { rollout, clusters, targets }) = RunView::new(mirror, namespace, rollout) else { return Ok(()) };
    let listed = listing(&rollout, &clusters, &targets, Timestamp::now()).into_iter().find(|it| it.name == name);
    let (Some(listed), Some(cluster)) = (listed, clusters.iter().find(|it| it.name() == name)) else { return Ok(()) };
    let target = targets.iter().find(|target| target.spec.cluster == name);
    let (own, member) = (target.and_then(|target| target.status.as_ref()), cluster.status.as_ref());
    let inventory = Inventory::decode(target.map_or("", |target| &target.spec.inventory));
    let objects = inventory
        .iter()
        .flat_map(|inventory| &inventory.0)
        .map(|it| json!({"kind": it.id.kind, "namespace": it.id.namespace, "name": it.id.name, "policy": it.policy}));
    let OnCluster { rollouts: mut others, targets: all } = OnCluster::new(mirror, cluster);
    others.retain(|other| other.metadata.name != rollout.metadata.name);
    let detail = json!({
        "status": row(&rollout, listed),
        "labels": cluster.labels(),
        "kubernetesVersion": member.and_then(|it| it.kubernetes_version.as_ref()),
        "connection": member.and_then(|it| Condition::find(&it.conditions, ConditionType::Ready)),
        "objects": objects.collect::<Vec<_>>(),
        "inventoryError": inventory.as_ref().err().map(ToString::to_string),
        "troubled": own.map_or(&[][..], |it| &it.objects),
        "paused": own.map_or(&[][..], |it| &it.paused),
        "drift": drift(&all, usize::MAX),
        "otherRollouts": others.iter().map(|other| other.name_any()).collect::<Vec<_>>(),
    });
    view.set("cluster", &detail)
}

/// The rollouts that select a cluster or still have objects on it, and its targets.
pub struct OnCluster {
    pub rollouts: Vec<Arc<ClusterGroupRollout>>,
    pub targets: Vec<Arc<RolloutTarget>>,
}

impl OnCluster {
    pub fn new(mirror: &Mirror, cluster: &FleetCluster) -> Self {
        let namespace = &cluster.namespace().unwrap_or_default();
        let targets = mirror.targets.store.state_filter(|it| is_in(it, namespace) && it.spec.cluster == cluster.name());
        let has_target = |rollout: &ClusterGroupRollout| targets.iter().any(|it| it.spec.rollout == rollout.name_any());
        let rollouts = mirror
            .rollouts
            .store
            .state_filter(|it| is_in(it, namespace) && (selects(&it.spec, cluster) || has_target(it)));
        Self { rollouts: in_order(rollouts), targets }
    }
}

/// A rollout, the clusters of its fleet, and its targets.
struct RunView {
    rollout: Arc<ClusterGroupRollout>,
    clusters: Vec<Arc<FleetCluster>>,
    targets: Vec<Arc<RolloutTarget>>,
}

impl RunView {
    fn new(mirror: &Mirror, namespace: &str, name: &str) -> Option<Self> {
        Some(Self {
            rollout: mirror.rollouts.store.get(&ObjectRef::new(name).within(namespace))?,
            clusters: mirror.clusters.store.state_filter(|it| is_in(it, namespace)),
            targets: mirror.targets.store.state_filter(|it| is_in(it, namespace) && it.spec.rollout == name),
        })
    }
}

pub fn row(rollout: &ClusterGroupRollout, status: ClusterStatus) -> Row<'static> {
    let undone = rollout.status.as_ref().filter(|it| it.run.as_ref().is_some_and(|run| run.rollback.is_some()));
    let stable = status.state == State::NotApplied
        && undone.is_some_and(|it| status.revision.is_some() && status.revision != it.revision);
    Row { status, stage: None, stable, labels: None }
}

fn is_in(resource: &impl Resource, namespace: &str) -> bool {
    resource.meta().namespace.as_deref() == Some(namespace)
}

/// A store has no order of its own, and a view that differed only in order would be sent again.
pub fn in_order<K: Resource>(mut resources: Vec<Arc<K>>) -> Vec<Arc<K>> {
    resources.sort_by_cached_key(|resource| (resource.namespace(), resource.name_any()));
    resources
}

pub fn outline(rollout: &ClusterGroupRollout) -> Value {
    let status = rollout.status.clone().unwrap_or_default();
    json!({
        "namespace": rollout.namespace(),
        "name": rollout.name_any(),
        "outdated": Some(status.observed_generation) < rollout.metadata.generation,
        "deleting": rollout.metadata.deletion_timestamp.is_some(),
        "awaitedApproval": status.awaited_approval,
        "rollback": Condition::find(&status.conditions, ConditionType::RollbackComplete),
        "revisions": status.revisions,
        "phase": status.phase,
        "ready": status.ready(),
        "revision": status.revision,
        "stableRevision": status.stable_revision,
        "startedAt": status.started_at,
        "batch": status.batch,
        "summary": status.summary.clone().unwrap_or_default(),
        "failing": status.columns.as_ref().map_or(0, |columns| columns.failing),
        "policies": status.policies,
        "inputs": Vec::from_iter(status.inputs.iter().filter(|input| !input.sources.is_empty())),
        "failures": status.failures,
        "history": status.history,
    })
}

/// The newest first. Drift has a trail of its own.
fn events(mirror: &Mirror, rollout: &ClusterGroupRollout) -> Vec<Value> {
    let mut events = mirror.events.store.state_filter(|event| {
        event.involved_object.uid == rollout.metadata.uid && event.reason.as_deref() != Some("DriftDetected")
    });
    // Times are in whole seconds, and names end in nanoseconds.
    events.sort_by_cached_key(|event| Reverse((event.creation_timestamp(), event.name_any())));
    let newest = events.iter().take(MAX_EVENTS).map(|event| {
        json!({
            "time": event.last_timestamp.clone().or(event.creation_timestamp()),
            "warning": event.type_.as_deref() == Some("Warning"),
            "reason": event.reason.as_deref().unwrap_or_default(),
            "message": event.message.as_deref().unwrap_or_default(),
        })
    });
    newest.collect()
}

pub fn drift(targets: &[Arc<RolloutTarget>], most: usize) -> Value {
    let trails = targets.iter().filter_map(|target| Some((&target.spec, &target.status.as_ref()?.drift)));
    let mut cases: Vec<_> = trails.flat_map(|(spec, trail)| trail.iter().map(move |entry| (spec, entry))).collect();
    cases.sort_by_key(|(spec, entry)| (entry.precedence(), &spec.cluster, &spec.rollout));
    let first = (cases.iter().take(most))
        .map(|(spec, entry)| json!({"cluster": spec.cluster, "rollout": spec.rollout, "entry": entry, "audit": audit_command(entry)}));
    json!({"total": cases.len(), "cases": first.collect::<Vec<_>>()})
}
