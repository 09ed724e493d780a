//! What the page is told across rollouts: the first page, the versions, the history, and one cluster's own page.

use jiff::Timestamp;
use kube::{ResourceExt, runtime::reflector::ObjectRef};
use serde_json::{Result, json};
use tranche_api::{Condition, ConditionType, FleetFreeze, FreezePhase, Inventory, RolloutRecord};
use tranche_plan::rollout::{listing, selects, sort_by_name};

use super::{
    feed::View,
    mirror::Mirror,
    views::{OnCluster, drift, in_order, outline, row},
};
use crate::{commands::versions::of_fleets, runs};

/// `tranche history --since` has the older ones.
const MAX_RUNS: usize = 200;

pub fn rollouts(mirror: &Mirror, view: &mut View) -> Result<()> {
    view.set("rollouts", &in_order(mirror.rollouts.store.state()).iter().map(|it| outline(it)).collect::<Vec<_>>())?;
    holds(mirror, view)?;
    clusters(mirror, view)
}

/// The freezes that have not ended, and the budgets.
fn holds(mirror: &Mirror, view: &mut View) -> Result<()> {
    let has_ended =
        |freeze: &FleetFreeze| freeze.status.as_ref().is_some_and(|it| it.phase == Some(FreezePhase::Ended));
    let freezes = in_order(mirror.freezes.store.state_filter(|freeze| !has_ended(freeze)));
    let freezes =
        freezes.iter().map(|it| json!({"namespace": it.namespace(), "name": it.name_any(), "status": it.status}));
    let budgets = in_order(mirror.budgets.store.state());
    let budgets =
        budgets.iter().map(|it| json!({"namespace": it.namespace(), "name": it.name_any(), "status": it.status}));
    view.set("holds", &json!({"freezes": Vec::from_iter(freezes), "budgets": Vec::from_iter(budgets)}))
}

/// Every cluster's name and labels, to be searched.
fn clusters(mirror: &Mirror, view: &mut View) -> Result<()> {
    let mut all = in_order(mirror.clusters.store.state());
    sort_by_name(&mut all, |cluster| cluster.name());
    let named = all.iter().map(|it| json!({"namespace": it.namespace(), "name": it.name(), "labels": it.labels()}));
    view.set("clusters", &named.collect::<Vec<_>>())
}

pub fn versions(mirror: &Mirror, view: &mut View) -> Result<()> {
    let (rollouts, fleet, targets) =
        (mirror.rollouts.store.state(), mirror.clusters.store.state(), mirror.targets.store.state());
    let all = of_fleets(rollouts.iter().map(|it| &**it), fleet.into_iter(), targets.into_iter(), |_, _| true);
    // A part for each, so that a run of one policy does not send the others again.
    let names: Vec<_> = all.iter().map(|it| format!("{}/{}/{}", it.namespace, it.rollout, it.policy)).collect();
    names.iter().zip(&all).try_for_each(|(name, policy)| view.set(format!("policy/{name}"), policy))?;
    view.set("policies", &names)?;
    clusters(mirror, view)
}

pub fn history(mirror: &Mirror, view: &mut View) -> Result<()> {
    let records = mirror.records.store.state().iter().map(|record| RolloutRecord::clone(record)).collect();
    let all = runs::all(records, in_order(mirror.rollouts.store.state()).iter().map(|it| &**it));
    let run = |run: &RolloutRecord| {
        let status = run.status.clone().unwrap_or_default();
        json!({
            "namespace": run.namespace(),
            "rollout": run.spec.rollout,
            "revision": run.spec.revision,
            "action": run.spec.action,
            "startedAt": run.spec.started_at,
            "source": run.spec.source,
            "change": runs::change(run),
            "people": runs::people(run),
            "outcome": status.outcome,
            "times": runs::times(run).filter(|_| run.has_ended()),
            "failures": status.failures,
        })
    };
    let newest: Vec<_> = all.iter().take(MAX_RUNS).map(run).collect();
    view.set("history", &json!({"total": all.len(), "runs": newest, "fault": mirror.records_fault()}))
}

pub fn member(mirror: &Mirror, namespace: &str, name: &str, view: &mut View) -> Result<()> {
    let Some(cluster) = mirror.clusters.store.get(&ObjectRef::new(name).within(namespace)) else { return Ok(()) };
    let OnCluster { rollouts, targets } = OnCluster::new(mirror, &cluster);
    let fleet = mirror.clusters.store.state_filter(|it| it.metadata.namespace == cluster.metadata.namespace);
    let rollouts = rollouts.iter().map(|rollout| {
        let target = targets.iter().find(|target| target.spec.rollout == rollout.name_any());
        let own = target.and_then(|target| target.status.as_ref());
        let of_rollout = mirror.targets.store.state_filter(|it| {
            it.metadata.namespace == rollout.metadata.namespace && Some(&it.spec.rollout) == rollout.metadata.name.as_ref()
        });
        let listed = listing(rollout, &fleet, &of_rollout, Timestamp::now());
        json!({
            "rollout": outline(rollout),
            "selected": selects(&rollout.spec, &cluster),
            "status": listed.into_iter().find(|it| it.name == name).map(|it| row(rollout, it)),
            "policies": own.map_or(&[][..], |status| &status.policies),
            "objects": Inventory::decode(target.map_or("", |target| &target.spec.inventory)).map_or(0, |all| all.0.len()),
        })
    });
    let status = cluster.status.as_ref();
    let page = json!({
        "labels": cluster.labels(),
        "suspended": cluster.spec.suspend,
        "kubernetesVersion": status.and_then(|it| it.kubernetes_version.as_ref()),
        "connection": status.and_then(|it| Condition::find(&it.conditions, ConditionType::Ready)),
        "rollouts": rollouts.collect::<Vec<_>>(),
        "drift": drift(&targets, usize::MAX),
    });
    view.set("member", &page)
}
