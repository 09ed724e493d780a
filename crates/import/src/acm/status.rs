//! The `status` of an object template, as a health check.

use serde_json::Value;

/// A health check compiles up to 4,096 bytes, 32 nested brackets and 64 operations deep. Terms nest as they are joined.
const MAX_BYTES: usize = 4096;
const MAX_OPERATIONS: usize = 28;

/// CEL that holds when the live status has all that this one has. `None` if it would be too long to compile.
pub fn ready_when(status: &Value) -> Option<String> {
    let expression = all(terms("self.status", status, 0));
    let operations = expression.matches(" && ").count() + expression.matches(".exists(").count();
    (expression.len() <= MAX_BYTES && operations <= MAX_OPERATIONS).then_some(expression)
}

fn all(terms: Vec<String>) -> String {
    if terms.is_empty() { "true".into() } else { terms.join(" && ") }
}

/// Each item of a list must match some live item, in any order.
fn terms(path: &str, wanted: &Value, depth: usize) -> Vec<String> {
    match wanted {
        Value::Null => Vec::new(),
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| terms(&select(path, key), it, depth)).collect(),
        Value::Array(items) => {
            let item = format!("item{depth}");
            items.iter().map(|it| format!("{path}.exists({item}, {})", all(terms(&item, it, depth + 1)))).collect()
        }
        scalar => vec![format!("{path} == {scalar}")],
    }
}

fn select(path: &str, key: &str) -> String {
    let is_word = key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.chars().all(|c| c.is_ascii_alphanumeric());
    if is_word && !["in", "null", "true", "false"].contains(&key) {
        format!("{path}.{key}")
    } else {
        format!("{path}[{}]", Value::from(key))
    }
}
