//! The files of `rules/`, embedded. To add a file, add its name to the list.

use std::sync::OnceLock;

use super::entry::CatalogEntry;

/// The file whose entries select by an object's fields, in any group. The group of a CRD has a dot, so none has this name.
pub const SHAPES: &str = "shapes";

macro_rules! embed {
    ($($name:literal,)*) => {
        static EMBEDDED: [RuleFile; [$($name),*].len()] = [$(RuleFile {
            name: $name,
            text: include_str!(concat!("../../rules/", $name, ".yaml")),
            entries: OnceLock::new(),
        }),*];
    };
}

embed! {
    "acme.cert-manager.io",
    "addons.cluster.x-k8s.io",
    "apiextensions.crossplane.io",
    "argoproj.io",
    "cert-manager.io",
    "cluster.x-k8s.io",
    "controlplane.cluster.x-k8s.io",
    "eventing.knative.dev",
    "extensions.istio.io",
    "external-secrets.io",
    "flows.knative.dev",
    "gateway.networking.k8s.io",
    "helm.toolkit.fluxcd.io",
    "image.toolkit.fluxcd.io",
    "kafka.strimzi.io",
    "keda.sh",
    "kustomize.toolkit.fluxcd.io",
    "kyverno.io",
    "messaging.knative.dev",
    "monitoring.coreos.com",
    "networking.istio.io",
    "notification.toolkit.fluxcd.io",
    "operator.knative.dev",
    "pkg.crossplane.io",
    "policies.kyverno.io",
    "postgresql.cnpg.io",
    "security.istio.io",
    "serving.knative.dev",
    "shapes",
    "source.toolkit.fluxcd.io",
    "sources.knative.dev",
    "telemetry.istio.io",
}

pub static FILES: &[RuleFile] = &EMBEDDED;

pub struct RuleFile {
    pub name: &'static str,
    text: &'static str,
    entries: OnceLock<Result<Vec<CatalogEntry>, String>>,
}

impl RuleFile {
    pub fn entries(&self) -> Result<&[CatalogEntry], &String> {
        self.entries.get_or_init(|| serde_saphyr::from_str(self.text).map_err(|error| error.to_string())).as_deref()
    }
}

/// The name and the entries of a file, if there is one. A test shows that every file can be read.
pub fn entries_of(name: &str) -> Option<(&'static str, &'static [CatalogEntry])> {
    let file = FILES.iter().find(|file| file.name == name)?;
    Some((file.name, file.entries().ok()?))
}
