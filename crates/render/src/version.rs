//! The version of a policy on one cluster, as people name it.

use std::collections::BTreeSet;

use serde_json::Value;
use tranche_api::{Treatment, one_line};

use crate::RenderedPolicy;

const LABEL: &str = "app.kubernetes.io/version";
/// It is stored for each policy on each cluster.
const MAX_BYTES: usize = 64;

impl RenderedPolicy {
    /// The chart's version; or else the workloads' version labels; or else their image tags. Several are joined with commas.
    pub fn version(&self) -> Option<String> {
        // A status can be read by those who may not read a Secret.
        let open = self
            .objects
            .iter()
            .map(|(_, object)| object)
            .filter(|it| !it.sensitive && it.treatment != Treatment::Absent);
        let workloads: Vec<_> =
            open.filter_map(|it| Some((&*it.manifest, pod_template(&it.id.kind, &it.manifest)?))).collect();
        let label = |(workload, template): &(&Value, &Value)| {
            [workload, template]
                .into_iter()
                .find_map(|part| part["metadata"]["labels"][LABEL].as_str())
                .map(str::to_owned)
        };
        let containers =
            workloads.iter().flat_map(|(_, template)| template["spec"]["containers"].as_array().into_iter().flatten());
        let tags = containers.filter_map(|container| container["image"].as_str()).map(|image| tag(image).to_owned());
        let candidates: [BTreeSet<_>; 3] = [
            self.chart_version.iter().cloned().collect(),
            workloads.iter().filter_map(label).collect(),
            tags.collect(),
        ];
        let versions = candidates.into_iter().find(|versions| !versions.is_empty())?;
        Some(one_line(&Vec::from_iter(versions).join(", "), MAX_BYTES))
    }
}

/// Jobs are left out: a migration's or a hook's image is not what runs.
fn pod_template<'a>(kind: &str, manifest: &'a Value) -> Option<&'a Value> {
    match kind {
        "Job" => None,
        "Pod" => Some(manifest),
        "CronJob" => manifest.pointer("/spec/jobTemplate/spec/template"),
        _ => manifest.pointer("/spec/template").filter(|template| template["spec"]["containers"].is_array()),
    }
}

/// An image's tag, or else the start of its digest.
fn tag(image: &str) -> &str {
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let tag = name.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| !tag.contains('/'));
    tag.or(digest.map(|digest| digest.get(..19).unwrap_or(digest))).unwrap_or("latest")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_port_is_no_tag_and_a_digest_is_cut_short() {
        let images = ["a:5000/web", "a:5000/web:1.2", "web:1@sha256:ab", "web@sha256:0123456789abcdef"];
        assert_eq!(images.map(super::tag), ["latest", "1.2", "1", "sha256:0123456789ab"]);
    }
}
