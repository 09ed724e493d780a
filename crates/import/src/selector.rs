//! Label selectors: reading them, and making one of several.

use serde_json::json;
use tranche_api::{Operator, Requirement, Selector};

use crate::{
    NoteEffect,
    reader::{Field, Result},
};

/// A misspelt field is an error, since a selector without it selects more.
pub fn read(field: &Field) -> Result<Option<Selector>> {
    if !field.is_given() {
        return Ok(None);
    }
    let parsed = serde_json::from_value(tranche_render::as_kubectl_applies(field.peek().clone()));
    let selector = parsed.ok().filter(Selector::is_valid).inspect(|selector| field.take_as(&json!(selector)));
    let selector = selector.filter(|_| field.unread().is_empty());
    selector.map(Some).ok_or_else(|| field.must_be("a label selector: matchLabels and matchExpressions, of strings"))
}

pub fn one_of(key: &str, values: &[&str]) -> Requirement {
    Requirement { key: key.into(), operator: Operator::In, values: values.iter().map(|it| (*it).into()).collect() }
}

/// One selector for the clusters that any of these selects. One that does not fit in is left out, with a note.
pub fn any_of(selectors: Vec<(Field, Selector)>) -> Option<Selector> {
    let mut selectors = selectors.into_iter();
    let (_, first) = selectors.next()?;
    Some(selectors.fold(first, |so_far, (field, next)| {
        either(&so_far, &next).unwrap_or_else(|| {
            let text = "left out, since there is one selector and no \"or\". Give all the clusters one label, and select by it";
            field.note(NoteEffect::Suspended, text);
            so_far
        })
    }))
}

/// Their union, if one includes the other or they differ only in the values of one key.
fn either(one: &Selector, other: &Selector) -> Option<Selector> {
    let terms = |selector: &Selector| -> Vec<Requirement> {
        let labels = selector.match_labels.iter().map(|(key, value)| one_of(key, &[value]));
        labels.chain(selector.match_expressions.clone()).collect()
    };
    let (ones, others) = (terms(one), terms(other));
    let (mut shared, only_one): (Vec<_>, Vec<_>) = ones.into_iter().partition(|term| others.contains(term));
    let only_other: Vec<_> = others.into_iter().filter(|term| !shared.contains(term)).collect();
    match (&only_one[..], &only_other[..]) {
        ([], _) => Some(one.clone()),
        (_, []) => Some(other.clone()),
        ([a], [b]) if a.key == b.key && [a.operator, b.operator] == [Operator::In; 2] => {
            shared.push(Requirement { values: [&a.values[..], &b.values[..]].concat(), ..a.clone() });
            Some(Selector { match_expressions: shared, ..Selector::default() })
        }
        _ => None,
    }
}
