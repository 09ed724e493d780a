//! Asking an agent for an object's fields, and putting them together again.
//!
//! Only scalars are asked for: lists and maps need a feature gate that is off by default, and stop at 1 KiB. Each value is
//! named by its JSON Pointer.

use serde_json::{Value, json};
use tranche_api::{marks, pointer};

use super::BORN;

/// More than any field that is asked for has. The names come back from a member.
const MAX_SEGMENTS: usize = 8;
const MAX_ITEMS: usize = 4;

fn stamp(serial: u64) -> String {
    format!("write-{serial}")
}

/// The `feedbackRules` for tranche's marks and these fields.
pub(super) fn rules(fields: Vec<String>, serial: u64) -> Value {
    let annotations =
        [marks::OWNER, marks::CLUSTER, marks::CREATED, marks::DIGEST, marks::REVISION, marks::PRUNE].into_iter();
    let annotations =
        annotations.chain([marks::INHERITED, marks::HELM_POLICY, marks::ARGO_CD_OPTIONS, marks::FLUX_PRUNE]);
    let annotations = annotations.map(|key| format!("annotations/{}", pointer::escape(key)));
    let metadata = [
        "uid".into(),
        "deletionTimestamp".into(),
        format!("labels/{BORN}"),
        format!("labels/{}", pointer::escape(marks::FLUX_PRUNE)),
    ]
    .into_iter()
    .chain(annotations);
    let paths = metadata.map(|field| format!("/metadata/{field}")).chain(fields);
    let paths = paths.map(|name| json!({"path": json_path(&name), "name": name}));
    let paths: Vec<_> = paths.chain([json!({"name": stamp(serial), "path": ".kind"})]).collect();
    json!([{"type": "JSONPaths", "jsonPaths": paths}])
}

fn segments(name: &str) -> impl Iterator<Item = String> {
    name.split('/').skip(1).take(MAX_SEGMENTS).map(pointer::unescape)
}

fn json_path(name: &str) -> String {
    let step = |segment: String| match (segment.strip_prefix("type="), segment.parse::<usize>()) {
        (Some(type_), _) => format!("[?(@.type==\"{type_}\")]"),
        (_, Ok(index)) => format!("[{index}]"),
        _ => format!(".{}", segment.replace('.', "\\.")),
    };
    segments(name).map(step).collect()
}

/// As much of the object as `values` has, and whether they were read for the write with this serial.
pub(super) fn object(values: &[Value], serial: u64) -> (Value, bool) {
    let mut object = json!({});
    for value in values {
        let scalar = ["string", "integer", "boolean"].iter().find_map(|type_| value["fieldValue"].get(type_));
        if let Some((name, scalar)) = value["name"].as_str().filter(|name| name.starts_with('/')).zip(scalar)
            && let Some(place) = segments(name).try_fold(&mut object, |place, segment| child(place, &segment))
        {
            place.clone_from(scalar);
        }
    }
    (object, values.iter().any(|value| value["name"] == stamp(serial)))
}

/// The place under `parent`, made if need be; `None` if something of another shape is there.
fn child<'a>(parent: &'a mut Value, segment: &str) -> Option<&'a mut Value> {
    let (type_, index) = (segment.strip_prefix("type="), segment.parse::<usize>().ok());
    if parent.is_null() {
        *parent = if type_.is_some() || index.is_some() { json!([]) } else { json!({}) };
    }
    match (parent, type_) {
        (Value::Object(fields), _) => Some(fields.entry(segment).or_insert(Value::Null)),
        (Value::Array(items), Some(type_)) => {
            if !items.iter().any(|item| item["type"] == type_) {
                items.push(json!({"type": type_}));
            }
            items.iter_mut().find(|item| item["type"] == type_)
        }
        (Value::Array(items), None) => {
            let index = index.filter(|index| *index < MAX_ITEMS)?;
            items.resize(items.len().max(index + 1), Value::Null);
            items.get_mut(index)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_make_an_object_whatever_a_member_names_them() {
        let names = ["/status/conditions/type=Ready/status", "/status/history/1/state", "/metadata/annotations/a.b~1c"];
        let paths = [
            r#".status.conditions[?(@.type=="Ready")].status"#,
            ".status.history[1].state",
            r".metadata.annotations.a\.b/c",
        ];
        assert_eq!(names.map(json_path), paths);
        let odd =
            ["/status/history/99999999999/state", "/status/history/1/state/deeper", "/status/history/x", "write-2"];
        let values: Vec<_> =
            names.iter().chain(&odd).map(|name| json!({"name": name, "fieldValue": {"string": "v"}})).collect();
        let status = json!({"conditions": [{"type": "Ready", "status": "v"}], "history": [null, {"state": "v"}]});
        assert_eq!(object(&values, 2), (json!({"metadata": {"annotations": {"a.b/c": "v"}}, "status": status}), true));
        assert!(!object(&values, 3).1);
    }
}
