//! Where a HelmRelease's chart is.

use serde_json::{Value, json};

use super::referenced::References;
use crate::{
    NoteEffect,
    reader::{Field, Result},
};

/// `helm.chart`; `None`, with a note, if the input lacks the source that says where that is.
pub fn convert<'a>(release: &Field<'a>, referenced: &mut References<'a, '_>) -> Result<Option<Value>> {
    let reference = release.get("chartRef")?;
    if !reference.is_given() {
        return of_template(&release.get("chart")?.get("spec")?, referenced);
    }
    let kind = reference.get("kind")?.required_text()?;
    let mut beside = beside(&reference, referenced)?;
    if !["OCIRepository", "HelmChart"].contains(&kind) {
        return Ok(Some(json!({"sourceRef": {"kind": kind, "name": beside.keep(kind, &reference.get("name")?)?}})));
    }
    let Some(spec) = spec_of(kind, &reference, &beside)? else { return Ok(None) };
    if kind == "HelmChart" { of_template(&spec, &mut beside) } else { of_oci_repository(&spec, &mut beside).map(Some) }
}

/// The same objects, as seen from the namespace of what a reference names.
fn beside<'a, 'o>(reference: &Field<'a>, referenced: &'o mut References<'a, '_>) -> Result<References<'a, 'o>> {
    reference.get("apiVersion")?.take();
    let namespace = reference.get("namespace")?.text()?.unwrap_or(referenced.namespace);
    Ok(References { sources: referenced.sources, output: referenced.output, namespace })
}

fn spec_of<'a>(kind: &str, reference: &Field, referenced: &References<'a, '_>) -> Result<Option<Field<'a>>> {
    let name = reference.get("name")?.required_text()?;
    let Some(root) = referenced.find(kind, name).map(|found| found.root()) else {
        reference.note(
            NoteEffect::Lost,
            format!("it is not converted: give the {kind} {}/{name} too", referenced.namespace),
        );
        return Ok(None);
    };
    root.identity()?;
    root.get("status")?.take();
    root.get("spec").map(Some)
}

fn of_template<'a>(template: &Field<'a>, referenced: &mut References<'a, '_>) -> Result<Option<Value>> {
    let (chart, reference) = (template.get("chart")?.required_text()?, template.get("sourceRef")?);
    template
        .get("valuesFiles")?
        .leave_out(NoteEffect::Suspended, "put these files in a ConfigMap, and name it first in valuesFrom");
    let (interval, version) =
        (template.get("interval")?.text()?, template.get("version")?.text()?.filter(|it| *it != "*"));
    let verify = verification(template, referenced)?;
    let (kind, mut beside) = (reference.get("kind")?.required_text()?, beside(&reference, referenced)?);
    if kind != "HelmRepository" {
        let strategy = template.get("reconcileStrategy")?;
        if strategy.text()? != Some("Revision") {
            strategy
                .note(NoteEffect::Changed, "any change to the chart's files is rolled out, even if its version stays");
        }
        reference.note(
            NoteEffect::Changed,
            "Flux's source-controller must run on the hub, with any Secret that the source needs",
        );
        return Ok(Some(
            json!({"sourceRef": {"kind": kind, "name": beside.keep(kind, &reference.get("name")?)?, "path": chart}}),
        ));
    }
    let Some(spec) = spec_of(kind, &reference, &beside)? else { return Ok(None) };
    spec.get("type")?.take();
    let (url, looked_up) = (spec.get("url")?.required_text()?, spec.get("interval")?.text()?);
    Ok(Some(json!({
        "repository": url, "name": chart, "version": version, "interval": looked_up.or(interval),
        "secretRef": credentials(&spec, &mut beside)?, "verify": verify,
    })))
}

fn of_oci_repository<'a>(spec: &Field<'a>, referenced: &mut References<'a, '_>) -> Result<Value> {
    let (url, reference) = (spec.get("url")?, spec.get("ref")?);
    let (repository, name) =
        url.required_text()?.rsplit_once('/').ok_or_else(|| url.must_be("oci://REGISTRY/CHART"))?;
    let [digest, range, tag] =
        [reference.get("digest")?.text()?, reference.get("semver")?.text()?, reference.get("tag")?.text()?];
    spec.get("layerSelector")?.take();
    Ok(json!({
        "repository": repository, "name": name, "version": digest.or(range).or(tag).unwrap_or("latest"),
        "interval": spec.get("interval")?.text()?, "secretRef": credentials(spec, referenced)?, "verify": verification(spec, referenced)?,
    }))
}

fn credentials(spec: &Field, referenced: &mut References) -> Result<Option<Value>> {
    let provider = spec.get("provider")?;
    if provider.text()?.is_some_and(|provider| provider != "generic") {
        provider.note(NoteEffect::Lost, "give a Secret with the registry's password as secretRef");
    }
    let (url, insecure) = (spec.get("url")?, spec.get("insecure")?.flag()?);
    if insecure == Some(true) || url.required_text()?.starts_with("http://") {
        url.note(NoteEffect::Changed, "plain HTTP needs the operator's --allow-source http://HOST");
    }
    let (password, authority) = (spec.get("secretRef")?.get("name")?, spec.get("certSecretRef")?.get("name")?);
    if password.is_given() {
        authority.leave_out(NoteEffect::Lost, "put its ca.crt in the Secret of secretRef");
    }
    let given = [password, authority].into_iter().find(Field::is_given);
    given.map(|name| Ok(json!({"name": referenced.keep("Secret", &name)?}))).transpose()
}

fn verification(spec: &Field, referenced: &mut References) -> Result<Option<Value>> {
    let verify = spec.get("verify")?;
    let keys = verify.get("secretRef")?.get("name")?;
    if verify.get("provider")?.text()?.is_none_or(|provider| provider == "cosign") && keys.is_given() {
        return Ok(Some(json!({"secretRef": {"name": referenced.keep("Secret", &keys)?}})));
    }
    verify.leave_out(
        NoteEffect::Suspended,
        "only cosign with public keys has an equivalent, so the chart is not verified",
    );
    Ok(None)
}
