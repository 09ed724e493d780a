//! Lists with two items of one key. `kubectl apply` takes them in a pod's spec and a Service, and server-side apply does not.

use std::collections::HashSet;

use serde_json::Value;

/// Each list's name, and the fields that tell its items apart.
const KEYED: [(&str, &[&str]); 11] = [
    ("containers", &["name"]),
    ("env", &["name"]),
    ("hostAliases", &["ip"]),
    ("imagePullSecrets", &["name"]),
    ("initContainers", &["name"]),
    ("ports", &["containerPort", "port", "protocol"]),
    ("resourceClaims", &["name"]),
    ("topologySpreadConstraints", &["topologyKey", "whenUnsatisfiable"]),
    ("volumeDevices", &["devicePath"]),
    ("volumeMounts", &["mountPath"]),
    ("volumes", &["name"]),
];

/// A sentence on each such list of a built-in workload or a Service. It quotes no value if `sensitive`.
pub fn notes(manifest: &Value, sensitive: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if ["v1", "apps/v1", "batch/v1"].iter().any(|version| manifest["apiVersion"] == *version) {
        walk(&manifest["spec"], "/spec", sensitive, &mut notes);
    }
    notes
}

fn walk(value: &Value, path: &str, sensitive: bool, notes: &mut Vec<String>) {
    for (name, field) in value.as_object().into_iter().flatten().filter(|(_, it)| it.is_object() || it.is_array()) {
        let (path, items) = (format!("{path}/{name}"), field.as_array().map_or(&[][..], Vec::as_slice));
        if let Some((_, fields)) = KEYED.iter().find(|(list, _)| list == name) {
            let mut seen = HashSet::new();
            for key in items.iter().map(|item| key(item, fields)).filter(|key| !seen.insert(key.clone())) {
                let key = if sensitive { "one key".into() } else { key };
                notes.push(format!("{path} has two items with {key}, which server-side apply refuses. Keep one"));
            }
        }
        walk(field, &path, sensitive, notes);
        items.iter().enumerate().for_each(|(index, item)| walk(item, &format!("{path}/{index}"), sensitive, notes));
    }
}

fn key(item: &Value, fields: &[&str]) -> String {
    let part = |field: &&str| match &item[field] {
        Value::Null => (*field == "protocol").then(|| "protocol \"TCP\"".to_owned()),
        value => Some(format!("{field} {value}")),
    };
    fields.iter().filter_map(part).collect::<Vec<_>>().join(" and ")
}
