//! The content of a revision, and what it gives each cluster.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tranche_api::{
    DriftMode, DriftPolicy, Existing, Failure, FleetOverride, FleetPolicy, HeldObject, ObjectId, Part, PartKind,
    PolicyDigest, Remediation, RenderSummary, RulesVersion, Treatment, digest, fingerprint, marks, write_json_within,
};
use tranche_health::Checks;

use crate::{
    Layer, MAX_BYTES, Object, Sources, Target, duplicates,
    object::identify,
    order::in_order,
    overrides::{Compiled, Override, all_images},
    policy::{Allocated, ParsedPolicy, PolicyError},
    scope,
    template::{Made, Overrides, Template},
};

/// A revision's policies, and the overrides that match them, in the form in which they are stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    policies: Vec<ParsedPolicy>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<Override>,
    #[serde(default)]
    rules: RulesVersion,
    /// By policy, what clusters have allocated to its objects.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    allocated: BTreeMap<String, Allocated>,
}

impl Stored {
    /// The rules that it was made under.
    pub fn rules(&self) -> RulesVersion {
        self.rules
    }
}

/// The policies and overrides of one revision, ready to be rendered.
#[derive(Debug)]
pub struct Content {
    stored: Stored,
    /// For each policy, its manifests.
    templates: Vec<Vec<Template>>,
    /// For each policy, its health checks.
    checks: Vec<Checks>,
    overrides: Vec<Compiled>,
    variables: BTreeSet<String>,
    digests: Vec<(PartKind, String, String)>,
    digest: String,
    cluster_scoped: Vec<(String, String)>,
}

/// Why policies cannot make a revision.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ContentError {
    /// One of them is faulty.
    #[error("FleetPolicy {0}: {1}")]
    Invalid(String, String),
    /// They are more than a revision holds.
    #[error("the manifests come to more than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}

/// What one cluster gets.
#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    /// Its digests.
    pub holding: RenderSummary,
    /// Its objects, policy by policy. Empty if `holding` has a failure: nothing is applied, and nothing is deleted.
    pub policies: Vec<RenderedPolicy>,
}

/// One policy's objects for one cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct RenderedPolicy {
    /// The FleetPolicy's name.
    pub name: String,
    /// A digest of the objects, and of how they are treated.
    pub digest: String,
    /// Whether it only looks.
    pub inform: bool,
    /// What it does about drift.
    pub drift: DriftMode,
    /// Its own rules for readiness.
    pub checks: Checks,
    /// The objects in the order in which they are applied, each with its wave counted from 0.
    pub objects: Vec<(u32, Arc<Object>)>,
    /// Their waves where the policy is being installed; empty if they are the same.
    pub install_waves: Vec<u32>,
}

impl Content {
    /// The content of these policies, in this order, with those of `overrides` that may match one of their objects.
    pub fn new(
        policies: &[impl Borrow<FleetPolicy>],
        overrides: &[impl Borrow<FleetOverride>],
        sources: &Sources,
    ) -> Result<Self, ContentError> {
        let resolve = |policy: &FleetPolicy| {
            let name = policy.metadata.name.clone().unwrap_or_default();
            ParsedPolicy::resolve(&name, &policy.spec, sources).map_err(|error| match error {
                PolicyError::TooLarge => ContentError::TooLarge,
                error => ContentError::Invalid(name, error.to_string()),
            })
        };
        let policies: Vec<_> = policies.iter().map(|policy| resolve(policy.borrow())).collect::<Result<_, _>>()?;
        let allocated =
            policies.iter().filter(|it| !it.allocated.is_empty()).map(|it| (it.name.clone(), it.allocated.clone()));
        let (allocated, overrides) = (allocated.collect(), matching(&policies, overrides));
        Self::within_limit(Stored { allocated, policies, overrides, rules: RulesVersion::CURRENT })
    }

    /// The content of the same policies with these overrides instead, without reading the policies again. `None` if that
    /// is this content.
    pub fn with_overrides(&self, overrides: &[impl Borrow<FleetOverride>]) -> Option<Result<Self, ContentError>> {
        let overrides = matching(&self.stored.policies, overrides);
        (overrides != self.stored.overrides).then(|| Self::within_limit(Stored { overrides, ..self.stored.clone() }))
    }

    fn within_limit(stored: Stored) -> Result<Self, ContentError> {
        write_json_within(MAX_BYTES + (1 << 20), std::io::sink(), &stored).map_err(|_| ContentError::TooLarge)?;
        Self::open(stored)
    }

    /// The content that was stored.
    pub fn open(stored: Stored) -> Result<Self, ContentError> {
        let overrides: Vec<_> = stored.overrides.iter().map(Compiled::new).collect();
        let (mut templates, mut variables) = templates(&stored, &overrides)?;
        variables.extend(overrides.iter().flat_map(|compiled| compiled.variables.iter().cloned()));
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
        Ok(Self { stored, templates, checks, overrides, variables, digests, digest, cluster_scoped })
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
                irreversible: *kind == PartKind::FleetPolicy
                    && self.stored.policies.iter().any(|it| it.name == *name && it.is_irreversible()),
            }
        };
        self.digests.iter().map(part).collect()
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
        let namespace = if scope::has_no_namespace(id, &self.cluster_scoped) { "" } else { &id.namespace };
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

    /// What is odd about a cluster's objects, though they render: a list that server-side apply refuses, an override's
    /// container that is not there, or an image that none of the overrides that change images has changed.
    pub fn notes(&self, target: Target) -> Vec<String> {
        let mut notes = Vec::new();
        let rendered = self.render(target);
        for (_, object) in rendered.policies.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects) {
            let found = duplicates::notes(&object.manifest, object.sensitive);
            notes.extend(found.iter().map(|note| format!("{}: {note}", self.shown(&object.id))));
        }
        for layers in self.explain(target) {
            let Some((first, last)) =
                layers.first().and_then(|it| it.object.as_ref()).zip(layers.last().and_then(|it| it.object.as_ref()))
            else {
                continue;
            };
            let about = |layer: &Layer| {
                format!("override {}: {}", layer.override_.as_deref().unwrap_or_default(), self.shown(&first.id))
            };
            notes.extend(
                layers.iter().flat_map(|layer| layer.notes.iter().map(|note| format!("{}: {note}", about(layer)))),
            );
            if let Some(layer) = layers.iter().rfind(|layer| layer.is_about_images) {
                let before = all_images(&first.manifest);
                let missed = all_images(&last.manifest).into_iter().filter(|image| before.contains(image));
                let shown = |image: String| if first.sensitive { String::new() } else { format!(" {image}") };
                notes.extend(
                    missed.map(|(path, image)| {
                        format!("{}: it misses the image{} at {path}", about(layer), shown(image))
                    }),
                );
            }
        }
        notes
    }

    fn selecting<'a>(
        &'a self,
        target: Target<'a>,
    ) -> impl Iterator<Item = (&'a ParsedPolicy, (&'a Vec<Template>, &'a Checks))> {
        let all = self.stored.policies.iter().zip(self.templates.iter().zip(&self.checks));
        all.filter(move |(policy, _)| policy.cluster_selector.as_ref().is_none_or(|it| it.matches(target.site.labels)))
    }

    /// What a cluster gets.
    pub fn render(&self, target: Target) -> Rendered {
        let mut rendered = self.render_compact(target);
        let objects = rendered.policies.iter_mut().flat_map(|policy| &mut policy.objects);
        for (_, object) in objects.filter(|(_, object)| object.text.is_some()) {
            *object = Arc::new(Object { manifest: object.whole_manifest(), text: None, ..(**object).clone() });
        }
        rendered
    }

    /// The same, for keeping in memory: a large CRD's schema and a ConfigMap's data are only in [`Object::whole_manifest`].
    pub fn render_compact(&self, target: Target) -> Rendered {
        let overrides = Overrides::new(&self.overrides, target);
        let (mut holding, mut policies) = (RenderSummary::default(), Vec::new());
        for (policy, (templates, checks)) in self.selecting(target) {
            let made: Vec<_> = templates.iter().map(|template| template.make(&overrides)).collect();
            let failure = made.iter().find_map(|made| made.object.as_ref().err()).cloned();
            let digest = policy_digest(policy, made.iter().flat_map(|made| &made.object), failure.as_ref());
            let mut objects = Vec::new();
            for (template, Made { object, overrides }) in templates.iter().zip(made) {
                let object = object.ok().map(|object| for_each_upgrade(object, &digest));
                let fingerprint = object.as_ref().map_or(0, |object| fingerprint(&object.digest));
                holding.objects.push(HeldObject { listed: template.listed.clone(), fingerprint, overrides });
                objects.extend(object);
            }
            let objects = in_order(&objects, self.stored.rules, |object| object.hook_orders[1].or(object.order));
            holding.policies.push(PolicyDigest { name: policy.name.clone(), digest: digest.clone() });
            holding.trouble = holding.trouble.or(failure);
            let inform = policy.remediation == Remediation::Inform;
            policies.push(RenderedPolicy {
                name: policy.name.clone(),
                digest,
                inform,
                drift: policy.drift.mode,
                checks: checks.clone(),
                install_waves: install_waves(&objects, self.stored.rules),
                objects,
            });
        }
        holding.digest = digest(&holding.policies);
        policies.retain(|_| holding.trouble.is_none());
        Rendered { holding, policies }
    }

    /// What a cluster calls an image that is in no object: its name after each `imageMirror` that targets the cluster.
    pub fn mirror(&self, target: Target) -> impl Fn(&str) -> String + use<> {
        let rules = self.overrides.iter().flat_map(|compiled| &compiled.rules);
        let rules = rules.filter(|rule| rule.is_about_images() && rule.targets(target.site));
        let filled: Vec<_> = rules.map(|rule| rule.fill(target)).collect();
        move |image| filled.iter().fold(image.to_owned(), |image, rule| rule.mirror(image))
    }

    /// The objects that a cluster would be given. One that cannot be rendered is named as the policy lists it.
    pub fn identities(&self, target: Target) -> Vec<ObjectId> {
        let overrides = Overrides::new(&self.overrides, target);
        let enforced = self.selecting(target).filter(|(policy, _)| policy.remediation == Remediation::Enforce);
        let identity = |template: &Template| match template.make(&overrides).object {
            Ok(object) => (object.treatment != Treatment::Absent).then(|| object.id.clone()),
            Err(_) => Some(template.listed.id.clone()),
        };
        enforced.flat_map(|(_, (templates, _))| templates).filter_map(identity).collect()
    }

    /// How each of a cluster's objects came to be, override by override.
    pub fn explain<'a>(&'a self, target: Target<'a>) -> impl Iterator<Item = Vec<Layer>> + 'a {
        let overrides = Overrides::new(&self.overrides, target);
        let overridden =
            self.selecting(target).flat_map(|(_, (templates, _))| templates).filter(|it| !it.candidates.is_empty());
        overridden.map(move |template| template.layers(&overrides))
    }
}

/// Those of the overrides that may select an object of these policies, in order of name.
fn matching(policies: &[ParsedPolicy], overrides: &[impl Borrow<FleetOverride>]) -> Vec<Override> {
    let mut objects = Vec::new();
    for policy in policies {
        for manifest in policy.objects.iter().filter(|kept| !kept.absent).map(|kept| &kept.manifest.outline) {
            let identified = identify(manifest, &policy.target_namespace, false);
            objects.extend(identified.map(|(id, _)| (&policy.name, id, manifest)));
        }
    }
    let stored = |found: &FleetOverride| Override {
        name: found.metadata.name.clone().unwrap_or_default(),
        spec: found.spec.clone(),
    };
    let mut overrides: Vec<_> = overrides.iter().map(|found| stored(found.borrow())).collect();
    overrides.retain(|stored| {
        let compiled = Compiled::new(stored);
        objects.iter().any(|(policy, id, manifest)| compiled.precision(policy, id, manifest, false).is_some())
    });
    overrides.sort_by(|a, b| a.name.cmp(&b.name));
    overrides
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

fn policy_digest<'a>(
    policy: &ParsedPolicy,
    objects: impl Iterator<Item = &'a Arc<Object>>,
    failure: Option<&Failure>,
) -> String {
    // The order in which manifests are listed does not change what a cluster holds.
    let mut digested: Vec<_> = objects.map(|object| object.digest.clone()).collect();
    digested.sort_unstable();
    digested.extend(failure.map(|failure| failure.message.clone()));
    if (policy.remediation, policy.existing) != (Remediation::Enforce, Existing::Share) {
        digested.push(digest(&(policy.remediation, policy.existing)));
    }
    digested.extend((!policy.health_checks.is_empty()).then(|| digest(&policy.health_checks)));
    digested.extend((policy.drift != DriftPolicy::default()).then(|| digest(&policy.drift)));
    digest(&digested)
}

/// Helm runs a hook at every upgrade, even if its own manifest is the same. So such a Job's digest is its whole policy's.
fn for_each_upgrade(object: Arc<Object>, policy_digest: &str) -> Arc<Object> {
    match object.id.is_job() && object.hook().is_some_and(|hook| hook.on_upgrade) {
        true => Arc::new(Object { digest: digest(&(&object.digest, policy_digest)), ..(*object).clone() }),
        false => object,
    }
}

/// Each object's wave where its policy is being installed; empty if that is no other than at an upgrade.
fn install_waves(objects: &[(u32, Arc<Object>)], rules: RulesVersion) -> Vec<u32> {
    if !objects.iter().any(|(_, object)| matches!(object.hook_orders, [Some(one), Some(other)] if one != other)) {
        return Vec::new();
    }
    let objects: Vec<_> = objects.iter().map(|(_, object)| object.clone()).collect();
    let waves = in_order(&objects, rules, |object| object.hook_orders[0].or(object.order));
    let waves: HashMap<_, _> = waves.iter().map(|(wave, object)| (&object.id, *wave)).collect();
    objects.iter().filter_map(|object| waves.get(&object.id).copied()).collect()
}
