//! Reads fields of a manifest or a live object, where a field of the wrong type counts as empty.

use serde_json::Value;

/// A list's items. Whatever else a manifest has in its place is an empty list.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
