//! Every cluster of a rollout, for a reader who may not open its revisions.
//!
//! Whether a cluster still waits for its turn or needs none takes a render to tell. So the status keeps that one bit
//! for each, and the rest is read from the targets.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use tranche_api::{
    ClusterGroupRollout, ClusterStatus, ClusterValues, FleetCluster, PolicyDigest, Reason, RenderSummary, RevisionHead,
    RolloutStatus, RolloutTarget, State,
};

use super::forecast::every_cluster;
use crate::rollout::{
    model::{
        bits,
        facts::{EmptyMemory, RevisionRef, RolloutFacts},
        frozen_record,
    },
    spec::selection::{Selection, sort_by_name},
};

/// Every cluster as the status would list it if it had room, in batch order, worked out with no Secret. `targets` are
/// the rollout's own. A cluster that waits for its turn has no `policies`, unless the status lists it.
pub fn listing(
    rollout: &ClusterGroupRollout,
    clusters: &[Arc<FleetCluster>],
    targets: &[Arc<RolloutTarget>],
    now: Timestamp,
) -> Vec<ClusterStatus> {
    let Some(status) = &rollout.status else { return Vec::new() };
    if status.clusters_omitted.unwrap_or(0) == 0 {
        let mut listed = status.clusters.clone();
        sort_by_name(&mut listed, |cluster| &cluster.name);
        listed.sort_by_key(|cluster| cluster.batch.unwrap_or(u32::MAX));
        return listed;
    }
    let (nothing, stored) = (EmptyMemory::default(), BTreeSet::from_iter(status.revision));
    let facts = RolloutFacts { stored: &stored, ..nothing.facts(now, (rollout, status), clusters, targets) };
    let digits = status.unaffected.as_deref().unwrap_or_default();
    let selected = Selection::new(&facts).clusters.into_iter().enumerate();
    let unaffected: HashSet<_> = selected
        .filter(|(index, _)| bits::is_set(digits, *index))
        .map(|(_, selected)| selected.cluster.name())
        .collect();

    let pins: HashMap<_, _> = targets.iter().map(|target| (&*target.spec.cluster, &target.spec.pin)).collect();
    let policy = |name: &String| PolicyDigest { name: name.clone(), digest: name.clone() };
    let render = |cluster_values: ClusterValues| {
        let holding = match (pins.get(cluster_values.name), unaffected.contains(cluster_values.name)) {
            (Some(pin), is_unaffected) if is_unaffected || Some(pin.revision) == status.revision => RenderSummary {
                digest: pin.digest.clone(),
                policies: pin.policies.iter().map(policy).collect(),
                ..RenderSummary::default()
            },
            (None, true) => RenderSummary::default(),
            _ => RenderSummary { policies: rollout.policy_names().map(policy).collect(), ..RenderSummary::default() },
        };
        Arc::new(holding)
    };
    let head = status.revision.map(|number| RevisionHead {
        number,
        digest: String::new(),
        parts: Vec::new(),
        cause: String::new(),
        source: None,
        created_at: now,
        relabelled: Default::default(),
        past: None,
        changed: None,
        hold: None,
        salt: None,
    });
    let newest = head.as_ref().map(|head| RevisionRef { head, render: &render });
    let mut listed = every_cluster(&RolloutFacts { newest, ..facts.clone() });
    listed.iter_mut().filter(|it| it.state == State::NotApplied).for_each(|cluster| cluster.policies.clear());
    let frozen = status.frozen.as_ref().and_then(|record| frozen_record::read(&facts, record, &[&record.skipped]));
    for cluster in listed.iter_mut().filter(|it| frozen.as_ref().is_some_and(|frozen| frozen.contains(&*it.name))) {
        (cluster.state, cluster.batch, cluster.reason) = (State::Skipped, None, Some(Reason::Frozen));
        cluster.message = Some("it is skipped for a freeze".into());
    }
    listed.sort_by_key(|cluster| cluster.batch.unwrap_or(u32::MAX));
    amend(&mut listed, status);
    listed
}

/// Adds to a listing what only the operator knows: the clusters that preflight or a gate has found wanting, and how
/// many images each has pulled.
pub fn amend(listed: &mut [ClusterStatus], status: &RolloutStatus) {
    let known: HashMap<_, _> = status.clusters.iter().map(|cluster| (&*cluster.name, cluster)).collect();
    for cluster in listed {
        let Some(&known) = known.get(&*cluster.name) else { continue };
        cluster.pre_cache.clone_from(&known.pre_cache);
        cluster.gates.clone_from(&known.gates);
        if known.state == State::Failed || known.reason.is_some_and(|it| it.is_of_a_gate() || it == Reason::Frozen) {
            cluster.clone_from(known);
        } else if known.state == cluster.state && cluster.policies.is_empty() {
            cluster.policies.clone_from(&known.policies);
        }
    }
}
