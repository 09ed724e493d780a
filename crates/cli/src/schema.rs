//! Holding a resource from a file to its CRD, so that a misspelt field is not silently passed over.

use std::sync::LazyLock;

use serde_json::Value;

/// The resource as `kubectl apply` would leave it on the hub, or what the hub would refuse in its shape.
pub fn as_the_hub_takes_it(mut resource: Value) -> Result<Value, String> {
    static CRDS: LazyLock<Vec<Value>> = LazyLock::new(tranche_api::crds);
    let crd =
        CRDS.iter().find(|crd| crd["spec"]["names"]["kind"] == resource["kind"]).ok_or("tranche has no such kind")?;
    let version = &crd["spec"]["versions"][0];
    if resource["apiVersion"].as_str().and_then(|given| given.strip_prefix("tranche.dev/")) != version["name"].as_str()
    {
        return Err(format!("its apiVersion must be tranche.dev/{}", version["name"].as_str().unwrap_or_default()));
    }
    if let Some(fields) = resource.as_object_mut() {
        fields.remove("status");
        if let Some(stray) =
            fields.keys().find(|key| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "spec"))
        {
            return Err(format!("it has no field {stray}"));
        }
    }
    let mut resource = tranche_render::as_kubectl_applies(resource);
    check(&resource["spec"], &version["schema"]["openAPIV3Schema"]["properties"]["spec"], "spec")?;
    resource["metadata"]["managedFields"].take();
    Ok(resource)
}

fn check(value: &Value, schema: &Value, path: &str) -> Result<(), String> {
    let wanted = schema["type"].as_str().unwrap_or_default();
    let fits = match value {
        Value::Object(_) => wanted == "object",
        Value::Array(_) => wanted == "array",
        Value::String(_) => wanted == "string",
        Value::Bool(_) => wanted == "boolean",
        Value::Number(number) => wanted == "integer" && number.is_i64(),
        Value::Null => false,
    };
    match (wanted, schema["enum"].as_array()) {
        ("", _) => return Ok(()),
        ("string", _) if !fits => return Err(format!("{path} must be a string: put it in quotes")),
        _ if !fits => return Err(format!("{path} must be of the type {wanted}")),
        (_, Some(allowed)) if !allowed.contains(value) => {
            let allowed: Vec<_> = allowed.iter().filter_map(Value::as_str).collect();
            return Err(format!("{path} must be one of {}", allowed.join(", ")));
        }
        _ => {}
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = required.find(|name| value[*name].is_null()) {
        return Err(format!("{path}.{name} is required"));
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        match schema["properties"].get(key).or(schema.get("additionalProperties")) {
            Some(schema) => check(field, schema, &format!("{path}.{key}"))?,
            None if schema["x-kubernetes-preserve-unknown-fields"] == true => {}
            None => return Err(format!("it has no field {path}.{key}")),
        }
    }
    let mut items = value.as_array().into_iter().flatten().enumerate();
    items.try_for_each(|(index, item)| check(item, &schema["items"], &format!("{path}[{index}]")))
}
