//! From a policy's chart to the templates of one cluster's objects.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;
use tranche_api::{Failure, Reason, RulesVersion};

use crate::chart::{
    job::{ChartJob, ChartUse},
    release::{Applied, Release, failure},
    render::ChartRender,
    renders::ChartRenders,
};
use crate::{
    Artifacts, Target,
    handling::is_test,
    overrides::{Compiled, admits},
    policy::ParsedPolicy,
    scope,
    template::Template,
};

/// The policy, the object's digest, and whether its render shows it to have no namespace.
type TemplateKey = (String, Arc<str>, bool);

/// What the charts of one revision have given so far.
#[derive(Debug, Default)]
pub struct ChartTemplates {
    pub renders: OnceLock<Arc<ChartRenders>>,
    templates: Mutex<HashMap<TemplateKey, Arc<Template>>>,
    /// The jobs that have no render yet, by key. Each holds all its values, and ten thousand clusters may have the same.
    missing: Mutex<HashMap<String, Weak<ChartJob>>>,
    /// The cluster-scoped kinds that their CRDs define.
    pub cluster_scoped: Mutex<Vec<(String, String)>>,
    /// By policy, the hooks that are not applied.
    pub left_out: Mutex<HashMap<String, BTreeSet<String>>>,
}

impl ChartTemplates {
    fn share(&self, key: &str, job: ChartJob) -> Arc<ChartJob> {
        let mut missing = self.missing.lock();
        missing.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let job = Arc::new(job);
            missing.insert(key.to_owned(), Arc::downgrade(&job));
            job
        })
    }
}

/// One policy's chart, in its revision.
#[derive(Clone, Copy)]
pub struct Chart<'a> {
    pub policy: &'a ParsedPolicy,
    pub release: &'a Release,
    pub overrides: &'a [Compiled],
    pub artifacts: &'a Artifacts,
    pub rules: RulesVersion,
    pub known: &'a ChartTemplates,
}

impl<'a> Chart<'a> {
    /// The rules that change it for this cluster, in the order of their overrides' names.
    pub fn applied(&self, target: Target) -> Vec<Applied<'a>> {
        let admitting = self.overrides.iter().filter(|compiled| admits(&compiled.policies, &self.policy.name));
        let rules = admitting.flat_map(|compiled| compiled.chart_rules.iter().map(|rule| (&compiled.name, rule)));
        rules.filter(|(_, rule)| rule.targets(target.site)).collect()
    }

    pub fn version(&self, target: Target) -> Option<String> {
        let chosen = self.applied(target).into_iter().rev().find_map(|(_, rule)| rule.version.as_ref());
        let request =
            chosen.map_or(Some(self.release.request.clone()), |version| self.release.request.at_version(version))?;
        Some(self.artifacts.get(&request.key())?.source.version.clone())
    }

    /// The templates of the cluster's objects. The failure is transient while a render is missing. Each job that it asks about is
    /// added to `uses`.
    pub fn templates(&self, target: Target, uses: &mut Vec<ChartUse>) -> Result<Vec<Arc<Template>>, Failure> {
        let applied = self.applied(target);
        let job = self.release.job(&self.policy.name, target, &applied, self.artifacts)?;
        let subject = format!("chart {} {}", job.artifact.source.name, job.artifact.source.version);
        let render = self.look_up(job, target, uses)?;
        let Some(message) = &render.failure else { return self.of_render(&render).map_err(|it| it.about(subject)) };
        let refusal = failure(message).about(subject);
        // The rules are taken off one by one, last first. The one without which the refusal changes or goes is the cause.
        for (kept, (name, _)) in applied.iter().enumerate().rev() {
            let without = self.release.job(&self.policy.name, target, &applied[..kept], self.artifacts)?;
            let probe = ChartJob { is_probe: true, cluster: None, ..without };
            if self.look_up(probe, target, uses)?.failure != render.failure {
                return Err(Failure { reason: Reason::RenderFailed, ..refusal.by_override(name) });
            }
        }
        Err(refusal)
    }

    /// What helm has rendered for the cluster.
    pub fn render(&self, target: Target) -> Result<Arc<ChartRender>, Failure> {
        let job = self.release.job(&self.policy.name, target, &self.applied(target), self.artifacts)?;
        self.look_up(job, target, &mut Vec::new())
    }

    fn look_up(&self, job: ChartJob, target: Target, uses: &mut Vec<ChartUse>) -> Result<Arc<ChartRender>, Failure> {
        let (key, cluster) = (job.key(), target.site.name.to_owned());
        let found = self.known.renders.get().and_then(|renders| renders.get(&job, &key, &cluster));
        let missing = found.is_none().then(|| self.known.share(&key, job));
        uses.push(ChartUse { key, cluster, missing });
        found.ok_or_else(|| Failure::transient(Reason::RenderFailed, "its chart has not been rendered yet"))
    }

    fn of_render(&self, render: &ChartRender) -> Result<Vec<Arc<Template>>, Failure> {
        let ChartTemplates { templates, cluster_scoped, left_out, .. } = self.known;
        let defined: Vec<_> =
            render.objects.iter().filter_map(|(_, it)| scope::defined_by(&it.manifest.outline)).collect();
        let mut cluster_scoped = cluster_scoped.lock();
        let new: Vec<_> = defined.iter().filter(|kind| !cluster_scoped.contains(kind)).cloned().collect();
        cluster_scoped.extend(new);
        left_out.lock().entry(self.policy.name.clone()).or_default().extend(render.left_out.iter().cloned());

        let (mut templates, mut found) = (templates.lock(), Vec::new());
        for (digest, object) in render.objects.iter().filter(|(_, it)| !is_test(&it.manifest.outline)) {
            let is_of = |(group, kind): &(String, String)| {
                let outline = &object.manifest.outline;
                outline["kind"] == *kind && outline["apiVersion"].as_str().map(tranche_api::group_of) == Some(group)
            };
            let key = (self.policy.name.clone(), digest.clone(), defined.iter().any(is_of));
            if let Some(template) = templates.get(&key) {
                found.push(template.clone());
                continue;
            }
            let template = Template::of_chart(self.policy, object, (self.overrides, self.rules));
            let mut template = template.map_err(|error| failure(&error.to_string()))?;
            if scope::has_no_namespace(&template.listed.id, &defined) {
                Arc::make_mut(&mut template.listed).id.namespace.clear();
            }
            found.push(templates.entry(key).or_insert(Arc::new(template)).clone());
        }
        Ok(found)
    }
}
