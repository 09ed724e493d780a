//! Which images a cluster is to pull, where, and as whom.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
};

use serde_json::Value;
use tranche_api::{ObjectId, PreCache, RolloutSpec};

use super::{
    access::{PullCredentials, RenderedManifest, secret_names},
    json::{items, text},
    placement::Placement,
};

/// An image that some of a cluster's nodes are to have.
#[derive(Clone, Debug, PartialEq)]
pub struct Want {
    /// The image, as the cluster names it.
    pub image: String,
    /// What its workload would pull it with.
    pub credentials: PullCredentials,
    pub(super) placement: Placement,
    /// The object that stands for it in messages, if its name is secret.
    pub(super) concealed_as: Option<ObjectId>,
}

/// The namespace for the pods that have no workload's to run in.
pub fn home(rollout: &RolloutSpec) -> &str {
    let named = rollout.pre_cache.as_ref().and_then(|it| it.namespace.as_deref());
    named.or(rollout.service_account.as_ref().map(|account| &*account.namespace)).unwrap_or("default")
}

/// Every namespace in which a pull for these objects may have put something.
pub fn namespaces(rollout: &RolloutSpec, objects: &[RenderedManifest]) -> BTreeSet<String> {
    let used = objects.iter().flat_map(|object| used_by(object, home(rollout))).map(|it| it.credentials.namespace);
    used.chain([home(rollout).to_owned()]).collect()
}

/// What a cluster that holds `old` is to pull before it is given `new`. `mirrored` says what it calls a listed image.
pub fn wants(
    rollout: &RolloutSpec,
    new: &[RenderedManifest],
    old: &[RenderedManifest],
    mirrored: impl Fn(&str) -> String,
) -> Vec<Want> {
    let Some(PreCache { images, additional_images, pull_secrets, .. }) = &rollout.pre_cache else { return Vec::new() };
    let all =
        |objects: &[RenderedManifest]| objects.iter().flat_map(|it| used_by(it, home(rollout))).collect::<Vec<_>>();
    let (used, mut wants) = (all(new), Vec::new());
    if images.is_empty() {
        let held = all(old);
        let held: HashSet<_> = held.iter().map(|want| (&want.image, &want.placement)).collect();
        wants.extend(used.iter().filter(|want| !held.contains(&(&want.image, &want.placement))).cloned());
    }
    for listed in images.iter().chain(additional_images) {
        let (image, before) = (mirrored(listed), wants.len());
        wants.extend(used.iter().filter(|want| want.image == *listed || want.image == image).cloned());
        if wants.len() == before {
            wants.push(Want::everywhere(image, home(rollout)));
        }
    }
    for want in wants.iter_mut().filter(|want| want.placement == Placement::everywhere()) {
        want.credentials.secrets.extend_from_slice(pull_secrets);
    }
    wants
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.concealed_as {
            Some(id) => write!(f, "an image of {id}"),
            None => self.image.fmt(f),
        }
    }
}

impl Want {
    fn everywhere(image: String, home: &str) -> Self {
        let credentials =
            PullCredentials { namespace: home.to_owned(), account: "default".into(), secrets: Vec::new() };
        Self { image, credentials, placement: Placement::everywhere(), concealed_as: None }
    }
}

fn used_by(object: &RenderedManifest, home: &str) -> Vec<Want> {
    let (mut wants, mut specs) = (Vec::new(), Vec::new());
    if object.id.is("config.openshift.io", "ClusterVersion") {
        wants.push(Want::everywhere(text(&object.value["spec"]["desiredUpdate"]["image"]).to_owned(), home));
    }
    pod_specs(object.value, &mut specs);
    for spec in specs {
        let account =
            ["serviceAccountName", "serviceAccount"].iter().map(|key| text(&spec[key])).find(|it| !it.is_empty());
        let credentials = PullCredentials {
            namespace: if object.id.namespace.is_empty() { home } else { &object.id.namespace }.to_owned(),
            account: account.unwrap_or("default").to_owned(),
            secrets: secret_names(spec),
        };
        let containers = items(&spec["initContainers"]).iter().chain(items(&spec["containers"]));
        let volumes = items(&spec["volumes"]).iter().map(|it| (&it["image"]["reference"], &it["image"]["pullPolicy"]));
        let images = containers.map(|it| (&it["image"], &it["imagePullPolicy"])).chain(volumes);
        wants.extend(images.filter(|(_, policy)| *policy != "Never").map(|(image, _)| Want {
            image: text(image).to_owned(),
            credentials: credentials.clone(),
            placement: Placement::new(spec),
            concealed_as: None,
        }));
    }
    wants.retain(|want| is_image(&want.image));
    wants.iter_mut().for_each(|want| want.concealed_as = object.sensitive.then(|| object.id.clone()));
    wants
}

/// Whether it is no placeholder, such as OpenShift's blank or Istio's `auto`, and no admission policy's pattern.
fn is_image(text: &str) -> bool {
    !matches!(text, "" | "auto") && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@+[]".contains(c))
}

/// Every pod spec, wherever in an object it is, so that a custom kind's counts too.
fn pod_specs<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
    match value {
        Value::Object(_) if value["containers"].is_array() || value["initContainers"].is_array() => found.push(value),
        Value::Object(fields) => fields.values().for_each(|field| pod_specs(field, found)),
        Value::Array(items) => items.iter().for_each(|item| pod_specs(item, found)),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}
