//! What `helm template` has printed for one job, checked and taken apart.

use std::{collections::HashMap, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tranche_api::{ObjectId, digest, one_line, some_names};

use super::job::ChartJob;
use crate::{
    Cleaned, as_kubectl_applies, compact::CompactManifest, documents::each_document, handling::is_test, is_left_out,
    object::fold_string_data, overrides::changed_paths,
};

/// A failure is repeated for each group of clusters in a status.
const MAX_MESSAGE_BYTES: usize = 600;

/// One object of a render. Its JSON is both the stored format and what is digested.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChartObject {
    pub manifest: CompactManifest,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// The paths of the generated values that are kept once they are set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub generated: Vec<String>,
}

/// An object, after its digest.
pub(crate) type Keyed = (Arc<str>, Arc<ChartObject>);

impl ChartObject {
    pub fn keyed(self) -> Keyed {
        (digest(&self).into(), Arc::new(self))
    }
}

/// The answer to a job: objects, or why there are none.
#[derive(Debug, Default)]
pub struct ChartRender {
    /// With its test hooks, which only a gate creates.
    pub(crate) objects: Vec<Keyed>,
    pub(crate) failure: Option<String>,
    /// The hooks that are not applied.
    pub(crate) left_out: Vec<String>,
    pub(crate) lineage: Option<String>,
}

/// The objects of one run of helm.
pub struct ChartOutput {
    objects: Vec<Cleaned>,
    left_out: Vec<String>,
}

impl ChartOutput {
    /// Reads what helm has printed. An error quotes none of it but objects' kinds and names.
    pub fn read(printed: &[u8], namespace: &str) -> Result<Self, String> {
        let (mut objects, mut left_out, mut places) =
            (Vec::<Cleaned>::new(), Vec::new(), HashMap::<ObjectId, usize>::new());
        let add = |crate::Document { line, value }| {
            let fault = |error| format!("{}: {error}", template_at(printed, line));
            let mut object = Cleaned::new(as_kubectl_applies(with_empty_strings(value)), namespace).map_err(fault)?;
            if let Some(fields) = object.manifest.as_object_mut().filter(|_| object.id.is("", "Secret")) {
                fold_string_data(fields).map_err(fault)?;
            }
            match places.get(&object.id) {
                _ if is_left_out(&object.manifest) => {
                    left_out.push(format!("{} {}", object.id.kind, object.id.name));
                    objects.extend(is_test(&object.manifest).then_some(object));
                }
                // Two subcharts may bring the same CRD.
                Some(&first) if objects[first] == object => {}
                Some(_) => return Err(format!("it renders {} {} twice", object.id.kind, object.id.name)),
                None => {
                    places.insert(object.id.clone(), objects.len());
                    objects.push(object);
                }
            }
            Ok(())
        };
        each_document(printed, add).map_err(|error| format!("what it renders cannot be read: {error}"))??;
        match objects.iter().all(|object| is_test(&object.manifest)) {
            true => Err("it renders no object. To keep it off a cluster, use the policy's clusterSelector".into()),
            false => Ok(Self { objects, left_out }),
        }
    }
}

/// A template such as `key: {{ .Values.unset }}` prints a null. In a map of strings, the API server stores Helm's null as "".
fn with_empty_strings(mut object: Value) -> Value {
    let has_data = object["apiVersion"] == "v1" && matches!(object["kind"].as_str(), Some("ConfigMap" | "Secret"));
    let data = ["/data", "/stringData", "/binaryData"].into_iter().filter(|_| has_data).map(str::to_owned);
    let marks = ["", "/spec/template", "/spec/jobTemplate/spec/template"]
        .into_iter()
        .flat_map(|at| ["labels", "annotations"].map(|field| format!("{at}/metadata/{field}")));
    for path in data.chain(marks) {
        let map = object.pointer_mut(&path).and_then(Value::as_object_mut);
        map.into_iter().flat_map(|map| map.values_mut()).filter(|it| it.is_null()).for_each(|it| *it = "".into());
    }
    object
}

/// The template that helm names above a line of its output.
fn template_at(printed: &[u8], line: u64) -> String {
    let lines = printed.split(|byte| *byte == b'\n').take(line as usize);
    let named = lines.filter_map(|line| line.strip_prefix(b"# Source: ")).last();
    named.map_or_else(|| format!("line {line} of its output"), |name| String::from_utf8_lossy(name).into_owned())
}

impl ChartRender {
    /// The answer that fails each cluster with this job.
    pub fn failed(message: &str) -> Self {
        Self { failure: Some(one_line(message, MAX_MESSAGE_BYTES)), ..Self::default() }
    }

    /// The answer from two runs of a job, and one with its `decoy` values if that has succeeded. It is an error if the two differ
    /// and the policy does not allow for that.
    pub fn new(job: &ChartJob, [first, second]: [ChartOutput; 2], decoy: Option<ChartOutput>) -> Result<Self, String> {
        let (count, secrets) = (first.objects.len(), generated_secrets(&first, &second));
        let pair = |index: usize| second.objects.get(index).filter(|_| second.objects.len() == count);
        let (mut objects, mut unstable) = (Vec::new(), Vec::new());
        for (index, Cleaned { id, manifest }) in first.objects.into_iter().enumerate() {
            let paths = pair(index).map_or(vec![String::new()], |again| changed_paths(&manifest, &again.manifest));
            let is_revealing = |decoy: &ChartOutput| {
                let same = decoy.objects.iter().find(|other| other.id == id);
                same.is_none_or(|other| other.manifest != manifest)
            };
            let repeats_a_secret =
                !paths.is_empty() && secrets.iter().any(|secret| manifest.to_string().contains(secret));
            let sensitive = id.is("", "Secret")
                || repeats_a_secret
                || (job.decoy.is_some() && decoy.as_ref().is_none_or(is_revealing));
            // A test is made anew for each run, and many have a random name.
            unstable.extend(
                (!paths.is_empty() && !is_test(&manifest))
                    .then(|| format!("{} {} {}", id.kind, id.name, some_names(&paths))),
            );
            let is_kept = |path: &String| {
                (id.is("", "Secret") && path.starts_with("/data/"))
                    || (path.ends_with("/caBundle") && manifest.pointer(path).is_some())
            };
            let generated = paths.into_iter().filter(is_kept).collect();
            objects.push(ChartObject { manifest: CompactManifest::new(manifest), sensitive, generated }.keyed());
        }
        if job.cluster.is_none() && !unstable.is_empty() {
            return Err(format!(
                "the chart renders differently each time, so its pods would restart and its passwords change: {}. Set these in \
                 its values, or set helm.generated to PerCluster",
                one_line(&some_names(&unstable), MAX_MESSAGE_BYTES)
            ));
        }
        Ok(Self { objects, failure: None, left_out: first.left_out, lineage: job.lineage() })
    }
}

/// The text that a Secret's value or a `caBundle` stands for.
pub(super) fn decoded(base64: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok()
}

/// The values that differ between two runs' Secrets. Certificates are left out, since they are no secret.
fn generated_secrets(first: &ChartOutput, second: &ChartOutput) -> Vec<String> {
    let secrets = first.objects.iter().zip(&second.objects).filter(|(object, _)| object.id.is("", "Secret"));
    let differing = |(one, other): (&Cleaned, &Cleaned)| -> Vec<_> {
        let data = one.manifest["data"].as_object().into_iter().flatten();
        data.filter(|(key, value)| other.manifest["data"][key] != **value)
            .filter_map(|(_, value)| decoded(value.as_str()?))
            .collect()
    };
    let values = secrets.flat_map(differing).filter(|text| !text.starts_with("-----BEGIN CERTIFICATE"));
    // As each would stand inside a string of JSON.
    values.map(|text| Value::from(text).to_string().trim_matches('"').to_owned()).collect()
}
