//! Moving fields between field managers. The API server drops a field when its last manager stops applying it, so who
//! holds a field decides whether it stays.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tranche_api::marks::{FIELD_MANAGER, is_kubectl};

/// Holds the fields of an object that tranche has released and must not change again.
const RELEASED: &str = "tranche-released";

/// The tools that deploy manifests, by how their managers' names begin. Controllers keep their fields.
const DEPLOYERS: [&str; 6] = ["kubectl", "helm", "argocd", "kustomize-controller", "before-first-apply", RELEASED];

fn entries(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

/// The manager of an entry for the object itself, and not for its status or scale.
fn manager(entry: &Value) -> Option<&str> {
    entry["manager"].as_str().filter(|_| entry["subresource"].is_null())
}

/// Who made an object: a deploying tool if one has fields in it, or else its first manager.
pub fn maker(object: &Value) -> Option<String> {
    let managers = entries(object).iter().filter_map(manager).filter(|name| !name.starts_with(FIELD_MANAGER));
    managers.min_by_key(|name| !is_deployer(name)).map(str::to_owned)
}

fn is_deployer(name: &str) -> bool {
    DEPLOYERS.iter().any(|start| name.starts_with(start))
}

/// The fields that the deploying tools hold, and those that any other manager does.
pub fn field_sets(object: &Value) -> (Value, Value) {
    let (mut deployers, mut others) = (json!({}), json!({}));
    for entry in entries(object) {
        unite(if manager(entry).is_some_and(is_deployer) { &mut deployers } else { &mut others }, &entry["fieldsV1"]);
    }
    (deployers, others)
}

/// `managedFields` with the deploying tools' fields made ours; `None` if they have none.
pub fn adopted(object: &Value) -> Option<Value> {
    fold(object, is_deployer, FIELD_MANAGER, "Apply")
}

/// `managedFields` with our fields given away, so that a later apply under our name leaves them; `None` if we have none.
pub fn released(object: &Value) -> Option<Value> {
    fold(object, |name| name == FIELD_MANAGER, RELEASED, "Update")
}

/// `managedFields` with these fields of kubectl's made ours. Each is given by its keys in a field set.
pub fn reclaimed(object: &Value, fields: &[&[String]]) -> Value {
    taken_over(object, fields, is_kubectl, json!({}))
}

/// `managedFields` with these fields made ours, whoever holds them and even if nobody does.
pub fn seized(object: &Value, fields: &[Vec<String>]) -> Value {
    let mut taken = json!({});
    fields.iter().for_each(|keys| unite(&mut taken, &keys.iter().rfold(json!({}), |below, key| json!({key: below}))));
    taken_over(object, &fields.iter().map(Vec::as_slice).collect::<Vec<_>>(), |name| name != FIELD_MANAGER, taken)
}

fn taken_over(object: &Value, fields: &[&[String]], from: fn(&str) -> bool, mut taken: Value) -> Value {
    let mut all = entries(object).to_vec();
    for entry in all.iter_mut().filter(|entry| entry["manager"].as_str().is_some_and(from)) {
        for keys in fields {
            entry.get_mut("fieldsV1").and_then(|set| cut(set, keys)).inspect(|branch| unite(&mut taken, branch));
        }
    }
    all.retain(|entry| entry["fieldsV1"] != json!({}));
    match all.iter_mut().find(|entry| manager(entry) == Some(FIELD_MANAGER) && entry["operation"] == "Apply") {
        Some(ours) => unite(&mut ours["fieldsV1"], &taken),
        None => all.push(entry(object, FIELD_MANAGER, "Apply", taken)),
    }
    all.into()
}

/// Whether `spec.replicas` is among our fields.
pub fn holds_replicas(object: &Value) -> bool {
    entries(object)
        .iter()
        .any(|it| manager(it) == Some(FIELD_MANAGER) && it["fieldsV1"]["f:spec"]["f:replicas"].is_object())
}

/// Whether another manager holds a field of one of these names, anywhere in the spec.
pub fn others_hold_any(object: &Value, names: &[&str]) -> bool {
    fn has(set: &Value, names: &[&str]) -> bool {
        let is_named = |key: &str| key.strip_prefix("f:").is_some_and(|name| names.contains(&name));
        set.as_object().into_iter().flatten().any(|(key, below)| is_named(key) || has(below, names))
    }
    entries(object).iter().any(|entry| entry["manager"] != FIELD_MANAGER && has(&entry["fieldsV1"]["f:spec"], names))
}

/// Each manager's hold on one place in an object, with whether it is ours.
#[derive(Clone)]
pub struct Holds<'a>(Vec<(bool, &'a Value)>);

impl<'a> Holds<'a> {
    pub fn new(object: &'a Value) -> Self {
        Self(entries(object).iter().map(|entry| (entry["manager"] == FIELD_MANAGER, &entry["fieldsV1"])).collect())
    }

    pub fn below(&self, key: &str) -> Self {
        Self(self.0.iter().filter_map(|(is_ours, set)| Some((*is_ours, set.get(key)?))).collect())
    }

    /// Whether leaving it out of an apply removes it.
    pub fn is_only_ours(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|(is_ours, _)| *is_ours)
    }

    /// The keys of the items that anyone holds, if it is a list.
    pub fn item_keys(&self) -> BTreeSet<&'a str> {
        let keys = self.0.iter().filter_map(|(_, set)| set.as_object()).flat_map(|set| set.keys());
        keys.map(String::as_str).filter(|key| key.starts_with("k:")).collect()
    }
}

/// Takes a field out of a set, and returns a set of it alone.
fn cut(set: &mut Value, keys: &[String]) -> Option<Value> {
    let ((key, rest), set) = (keys.split_first()?, set.as_object_mut()?);
    let branch = if rest.is_empty() { set.remove(key)? } else { cut(set.get_mut(key)?, rest)? };
    // An empty node would say that all of what is above the field is held.
    if set.get(key).is_some_and(|left| *left == json!({})) {
        set.remove(key);
    }
    Some(json!({key: branch}))
}

fn entry(object: &Value, manager: &str, operation: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": operation, "apiVersion": object["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": fields})
}

fn fold(object: &Value, from: impl Fn(&str) -> bool, to: &str, operation: &str) -> Option<Value> {
    entries(object).iter().filter_map(manager).find(|name| from(name))?;
    let (folded, mut kept): (Vec<_>, Vec<_>) =
        entries(object).iter().cloned().partition(|entry| manager(entry).is_some_and(|name| from(name) || name == to));
    let mut fields = json!({});
    folded.iter().for_each(|entry| unite(&mut fields, &entry["fieldsV1"]));
    kept.push(entry(object, to, operation, fields));
    Some(kept.into())
}

/// In a field set, `{}` is a field that is held, and `.` says so of a field that also has held children.
fn unite(set: &mut Value, more: &Value) {
    let (Some(set), Some(more)) = (set.as_object_mut(), more.as_object()) else { return };
    let is_leaf = |value: &Value| value.as_object().is_some_and(|fields| fields.is_empty());
    for (key, theirs) in more {
        let ours = set.entry(key).or_insert_with(|| theirs.clone());
        if is_leaf(ours) != is_leaf(theirs) {
            unite(ours, &json!({".": {}}));
        }
        unite(ours, theirs);
    }
}
