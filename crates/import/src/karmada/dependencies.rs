//! `propagateDeps`: the resources that a workload's pods refer to go along with it.

use std::{collections::BTreeSet, ptr};

use serde_json::Value;

use super::{propagation::Propagation, resources::KarmadaResource};
use crate::{NoteEffect, reader::Result};

/// Where a pod refers to a kind: the key of a map or of a list of maps, and the field of the name in it.
const REFERENCES: [(&str, &str, &str); 12] = [
    ("ConfigMap", "configMap", "name"),
    ("ConfigMap", "configMapRef", "name"),
    ("ConfigMap", "configMapKeyRef", "name"),
    ("Secret", "secret", "secretName"),
    ("Secret", "secret", "name"),
    ("Secret", "secretRef", "name"),
    ("Secret", "secretKeyRef", "name"),
    ("Secret", "imagePullSecrets", "name"),
    ("Secret", "nodePublishSecretRef", "name"),
    ("Secret", "tls", "secretName"),
    ("PersistentVolumeClaim", "persistentVolumeClaim", "claimName"),
    ("ServiceAccount", "spec", "serviceAccountName"),
];

pub fn follow<'a>(propagations: &mut [Propagation<'a>], resources: &'a [KarmadaResource<'a>]) -> Result<()> {
    for index in 0..propagations.len() {
        let source = propagations[index].source;
        let field = source.root().get("spec")?.get("propagateDeps")?;
        if field.flag()? != Some(true) {
            continue;
        }
        field.note(
            NoteEffect::Changed,
            "references are followed once, now, and only those of built-in workloads and Ingresses",
        );
        for (namespace, kind, name) in wanted_by(&propagations[index].claimed) {
            let is_it =
                |it: &&KarmadaResource| it.source.is("", kind) && it.namespace == namespace && it.source.name() == name;
            let what = format!("{kind} {namespace}/{name}");
            let Some(resource) = resources.iter().find(is_it) else {
                field.note(NoteEffect::Suspended, format!("{what} is not in the input"));
                continue;
            };
            match propagations.iter().find(|it| it.claimed.iter().any(|it| ptr::eq(*it, resource))).map(|it| it.source)
            {
                None => propagations[index].claimed.push(resource),
                Some(owner) if ptr::eq(owner, source) => {}
                Some(owner) => {
                    let text =
                        format!("{what} has one owner, {}. See that it reaches these clusters too", owner.name());
                    field.note(NoteEffect::Suspended, text);
                }
            }
        }
    }
    Ok(())
}

/// The namespace, kind and name of each.
fn wanted_by<'a>(resources: &[&'a KarmadaResource<'a>]) -> BTreeSet<(&'a str, &'static str, &'a str)> {
    let mut wanted = BTreeSet::new();
    for resource in
        resources.iter().filter(|it| ["", "apps", "batch", "networking.k8s.io"].contains(&it.source.group()))
    {
        visit(&resource.source.value["spec"], "spec", &mut |kind, name| {
            wanted.insert((resource.namespace, kind, name));
        });
    }
    wanted.retain(|(_, kind, name)| !name.is_empty() && (*kind, *name) != ("ServiceAccount", "default"));
    wanted
}

fn visit<'a>(value: &'a Value, key: &str, found: &mut impl FnMut(&'static str, &'a str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| visit(item, key, found)),
        Value::Object(fields) => {
            let here = REFERENCES.iter().filter(|(_, holder, _)| *holder == key);
            here.filter_map(|(kind, _, name)| Some((*kind, value[*name].as_str()?)))
                .for_each(|(kind, name)| found(kind, name));
            fields.iter().for_each(|(key, field)| visit(field, key, found));
        }
        _ => {}
    }
}
