//! What a revision's content gives one cluster.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tranche_api::{
    DriftMode, DriftPolicy, Existing, Failure, HeldObject, Listing, ObjectId, PolicyDigest, Reason, Remediation,
    RenderSummary, RulesVersion, Treatment, digest, fingerprint,
};
use tranche_health::Checks;

use super::{charts::Chart, revision::Content};
use crate::{
    ChartUse, Layer, Object, Target,
    object::identify,
    order::in_order,
    policy::ParsedPolicy,
    restart::{self, Configurations},
    template::{Made, Overrides, Template},
};

/// What one cluster gets.
#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    /// Its digests.
    pub holding: RenderSummary,
    /// Its objects, policy by policy. Empty if `holding` has a failure: nothing is applied, and nothing is deleted.
    pub policies: Vec<RenderedPolicy>,
}

impl Rendered {
    /// Puts the checksums of `restartOnChange` on the pod templates.
    pub fn with_checksums(mut self, salt: Option<&str>) -> Self {
        let objects = self.policies.iter_mut().flat_map(|policy| &mut policy.objects);
        objects.for_each(|(_, workload)| restart::add_checksum(workload, salt));
        self
    }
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
    /// The namespace and name of the Helm release that it takes over, if it has a chart and `existing: Adopt`.
    pub adopted_release: Option<(String, String)>,
    /// The version of its chart on this cluster.
    pub chart_version: Option<String>,
}

/// One policy, as far as it is known for a cluster before the overrides of its objects.
struct SelectedPolicy<'a> {
    policy: &'a ParsedPolicy,
    checks: &'a Checks,
    chart: Option<Chart<'a>>,
    /// Those of its chart, and then its own.
    templates: Vec<Arc<Template>>,
    of_chart: usize,
    /// Why its chart gives none.
    failure: Option<Failure>,
}

impl Content {
    fn selecting<'a>(&'a self, target: Target, uses: &mut Vec<ChartUse>) -> Vec<SelectedPolicy<'a>> {
        let all = self.stored.policies.iter().zip(self.templates.iter().zip(&self.checks));
        let selects =
            |policy: &ParsedPolicy| policy.cluster_selector.as_ref().is_none_or(|it| it.matches(target.site.labels));
        let selected = |(policy, (own, checks)): (&'a ParsedPolicy, (&'a Vec<Arc<Template>>, &'a Checks))| {
            let (overrides, artifacts, rules) = (&self.overrides[..], &self.stored.artifacts, self.stored.rules);
            let chart = policy.helm.as_ref().map(|release| Chart {
                policy,
                release,
                overrides,
                artifacts,
                rules,
                known: &self.charts,
            });
            let both =
                chart.map(|chart| chart.templates(target, uses).and_then(|rendered| beside(rendered, own, policy)));
            let (templates, of_chart, failure) = match both {
                None => (own.clone(), 0, None),
                Some(Ok((templates, of_chart))) => (templates, of_chart, None),
                Some(Err(failure)) => (own.clone(), 0, Some(failure.in_policy(&policy.name))),
            };
            SelectedPolicy { policy, checks, chart, templates, of_chart, failure }
        };
        all.filter(|(policy, _)| selects(policy)).map(selected).collect()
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
        self.render_noting(target, &mut Vec::new())
    }

    /// The same. Each job of a chart that it asks about is added to `uses`.
    pub(crate) fn render_noting(&self, target: Target, uses: &mut Vec<ChartUse>) -> Rendered {
        let overrides = Overrides::new(&self.overrides, target);
        let (mut holding, mut policies) = (RenderSummary::default(), Vec::new());
        let restarts = self.stored.policies.iter().any(|policy| policy.restart_on_change);
        let mut configurations = Configurations::default();
        for SelectedPolicy { policy, checks, chart, templates, of_chart, failure } in self.selecting(target, uses) {
            let mut of_values: Vec<_> =
                chart.iter().flat_map(|it| it.applied(target)).map(|(name, _)| name.clone()).collect();
            of_values.dedup();
            let of_values: Arc<[_]> = of_values.into();
            // With no object to be counted by, the overrides of a chart that fails would seem to match nothing.
            if let Some(release) = policy.helm.as_ref().filter(|_| failure.as_ref().is_some_and(|it| it.lasting)) {
                let id = ObjectId {
                    group: String::new(),
                    kind: "Chart".into(),
                    namespace: String::new(),
                    name: release.name.clone(),
                };
                let listed = Arc::new(Listing { policy: policy.name.clone(), id });
                holding.objects.push(HeldObject { listed, fingerprint: 0, overrides: of_values.clone() });
            }
            let mut made: Vec<_> = templates.iter().map(|template| template.make(&overrides)).collect();
            if restarts && policy.remediation == Remediation::Enforce {
                configurations.add(policies.len(), made.iter().flat_map(|made| &made.object));
                if policy.restart_on_change {
                    let objects = made.iter_mut().flat_map(|made| &mut made.object);
                    objects.for_each(|object| configurations.tie(policies.len(), object));
                }
            }
            let failure = failure.or_else(|| made.iter().find_map(|made| made.object.as_ref().err()).cloned());
            let digest = policy_digest(policy, made.iter().flat_map(|made| &made.object), failure.as_ref());
            let mut objects = Vec::new();
            for (index, (template, Made { object, overrides })) in templates.iter().zip(made).enumerate() {
                let object = object.ok().map(|object| for_each_upgrade(object, &digest));
                let fingerprint = object.as_ref().map_or(0, |object| fingerprint(&object.digest));
                let overrides = if index < of_chart { joined(&of_values, overrides) } else { overrides };
                holding.objects.push(HeldObject { listed: template.listed.clone(), fingerprint, overrides });
                objects.extend(object);
            }
            let objects = in_order(&objects, self.stored.rules, |object| object.hook_orders[1].or(object.order));
            holding.policies.push(PolicyDigest { name: policy.name.clone(), digest: digest.clone() });
            // That a render is pending comes before any failure.
            holding.trouble = holding.trouble.into_iter().chain(failure).min_by_key(|failure| failure.lasting);
            let inform = policy.remediation == Remediation::Inform;
            let adopted = policy.helm.as_ref().filter(|_| policy.existing == Existing::Adopt && !inform);
            policies.push(RenderedPolicy {
                name: policy.name.clone(),
                digest,
                inform,
                drift: policy.drift.mode,
                checks: checks.clone(),
                install_waves: install_waves(&objects, self.stored.rules),
                objects,
                chart_version: chart.and_then(|chart| chart.version(target)),
                adopted_release: adopted.map(|release| (policy.target_namespace.clone(), release.name.clone())),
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
        let filled: Vec<_> = rules.map(|rule| rule.fill(target, self.stored.rules)).collect();
        move |image| filled.iter().fold(image.to_owned(), |image, rule| rule.mirror(image))
    }

    /// The objects that a cluster would be given. One that cannot be rendered is named as the policy lists it, and a chart that
    /// cannot stands for whatever it has given any cluster.
    pub fn identities(&self, target: Target) -> Vec<ObjectId> {
        let (overrides, mut all) = (Overrides::new(&self.overrides, target), Vec::new());
        let identity = |template: &Arc<Template>| match template.make(&overrides).object {
            Ok(object) => (object.treatment != Treatment::Absent).then(|| object.id.clone()),
            Err(_) => Some(template.listed.id.clone()),
        };
        for SelectedPolicy { policy, templates, failure, .. } in self.selecting(target, &mut Vec::new()) {
            if policy.remediation == Remediation::Enforce {
                all.extend(templates.iter().filter_map(identity));
                let known = failure.and(self.charts.renders.get()).into_iter().flat_map(|renders| renders.objects());
                let known = known.filter(|it| !crate::handling::is_test(&it.manifest.outline));
                let known = known.filter_map(|it| identify(&it.manifest.outline, &policy.target_namespace, false).ok());
                all.extend(known.map(|(id, _)| id).collect::<HashSet<_>>());
            }
        }
        all
    }

    /// How each of a cluster's objects came to be, override by override.
    pub fn explain<'a>(&'a self, target: Target<'a>) -> impl Iterator<Item = Vec<Layer>> + 'a {
        let overrides = Overrides::new(&self.overrides, target);
        let templates = self.selecting(target, &mut Vec::new()).into_iter().flat_map(|selected| selected.templates);
        templates.filter(|template| !template.candidates.is_empty()).map(move |template| template.layers(&overrides))
    }
}

/// A chart's templates and then a policy's `own`, with how many are the chart's.
fn beside(
    mut rendered: Vec<Arc<Template>>,
    own: &[Arc<Template>],
    policy: &ParsedPolicy,
) -> Result<(Vec<Arc<Template>>, usize), Failure> {
    let (ids, of_chart): (HashSet<_>, _) = (rendered.iter().map(|it| it.listed.id.clone()).collect(), rendered.len());
    for template in own {
        match &template.listed.id {
            id if !ids.contains(id) => rendered.push(template.clone()),
            // `createNamespace` gives way to a chart that has the Namespace itself.
            id if id.is("", "Namespace") && id.name == policy.target_namespace && template.is_bare() => {}
            id => {
                return Err(Failure::permanent(Reason::RenderFailed, "both the chart and the policy have it").about(id));
            }
        }
    }
    Ok((rendered, of_chart))
}

/// The overrides of a chart's values, and then the others of one of its objects.
fn joined(of_values: &Arc<[Arc<str>]>, of_object: Arc<[Arc<str>]>) -> Arc<[Arc<str>]> {
    match (of_values.is_empty(), of_object.is_empty()) {
        (true, _) => of_object,
        (false, true) => of_values.clone(),
        (false, false) => {
            of_values.iter().chain(of_object.iter().filter(|it| !of_values.contains(it))).cloned().collect()
        }
    }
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
