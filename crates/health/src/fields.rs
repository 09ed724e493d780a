//! Reading the fields that many kinds share. A field that is absent, or of another type, reads as empty.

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
