//! A model of policies, and of what they render.

use tranche_api::{Existing, Labels, ObjectId, Part, PartKind, PolicyDigest, RenderSummary, Treatment, digest};
use tranche_plan::target::{Wanted, WantedPolicy};

pub const WEBHOOK: &str = "ValidatingWebhookConfiguration";

/// A Deployment, and a ConfigMap whose name changes with each version so that there is always something to prune.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub name: &'static str,
    pub version: u32,
    /// Whether it selects only the clusters labelled `region: eu`.
    pub eu_only: bool,
    /// Whether it has `rollback: Never`.
    pub irreversible: bool,
    /// Whether it also has a webhook, which refuses every other write where the version is broken.
    pub has_webhook: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Release(pub Vec<Policy>);

impl Policy {
    pub fn first(name: &'static str) -> Self {
        Self { name, version: 1, eu_only: false, irreversible: false, has_webhook: false }
    }

    pub fn digest(&self) -> String {
        format!("{}{}@{}", self.name, if self.has_webhook { "+webhook" } else { "" }, self.version)
    }

    fn objects(&self) -> Vec<Wanted> {
        let object = |group: &str, kind: &str, name: String| Wanted {
            id: ObjectId { group: group.into(), kind: kind.into(), namespace: "demo".into(), name },
            version: "v1".into(),
            digest: self.digest(),
            treatment: Treatment::Own(Existing::Share),
            wave: 0,
            install_wave: 0,
            hook: None,
            idle: false,
            fails_open: false,
            replace: false,
            expires: false,
            resolved: true,
            release: None,
            helm_release: None,
        };
        let mut objects = vec![object("", "ConfigMap", self.digest()), object("apps", "Deployment", self.name.into())];
        objects.extend(
            (self.name == "platform").then(|| object("config.openshift.io", "ClusterVersion", "version".into())),
        );
        let webhook = || object("admissionregistration.k8s.io", WEBHOOK, format!("{}-webhook", self.name));
        objects.extend(self.has_webhook.then(webhook));
        objects
    }
}

impl Release {
    pub fn parts(&self) -> Vec<Part> {
        let part = |it: &Policy| Part {
            kind: PartKind::FleetPolicy,
            name: it.name.into(),
            digest: it.digest(),
            generation: 1,
            source: None,
            since: 0,
            sources: Vec::new(),
            irreversible: it.irreversible,
        };
        self.0.iter().map(part).collect()
    }

    pub fn wanted(&self, labels: &Labels) -> Vec<WantedPolicy> {
        let in_eu = labels.get("region").is_some_and(|region| region == "eu");
        let selected = self.0.iter().filter(|policy| in_eu || !policy.eu_only);
        selected
            .map(|it| WantedPolicy {
                version: None,
                name: it.name.into(),
                digest: it.digest(),
                inform: false,
                drift: Default::default(),
                objects: it.objects(),
            })
            .collect()
    }

    pub fn holding(&self, labels: &Labels) -> RenderSummary {
        let policies: Vec<_> =
            self.wanted(labels).into_iter().map(|it| PolicyDigest { name: it.name, digest: it.digest }).collect();
        RenderSummary { digest: digest(&policies), policies, ..RenderSummary::default() }
    }
}
