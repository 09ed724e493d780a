//! An OverridePolicy or a ClusterOverridePolicy becomes a FleetOverride.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tranche_api::{Overriders, TargetCluster};

use super::{
    placement,
    propagation::Propagation,
    resources::KarmadaResource,
    selectors::{self, Selectors},
};
use crate::{
    NoteEffect,
    output::{OVERRIDE, Output},
    placeholders::literal,
    reader::{Field, InputObject, Result},
};

/// Karmada's. Ours has more, which mean nothing there and so must not come to life here.
const OVERRIDERS: [&str; 7] = [
    "imageOverrider",
    "commandOverrider",
    "argsOverrider",
    "labelsOverrider",
    "annotationsOverrider",
    "fieldOverrider",
    "plaintext",
];

struct KarmadaOverride<'a> {
    source: &'a InputObject,
    selectors: Selectors,
    name: String,
}

pub fn convert(sources: &[InputObject], propagations: &[Propagation], output: &mut Output) -> Result<()> {
    let mut overrides = Vec::new();
    for (source, selectors) in selectors::of_kind(sources, "OverridePolicy")? {
        let root = source.root();
        let spec = root.get("spec")?;
        let claimed = propagations.iter().flat_map(|it| it.claimed.iter().map(move |resource| (it, *resource)));
        let selected: Vec<_> = claimed.filter(|(_, resource)| selectors.precision(resource).is_some()).collect();
        let mut rules = spec.get("overrideRules")?.items()?.iter().map(rule).collect::<Result<Vec<_>>>()?;
        if rules.is_empty() && spec.get("overriders")?.is_given() {
            rules.push(rule(&spec)?);
        }
        spec.suspend_for_unread();
        // With no rollout to suspend, a doubtful override would go to work at once.
        if rules.is_empty() || (selected.is_empty() && (selectors.list.is_empty() || source.suspends())) {
            root.leave_out(NoteEffect::Lost, "it is not converted: it changes no resource that the input propagates");
            continue;
        }
        if selected.is_empty() {
            root.note(
                NoteEffect::Changed,
                "it selects no resource that the input propagates, so it applies to every policy of the fleet",
            );
        }
        if selected.iter().any(|(_, resource)| resource.source.is("", "Secret")) {
            root.note(NoteEffect::Changed, "it selects a Secret, and anyone who can read a FleetOverride sees its values. Use variablesFrom for secret ones");
        }
        for (propagation, _) in selected.iter().filter(|_| source.suspends()) {
            propagation
                .source
                .root()
                .note(NoteEffect::Suspended, format!("see the notes on the override {}", source.name()));
        }
        let policies: BTreeSet<_> = selected.iter().map(|(it, _)| &it.name).collect();
        let resource_selectors = match &selectors.namespace {
            Some(namespace) if selectors.list.is_empty() => {
                root.note(
                    NoteEffect::Changed,
                    "it selects the kinds that its namespace has now, and not those added later",
                );
                by_kind(namespace, selected.iter().map(|(_, resource)| *resource))
            }
            _ => json!(selectors.list),
        };
        let name = output.name(OVERRIDE, source.name(), &root);
        output.add_override(
            &name,
            json!({"policies": policies, "resourceSelectors": resource_selectors, "overrideRules": rules}),
        );
        overrides.push(KarmadaOverride { source, selectors, name });
    }
    propagations.iter().for_each(|propagation| check_order(propagation, &overrides));
    Ok(())
}

fn by_kind<'a>(namespace: &str, resources: impl Iterator<Item = &'a KarmadaResource<'a>>) -> Value {
    let kinds: BTreeSet<_> =
        resources.map(|it| ["apiVersion", "kind"].map(|key| it.source.value[key].as_str())).collect();
    kinds.iter().map(|[version, kind]| json!({"apiVersion": version, "kind": kind, "namespace": namespace})).collect()
}

fn rule(field: &Field) -> Result<Value> {
    let target = placement::affinity(&field.get("targetCluster")?)?;
    let mut overriders = json!({});
    for key in OVERRIDERS {
        let given = field.get("overriders")?.get(key)?;
        if given.is_given() {
            let parsed =
                serde_json::from_value::<Overriders>(tranche_render::as_kubectl_applies(json!({key: given.peek()})));
            // The parser's own message would quote the value.
            let parsed = parsed
                .map_err(|_| given.must_be("a list of valid overriders, with numbers in quotes where text is meant"))?;
            let kept = &json!(parsed)[key];
            given.take_as(kept);
            overriders[key] = literal(kept);
        }
    }
    Ok(json!({"targetCluster": (target != TargetCluster::default()).then_some(target), "overriders": overriders}))
}

/// Karmada applies every cluster-wide override before the namespaced ones. tranche has one kind, and one order.
fn check_order(propagation: &Propagation, overrides: &[KarmadaOverride]) {
    for resource in &propagation.claimed {
        let mut order: Vec<_> =
            overrides.iter().filter_map(|it| Some((it.selectors.precision(resource)?, it))).collect();
        order.sort_by_key(|(precision, it)| (it.selectors.namespace.is_some(), *precision, it.source.name()));
        for ((before, first), (after, second)) in order.iter().zip(order.iter().skip(1)) {
            if (before, &first.name) > (after, &second.name) {
                let text = format!(
                    "the override {} now applies after {}, and wins where both set a field. The order is by selector, then by name",
                    first.name, second.name
                );
                propagation.source.root().note(NoteEffect::Suspended, text);
            }
        }
    }
}
