//! `fieldOverrider`: edits inside a string that holds JSON or YAML.
//!
//! The text is edited in place, since the program that reads it may see a difference between `1.10` and `1.1`, or `NO`
//! and `false`. Each edit is then checked against the same edit made to the parsed document.

use std::str::FromStr;

use serde_json::Value;
use tranche_api::{FieldOverrider, Operation, RulesVersion, SubPatch};
use yaml_edit::{YamlFile, YamlNode};

use super::{
    aliases::Aliases,
    json_text,
    pointer::{self, PointerStep},
};
use crate::yaml::{self, Keys};

pub fn apply(
    object: &mut Value,
    FieldOverrider { field_path, json, yaml }: &FieldOverrider,
    rules: RulesVersion,
) -> Result<(), String> {
    if json.is_empty() == yaml.is_empty() {
        return Err(format!("{field_path}: give either json or yaml"));
    }
    let text = pointer::string_at(object, field_path)?;
    let edited = if yaml.is_empty() {
        edit_json(text, json, rules)
    } else {
        yaml.iter().try_fold(text.clone(), |text, change| edit_yaml(text, change, rules))
    };
    *text = edited.map_err(|fault| format!("in {field_path}: {fault}"))?;
    Ok(())
}

fn patch(document: &mut Value, SubPatch { sub_path, operator, value }: &SubPatch) -> Result<Vec<PointerStep>, String> {
    pointer::patch(document, sub_path, *operator, value.as_ref().map(|value| &value.0))
}

fn edit_json(text: &str, patches: &[SubPatch], rules: RulesVersion) -> Result<String, String> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let mut document: Value =
        serde_json::from_str(text).map_err(|error| format!("line {} is not valid JSON", error.line()))?;
    let steps: Vec<_> = patches.iter().map(|change| patch(&mut document, change)).collect::<Result<_, _>>()?;
    // JSON is YAML, so the editor can usually keep its layout too.
    let in_place = patches.iter().try_fold(text.to_owned(), |text, change| edit_yaml(text, change, rules)).ok();
    let is_right = |text: &String| serde_json::from_str::<Value>(text).is_ok_and(|read| read == document);
    let spliced = || {
        patches.iter().zip(&steps).try_fold(text.to_owned(), |text, (change, steps)| {
            json_text::edit(&text, steps, change.operator, change.value.as_ref().map(|value| &value.0))
        })
    };
    match in_place.filter(is_right) {
        Some(edited) => Ok(edited),
        None if rules.is_first() => Ok(document.to_string()),
        None => spliced().filter(is_right).ok_or_else(|| "it cannot be edited, since it has a key twice".into()),
    }
}

fn parse(text: &str) -> Result<Vec<Value>, String> {
    Ok(yaml::read(text, Keys::AsWritten).map_err(|error| error.to_string())?.into_iter().map(|it| it.value).collect())
}

/// Edits the first document, and keeps any others.
fn edit_yaml(text: String, change: &SubPatch, rules: RulesVersion) -> Result<String, String> {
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
    let is_right = |edited: &String| parse(edited).is_ok_and(|read| read == documents);
    let edit = |text: &str| in_place(text, &steps, change).filter(is_right);
    if rules.is_first() {
        // These words are in the digest of a cluster that cannot be rendered.
        let fault = "cannot be edited without changing the rest, as when it is under an anchor or an alias";
        return edit(&text).ok_or_else(|| format!("{} {fault}", change.sub_path));
    }
    let edit = |text: &str| edit(text).or_else(|| over_a_merge(text, &steps, documents.first()?).filter(is_right));
    (edit(&text).or_else(|| without_aliases(&text, edit)))
        .ok_or_else(|| format!("{} cannot be edited without changing the rest", change.sub_path))
}

/// The edit, once the aliases that would carry it elsewhere, or that it goes through, have been written out.
fn without_aliases(text: &str, edit: impl Fn(&str) -> Option<String>) -> Option<String> {
    /// Each try reads the whole text. Beyond these, an alias is written out whether or not it has to be.
    const MAX_TRIES: usize = 16;
    let aliases = Aliases::new(text)?;
    let mut anchors = aliases.anchors();
    let mut edited = edit(&aliases.written_out(text, &anchors)?)?;
    for anchor in aliases.anchors().into_iter().take(MAX_TRIES) {
        anchors.remove(&anchor);
        match edit(&aliases.written_out(text, &anchors)?) {
            Some(closer) => edited = closer,
            None => drop(anchors.insert(anchor)),
        }
    }
    Some(edited)
}

/// An edit inside a value that a map has from `<<`: the map gets that key itself, with its value from the `edited` document.
fn over_a_merge(text: &str, steps: &[PointerStep], edited: &Value) -> Option<String> {
    let file = YamlFile::from_str(text).ok()?;
    let (mut node, mut value) = (root(&file)?, edited);
    for step in steps {
        (node, value) = match step {
            PointerStep::Index(index) => (node.get_item(*index)?, value.get(index)?),
            PointerStep::Key(key) => match spelled(&node, key) {
                Some(own) => (node.get(own)?, value.get(key)?),
                None => {
                    node.as_mapping()?.set(new_key(&node, key)?, json_node(value.get(key)?)?);
                    return Some(file.to_string());
                }
            },
        };
    }
    None
}

fn in_place(text: &str, steps: &[PointerStep], change: &SubPatch) -> Option<String> {
    let file = YamlFile::from_str(text).ok()?;
    let (last, parents) = steps.split_last()?;
    let parent = parents.iter().try_fold(root(&file)?, |node, step| match step {
        PointerStep::Key(key) => node.get(spelled(&node, key)?),
        PointerStep::Index(index) => node.get_item(*index),
    })?;
    let value = match change.operator {
        Operation::Remove => None,
        _ => Some(json_node(&change.value.as_ref()?.0)?),
    };
    match (last, value) {
        (PointerStep::Key(key), Some(value)) => {
            let key = spelled(&parent, key).or_else(|| new_key(&parent, key))?;
            parent.as_mapping()?.set(key, value);
        }
        (PointerStep::Key(key), None) => drop(parent.as_mapping()?.remove(spelled(&parent, key)?)),
        (PointerStep::Index(index), Some(value)) if change.operator == Operation::Add => {
            parent.as_sequence()?.insert(*index, value)
        }
        (PointerStep::Index(index), Some(value)) => parent.as_sequence()?.set(*index, value).then_some(())?,
        (PointerStep::Index(index), None) => drop(parent.as_sequence()?.remove(*index)),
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
