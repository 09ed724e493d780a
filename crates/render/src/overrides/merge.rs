//! `mergePatch`: maps merge, `null` removes, and the lists that Kubernetes merges by key are merged by that key.

use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";

pub fn apply(object: &mut Value, patch: &Value) -> Result<(), String> {
    merge(object, patch, "")
}

/// The key by which a list in a built-in kind merges. It goes by the field's name, so that a pod template in a custom
/// resource merges too. Any other list is replaced whole.
fn merge_key(field: &str, items: &[Value]) -> Option<&'static str> {
    let has = |key: &str| items.iter().any(|item| item.get(key).is_some());
    Some(match field {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "secrets"
        | "webhooks"
        | "resourceClaims"
        | "schedulingGates"
        | "matchConditions"
        | "variables"
        | "claims" => "name",
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        "ownerReferences" => "uid",
        "ports" if has("containerPort") => "containerPort",
        // A NetworkPolicy's are within its rules, which are replaced whole.
        "ports" => "port",
        _ => return None,
    })
    .filter(|key| items.iter().all(|item| item.get(key).is_some()))
}

fn directive<'a>(patch: &'a Value, path: &str) -> Result<Option<&'a str>, String> {
    match patch.get(DIRECTIVE).map(Value::as_str) {
        None | Some(Some("merge")) => Ok(None),
        Some(known @ Some("delete" | "replace")) => Ok(known),
        Some(_) => Err(format!("mergePatch: {path}/{DIRECTIVE} must be delete, replace or merge")),
    }
}

fn merge(target: &mut Value, patch: &Value, path: &str) -> Result<(), String> {
    match patch {
        Value::Object(changes) => {
            let kept =
                if directive(patch, path)?.is_none() { target.as_object_mut().map(std::mem::take) } else { None };
            let mut fields: Map<_, _> = kept.unwrap_or_default();
            for (key, change) in changes.iter().filter(|(key, _)| *key != DIRECTIVE) {
                let path = format!("{path}/{key}");
                if change.is_null() || directive(change, &path)? == Some("delete") {
                    fields.remove(key);
                } else {
                    merge(fields.entry(key).or_insert(Value::Null), change, &path)?;
                }
            }
            *target = fields.into();
        }
        Value::Array(changes) => *target = merge_list(target.take(), changes, path)?.into(),
        scalar => *target = scalar.clone(),
    }
    Ok(())
}

fn merge_list(target: Value, changes: &[Value], path: &str) -> Result<Vec<Value>, String> {
    let is_replace =
        |change: &&Value| change.as_object().is_some_and(|it| it.len() == 1) && change[DIRECTIVE] == "replace";
    let (replace, changes): (Vec<_>, Vec<_>) = changes.iter().partition(is_replace);
    let mut items = match target {
        Value::Array(items) if replace.is_empty() => items,
        _ => Vec::new(),
    };
    let field = path.rsplit('/').next().unwrap_or_default();
    let sample = if items.is_empty() { changes.iter().copied().cloned().collect() } else { items.clone() };
    let Some(key) = merge_key(field, &sample) else {
        return match changes.iter().any(|change| change.get(DIRECTIVE).is_some()) {
            true => Err(format!(
                "mergePatch: {path} does not merge by key, so its items take no {DIRECTIVE}. Give the whole list"
            )),
            false => Ok(changes.into_iter().cloned().collect()),
        };
    };
    for change in changes {
        let wanted = change.get(key).ok_or_else(|| format!("mergePatch: each item of {path} needs its {key}"))?;
        // One port may be open for both TCP and UDP.
        let same = |item: &Value| {
            let protocol = |it: &Value| it["protocol"].as_str().unwrap_or("TCP").to_owned();
            item[key] == *wanted && (change.get("protocol").is_none() || protocol(item) == protocol(change))
        };
        let index = items.iter().position(same).unwrap_or_else(|| {
            items.push(Value::Null);
            items.len() - 1
        });
        let path = format!("{path}/{index}");
        match directive(change, &path)? {
            Some("delete") => drop(items.remove(index)),
            _ => merge(&mut items[index], change, &path)?,
        }
    }
    Ok(items)
}
