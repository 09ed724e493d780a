//! The difference between two versions of an object, with secret values masked.

use serde_json::Value;
use similar::TextDiff;

/// A unified diff of the two as YAML; null stands for no object. A masked value shows only whether it changes.
pub fn diff(title: &str, mut before: Value, mut after: Value, sensitive: bool) -> String {
    if sensitive {
        let is_secret =
            [&before, &after].iter().all(|it| it.is_null() || (it["kind"] == "Secret" && it["apiVersion"] == "v1"));
        let (old, new) = (before.clone(), after.clone());
        mask_object(&mut before, &new, "*** (before)", is_secret);
        mask_object(&mut after, &old, "*** (after)", is_secret);
    }
    let yaml = |value: &Value| {
        if value.is_null() {
            String::new()
        } else {
            serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
        }
    };
    let name = |value: &Value| if value.is_null() { "(none)" } else { title };
    TextDiff::from_lines(yaml(&before), yaml(&after)).unified_diff().header(name(&before), name(&after)).to_string()
}

/// All but the identity and a Secret's type: even annotations may repeat its values.
fn mask_object(object: &mut Value, other: &Value, changed: &str, is_secret: bool) {
    for (key, field) in object.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "apiVersion" | "kind" => {}
            "type" if is_secret => {}
            "metadata" => {
                let hidden = field
                    .as_object_mut()
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace"));
                hidden.for_each(|(inner, value)| mask(value, &other[key][inner], changed));
            }
            _ => mask(field, &other[key], changed),
        }
    }
}

fn mask(value: &mut Value, other: &Value, changed: &str) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| mask(field, &other[key], changed)),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| mask(item, &other[index], changed))
        }
        _ => *value = if value == other || other.is_null() { "***" } else { changed }.into(),
    }
}
