//! Stand-ins for secret values. An object that comes out the same with them cannot hold the real ones.

use serde_json::Value;

/// A value of the same shape in which every letter, digit and scalar differs, so that even a part of it shows. It keeps each
/// character's class, which a chart's schema or a nested format may need.
pub fn of_value(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => number.as_i64().map_or(1, |number| number ^ 1).into(),
        Value::String(text) => of_text(text).into(),
        Value::Array(items) => items.iter().map(of_value).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), of_value(field))).collect(),
    }
}

pub fn of_text(text: &str) -> String {
    let keeps_marks = text.contains(char::is_alphanumeric);
    let other = |c: char| match c {
        'z' => 'a',
        'Z' => 'A',
        '9' => '1',
        _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        _ if keeps_marks && c.is_ascii() => c,
        _ => 'x',
    };
    text.chars().map(other).collect()
}
