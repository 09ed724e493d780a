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

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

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
    substitute::{self, Filling, SECRET_VALUES, SubstitutionError, is_template},
    values,
};

/// An override as a revision stores it. Its JSON is both the stored format and what is digested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub name: String,
    pub spec: FleetOverrideSpec,
    /// The digest of each chart that its `helm.version` asks for, by the key of the request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub charts: BTreeMap<String, String>,
}

/// Its rules, in whichever form they are given.
pub fn rules_of(spec: &FleetOverrideSpec) -> impl Iterator<Item = (&Option<TargetCluster>, &Overriders)> {
    let rules = spec.override_rules.iter().map(|rule| (&rule.target_cluster, &rule.overriders));
    let short = spec.overriders.iter().filter(|_| spec.override_rules.is_empty());
    rules.chain(short.map(|overriders| (&spec.target_cluster, overriders)))
}

/// Whether it may change a policy of this name.
pub fn admits(policies: &[String], policy: &str) -> bool {
    policies.is_empty() || policies.iter().any(|name| name == policy)
}

#[derive(Debug)]
pub struct Compiled {
    pub name: Arc<str>,
    pub policies: Vec<String>,
    selectors: Vec<ResourceSelector>,
    /// Those that change objects.
    pub rules: Vec<Rule>,
    /// Those that change a chart.
    pub chart_rules: Vec<ChartRule>,
    /// The variables that it uses.
    pub variables: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Rule {
    target: TargetCluster,
    /// Each edit, with its JSON if it has placeholders.
    edits: Vec<(OverrideEdit, Option<Value>)>,
}

#[derive(Debug)]
pub struct ChartRule {
    target: TargetCluster,
    pub version: Option<String>,
    /// Or why they cannot be read, which fails each cluster that it targets.
    pub values: Result<Value, String>,
}

impl ChartRule {
    pub fn targets(&self, cluster_values: ClusterValues) -> bool {
        targets(&self.target, cluster_values)
    }
}

fn targets(TargetCluster { cluster_names, label_selector, exclude }: &TargetCluster, cluster: ClusterValues) -> bool {
    let lists = |names: &[String]| names.iter().any(|name| name == cluster.name);
    (cluster_names.is_empty() || lists(cluster_names))
        && !lists(exclude)
        && label_selector.as_ref().is_none_or(|selector| selector.matches(cluster.labels))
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
    pub fn new(Override { name, spec, .. }: &Override) -> Self {
        let is_bad = |selector: &Option<Selector>| selector.as_ref().is_some_and(|selector| !selector.is_valid());
        let bad_selector = spec.resource_selectors.iter().any(|selector| is_bad(&selector.label_selector));
        let (mut rules, mut chart_rules, mut variables) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (target, overriders) in rules_of(spec) {
            let (mut target, mut edits) = (target.clone().unwrap_or_default(), edits(overriders));
            let is_only_for_charts = edits.is_empty() && overriders.helm.is_some();
            let mut values = values::inline(overriders.helm.as_ref().and_then(|helm| helm.values.as_ref()));
            if bad_selector || is_bad(&target.label_selector) {
                let fault = "a labelSelector is not valid: In and NotIn need values, and the other operators take none";
                (target.label_selector, edits) = (None, vec![OverrideEdit::Invalid(fault.into())]);
                values = Err(fault.into());
            }
            if let Some(helm) = &overriders.helm {
                values.iter().for_each(|values| _ = substitute::scan(values, &mut variables));
                chart_rules.push(ChartRule { target: target.clone(), version: helm.version.clone(), values });
            }
            let template = |edit: OverrideEdit| {
                let json = serde_json::to_value(&edit).ok().filter(|json| substitute::scan(json, &mut variables));
                (edit, json)
            };
            rules.extend(
                (!is_only_for_charts).then(|| Rule { target, edits: edits.into_iter().map(template).collect() }),
            );
        }
        let (policies, selectors) = (spec.policies.clone(), spec.resource_selectors.clone());
        Self { name: name.as_str().into(), policies, selectors, rules, chart_rules, variables }
    }

    /// How it selects an object, if it does. Until the object is `filled`, a placeholder may turn out to be anything.
    pub fn precision(&self, policy: &str, id: &ObjectId, manifest: &Value, filled: bool) -> Option<Precision> {
        if !admits(&self.policies, policy) || (self.rules.is_empty() && !self.chart_rules.is_empty()) {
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
        targets(&self.target, cluster_values)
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

    pub fn fill(&self, target: Target, rules: RulesVersion) -> Filled {
        let mut filling = Filling::new(rules);
        let fill = |(edit, template): &(OverrideEdit, Option<Value>)| {
            let Some(mut json) = template.clone() else { return Ok((edit.clone(), None)) };
            let secret = substitute::substitute(&mut json, target, &mut filling)?;
            // A path is quoted in messages, and becomes a key, which anyone who sees the Secret's name may see.
            let path = match edit {
                OverrideEdit::Plaintext(PlaintextOverrider { path, .. })
                | OverrideEdit::Field(FieldOverrider { field_path: path, .. }) => path.as_str(),
                _ => "",
            };
            if let Some(key) = substitute::substitute(&mut path.into(), target, &mut Filling::new(rules))? {
                return Err(SubstitutionError::Secret(key));
            }
            let misplaced = "it has a variable with int, bool or json in a field that takes only text";
            Ok((serde_json::from_value(json).unwrap_or_else(|_| OverrideEdit::Invalid(misplaced.into())), secret))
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

    /// Makes only its edits of images, to an object that is in no policy. A mirror applies even if the object is not `selected`.
    pub fn apply_to_images(&self, object: &mut Value, is_selected: bool) {
        for edit in self.0.iter().flatten() {
            // An edit that makes no valid name fails the policy's own objects, which is where it is reported.
            let _ = match edit {
                (OverrideEdit::Mirror(mirrors), None) => image::mirror(object, mirrors, true),
                (OverrideEdit::Image(overrider), None) if is_selected => image::apply(object, overrider, true),
                _ => continue,
            };
        }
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
