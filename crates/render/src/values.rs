//! Reading and merging a chart's values, as Helm does with several `-f` files.

use serde_json::{Map, Value};
use tranche_api::AnyValue;

use crate::documents::plain_documents;

/// The values of a file. An empty one has none.
pub fn read(file: &[u8]) -> Result<Value, String> {
    let mut values = Value::Object(Map::new());
    for document in plain_documents(file).map_err(|error| error.to_string())? {
        match document.value {
            Value::Null => {}
            map @ Value::Object(_) => merge(&mut values, map),
            _ => return Err(format!("line {}: values must be a map", document.line)),
        }
    }
    Ok(values)
}

/// The `values` of a policy or an override: a map, or YAML text.
pub fn inline(given: Option<&AnyValue>) -> Result<Value, String> {
    match given.map(|given| &given.0) {
        None => Ok(Value::Object(Map::new())),
        Some(Value::String(text)) => read(text.as_bytes()).map_err(|error| format!("helm.values: {error}")),
        Some(map @ Value::Object(_)) => Ok(map.clone()),
        Some(_) => Err("helm.values must be a map, or YAML text".into()),
    }
}

/// Maps merge key by key, and anything else replaces. A null stays, since to Helm it removes the chart's default.
pub fn merge(into: &mut Value, over: Value) {
    match (into, over) {
        (Value::Object(into), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, over) => *into = over,
    }
}
