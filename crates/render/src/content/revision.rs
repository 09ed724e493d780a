//! The content of a revision: made from policies and overrides, or opened from what was stored.

use std::{borrow::Borrow, collections::BTreeSet, sync::Arc};

use serde_json::Value;
use tranche_api::{FetchedSource, FleetOverride, FleetPolicy, ObjectId, Part, PartKind, RulesVersion, digest, marks};
use tranche_health::Checks;

use super::{
    charts::ChartTemplates,
    stored::{ContentError, Stored, matching},
};
use crate::{
    Artifacts, ChartRenders, Object, Sources, overrides::Compiled, policy::ParsedPolicy, policy_error::PolicyError,
    scope, template::Template,
};

/// The policies and overrides of one revision, ready to be rendered.
#[derive(Debug)]
pub struct Content {
    pub(super) stored: Stored,
    /// For each policy, its manifests.
    pub(super) templates: Vec<Vec<Arc<Template>>>,
    pub(super) charts: ChartTemplates,
    /// For each policy, its health checks.
    pub(super) checks: Vec<Checks>,
    pub(super) overrides: Vec<Compiled>,
    variables: BTreeSet<String>,
    digests: Vec<(PartKind, String, String)>,
    digest: String,
    cluster_scoped: Vec<(String, String)>,
}

impl Content {
    /// The content of these policies, in this order, with those of `overrides` that may match one of their objects.
    pub fn new(
        policies: &[impl Borrow<FleetPolicy>],
        overrides: &[impl Borrow<FleetOverride>],
        sources: &Sources,
    ) -> Result<Self, ContentError> {
        Self::with_artifacts(policies, overrides, sources, Artifacts::new())
    }

    /// The same, given all that [`crate::wanted_artifacts`] asks for.
    pub fn with_artifacts(
        policies: &[impl Borrow<FleetPolicy>],
        overrides: &[impl Borrow<FleetOverride>],
        sources: &Sources,
        artifacts: Artifacts,
    ) -> Result<Self, ContentError> {
        let resolve = |policy: &FleetPolicy| {
            let name = policy.metadata.name.clone().unwrap_or_default();
            ParsedPolicy::resolve(&name, &policy.spec, sources, &artifacts).map_err(|error| match error {
                PolicyError::TooLarge => ContentError::TooLarge,
                error => ContentError::Invalid(name, error.to_string()),
            })
        };
        let policies: Vec<_> = policies.iter().map(|policy| resolve(policy.borrow())).collect::<Result<_, _>>()?;
        let allocated =
            policies.iter().filter(|it| !it.allocated.is_empty()).map(|it| (it.name.clone(), it.allocated.clone()));
        let (allocated, overrides) = (allocated.collect(), matching(&policies, overrides, &artifacts));
        Self::within_limit(Stored { allocated, policies, overrides, artifacts, rules: RulesVersion::CURRENT })
    }

    /// The content of the same policies with these overrides instead, without reading the policies again. `None` if that
    /// is this content.
    pub fn with_overrides(&self, overrides: &[impl Borrow<FleetOverride>]) -> Option<Result<Self, ContentError>> {
        let overrides = matching(&self.stored.policies, overrides, &self.stored.artifacts);
        (overrides != self.stored.overrides).then(|| Self::within_limit(Stored { overrides, ..self.stored.clone() }))
    }

    fn within_limit(stored: Stored) -> Result<Self, ContentError> {
        stored.check_size()?;
        Self::open(stored)
    }

    /// The content that was stored.
    pub fn open(stored: Stored) -> Result<Self, ContentError> {
        let overrides: Vec<_> = stored.overrides.iter().map(Compiled::new).collect();
        let (mut templates, mut variables) = templates(&stored, &overrides)?;
        variables.extend(overrides.iter().flat_map(|compiled| compiled.variables.iter().cloned()));
        stored.policies.iter().flat_map(|policy| &policy.helm).for_each(|release| release.scan(&mut variables));
        let manifests = stored.policies.iter().flat_map(|policy| &policy.objects);
        let cluster_scoped: Vec<_> = manifests.filter_map(|kept| scope::defined_by(&kept.manifest.outline)).collect();
        for listed in templates.iter_mut().flatten().map(|template| Arc::make_mut(&mut template.listed)) {
            if scope::has_no_namespace(&listed.id, &cluster_scoped) {
                listed.id.namespace.clear();
            }
        }
        let policies = stored.policies.iter().map(|it| (PartKind::FleetPolicy, it.name.clone(), digest(it)));
        let digests: Vec<_> = policies
            .chain(stored.overrides.iter().map(|it| (PartKind::FleetOverride, it.name.clone(), digest(it))))
            .collect();
        let mut digest = digest(&digests);
        digest.truncate(12);
        let compile = |it: &ParsedPolicy| {
            Checks::compile(&it.health_checks).map_err(|fault| ContentError::Invalid(it.name.clone(), fault))
        };
        let checks = stored.policies.iter().map(compile).collect::<Result<_, _>>()?;
        let templates = templates.into_iter().map(|all| all.into_iter().map(Arc::new).collect()).collect();
        Ok(Self {
            stored,
            templates,
            charts: ChartTemplates::default(),
            checks,
            overrides,
            variables,
            digests,
            digest,
            cluster_scoped,
        })
    }

    /// Whether any of its policies has a chart.
    pub fn has_charts(&self) -> bool {
        self.stored.policies.iter().any(|policy| policy.helm.is_some())
    }

    /// Says where the renders of its charts are. Until then, they are all pending. Only the first call counts.
    pub fn use_renders(&self, renders: &Arc<ChartRenders>) {
        self.charts.renders.get_or_init(|| renders.clone());
    }

    /// What to store.
    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    /// The digest that a rollout's status shows.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Its policies and overrides, given the resources that they were read from.
    pub fn parts(&self, policies: &[impl Borrow<FleetPolicy>], overrides: &[impl Borrow<FleetOverride>]) -> Vec<Part> {
        let part = |(kind, name, digest): &(PartKind, String, String)| {
            let metadata = match kind {
                PartKind::FleetPolicy => {
                    policies.iter().map(|it| &it.borrow().metadata).find(|it| it.name.as_ref() == Some(name))
                }
                PartKind::FleetOverride => {
                    overrides.iter().map(|it| &it.borrow().metadata).find(|it| it.name.as_ref() == Some(name))
                }
            };
            let source = metadata.and_then(|metadata| metadata.annotations.as_ref()?.get(marks::SOURCE));
            let (source, generation) =
                (source.map(|it| tranche_api::one_line(it, 200)), metadata.and_then(|it| it.generation));
            Part {
                kind: *kind,
                name: name.clone(),
                digest: digest.clone(),
                generation: generation.unwrap_or(0),
                source,
                since: 0,
                sources: self.sources_of(*kind, name),
                irreversible: *kind == PartKind::FleetPolicy
                    && self.stored.policies.iter().any(|it| it.name == *name && it.is_irreversible()),
            }
        };
        self.digests.iter().map(part).collect()
    }

    fn sources_of(&self, kind: PartKind, name: &str) -> Vec<FetchedSource> {
        let Stored { policies, overrides, artifacts, .. } = &self.stored;
        let keys: Vec<String> = match kind {
            PartKind::FleetPolicy => (policies.iter().filter(|policy| policy.name == name))
                .flat_map(|policy| {
                    policy.helm.iter().map(|it| it.request.key()).chain(policy.artifacts.iter().cloned())
                })
                .collect(),
            PartKind::FleetOverride => {
                overrides.iter().filter(|it| it.name == name).flat_map(|it| it.charts.keys().cloned()).collect()
            }
        };
        keys.iter().filter_map(|key| Some(artifacts.get(key)?.source.clone())).collect()
    }

    /// Whether a policy's chart calls `lookup`, which finds nothing here.
    pub fn uses_lookup(&self, policy: &str) -> bool {
        let release = self.stored.policies.iter().find(|it| it.name == policy).and_then(|it| it.helm.as_ref());
        release.and_then(|release| self.stored.artifacts.get(&release.request.key())).is_some_and(|it| it.uses_lookup)
    }

    /// The hooks that a policy's chart has rendered so far, and that are left out.
    pub fn left_out_of_chart(&self, policy: &str) -> Vec<String> {
        self.charts.left_out.lock().get(policy).into_iter().flatten().cloned().collect()
    }

    /// The keys of the variables that it uses.
    pub fn variables(&self) -> &BTreeSet<String> {
        &self.variables
    }

    /// The Helm hooks that a policy leaves out. It is known only before the content is stored.
    pub fn left_out(&self, policy: &str) -> &[String] {
        self.stored.policies.iter().find(|it| it.name == policy).map_or(&[], |it| &it.left_out)
    }

    /// An object's identity for showing: without a namespace if its kind is known to have none.
    pub fn shown(&self, id: &ObjectId) -> ObjectId {
        let is_global = |defined: &[_]| scope::has_no_namespace(id, defined);
        let has_none = is_global(&self.cluster_scoped) || is_global(&self.charts.cluster_scoped.lock());
        let namespace = if has_none { "" } else { &id.namespace };
        ObjectId { namespace: namespace.to_owned(), ..id.clone() }
    }

    /// An object's manifest for showing: in its namespace, unless its kind is known to have none.
    pub fn shown_manifest(&self, object: &Object) -> Value {
        let (mut manifest, namespace) =
            (Arc::unwrap_or_clone(object.whole_manifest()), self.shown(&object.id).namespace);
        if let Some(Value::Object(metadata)) = manifest.get_mut("metadata").filter(|_| !namespace.is_empty()) {
            metadata.insert("namespace".into(), namespace.into());
        }
        manifest
    }
}

fn templates(stored: &Stored, overrides: &[Compiled]) -> Result<(Vec<Vec<Template>>, BTreeSet<String>), ContentError> {
    let mut variables = BTreeSet::new();
    let of_policy = |policy: &ParsedPolicy| {
        let allocated =
            |index| stored.allocated.get(&policy.name).and_then(|all| all.get(&index)).cloned().unwrap_or_default();
        let kept = policy.objects.iter().enumerate().map(|(index, kept)| (kept, allocated(index)));
        let templates = kept.map(|kept| Template::new(policy, kept, (overrides, stored.rules), &mut variables));
        templates
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| ContentError::Invalid(policy.name.clone(), error.to_string()))
    };
    Ok((stored.policies.iter().map(of_policy).collect::<Result<_, _>>()?, variables))
}
