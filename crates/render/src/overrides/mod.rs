//! One override, made ready to apply: which objects and clusters it is for, and its edits in order.

mod aliases;
mod embedded;
mod fields;
mod image;
mod json_text;
mod merge;
mod pointer;
mod reference;
mod workload;

use std::{collections::BTreeSet, sync::Arc};

pub use image::all_images;
pub use pointer::changed_paths;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tranche_api::{
    ClusterValues, FieldOverrider, FleetOverrideSpec, ImageMirror, ImageOverrider, Labels, MapOverrider, ObjectId,
    Overriders, PlaintextOverrider, ResourceSelector, RulesVersion, Selector, TargetCluster, WordsOverrider, group_of,
};

use crate::{
    Target, read_documents,
    substitute::{self, Growth, SECRET_VALUES, SubstitutionError, is_template},
};

/// An override as a revision stores it. Its JSON is both the stored format and what is digested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub name: String,
    pub spec: FleetOverrideSpec,
}

#[derive(Debug)]
pub struct Compiled {
    pub name: Arc<str>,
    policies: Vec<String>,
    selectors: Vec<ResourceSelector>,
    pub rules: Vec<Rule>,
    /// The variables that it uses.
    pub variables: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Rule {
    target: TargetCluster,
    /// Each edit, with its JSON if it has placeholders.
    edits: Vec<(OverrideEdit, Option<Value>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum OverrideEdit {
    Image(ImageOverrider),
    Words(String, WordsOverrider),
    Map(String, MapOverrider),
    Field(FieldOverrider),
    Plaintext(PlaintextOverrider),
    Mirror(Vec<ImageMirror>),
    Merge(Value),
    /// It fails each cluster that it would apply on, and no other.
    Invalid(String),
}

/// A rule's edits for one cluster, each with a secret variable that it uses; or why they cannot be made.
pub struct Filled(Result<Vec<(OverrideEdit, Option<String>)>, SubstitutionError>);

/// How narrowly an override selects an object. The narrower applies later, and so wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Kind,
    Labels,
    Name,
}

impl Compiled {
    pub fn new(Override { name, spec }: &Override) -> Self {
        let rules = spec.override_rules.iter().map(|rule| (&rule.target_cluster, &rule.overriders));
        let short =
            spec.overriders.iter().filter(|_| spec.override_rules.is_empty()).map(|it| (&spec.target_cluster, it));
        let is_bad = |selector: &Option<Selector>| selector.as_ref().is_some_and(|selector| !selector.is_valid());
        let bad_selector = spec.resource_selectors.iter().any(|selector| is_bad(&selector.label_selector));
        let mut variables = BTreeSet::new();
        let rule = |(target, overriders): (&Option<TargetCluster>, &Overriders)| {
            let (mut target, mut edits) = (target.clone().unwrap_or_default(), edits(overriders));
            if bad_selector || is_bad(&target.label_selector) {
                let fault = "a labelSelector is not valid: In and NotIn need values, and the other operators take none";
                (target.label_selector, edits) = (None, vec![OverrideEdit::Invalid(fault.into())]);
            }
            let template = |edit: OverrideEdit| {
                let json = serde_json::to_value(&edit).ok().filter(|json| substitute::scan(json, &mut variables));
                (edit, json)
            };
            Rule { target, edits: edits.into_iter().map(template).collect() }
        };
        let rules = rules.chain(short).map(rule).collect();
        let (policies, selectors) = (spec.policies.clone(), spec.resource_selectors.clone());
        Self { name: name.as_str().into(), policies, selectors, rules, variables }
    }

    /// How it selects an object, if it does. Until the object is `filled`, a placeholder may turn out to be anything.
    pub fn precision(&self, policy: &str, id: &ObjectId, manifest: &Value, filled: bool) -> Option<Precision> {
        if !self.policies.is_empty() && !self.policies.iter().any(|name| name == policy) {
            return None;
        }
        let fits = |wanted: &str, found: &str| wanted == found || (!filled && is_template(found));
        let precision = |selector: &ResourceSelector| {
            let in_scope = fits(&selector.api_version, manifest["apiVersion"].as_str().unwrap_or_default())
                && fits(&selector.kind, &id.kind)
                && (selector.namespace.is_empty() || fits(&selector.namespace, &id.namespace));
            match &selector.label_selector {
                _ if !in_scope => None,
                _ if !selector.name.is_empty() => fits(&selector.name, &id.name).then_some(Precision::Name),
                None => Some(Precision::Kind),
                Some(selector) => {
                    let labels = Labels::deserialize(&manifest["metadata"]["labels"]).unwrap_or_default();
                    let open = !selector.is_valid() || (!filled && labels.values().any(|value| is_template(value)));
                    (open || selector.matches(&labels)).then_some(Precision::Labels)
                }
            }
        };
        if self.selectors.is_empty() {
            Some(Precision::Kind)
        } else {
            self.selectors.iter().filter_map(precision).max()
        }
    }
}

fn edits(overriders: &Overriders) -> Vec<OverrideEdit> {
    let mut edits: Vec<_> = overriders.image_overrider.iter().cloned().map(OverrideEdit::Image).collect();
    for (field, all) in [("command", &overriders.command_overrider), ("args", &overriders.args_overrider)] {
        edits.extend(all.iter().map(|it| OverrideEdit::Words(field.into(), it.clone())));
    }
    for (field, all) in [("labels", &overriders.labels_overrider), ("annotations", &overriders.annotations_overrider)] {
        edits.extend(all.iter().map(|it| OverrideEdit::Map(field.into(), it.clone())));
    }
    edits.extend(overriders.field_overrider.iter().cloned().map(OverrideEdit::Field));
    edits.extend(overriders.plaintext.iter().cloned().map(OverrideEdit::Plaintext));
    edits.extend((!overriders.image_mirror.is_empty()).then(|| OverrideEdit::Mirror(overriders.image_mirror.clone())));
    edits.extend(overriders.merge_patch.iter().map(|text| match read_documents(text.as_bytes()).as_deref() {
        Ok([patch]) if patch.value.is_object() => OverrideEdit::Merge(patch.value.clone()),
        Ok(_) => OverrideEdit::Invalid("mergePatch must be one YAML map".into()),
        Err(error) => OverrideEdit::Invalid(format!("mergePatch: {error}")),
    }));
    edits
}

impl Rule {
    pub fn targets(&self, cluster_values: ClusterValues) -> bool {
        let TargetCluster { cluster_names, label_selector, exclude } = &self.target;
        let lists = |names: &[String]| names.iter().any(|name| name == cluster_values.name);
        (cluster_names.is_empty() || lists(cluster_names))
            && !lists(exclude)
            && label_selector.as_ref().is_none_or(|selector| selector.matches(cluster_values.labels))
    }

    /// Whether it does the same on every cluster that it targets.
    pub fn is_fixed(&self) -> bool {
        self.edits.iter().all(|(_, template)| template.is_none())
    }

    /// Whether it is meant to change images.
    pub fn is_about_images(&self) -> bool {
        self.edits.iter().any(|(edit, _)| {
            matches!(edit, OverrideEdit::Mirror(_) | OverrideEdit::Image(ImageOverrider { predicate: None, .. }))
        })
    }

    pub fn fill(&self, target: Target) -> Filled {
        let mut growth = Growth::default();
        let fill = |(edit, template): &(OverrideEdit, Option<Value>)| {
            let Some(mut json) = template.clone() else { return Ok((edit.clone(), None)) };
            let secret = substitute::substitute(&mut json, target, &mut growth)?;
            // A path is quoted in messages, and becomes a key, which anyone who sees the Secret's name may see.
            let path = match edit {
                OverrideEdit::Plaintext(PlaintextOverrider { path, .. })
                | OverrideEdit::Field(FieldOverrider { field_path: path, .. }) => path.as_str(),
                _ => "",
            };
            if let Some(key) = substitute::substitute(&mut path.into(), target, &mut Growth::default())? {
                return Err(SubstitutionError::Secret(key));
            }
            // Only strings have changed, so it reads back.
            Ok((
                serde_json::from_value(json).unwrap_or_else(|_| OverrideEdit::Invalid("it cannot be read".into())),
                secret,
            ))
        };
        Filled(self.edits.iter().map(fill).collect())
    }
}

impl Filled {
    /// What its `imageMirror` makes of an image that is in no object.
    pub fn mirror(&self, name: String) -> String {
        let mut pod = serde_json::json!({"containers": [{"image": name}]});
        for edit in self.0.iter().flatten() {
            if let (OverrideEdit::Mirror(mirrors), None) = edit {
                // A mirror that makes no valid name leaves it as it is, and fails the objects that it applies to.
                let _ = image::mirror(&mut pod, mirrors, false);
            }
        }
        pod["containers"][0]["image"].as_str().map_or(name, str::to_owned)
    }

    /// Makes the edits. What goes in `notes` is odd, but no failure. A message about a `sensitive` object quotes no value.
    /// `held` is a secret variable that the object holds: from then on it is sensitive, and must stay a Secret.
    pub fn apply(
        &self,
        object: &mut Value,
        (sensitive, rules): (bool, RulesVersion),
        held: &mut Option<String>,
        notes: &mut Vec<String>,
    ) -> Result<(), String> {
        for (edit, secret) in self.0.as_ref().map_err(ToString::to_string)? {
            let Some(key) = secret else {
                edit.apply(object, (sensitive || held.is_some(), rules), notes)?;
                if let Some(key) = held.as_ref().filter(|_| !is_secret(object)) {
                    return Err(SubstitutionError::Secret(key.clone()).to_string());
                }
                continue;
            };
            let misplaced = || SubstitutionError::Secret(key.clone()).to_string();
            let before = Some(object.clone()).filter(|it| it["kind"] == "Secret" && it["apiVersion"] == "v1");
            let before = before.ok_or_else(misplaced)?;
            // The variable could be in a path inside the value, which would be quoted.
            edit.apply(object, (true, rules), &mut Vec::new())
                .map_err(|_| format!("its edit with the secret variable {key} does not apply"))?;
            let is_value = |path: &String| path.split('/').nth(1).is_some_and(|field| SECRET_VALUES.contains(&field));
            if !changed_paths(&before, object).iter().all(is_value) {
                return Err(misplaced());
            }
            *held = Some(key.clone());
        }
        Ok(())
    }
}

fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"].as_str().map(group_of) == Some("")
}

impl OverrideEdit {
    fn apply(
        &self,
        object: &mut Value,
        (sensitive, rules): (bool, RulesVersion),
        notes: &mut Vec<String>,
    ) -> Result<(), String> {
        match self {
            Self::Image(overrider) => image::apply(object, overrider, sensitive),
            Self::Words(field, overrider) => fields::words(object, field, overrider, notes),
            Self::Map(field, overrider) => fields::map(object, field, overrider),
            Self::Field(overrider) => embedded::apply(object, overrider, rules),
            Self::Plaintext(PlaintextOverrider { path, operator, value }) => {
                pointer::patch(object, path, *operator, value.as_ref().map(|value| &value.0)).map(drop)
            }
            Self::Mirror(mirrors) => image::mirror(object, mirrors, sensitive),
            Self::Merge(patch) => merge::apply(object, patch),
            Self::Invalid(fault) => Err(fault.clone()),
        }
    }
}
