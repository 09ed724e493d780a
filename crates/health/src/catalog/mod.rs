//! The rules for popular operators' kinds, which are data: the files in `rules/`.
//!
//! ```text
//! object ─► its group's file, read on first use ─► the first entry that selects it, compiled on first use ─► Verdict
//! ```
//!
//! Only a whole object gets such a rule. An agent of Open Cluster Management reports a few scalars, and no `apiVersion`. A
//! rule could wait for ever on a field that was never asked for, so the conventions judge what an agent reports.

mod entry;
mod files;
mod program;

use serde_json::Value;

use self::entry::CatalogEntry;
#[cfg(test)]
pub use self::files::FILES;
use self::files::{SHAPES, entries_of};

/// The rule for an object, and the name of the file that selected the object.
pub struct CatalogRule {
    pub file: &'static str,
    pub entry: &'static CatalogEntry,
}

/// The rule of the object's group and kind, or else of its shape.
pub fn find(group: &str, kind: &str, object: &Value) -> Option<CatalogRule> {
    if !object["apiVersion"].is_string() {
        return None;
    }
    let (file, entry) = [group, SHAPES].into_iter().find_map(|name| {
        let (file, entries) = entries_of(name)?;
        Some((file, entries.iter().find(|entry| entry.selects(kind, object))?))
    })?;
    Some(CatalogRule { file, entry: resolve(entry)? })
}

/// The entry that holds the expressions: this one, or the one that its `sameAs` names.
fn resolve(entry: &'static CatalogEntry) -> Option<&'static CatalogEntry> {
    let Some(other) = &entry.same_as else { return Some(entry) };
    let (group, kind) = other.split_once('/')?;
    entries_of(group)?.1.iter().find(|entry| entry.selects(kind, &Value::Null))
}
