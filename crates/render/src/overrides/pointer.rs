//! JSON Patch as Karmada has it. The json-patch crate lacks its negative indexes, and does not say which part of a path
//! is missing.

use serde_json::Value;
use tranche_api::Operation;
use tranche_api::pointer::{escape, unescape};

use crate::document::{MAX_DEPTH, depth};

/// One step of a path that has been followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PointerStep {
    Key(String),
    Index(usize),
}

/// Follows a path. With `adding`, its last step may be a new key, or a place between or after a list's items.
fn resolve(document: &Value, path: &str, adding: bool) -> Result<Vec<PointerStep>, String> {
    let tokens: Vec<_> =
        path.strip_prefix('/').ok_or_else(|| format!("the path {path} must start with a slash"))?.split('/').collect();
    let (mut here, mut steps) = (document, Vec::new());
    for (depth, token) in tokens.iter().enumerate() {
        let room = usize::from(adding && depth + 1 == tokens.len());
        let step = match here {
            Value::Object(fields) => {
                Some(unescape(token)).filter(|key| room == 1 || fields.contains_key(key)).map(PointerStep::Key)
            }
            Value::Array(items) => {
                let places = items.len() + room;
                let index = match (*token, token.parse::<isize>()) {
                    ("-", _) => Some(items.len()),
                    (_, Ok(back @ ..0)) => places.checked_add_signed(back),
                    (_, index) => index.ok().map(isize::unsigned_abs),
                };
                index.filter(|index| *index < places).map(PointerStep::Index)
            }
            _ => None,
        };
        let step = step.ok_or_else(|| match tokens.split_at(depth + 1) {
            (_, []) => format!("it has no {path}"),
            (missing, _) => format!("it has no /{}, and so no {path}", missing.join("/")),
        })?;
        here = match &step {
            PointerStep::Key(key) => &here[key],
            PointerStep::Index(index) => &here[index],
        };
        steps.push(step);
    }
    Ok(steps)
}

fn follow<'a>(document: &'a mut Value, steps: &[PointerStep]) -> Option<&'a mut Value> {
    steps.iter().try_fold(document, |here, step| match step {
        PointerStep::Key(key) => here.get_mut(key),
        PointerStep::Index(index) => here.get_mut(index),
    })
}

/// The string at a path.
pub fn string_at<'a>(document: &'a mut Value, path: &str) -> Result<&'a mut String, String> {
    let steps = resolve(document, path, false)?;
    match follow(document, &steps) {
        Some(Value::String(text)) => Ok(text),
        _ => Err(format!("{path} is not a string")),
    }
}

/// Makes one change, and returns where.
pub fn patch(
    document: &mut Value,
    path: &str,
    operation: Operation,
    value: Option<&Value>,
) -> Result<Vec<PointerStep>, String> {
    let value = match (operation, value) {
        (Operation::Remove, _) => None,
        (_, Some(value)) => Some(value.clone()),
        (_, None) => {
            return Err(format!("{path} needs a value. kubectl drops a null: to take a field out, use remove"));
        }
    };
    let steps = resolve(document, path, operation == Operation::Add)?;
    // Each edit can build on the last, and whatever walks the result recurses.
    if value.as_ref().is_some_and(|value| steps.len() + depth(value) > MAX_DEPTH) {
        return Err(format!("the value at {path} would be nested more than {MAX_DEPTH} levels deep"));
    }
    if let Some((last, parents)) = steps.split_last() {
        match (follow(document, parents), last, value) {
            (Some(Value::Object(fields)), PointerStep::Key(key), Some(value)) => {
                drop(fields.insert(key.clone(), value))
            }
            (Some(Value::Object(fields)), PointerStep::Key(key), None) => drop(fields.remove(key)),
            (Some(Value::Array(items)), &PointerStep::Index(index), value) => {
                drop(items.splice(index..index + usize::from(operation != Operation::Add), value));
            }
            _ => {}
        }
    }
    Ok(steps)
}

/// The paths at which two values differ.
pub fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    let under = |step: String, paths: Vec<String>| paths.into_iter().map(move |path| format!("/{step}{path}"));
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
            keys.flat_map(|key| under(escape(key), changed_paths(&before[key], &after[key]))).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).flat_map(|index| under(index.to_string(), changed_paths(&old[index], &new[index]))).collect()
        }
        _ => vec![String::new()],
    }
}
