//! Flux's HelmRelease becomes a FleetPolicy with a chart, and a rollout of it.

mod chart;
mod referenced;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tranche_render::as_kubectl_applies;

use self::referenced::References;
use crate::{
    NoteEffect,
    output::{Output, POLICY, ROLLOUT},
    placeholders::literal,
    reader::{Field, InputObject, Result},
};

/// Helm's limit. Flux shortens a longer name.
const MAX_RELEASE_NAME: usize = 53;
const TAKEOVER: &str = "a HelmRelease names no clusters, so its rollout selects all. Narrow that, and suspend the HelmRelease on \
    each member before you resume the rollout: it takes over the release, and Flux would undo that";

pub fn convert(sources: &[InputObject], output: &mut Output) -> Result<()> {
    let mut named = Vec::new();
    for source in sources.iter().filter(|source| source.is("helm.toolkit.fluxcd.io", "HelmRelease")) {
        named.push((source, output.name(ROLLOUT, source.root().identity()?, &source.root())));
    }
    for (source, rollout_name) in &named {
        let (root, mut referenced) = (source.root(), References { sources, output, namespace: source.namespace() });
        let spec = root.get("spec")?;
        let Some(chart) = chart::convert(&spec, &mut referenced)? else {
            root.take();
            continue;
        };
        let policy = policy(source, &spec, chart, &mut referenced)?;
        let name = output.name(POLICY, source.name(), &root);
        output.add_policy(&name, Vec::new(), policy);
        output.add_rollout(rollout_name, rollout(source, &spec, &name, &named)?);
        root.note(NoteEffect::Suspended, TAKEOVER);
        root.get("status")?.take();
    }
    Ok(())
}

fn policy(source: &InputObject, spec: &Field, chart: Value, referenced: &mut References) -> Result<Value> {
    let target = spec.get("targetNamespace")?.text()?;
    let (namespace, storage) = (target.unwrap_or(source.namespace()), spec.get("storageNamespace")?);
    let default_name = target.map_or(source.name().to_owned(), |target| format!("{target}-{}", source.name()));
    let release = shortened(spec.get("releaseName")?.text()?.unwrap_or(&default_name));
    if let Some(other) = Some(storage.text()?.unwrap_or(source.namespace())).filter(|other| *other != namespace) {
        let advice = format!(
            "Helm's record is in the namespace {other}, where tranche does not look. Delete it once the cluster is compliant"
        );
        storage.note(
            NoteEffect::Changed,
            format!("{advice}: kubectl -n {other} delete secret -l owner=helm,name={release}"),
        );
    }
    let drift = spec.get("driftDetection")?.get("mode")?;
    let mode = match drift.word(&["enabled", "warn", "disabled"])? {
        Some("enabled") => "Correct",
        Some("warn") => "Report",
        Some(_) | None => "Ignore",
    };
    spec.get("postRenderers")?
        .leave_out(NoteEffect::Suspended, "write these as a FleetOverride, with mergePatch or imageOverrider");
    spec.get("commonMetadata")?.leave_out(NoteEffect::Suspended, "write this as a FleetOverride, with labelsOverrider");
    spec.get("interval")?.take();
    for action in ["install", "upgrade"] {
        let crds = spec.get(action)?.get("crds")?;
        if crds.text()?.is_some_and(|policy| policy != "CreateReplace") {
            crds.note(NoteEffect::Changed, "a chart's CRDs are applied and upgraded as its other objects are");
        }
    }
    let helm = json!({"chart": chart, "releaseName": release, "valuesFrom": values_from(spec, referenced)?, "values": values(spec)?});
    Ok(json!({
        "targetNamespace": namespace,
        "createNamespace": spec.get("install")?.get("createNamespace")?.flag()?,
        "existing": "Adopt",
        "drift": {"mode": mode},
        "helm": helm,
    }))
}

fn shortened(name: &str) -> String {
    match name.get(..MAX_RELEASE_NAME - 13).filter(|_| name.len() > MAX_RELEASE_NAME) {
        Some(start) => format!("{start}-{:.12}", hex::encode(Sha256::digest(name))),
        None => name.to_owned(),
    }
}

/// As text if they have a null, which `kubectl apply` would drop.
fn values(spec: &Field) -> Result<Value> {
    let field = spec.get("values")?;
    if field.is_given() && !field.peek().is_object() {
        return Err(field.must_be("a map"));
    }
    let values = literal(field.take());
    if values.to_string().contains("${") {
        field.note(
            NoteEffect::Suspended,
            "if a Kustomization replaces ${NAME} here, write $(cluster.variables.NAME) in its place",
        );
    }
    Ok(if as_kubectl_applies(values.clone()) == values { values } else { format!("{values:#}\n").into() })
}

fn values_from(spec: &Field, referenced: &mut References) -> Result<Option<Vec<Value>>> {
    let mut all = Vec::new();
    for item in spec.get("valuesFrom")?.items()? {
        if item.get("targetPath")?.is_given() {
            item.leave_out(
                NoteEffect::Suspended,
                "targetPath has no equivalent: keep the value in a values file, or in a variable",
            );
            continue;
        }
        let kind =
            item.get("kind")?.word(&["ConfigMap", "Secret"])?.ok_or_else(|| item.must_be("a ConfigMap or a Secret"))?;
        let optional = item.get("optional")?;
        if optional.flag()? == Some(true) {
            optional.note(NoteEffect::Changed, "it must exist");
        }
        let name = referenced.keep(kind, &item.get("name")?)?;
        let source = json!({"name": name, "key": item.get("valuesKey")?.text()?.unwrap_or("values.yaml")});
        all.push(if kind == "Secret" { json!({"secretRef": source}) } else { json!({"configMapRef": source}) });
    }
    Ok(Some(all).filter(|all| !all.is_empty()))
}

fn rollout(source: &InputObject, spec: &Field, policy: &str, named: &[(&InputObject, String)]) -> Result<Value> {
    let mut depends_on = Vec::new();
    for item in spec.get("dependsOn")?.items()? {
        let wanted = (item.get("namespace")?.text()?.unwrap_or(source.namespace()), item.get("name")?.required_text()?);
        let found = named.iter().find(|(other, _)| (other.namespace(), other.name()) == wanted);
        depends_on.push(found.map_or(wanted.1, |(_, name)| name));
        item.note(NoteEffect::Changed, "it waits until that rollout has succeeded on all its clusters");
    }
    let remediation = spec.get("upgrade")?.get("remediation")?;
    let (retries, last) = (remediation.get("retries")?, remediation.get("remediateLastFailure")?.flag()?);
    let has_retries = retries.number()?.is_some_and(|retries| retries != 0);
    if has_retries {
        retries.note(NoteEffect::Changed, "a failed change is rolled back, and is tried again only by tranche retry");
    }
    let account =
        spec.get("serviceAccountName")?.text()?.map(|name| json!({"namespace": source.namespace(), "name": name}));
    spec.get("kubeConfig")?.leave_out(NoteEffect::Lost, "add that cluster with tranche join, and select it");
    spec.get("suspend")?.take();
    Ok(json!({
        "policies": [policy],
        "clusterSelector": {},
        "suspend": true,
        "dependsOn": depends_on,
        "serviceAccount": account,
        "strategy": {
            "batchTimeout": spec.get("timeout")?.text()?,
            "onFailure": (has_retries || last == Some(true)).then_some("Rollback"),
        },
    }))
}
