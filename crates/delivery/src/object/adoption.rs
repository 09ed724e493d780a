//! What an object loses when it is adopted.

use serde_json::Value;

use super::{leftovers::has_key, managers::field_sets};

/// The object without the fields that only Helm, Argo CD, Flux and kubectl hold. Once those are tranche's, its next apply drops them.
pub fn without_deployers_fields(mut object: Value) -> Value {
    let (deployers, others) = field_sets(&object);
    drop_fields(&mut object, &deployers, &others);
    object
}

/// Both are field sets, as in `managedFields`.
fn drop_fields(value: &mut Value, dropped: &Value, kept: &Value) {
    for (key, below) in dropped.as_object().into_iter().flatten() {
        let is_it = |item: &Value| {
            has_key(item, key)
                || key
                    .strip_prefix("v:")
                    .is_some_and(|json| serde_json::from_str::<Value>(json).is_ok_and(|it| it == *item))
        };
        match (&mut *value, key.strip_prefix("f:"), kept.get(key)) {
            (Value::Object(fields), Some(name), None) if !["metadata", "spec"].contains(&name) => {
                drop(fields.remove(name))
            }
            (Value::Object(fields), Some(name), _) => {
                fields.get_mut(name).into_iter().for_each(|field| drop_fields(field, below, &kept[key]))
            }
            (Value::Array(items), None, None) => items.retain(|item| !is_it(item)),
            (Value::Array(items), None, Some(kept)) => {
                items.iter_mut().filter(|item| is_it(item)).for_each(|item| drop_fields(item, below, kept));
            }
            _ => {}
        }
    }
}
