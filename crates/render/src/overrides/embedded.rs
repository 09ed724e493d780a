//! `fieldOverrider`: edits inside a string that holds JSON or YAML.
//!
//! The text is edited in place, since the program that reads it may see a difference between `1.10` and `1.1`, or `NO`
//! and `false`. Each edit is then checked against the same edit made to the parsed document.

use std::str::FromStr;

use serde_json::Value;
use tranche_api::{FieldOverrider, Operation, SubPatch};
use yaml_edit::{YamlFile, YamlNode};

use super::pointer::{self, Step};
use crate::yaml::{self, Keys};

pub fn apply(object: &mut Value, FieldOverrider { field_path, json, yaml }: &FieldOverrider) -> Result<(), String> {
    if json.is_empty() == yaml.is_empty() {
        return Err(format!("{field_path}: give either json or yaml"));
    }
    let text = pointer::string_at(object, field_path)?;
    let edited = if yaml.is_empty() { edit_json(text, json) } else { yaml.iter().try_fold(text.clone(), edit_yaml) };
    *text = edited.map_err(|fault| format!("in {field_path}: {fault}"))?;
    Ok(())
}

fn patch(document: &mut Value, SubPatch { sub_path, operator, value }: &SubPatch) -> Result<Vec<Step>, String> {
    pointer::patch(document, sub_path, *operator, value.as_ref().map(|value| &value.0))
}

fn edit_json(text: &str, patches: &[SubPatch]) -> Result<String, String> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let mut document: Value =
        serde_json::from_str(text).map_err(|error| format!("line {} is not valid JSON", error.line()))?;
    patches.iter().try_for_each(|change| patch(&mut document, change).map(drop))?;
    // JSON is YAML, so the editor can usually keep its layout too.
    let in_place = patches.iter().try_fold(text.to_owned(), edit_yaml).ok();
    let in_place = in_place.filter(|text| serde_json::from_str::<Value>(text).is_ok_and(|read| read == document));
    Ok(in_place.unwrap_or_else(|| document.to_string()))
}

fn parse(text: &str) -> Result<Vec<Value>, String> {
    Ok(yaml::read(text, Keys::AsWritten).map_err(|error| error.to_string())?.into_iter().map(|it| it.value).collect())
}

/// Edits the first document, and keeps any others.
fn edit_yaml(text: String, change: &SubPatch) -> Result<String, String> {
    let mut documents = parse(&text)?;
    let Some(first) = documents.first_mut().filter(|first| !first.is_null()) else {
        let mut document = Value::Object(Default::default());
        patch(&mut document, change)?;
        // It holds nothing, so all that there is to keep is its comments.
        let comments = text.lines().filter(|line| line.trim_start().starts_with('#')).flat_map(|line| [line, "\n"]);
        let yaml = serde_saphyr::to_string(&document).ok().filter(|_| documents.len() <= 1);
        return Ok(comments.collect::<String>() + &yaml.ok_or("its first document is empty")?);
    };
    let steps = patch(first, change)?;
    let edited = in_place(&text, &steps, change).filter(|edited| parse(edited).is_ok_and(|read| read == documents));
    edited.ok_or_else(|| {
        format!(
            "{} cannot be edited without changing the rest, as when it is under an anchor or an alias",
            change.sub_path
        )
    })
}

fn in_place(text: &str, steps: &[Step], change: &SubPatch) -> Option<String> {
    let file = YamlFile::from_str(text).ok()?;
    let (last, parents) = steps.split_last()?;
    let parent = parents.iter().try_fold(root(&file)?, |node, step| match step {
        Step::Key(key) => node.get(spelled(&node, key)?),
        Step::Index(index) => node.get_item(*index),
    })?;
    let value = match change.operator {
        Operation::Remove => None,
        _ => Some(json_node(&change.value.as_ref()?.0)?),
    };
    match (last, value) {
        (Step::Key(key), Some(value)) => {
            let key = spelled(&parent, key).or_else(|| new_key(&parent, key))?;
            parent.as_mapping()?.set(key, value);
        }
        (Step::Key(key), None) => drop(parent.as_mapping()?.remove(spelled(&parent, key)?)),
        (Step::Index(index), Some(value)) if change.operator == Operation::Add => {
            parent.as_sequence()?.insert(*index, value)
        }
        (Step::Index(index), Some(value)) => parent.as_sequence()?.set(*index, value).then_some(())?,
        (Step::Index(index), None) => drop(parent.as_sequence()?.remove(*index)),
    }
    Some(file.to_string())
}

fn root(file: &YamlFile) -> Option<YamlNode> {
    let document = file.documents().next()?;
    let mapping = document.as_mapping().map(YamlNode::Mapping);
    mapping
        .or_else(|| document.as_sequence().map(YamlNode::Sequence))
        .or_else(|| document.as_scalar().map(YamlNode::Scalar))
}

/// A value as JSON, which is YAML that no reader can take for something else.
fn json_node(value: &Value) -> Option<YamlNode> {
    root(&YamlFile::from_str(&value.to_string()).ok()?)
}

/// The key of a map that reads as this text.
fn spelled(map: &YamlNode, key: &str) -> Option<YamlNode> {
    map.as_mapping()?.keys().find(|found| found.as_scalar().is_some_and(|scalar| scalar.as_string() == key))
}

fn new_key(map: &YamlNode, key: &str) -> Option<YamlNode> {
    let is_word = key.len() > 3
        && key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    let is_plain =
        is_word && !["true", "false", "null"].contains(&&*key.to_lowercase()) && !map.as_mapping()?.is_flow_style();
    if is_plain { root(&YamlFile::from_str(key).ok()?) } else { json_node(&key.into()) }
}
