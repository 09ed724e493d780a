//! The CustomResourceDefinitions, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{
    ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, FleetNotifier, FleetOverride, FleetPolicy,
    RolloutApproval, RolloutRecord, RolloutTarget,
};

/// The CRD of every kind, as JSON.
pub fn crds() -> Vec<Value> {
    let named_by_users = [
        FleetCluster::crd(),
        FleetPolicy::crd(),
        FleetOverride::crd(),
        ClusterGroupRollout::crd(),
        FleetFreeze::crd(),
        FleetBudget::crd(),
        FleetNotifier::crd(),
    ];
    let named_by_users = named_by_users.into_iter().map(|crd| finish(json!(crd), true));
    let others = [RolloutApproval::crd(), RolloutTarget::crd()].map(|crd| finish(json!(crd), false));
    named_by_users.chain(others).chain([record()]).collect()
}

/// A record's status is no subresource, so that one write stores it and every backup keeps it.
fn record() -> Value {
    let mut crd = json!(RolloutRecord::crd());
    let version = &mut crd["spec"]["versions"][0];
    version.as_object_mut().map(|fields| fields.remove("subresources"));
    let root = &mut version["schema"]["openAPIV3Schema"];
    tidy(root);
    root["properties"]["spec"]["x-kubernetes-validations"] =
        json!([{"rule": "self == oldSelf", "message": "a record's spec cannot change"}]);
    root["x-kubernetes-validations"] =
        json!([{"rule": "has(self.status) || !has(oldSelf.status)", "message": "a record's status cannot be removed"}]);
    crd
}

fn finish(mut crd: Value, short_name: bool) -> Value {
    let root = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    tidy(root);
    drop_defaults_in_lists(&mut root["properties"]["spec"], false);
    if short_name {
        root["x-kubernetes-validations"] = json!([{
            "rule": "size(self.metadata.name) <= 63",
            "message": "the name must have at most 63 characters, since it is used as a label's value",
        }]);
    }
    if let Some(status) = root.pointer_mut("/properties/status") {
        // Flux and Argo CD take a resource with no status for a finished one.
        status["default"] = json!({"observedGeneration": -1});
    }
    crd
}

/// `kubectl apply` and Argo CD compare a list whole. A default that the hub filled in would make it look changed for ever. The
/// operator has the same defaults.
fn drop_defaults_in_lists(schema: &mut Value, is_in_list: bool) {
    let Some(fields) = schema.as_object_mut() else { return };
    if is_in_list
        && let Some(default) = fields.remove("default")
        && let Some(Value::String(description)) = fields.get_mut("description")
        && !default.is_object()
    {
        *description += &format!(" Default: `{}`.", default.to_string().trim_matches('"'));
    }
    if let Some(Value::Object(properties)) = fields.get_mut("properties") {
        properties.values_mut().for_each(|field| drop_defaults_in_lists(field, is_in_list));
    }
    if let Some(items) = fields.get_mut("items") {
        drop_defaults_in_lists(items, true);
    }
}

/// Makes a derived schema into what the API server and `kubectl explain` want.
fn tidy(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    // An optional field is left out, never null.
    schema.remove("nullable");
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint")) {
        schema.insert("format".into(), "int64".into());
    }
    for bound in ["minimum", "maximum"] {
        if let Some(number) = schema.get(bound).and_then(Value::as_f64) {
            schema.insert(bound.into(), json!(number as i64));
        }
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(tidy);
    }
    if let Some(items) = schema.get_mut("items") {
        tidy(items);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(path: &str, schema: &Value, found: &mut Vec<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            if field["description"].as_str().is_none_or(str::is_empty) {
                found.push(path.clone());
            }
            undescribed(&path, field, found);
            undescribed(&path, &field["items"], found);
        }
    }

    #[test]
    fn every_field_has_a_description() {
        let mut found = Vec::new();
        for crd in crds() {
            let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            assert!(root["properties"]["spec"]["properties"].is_object());
            undescribed(crd["spec"]["names"]["kind"].as_str().unwrap(), root, &mut found);
        }
        assert_eq!(found, [""; 0]);
    }
}
