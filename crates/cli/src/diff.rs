//! The difference between two versions of an object, with secret values masked, and the clusters that share one.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use console::style;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;
use tranche_api::{ObjectId, count, some_names};
use tranche_plan::rollout::sort_by_name;
use tranche_render::{Content, Object};

/// A cluster's objects, by the identity under which they are shown.
pub type Objects = BTreeMap<ObjectId, Arc<Object>>;

/// What changes on a group of clusters. The lines around the changes are those of the first cluster.
#[derive(Serialize)]
pub struct Diff {
    pub clusters: Vec<String>,
    pub diff: String,
}

/// An object's digest before and after.
type Change = (Option<String>, Option<String>);

/// Clusters, gathered by what changes on them.
#[derive(Default)]
pub struct DiffGroups(BTreeMap<Vec<Change>, Diff>);

impl DiffGroups {
    pub fn add(&mut self, cluster: &str, content: &Content, before: &Objects, after: &Objects) {
        let digest = |object: Option<&Arc<Object>>| object.map(|object| object.digest.clone());
        let ids: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let pairs = ids.into_iter().map(|id| (id, before.get(id), after.get(id)));
        let changed: Vec<_> = pairs.filter(|(_, old, new)| digest(*old) != digest(*new)).collect();
        if changed.is_empty() {
            return;
        }
        let shown = |object: Option<&Arc<Object>>| object.map_or(Value::Null, |object| content.shown_manifest(object));
        let text = |&(id, old, new): &(&ObjectId, Option<&Arc<Object>>, Option<&Arc<Object>>)| {
            diff(
                &id.to_string(),
                shown(old),
                shown(new),
                [old, new].into_iter().flatten().any(|object| object.sensitive),
            )
        };
        let key = changed.iter().map(|(_, old, new)| (digest(*old), digest(*new))).collect();
        let group = self
            .0
            .entry(key)
            .or_insert_with(|| Diff { clusters: Vec::new(), diff: changed.iter().map(text).collect() });
        group.clusters.push(cluster.to_owned());
    }

    pub fn finish(self) -> Vec<Diff> {
        Diff::merged(self.0.into_values().filter(|group| !group.diff.is_empty()))
    }
}

impl Diff {
    /// One diff for the clusters that have the same changed lines, whatever the lines around them. The largest group is first.
    pub fn merged(groups: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut groups: Vec<_> = groups.collect();
        sort_by_name(&mut groups, |group| group.clusters.first().map_or("", String::as_str));
        let mut by_lines = BTreeMap::<String, Self>::new();
        for Self { clusters, diff } in groups {
            let changed = diff.split_inclusive('\n').filter(|line| line.starts_with(['+', '-'])).collect();
            by_lines.entry(changed).or_insert(Self { clusters: Vec::new(), diff }).clusters.extend(clusters);
        }
        let mut merged: Vec<_> = by_lines.into_values().collect();
        merged.iter_mut().for_each(|group| sort_by_name(&mut group.clusters, String::as_str));
        merged.sort_by_key(|group| (Reverse(group.clusters.len()), group.clusters.first().cloned()));
        merged
    }

    pub fn title(&self) -> String {
        format!("On {} ({})", count(self.clusters.len(), "cluster"), some_names(&self.clusters))
    }
}

pub fn coloured(line: &str) -> String {
    match line.chars().next() {
        _ if line.starts_with("--- ") || line.starts_with("+++ ") => style(line).bold(),
        Some('+') => style(line).green(),
        Some('-') => style(line).red(),
        Some('@') => style(line).cyan(),
        _ => style(line),
    }
    .to_string()
}

/// A manifest that can be shown, though it holds secret values.
pub fn masked(mut manifest: Value) -> Value {
    let is_secret = manifest["kind"] == "Secret" && manifest["apiVersion"] == "v1";
    mask_object(&mut manifest, &Value::Null, "***", is_secret);
    manifest
}

/// A unified diff of the two as YAML; null stands for no object. A masked value shows only whether it changes.
pub fn diff(title: &str, mut before: Value, mut after: Value, sensitive: bool) -> String {
    if sensitive {
        let is_secret =
            [&before, &after].iter().all(|it| it.is_null() || (it["kind"] == "Secret" && it["apiVersion"] == "v1"));
        let (old, new) = (before.clone(), after.clone());
        mask_object(&mut before, &new, "*** (before)", is_secret);
        mask_object(&mut after, &old, "*** (after)", is_secret);
    }
    let yaml = |value: &Value| {
        if value.is_null() {
            String::new()
        } else {
            serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
        }
    };
    let name = |value: &Value| if value.is_null() { "(none)" } else { title };
    TextDiff::from_lines(yaml(&before), yaml(&after)).unified_diff().header(name(&before), name(&after)).to_string()
}

/// All but the identity and a Secret's type: even annotations may repeat its values.
fn mask_object(object: &mut Value, other: &Value, changed: &str, is_secret: bool) {
    for (key, field) in object.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "apiVersion" | "kind" => {}
            "type" if is_secret => {}
            "metadata" => {
                let hidden = field
                    .as_object_mut()
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace"));
                hidden.for_each(|(inner, value)| mask(value, &other[key][inner], changed));
            }
            _ => mask(field, &other[key], changed),
        }
    }
}

fn mask(value: &mut Value, other: &Value, changed: &str) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| mask(field, &other[key], changed)),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| mask(item, &other[index], changed))
        }
        _ => *value = if value == other || other.is_null() { "***" } else { changed }.into(),
    }
}
