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
    check_chart(&resource["spec"]["helm"]["chart"]).map_err(|fault| format!("spec.helm.chart: {fault}"))?;
    resource["metadata"]["managedFields"].take();
    Ok(resource)
}

/// The CRD's rules across a chart's fields, which are in CEL there.
fn check_chart(chart: &Value) -> Result<(), &'static str> {
    let given = |fields: &[&str]| fields.iter().filter(|field| !chart[**field].is_null()).count();
    match (given(&["repository"]), given(&["configMapRef", "sourceRef"])) {
        _ if chart.is_null() => Ok(()),
        (1, 0) if given(&["name"]) == 0 => Err("give the chart's name with its repository"),
        (0, 1) if given(&["version", "secretRef", "verify"]) > 0 => {
            Err("version, secretRef and verify go with a repository")
        }
        (1, 0) | (0, 1) => Ok(()),
        _ => Err("give exactly one of repository, configMapRef and sourceRef"),
    }
}

/// The path of a null in a chart's values that are given as a map. `kubectl apply` drops it.
pub fn null_in_values(value: &Value, path: &str) -> Option<String> {
    match value {
        Value::Null => path.split_once(".helm.values.").map(|(_, key)| key.to_owned()),
        Value::Object(fields) => fields.iter().find_map(|(key, it)| null_in_values(it, &format!("{path}.{key}"))),
        Value::Array(items) => items.iter().find_map(|item| null_in_values(item, path)),
        _ => None,
    }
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
