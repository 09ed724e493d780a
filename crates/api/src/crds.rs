//! The CustomResourceDefinitions, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{ClusterGroupRollout, FleetCluster, FleetOverride, FleetPolicy, RolloutApproval, RolloutTarget};

/// The CRD of every kind, as JSON.
pub fn crds() -> Vec<Value> {
    let named_by_users = [FleetCluster::crd(), FleetPolicy::crd(), FleetOverride::crd(), ClusterGroupRollout::crd()];
    let named_by_users = named_by_users.into_iter().map(|crd| finish(json!(crd), true));
    named_by_users.chain([RolloutApproval::crd(), RolloutTarget::crd()].map(|crd| finish(json!(crd), false))).collect()
}

fn finish(mut crd: Value, short_name: bool) -> Value {
    let root = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    tidy(root);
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
