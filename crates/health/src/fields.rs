//! Reading the fields that many kinds share. A field that is absent, or of another type, reads as empty.

use jiff::Timestamp;
use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The object's condition of this type, if it has this status.
pub fn condition<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).iter().find(|found| found["type"] == type_ && found["status"] == status)
}

/// `Reason: message`, or whichever of the two it has, or else its type and status.
pub fn explain(condition: &Value) -> String {
    match (text(&condition["reason"]), text(&condition["message"])) {
        ("", "") => format!("{} is {}", text(&condition["type"]), text(&condition["status"])),
        (one, "") | ("", one) => one.to_owned(),
        (reason, message) => format!("{reason}: {message}"),
    }
}

/// Whether the status is about an older spec than the object has.
pub fn is_stale(object: &Value) -> bool {
    number(&object["status"]["observedGeneration"]) < number(&object["metadata"]["generation"])
}

/// As [`is_stale`], for a kind that need not report a generation. Some report it as a string.
pub fn is_behind(object: &Value) -> bool {
    let observed = &object["status"]["observedGeneration"];
    let observed = observed.as_i64().or_else(|| text(observed).parse().ok());
    observed.is_some_and(|observed| observed < number(&object["metadata"]["generation"]))
}

/// Whether it holds nothing but empty strings, lists and maps.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The sentence, followed by the `reason` and `message` of `source` if it has any.
pub fn with_cause(sentence: String, source: &Value) -> String {
    match (text(&source["reason"]), text(&source["message"])) {
        ("", "") => sentence,
        _ => format!("{sentence}: {}", explain(source)),
    }
}

/// The JSON Pointer of a field of what is at `path`.
pub fn pointer(path: &str, key: &str) -> String {
    format!("{path}/{}", tranche_api::pointer::escape(key))
}

/// When a manager whose set of fields passes this test last changed the object.
pub fn last_write(object: &Value, has_fields: impl Fn(&Value) -> bool) -> Option<Timestamp> {
    let entries = items(&object["metadata"]["managedFields"]).iter().filter(|entry| has_fields(&entry["fieldsV1"]));
    entries.filter_map(|entry| text(&entry["time"]).parse().ok()).max()
}
