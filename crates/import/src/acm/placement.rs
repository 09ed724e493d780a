//! The clusters that a Policy is bound to.

use serde_json::Value;
use tranche_api::Selector;

use crate::{
    NoteEffect,
    reader::{Field, InputObject, Result},
    selector::{self, any_of, one_of},
};

const CLUSTER_SET: &str = "cluster.open-cluster-management.io/clusterset";

pub struct Placed {
    /// `None` if no binding in the input leads to a placement.
    pub selector: Option<Selector>,
    pub suspends: bool,
}

pub fn read(policy: &InputObject, sources: &[InputObject]) -> Result<Placed> {
    let beside = || sources.iter().filter(|source| source.namespace() == policy.namespace());
    let holds_it = |set: &&InputObject| {
        let names = set.value["spec"]["policies"].as_array();
        set.is(GROUP, "PolicySet") && names.is_some_and(|names| names.iter().any(|name| name == policy.name()))
    };
    let subjects: Vec<_> = beside().filter(holds_it).chain([policy]).collect();
    let names_it =
        |subject: &Value| subjects.iter().any(|it| subject["kind"] == it.value["kind"] && subject["name"] == it.name());
    for set in beside().filter(holds_it) {
        set.root().leave_out(NoteEffect::Changed, "each of its Policies is placed on its own");
    }
    let binds = |source: &&InputObject| source.value["subjects"].as_array().is_some_and(|all| all.iter().any(names_it));
    let (mut selectors, mut used) = (Vec::new(), Vec::new());
    for binding in beside().filter(|source| source.is(GROUP, "PlacementBinding")).filter(binds) {
        let root = binding.root();
        root.identity()?;
        for subject in root.get("subjects")?.items()?.iter().filter(|subject| names_it(subject.peek())) {
            subject.take();
        }
        // Such a binding adds no cluster: it only enforces on some, and is listed as having no equivalent.
        if binding.value["subFilter"] == "restricted" {
            continue;
        }
        let reference = root.get("placementRef")?;
        reference.get("apiGroup")?.text()?;
        let (kind, name) = (reference.get("kind")?.required_text()?, reference.get("name")?.required_text()?);
        used.push(binding);
        let Some(placement) = beside().find(|source| source.value["kind"] == kind && source.name() == name) else {
            reference
                .note(NoteEffect::Suspended, format!("{kind} {name} is not in the input, so its clusters are unknown"));
            continue;
        };
        used.push(placement);
        placement.root().identity()?;
        let spec = placement.root().get("spec")?;
        let bindings = beside().filter(|source| source.value["kind"] == "ManagedClusterSetBinding");
        selectors.extend(if kind == "PlacementRule" { rule(&spec)? } else { predicates(&spec, bindings)? });
        spec.suspend_for_unread();
        spec.note(
            NoteEffect::Changed,
            "it selects FleetClusters now: give them the ManagedClusters' labels that it uses",
        );
    }
    let selector = any_of(selectors);
    Ok(Placed { selector, suspends: used.iter().any(|source| source.suspends()) })
}

/// A Placement takes the clusters of its sets that pass any of its predicates.
fn predicates<'a>(
    spec: &Field<'a>,
    bindings: impl Iterator<Item = &'a InputObject>,
) -> Result<Vec<(Field<'a>, Selector)>> {
    let mut selectors = Vec::new();
    for predicate in spec.get("predicates")?.items()? {
        let labels = selector::read(&predicate.get("requiredClusterSelector")?.get("labelSelector")?)?;
        selectors.push((predicate, labels.unwrap_or_default()));
    }
    if selectors.is_empty() {
        selectors.push((spec.clone(), Selector::default()));
    }
    let mut sets = spec.get("clusterSets")?.names()?;
    if sets.is_empty() {
        for binding in bindings.map(InputObject::root) {
            binding.identity()?;
            sets.push(binding.get("spec")?.get("clusterSet")?.required_text()?);
        }
    }
    if sets.is_empty() {
        spec.note(
            NoteEffect::Suspended,
            "no ManagedClusterSetBinding of its namespace is in the input, so it chooses from the whole fleet",
        );
    } else if !sets.contains(&"global") {
        selectors.iter_mut().for_each(|(_, selector)| selector.match_expressions.push(one_of(CLUSTER_SET, &sets)));
    }
    spec.get("tolerations")?.leave_out(NoteEffect::Lost, "clusters have no taints. See strategy.maxUnreachable");
    Ok(selectors)
}

fn rule<'a>(spec: &Field<'a>) -> Result<Vec<(Field<'a>, Selector)>> {
    let mut selector = selector::read(&spec.get("clusterSelector")?)?.unwrap_or_default();
    let clusters = spec.get("clusters")?;
    let names = clusters.items()?.iter().map(|it| it.get("name")?.required_text()).collect::<Result<Vec<_>>>()?;
    if !names.is_empty() {
        clusters.note(NoteEffect::Changed, "they are selected by the label `name`");
        selector.match_expressions.push(one_of("name", &names));
    }
    spec.get("clusterConditions")?.leave_out(NoteEffect::Lost, "see strategy.maxUnreachable");
    Ok(vec![(spec.clone(), selector)])
}

pub const GROUP: &str = "policy.open-cluster-management.io";
