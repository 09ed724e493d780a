//! The resources that are made, and their names.

use std::collections::HashSet;

use serde_json::{Value, json};
use tranche_api::digest;
use tranche_render::{Cleaned, as_kubectl_applies};

use crate::{NoteEffect, reader::Field};

/// The longest name of one of tranche's resources.
const LONGEST_NAME: usize = 63;

/// A FleetPolicy, with its objects apart: Secrets and large ones cannot be inline.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// Its name.
    pub name: String,
    /// The objects that clusters must have.
    pub objects: Vec<Cleaned>,
    /// The rest of its spec.
    pub spec: Value,
}

#[derive(Default)]
pub struct Output {
    pub policies: Vec<Policy>,
    /// The ConfigMaps, Secrets and Flux sources that policies refer to.
    pub referenced: Vec<Value>,
    pub overrides: Vec<Value>,
    pub rollouts: Vec<Value>,
    names: HashSet<(&'static str, String)>,
}

pub const POLICY: &str = "FleetPolicy";
pub const OVERRIDE: &str = "FleetOverride";
pub const ROLLOUT: &str = "ClusterGroupRollout";

impl Output {
    /// Reserves a name. Resources from many namespaces come to share one, so it may be taken.
    pub fn name(&mut self, kind: &'static str, wanted: &str, origin: &Field) -> String {
        let stem = fitted(wanted);
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.names.insert((kind, name.clone())) {
            number += 1;
            name = fitted(&format!("{stem}-{number}"));
        }
        if name != wanted {
            origin
                .note(NoteEffect::Changed, format!("its {kind} is named {name}, since {wanted} is taken or too long"));
        }
        name
    }

    pub fn add_policy(&mut self, name: &str, objects: Vec<Cleaned>, spec: Value) {
        self.policies.push(Policy { name: name.to_owned(), objects, spec: tidy(spec) });
    }

    pub fn add_override(&mut self, name: &str, spec: Value) {
        self.overrides.push(resource(OVERRIDE, name, spec));
    }

    pub fn add_rollout(&mut self, name: &str, spec: Value) {
        self.rollouts.push(resource(ROLLOUT, name, spec));
    }
}

/// A name that is short enough. It depends on nothing else, so that separate imports agree on it.
pub fn fitted(name: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name.to_owned();
    }
    let start = &name[..name.floor_char_boundary(LONGEST_NAME - 9)];
    format!("{}-{:.8}", start.trim_end_matches(['-', '.']), digest(&name))
}

/// A strategy for work that waits for no cluster.
pub fn all_at_once() -> Value {
    json!({"maxConcurrency": "100%", "maxFailures": "100%", "maxUnreachable": "100%"})
}

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "tranche.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": tidy(spec)})
}

/// A spec without its nulls, nor its own empty lists.
fn tidy(spec: Value) -> Value {
    let mut spec = as_kubectl_applies(spec);
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|_, field| !field.as_array().is_some_and(Vec::is_empty));
    }
    spec
}
