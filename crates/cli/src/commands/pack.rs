//! `tranche pack`.

use std::{collections::HashMap, io::Read, process::ExitCode};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flate2::{Compression, read::GzEncoder};
use serde_json::{Value, json};
use tranche_api::{Labels, digest, marks, some_names};
use tranche_render::{Cleaned, MAX_BYTES, PART_SUFFIX, SourceKind, is_left_out};

use crate::{
    connection::Connection,
    files::{BadInput, Files, Found},
    names::{self, Kind},
    output::{Format, print_objects, remark},
};

/// `kubectl apply` copies an object into an annotation, which holds 256 KiB. It spells `<`, `>` and `&` in six bytes.
const INLINE_BYTES: usize = 200 << 10;
/// The same limit, after base64 has added a third.
const PART_BYTES: usize = 180 << 10;

#[derive(clap::Args)]
pub struct PackArguments {
    /// The FleetPolicy, as NAME, policy/NAME or policy NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    name: Vec<String>,
    #[command(flatten)]
    files: Files,
    /// The members' namespace for objects that name none [default: default]
    #[arg(long, value_name = "NAMESPACE", value_parser = names::resource)]
    target_namespace: Option<String>,
    /// Add that Namespace to the policy
    #[arg(long, requires = "target_namespace")]
    create_namespace: bool,
    /// Give the policy only to the rollout's clusters that have this label. May be repeated
    #[arg(short = 'l', long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = exact_label)]
    cluster_selector: Vec<(String, String)>,
    /// What to do with an object that someone else has made [default: Share]
    #[arg(long, value_name = "WAY", value_parser = one_of(&["Share", "Adopt", "Refuse"]), ignore_case = true)]
    existing: Option<String>,
    /// Whether to write, or only to report [default: Enforce]
    #[arg(long, value_name = "WAY", value_parser = one_of(&["Enforce", "Inform"]), ignore_case = true)]
    remediation: Option<String>,
    /// Whether a rollback takes it back [default: Allowed]
    #[arg(long, value_name = "WAY", value_parser = one_of(&["Allowed", "Never"]), ignore_case = true)]
    rollback: Option<String>,
    /// What to do when an object is changed on a member [default: Correct]
    #[arg(long, value_name = "WAY", value_parser = one_of(&["Correct", "Report", "Ignore"]), ignore_case = true)]
    drift: Option<String>,
    /// Roll a workload's pods when a ConfigMap or Secret that they use changes
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    #[arg(action = clap::ArgAction::Set)]
    restart_on_change: bool,
    /// Where the manifests came from, such as a commit. `tranche history` shows it
    #[arg(long, value_name = "TEXT")]
    source: Option<String>,
}

/// Takes any case, and gives the API's.
fn one_of(ways: &'static [&'static str]) -> impl TypedValueParser<Value = String> {
    let spelt =
        |given: String| ways.iter().find(|way| way.eq_ignore_ascii_case(&given)).map_or(given, |way| (*way).to_owned());
    PossibleValuesParser::new(ways).map(spelt)
}

fn exact_label(text: &str) -> Result<(String, String), String> {
    let pair = names::label(text)
        .ok()
        .filter(|(key, value)| !key.is_empty() && !key.ends_with('!') && !value.starts_with('='));
    pair.ok_or_else(|| "give KEY=VALUE. For any other selector, edit the policy's clusterSelector".into())
}

impl PackArguments {
    /// The policy's spec, without its objects. What is not asked for is left to its default.
    fn spec(&self) -> Value {
        let labels = Labels::from_iter(self.cluster_selector.clone());
        tranche_render::as_kubectl_applies(json!({
            "targetNamespace": self.target_namespace,
            "createNamespace": self.create_namespace.then_some(true),
            "clusterSelector": (!labels.is_empty()).then(|| json!({"matchLabels": labels})),
            "existing": self.existing,
            "remediation": self.remediation,
            "rollback": self.rollback,
            "drift": self.drift.as_ref().map(|mode| json!({"mode": mode})),
            "restartOnChange": self.restart_on_change.then_some(true),
        }))
    }
}

pub fn run(arguments: PackArguments, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
    let name = Kind::Policy.name(&arguments.name)?;
    let objects = check(arguments.files.read()?, arguments.target_namespace.as_deref().unwrap_or("default"))?;
    let mut packed = pack(&name, &objects, arguments.spec())?;
    if let Some((policy, source)) = packed.last_mut().zip(arguments.source) {
        policy["metadata"]["annotations"] = json!({marks::SOURCE: source});
    }
    let secrets = some_names(objects.iter().filter(|object| object.id.is("", "Secret")).map(|object| &object.id.name));
    if !secrets.is_empty() {
        remark(format_args!(
            "warning: the output has a Secret with the values of {secrets}, compressed but not encrypted. Do not commit it as it is"
        ));
    }
    print_for(connection, packed, format)?;
    Ok(ExitCode::SUCCESS)
}

/// Prints resources for the hub, in the namespace that `-n` names.
pub fn print_for(connection: &Connection, mut resources: Vec<Value>, format: Option<Format>) -> Result<()> {
    if let Some(namespace) = &connection.namespace {
        resources.iter_mut().for_each(|resource| resource["metadata"]["namespace"] = json!(namespace));
    }
    print_objects(&resources, format)
}

/// Finds now, with the file and line, what the operator would halt on.
fn check(found: Vec<Found>, namespace: &str) -> Result<Vec<Cleaned>, BadInput> {
    let (mut objects, mut places) = (Vec::new(), HashMap::new());
    for Found { place, value } in found {
        let object = Cleaned::portable(value, namespace).map_err(|error| BadInput(format!("{place}: {error}")))?;
        if is_left_out(&object.manifest) {
            remark(format_args!("warning: {place}: the Helm hook {} {} is left out", object.id.kind, object.id.name));
            continue;
        }
        if let Some(first) = places.insert(object.id.clone(), place.clone()) {
            return Err(BadInput(format!(
                "{place}: {} {} is listed twice. The first is at {first}",
                object.id.kind, object.id.name
            )));
        }
        objects.push(object);
    }
    if objects.is_empty() { Err(BadInput("the input has no manifests".into())) } else { Ok(objects) }
}

/// The sources, then the policy: `spec`, with the objects added to it.
///
/// A source is named for its content, so an update makes new ones and then switches the policy to all of them in one
/// write. Sources edited in place could be read half old and half new, and objects would seem to have left the policy.
pub fn pack(name: &str, objects: &[Cleaned], mut spec: Value) -> Result<Vec<Value>> {
    if objects.iter().map(|object| object.manifest.to_string().len() + 1).sum::<usize>() > MAX_BYTES {
        let most = MAX_BYTES >> 20;
        return Err(BadInput(format!("the manifests come to more than the {most} MiB that a revision holds")).into());
    }
    let manifests = |secret| {
        objects.iter().filter(move |object| object.id.is("", "Secret") == secret).map(|object| &object.manifest)
    };
    let (plain, secrets): (Vec<_>, Vec<_>) = (manifests(false).collect(), manifests(true).collect());
    let mut sources = Vec::new();
    let inline = serde_json::to_string(&plain)?;
    if inline.len() + 5 * inline.matches(['<', '>', '&']).count() > INLINE_BYTES {
        sources.extend(parts(name, SourceKind::ConfigMap, &plain)?);
    } else if !plain.is_empty() {
        spec["manifests"] = json!(plain);
    }
    if !secrets.is_empty() {
        sources.extend(parts(name, SourceKind::Secret, &secrets)?);
    }
    let (mut packed, references): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
    if !references.is_empty() {
        spec["manifestsFrom"] = json!(references);
    }
    packed.push(
        json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "FleetPolicy", "metadata": {"name": name}, "spec": spec}),
    );
    Ok(packed)
}

/// The ConfigMaps or Secrets that hold these manifests, each with the reference to it.
fn parts(policy: &str, kind: SourceKind, manifests: &[&Value]) -> Result<Vec<(Value, Value)>> {
    let lines: String = manifests.iter().map(|manifest| format!("{manifest}\n")).collect();
    let mut gzipped = Vec::new();
    GzEncoder::new(lines.as_bytes(), Compression::best()).read_to_end(&mut gzipped)?;
    let (field, reference) = match kind {
        SourceKind::ConfigMap => ("binaryData", "configMapRef"),
        SourceKind::Secret => ("data", "secretRef"),
    };
    let count = gzipped.len().div_ceil(PART_BYTES);
    let part = |(index, bytes): (usize, &[u8])| {
        let key = format!("manifests.json.gz{}", if index + 1 < count { PART_SUFFIX } else { "" });
        let data = json!({key: BASE64_STANDARD.encode(bytes)});
        let name = format!("{policy}-{:.10}", digest(&data));
        let metadata = json!({"name": name, "labels": {marks::POLICY: policy}});
        let source =
            json!({"apiVersion": "v1", "kind": kind.to_string(), "metadata": metadata, "immutable": true, field: data});
        (source, json!({reference: {"name": name}}))
    };
    Ok(gzipped.chunks(PART_BYTES).enumerate().map(part).collect())
}
