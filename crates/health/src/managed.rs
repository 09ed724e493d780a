//! Reading `managedFields`. A set of fields is a tree whose keys are `f:NAME`, `k:{an item's keys}` and `v:VALUE`.

use jiff::Timestamp;
use serde_json::Value;

use crate::fields::{items, text};

pub struct Manager<'a> {
    pub name: &'a str,
    pub at: Option<Timestamp>,
    pub fields: &'a Value,
}

impl Manager<'_> {
    pub fn is_kubectl(&self) -> bool {
        tranche_api::marks::is_kubectl(self.name)
    }
}

/// The managers of an object, but for those of its status. tranche comes first, so that its keys are tried first.
pub fn managers(object: &Value) -> Vec<Manager<'_>> {
    let entries = items(&object["metadata"]["managedFields"]).iter().filter(|entry| entry["subresource"] != "status");
    let entries = entries.map(|it| Manager {
        name: text(&it["manager"]),
        at: text(&it["time"]).parse().ok(),
        fields: &it["fieldsV1"],
    });
    let mut managers: Vec<_> = entries.collect();
    managers.sort_by_key(|manager| manager.name != tranche_api::marks::FIELD_MANAGER);
    managers
}

/// One manager's hold on one place in an object.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldHold<'a> {
    None,
    /// It has this node for it.
    At(&'a Value),
    /// It holds something further up, and nothing within that: either all of it as one, or just the shell.
    Above,
}

impl<'a> FieldHold<'a> {
    pub fn below(&self, key: &str) -> Self {
        match self {
            Self::At(node) if self.is_divided() => node.get(key).map_or(Self::None, Self::At),
            Self::At(_) | Self::Above => Self::Above,
            Self::None => Self::None,
        }
    }

    /// Whether it holds parts of the place.
    pub fn is_divided(&self) -> bool {
        matches!(self, Self::At(Value::Object(node)) if node.keys().any(|key| key != "."))
    }
}

/// The keys of the items that are held in a list.
pub fn keys<'a>(hold: &FieldHold<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let node = if let FieldHold::At(node) = hold { node.as_object() } else { None };
    node.into_iter().flatten().map(|(key, _)| &**key).filter(|key| key.starts_with("k:") || key.starts_with("v:"))
}

/// Whether this is the item's key. A manifest may leave part of a key to its default, as a port does its protocol.
pub fn has_key(item: &Value, key: &str) -> bool {
    let parsed = |json| serde_json::from_str::<Value>(json).ok();
    match key.split_once(':') {
        Some(("v", json)) => parsed(json).as_ref() == Some(item),
        Some(("k", json)) => parsed(json).as_ref().and_then(Value::as_object).is_some_and(|fields| {
            let is_default = |name: &str, value: &Value| item[name].is_null() && (name != "protocol" || value == "TCP");
            fields.iter().any(|(name, value)| item[name] == *value)
                && fields.iter().all(|(name, value)| item[name] == *value || is_default(name, value))
        }),
        _ => false,
    }
}
