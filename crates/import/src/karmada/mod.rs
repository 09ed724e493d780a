//! A PropagationPolicy, with the resources that it claims, becomes a FleetPolicy and a rollout.

mod dependencies;
mod overrides;
mod placement;
mod propagation;
mod resources;
mod selectors;

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::json;
use tranche_api::marks;

use self::{
    propagation::Propagation,
    resources::{GROUP, KarmadaResource},
};
use crate::{
    NoteEffect,
    manifest::annotate,
    output::{Output, POLICY, ROLLOUT, all_at_once},
    reader::{InputObject, Result},
};

pub fn convert(sources: &[InputObject], output: &mut Output) -> Result<()> {
    let resources = resources::among(sources);
    let mut propagations = Vec::new();
    for (source, selectors) in selectors::of_kind(sources, "PropagationPolicy")? {
        let priority = source.root().get("spec")?.get("priority")?.number()?.unwrap_or(0);
        propagations.push(Propagation { source, selectors, priority, claimed: Vec::new(), name: String::new() });
    }
    resources.iter().for_each(|resource| claim(resource, &mut propagations));
    dependencies::follow(&mut propagations, &resources)?;
    propagations.retain(|it| {
        if it.claimed.is_empty() {
            it.source.root().leave_out(NoteEffect::Lost, "it is not converted: it claims no resource in the input");
        }
        !it.claimed.is_empty()
    });
    for propagation in &mut propagations {
        propagation.name = output.name(POLICY, propagation.source.name(), &propagation.source.root());
    }
    overrides::convert(sources, &propagations, output)?;
    let mut namespaces = BTreeMap::new();
    for propagation in &propagations {
        let needed = unclaimed_namespaces(propagation, &propagations, &resources);
        let mut depends_on = Vec::new();
        for namespace in &needed {
            let root = propagation.source.root();
            let mut name = || output.name(ROLLOUT, &format!("namespace-{namespace}"), &root);
            let (name, _) = namespaces.entry(*namespace).or_insert_with(|| (name(), Vec::new()));
            root.note(
                NoteEffect::Changed,
                format!("Karmada made the Namespace {namespace} on every cluster. The rollout {name} does now"),
            );
            depends_on.push(name.clone());
        }
        if add(propagation, sources, &depends_on, output)? {
            namespaces
                .iter_mut()
                .filter(|(it, _)| needed.contains(it))
                .for_each(|(_, (_, users))| users.push(propagation.source));
        }
    }
    namespaces
        .iter()
        .try_for_each(|(namespace, (name, users))| add_namespace(namespace, name, users, &resources, output))
}

/// Gives a resource to the policy that Karmada would: one in its namespace before a cluster-wide one, then by
/// priority, by the precision of the selector, and by name.
fn claim<'a>(resource: &'a KarmadaResource<'a>, propagations: &mut [Propagation<'a>]) {
    let rank = |it: &Propagation<'a>| {
        Some((
            it.selectors.namespace.is_some(),
            it.priority,
            it.selectors.precision(resource)?,
            Reverse(it.source.name()),
        ))
    };
    let mut rivals: Vec<_> = propagations.iter_mut().filter_map(|it| Some((rank(it)?, it))).collect();
    rivals.sort_by_key(|(rank, _)| *rank);
    let Some((_, winner)) = rivals.pop() else { return };
    if resource.is_reserved() {
        resource.source.root().leave_out(NoteEffect::Unused, "Karmada does not propagate from this namespace");
        return;
    }
    if !rivals.is_empty() {
        let text =
            format!("several policies select it, and it goes with {}, as a new resource would", winner.source.name());
        resource.source.root().note(NoteEffect::Changed, text);
    }
    winner.claimed.push(resource);
}

/// Adds the FleetPolicy and the rollout. False if it selects no cluster, and so has neither.
fn add(propagation: &Propagation, sources: &[InputObject], depends_on: &[String], output: &mut Output) -> Result<bool> {
    let Propagation { source, claimed, name, .. } = propagation;
    let root = source.root();
    let spec = root.get("spec")?;
    let Some(clusters) = placement::read(&spec.get("placement")?)? else {
        root.leave_out(NoteEffect::Lost, "it is not converted: it excludes every cluster that it names");
        return Ok(false);
    };
    note_waits(propagation, sources)?;
    let resolution = spec.get("conflictResolution")?;
    let overwrites = resolution.word(&["Abort", "Overwrite"])? == Some("Overwrite");
    let adopts = claimed.iter().all(|resource| resource.overwrites().unwrap_or(overwrites));
    if !adopts {
        let text = "existing: Refuse, so an object that is already on a member is a Conflict, even if Karmada put it \
                    there. To take it over, set existing: Adopt";
        resolution.note(NoteEffect::Changed, text);
    }
    let preserves = spec.get("preserveResourcesOnDeletion")?.flag()? == Some(true);
    let (mut objects, mut retain) = (Vec::new(), Vec::new());
    for resource in claimed {
        let Some(mut object) = resource.object()? else { continue };
        if preserves {
            annotate(&mut object, marks::PRUNE, "false");
        }
        if resource.retains_replicas() {
            let id = &object.id;
            retain.push(
                json!({"kind": id.kind, "namespace": id.namespace, "name": id.name, "paths": ["/spec/replicas"]}),
            );
        }
        objects.push(object);
    }
    let policy = json!({
        "existing": if adopts { "Adopt" } else { "Refuse" },
        "clusterSelector": clusters.narrowed_by,
        "drift": (!retain.is_empty()).then(|| json!({"retain": retain})),
    });
    output.add_policy(name, objects, policy);
    root.note(NoteEffect::Changed, "its rollout changes one cluster at a time, and halts at a failure");
    if !spec.get("placement")?.is_given() {
        spec.suspend_for_unread();
    }
    let rollout = output.name(ROLLOUT, source.name(), &root);
    output.add_rollout(
        &rollout,
        json!({
            "clusters": clusters.names,
            "clusterSelector": clusters.selector,
            "policies": [name],
            "suspend": source.suspends(),
            "dependsOn": depends_on,
        }),
    );
    Ok(true)
}

/// Suspends it for whatever would keep Karmada from dispatching.
fn note_waits(propagation: &Propagation, sources: &[InputObject]) -> Result<()> {
    let spec = propagation.source.root().get("spec")?;
    let suspension = spec.get("suspension")?;
    if suspension.get("dispatching")?.flag()? == Some(true) {
        suspension
            .get("dispatching")?
            .note(NoteEffect::Suspended, "dispatching is suspended. `tranche resume` starts it");
    }
    let some = suspension.get("dispatchingOnClusters")?;
    if !some.get("clusterNames")?.names()?.is_empty() {
        some.note(
            NoteEffect::Suspended,
            "a rollout is suspended as a whole. Deselect or suspend those FleetClusters first",
        );
    }
    suspension.suspend_for_unread();
    let (overrides, scheduler) = (spec.get("dependentOverrides")?, spec.get("schedulerName")?);
    for name in overrides.names()? {
        let is_it = |it: &InputObject| {
            it.is(GROUP, "OverridePolicy")
                && it.name() == name
                && propagation.claimed.iter().any(|resource| resource.namespace == it.namespace())
        };
        if !sources.iter().any(is_it) {
            overrides.note(NoteEffect::Suspended, format!("the OverridePolicy {name} is not in the input"));
        }
    }
    if scheduler.text()?.is_some_and(|name| name != "default-scheduler") {
        scheduler.note(NoteEffect::Suspended, "there is no scheduler: every selected cluster gets the resources");
    }
    if spec.get("preemption")?.word(&["Never", "Always"])? == Some("Always") {
        spec.get("preemption")?.note(NoteEffect::Lost, "resources are given to policies once, by this import");
    }
    Ok(())
}

/// The namespaces of its resources that Karmada makes on the members unasked.
fn unclaimed_namespaces<'a>(
    propagation: &Propagation<'a>,
    all: &[Propagation],
    resources: &[KarmadaResource],
) -> Vec<&'a str> {
    let mut namespaces: Vec<_> = propagation.claimed.iter().map(|resource| resource.namespace).collect();
    namespaces.sort_unstable();
    namespaces.dedup();
    namespaces.retain(|name| {
        !["", "default"].contains(name)
            && !all.iter().flat_map(|it| &it.claimed).any(|it| it.is_namespace(name))
            && !resources.iter().any(|it| it.is_namespace(name) && it.is_not_propagated())
    });
    namespaces
}

/// An object has one owner, so a Namespace that several rollouts may need gets a rollout of its own.
fn add_namespace(
    namespace: &str,
    name: &str,
    users: &[&InputObject],
    resources: &[KarmadaResource],
    output: &mut Output,
) -> Result<()> {
    let Some(root) = users.first().map(|source| source.root()) else { return Ok(()) };
    let object = match resources.iter().find(|it| it.is_namespace(namespace)) {
        Some(resource) => resource.object()?,
        None => crate::manifest::clean(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
            "",
            &root,
        )?,
    };
    let policy = output.name(POLICY, name, &root);
    output.add_policy(&policy, object.into_iter().collect(), json!({"existing": "Share"}));
    let suspend = users.iter().all(|source| source.suspends());
    if suspend {
        root.note(NoteEffect::Suspended, format!("so is the rollout {name}, which it waits for"));
    }
    output.add_rollout(
        name,
        json!({"clusterSelector": {}, "policies": [policy], "suspend": suspend, "strategy": all_at_once()}),
    );
    Ok(())
}
