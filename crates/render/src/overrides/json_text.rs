//! One edit of JSON text, which leaves every other byte as it is. Parsing and printing would respell its numbers.

use std::{collections::HashMap, ops::Range};

use serde_json::{Value, value::RawValue};
use tranche_api::Operation;

use super::pointer::PointerStep;

/// The text with the change made at the end of `steps`, which are known to lead there.
pub fn edit(text: &str, steps: &[PointerStep], operation: Operation, value: Option<&Value>) -> Option<String> {
    let (last, parents) = steps.split_last()?;
    let parent = parents.iter().try_fold(text.trim(), |parent, step| child(parent, step))?;
    let place = |part: &str| {
        let start = part.as_ptr() as usize - text.as_ptr() as usize;
        start..start + part.len()
    };
    let mut siblings: Vec<_> = children(parent)?.into_iter().map(|(_, part)| place(part)).collect();
    siblings.sort_by_key(|sibling| sibling.start);
    let inside = place(parent).start + 1;
    let value = value.filter(|_| operation != Operation::Remove);
    let (range, new): (Range<usize>, _) = match (child(parent, last).map(place), last, value) {
        (Some(old), PointerStep::Index(_), Some(value)) if operation == Operation::Add => {
            (old.start..old.start, format!("{value},"))
        }
        (Some(old), _, Some(value)) => (old, value.to_string()),
        (Some(old), _, None) => match siblings.iter().rfind(|sibling| sibling.end <= old.start) {
            Some(before) => (before.end..old.end, String::new()),
            None if siblings.len() > 1 => (inside..old.end + text.get(old.end..)?.find(',')? + 1, String::new()),
            None => (inside..old.end, String::new()),
        },
        (None, _, value) => {
            let key =
                if let PointerStep::Key(key) = last { format!("{}:", Value::from(&**key)) } else { String::new() };
            let (end, comma) = siblings.last().map_or((inside, ""), |before| (before.end, ","));
            (end..end, format!("{comma}{key}{}", value?))
        }
    };
    Some([text.get(..range.start)?, &new, text.get(range.end..)?].concat())
}

fn child<'a>(parent: &'a str, step: &PointerStep) -> Option<&'a str> {
    children(parent)?.into_iter().find(|(own, _)| own == step).map(|(_, part)| part)
}

/// The text of each value in a list or a map.
fn children(parent: &str) -> Option<Vec<(PointerStep, &str)>> {
    if parent.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(parent).ok()?;
        return Some(
            items.into_iter().enumerate().map(|(index, item)| (PointerStep::Index(index), item.get())).collect(),
        );
    }
    let fields: HashMap<String, &RawValue> = serde_json::from_str(parent).ok()?;
    Some(fields.into_iter().map(|(key, field)| (PointerStep::Key(key), field.get())).collect())
}
