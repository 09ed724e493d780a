//! The objects that a gate creates on one cluster: its Job, or a chart's tests. They are no part of a revision's digest.

use std::sync::Arc;

use serde_json::Value;
use tranche_api::{ClusterValues, GateObject, RulesVersion};

use super::{charts::Chart, revision::Content};
use crate::{
    Target,
    handling::{is_test, weight},
    object::identify,
    substitute::{self, Filling, SubstitutionError},
};

/// One object of a gate, for one cluster.
pub struct GateManifest {
    /// Which it is.
    pub object: GateObject,
    /// What is created.
    pub manifest: Value,
    /// Whether it holds secret values.
    pub sensitive: bool,
}

impl Content {
    /// A gate's Job with the cluster's variables and image overrides, or why there is none.
    pub fn gate_job(&self, mut manifest: Value, site: ClusterValues) -> Result<GateManifest, String> {
        let target = Target { site, secrets: None };
        substitute::substitute(&mut manifest, target, &mut Filling::new(RulesVersion::CURRENT)).map_err(|error| {
            match error {
                SubstitutionError::NoVariable(key) => {
                    format!("the cluster has no variable {key} (secret ones cannot be used in a gate)")
                }
                error => error.to_string(),
            }
        })?;
        self.for_gate(manifest, false, ("", "default"), target)
    }

    /// A policy's test hooks in Helm's order, or why they cannot be run. `None` if the policy does not select the cluster.
    pub fn helm_tests(&self, name: &str, target: Target) -> Result<Option<Vec<GateManifest>>, String> {
        let policy = self.stored.policies.iter().find(|policy| policy.name == name);
        let policy = policy.ok_or_else(|| format!("the revision has no policy {name}"))?;
        if policy.cluster_selector.as_ref().is_some_and(|selector| !selector.matches(target.site.labels)) {
            return Ok(None);
        }
        let release = policy.helm.as_ref().ok_or_else(|| format!("the policy {name} has no chart in spec.helm"))?;
        let (overrides, artifacts, rules) = (&self.overrides[..], &self.stored.artifacts, self.stored.rules);
        let chart = Chart { policy, release, overrides, artifacts, rules, known: &self.charts };
        let render = chart.render(target).map_err(|failure| failure.message)?;
        let hooks = render.objects.iter().map(|(_, object)| object).filter(|it| is_test(&it.manifest.outline));
        let tests = hooks.map(|hook| {
            let manifest = Arc::unwrap_or_clone(hook.manifest.whole());
            self.for_gate(manifest, hook.sensitive, (name, &policy.target_namespace), target)
        });
        let mut tests = tests.collect::<Result<Vec<_>, _>>()?;
        // Helm goes by name within a weight. What a test needs goes first here, so that it does not wait for ever.
        tests.sort_by_cached_key(|test| (weight(&test.manifest), test.object.id().tier(), test.object.name.clone()));
        match tests.iter().any(|test| matches!(&*test.object.kind, "Pod" | "Job")) {
            true => Ok(Some(tests)),
            false => Err(format!("the chart of policy {name} has no test Pod or Job with these values")),
        }
    }

    fn for_gate(
        &self,
        mut manifest: Value,
        sensitive: bool,
        (policy, namespace): (&str, &str),
        target: Target,
    ) -> Result<GateManifest, String> {
        let (id, _) = identify(&manifest, namespace, true).map_err(|error| error.to_string())?;
        let mut overrides: Vec<_> =
            self.overrides.iter().map(|it| (it.precision(policy, &id, &manifest, true), it)).collect();
        overrides.sort_by_key(|(precision, _)| *precision);
        for (precision, compiled) in overrides {
            for rule in compiled.rules.iter().filter(|rule| rule.targets(target.site)) {
                rule.fill(target, self.stored.rules).apply_to_images(&mut manifest, precision.is_some());
            }
        }
        manifest["metadata"]["namespace"] = id.namespace.as_str().into();
        let api_version = manifest["apiVersion"].as_str().unwrap_or_default().to_owned();
        let object = GateObject { api_version, kind: id.kind, namespace: id.namespace, name: id.name };
        Ok(GateManifest { object, manifest, sensitive })
    }
}
