//! The fields that give a state in a word (`phase`, `syncStatus`, `health`), a flag (`ready`) or an error's text.

use serde_json::Value;
use tranche_api::Verdict;

use super::words::{Sense, is_in, sense, split};
use crate::{
    fields::{is_blank, text, with_cause},
    verdict::{degraded, moving, waiting},
};

/// Deep enough for `components.NAME.status`. Below that lie copies of other objects, more often than parts of this one.
const MAX_DEPTH: usize = 2;

/// A map in a status.
pub struct StatusPart<'a> {
    pub value: &'a Value,
    pub is_top: bool,
    /// The field that holds it.
    key: &'a str,
}

/// The status and the maps in it, less those that tell of the past or repeat a spec.
pub fn places(status: &Value) -> Vec<StatusPart<'_>> {
    let mut all = vec![StatusPart { value: status, is_top: true, key: "" }];
    let mut level = 0..1;
    for _ in 0..MAX_DEPTH {
        for index in level.clone() {
            let fields = all[index].value.as_object().into_iter().flatten();
            for (key, field) in fields.filter(|(key, _)| !mentions(key, "conditions events history previous spec")) {
                let maps = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
                all.extend(maps.iter().filter(|it| it.is_object()).map(|value| StatusPart {
                    value,
                    is_top: false,
                    key,
                }));
            }
        }
        level = level.end..all.len();
    }
    all
}

pub fn findings(status: &Value, summary: Overall) -> Vec<Verdict> {
    let is_main = |key: &str| is_in("phase state status health", key);
    let has_good_state = ["phase", "state", "status"].iter().any(|key| sense(text(&status[key])) == Sense::Good);
    let mut findings = Vec::new();
    // A few operators make the whole status one word.
    findings.extend(word("status", text(status), &Value::Null, summary));
    for place in places(status) {
        for (key, value) in place.value.as_object().into_iter().flatten() {
            // The more that the top of a status says for the object, the fewer details count against it.
            let counts = match (place.is_top, summary) {
                (true, Overall::Ready) => is_main(key),
                (true, _) => true,
                (false, Overall::None) => !has_good_state || key == "health" || place.key == "health",
                (false, _) => false,
            };
            if !counts {
                continue;
            }
            findings.extend(match value {
                Value::String(state) if is_state(key) => {
                    // A part's state is often Unknown for good, when nothing can measure it.
                    let unknown = place.is_top && is_main(key) && state.eq_ignore_ascii_case("unknown");
                    let unknown =
                        (unknown && summary == Overall::None).then(|| waiting(format!("its {key} is {state}")));
                    word(&name(&place, key), state, place.value, summary).or(unknown)
                }
                Value::Bool(false) if place.is_top && is_flag(key) => {
                    Some(waiting(with_cause(format!("status.{key} is false"), status)))
                }
                _ if place.is_top && !has_good_state => error(key, value),
                _ => None,
            });
        }
    }
    findings
}

fn word(field: &str, state: &str, place: &Value, summary: Overall) -> Option<Verdict> {
    let verdict: fn(String) -> Verdict = match sense(state) {
        Sense::Bad => waiting,
        Sense::Impaired => degraded,
        Sense::Busy if summary == Overall::None => waiting,
        Sense::Busy => moving,
        Sense::Good | Sense::Neutral => return None,
    };
    Some(verdict(with_cause(format!("its {field} is {state}"), place)))
}

fn error(key: &str, value: &Value) -> Option<Verdict> {
    let is_error = match split(key).as_slice() {
        [one] => is_in("error errors", one),
        [first, second] => is_in("error failure", first) && is_in("description message msg reason", second),
        _ => false,
    };
    if !is_error || is_blank(value) || value.is_number() || *value == false {
        return None;
    }
    Some(waiting(match value.as_str().or(value[0].as_str()) {
        Some(error) => error.to_owned(),
        None => with_cause(format!("status.{key} is set"), value),
    }))
}

fn is_state(key: &str) -> bool {
    let is_state = split(key).last().is_some_and(|last| is_in("compliant health phase result state status", last));
    is_state && !mentions(key, "desired previous target")
}

fn is_flag(key: &str) -> bool {
    split(key).first().is_some_and(|first| first == "ready")
        || is_in("available healthy isReady reconciled succeeded success synced valid", key)
}

fn mentions(key: &str, list: &str) -> bool {
    split(key).iter().any(|word| is_in(list, word))
}

fn name(place: &StatusPart, key: &str) -> String {
    if place.is_top { key.to_owned() } else { format!("{}.{key}", place.key) }
}

/// What the controller says of the object as a whole. It knows better than we do which details matter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overall {
    Ready,
    /// Weaker than Ready: some of it serves.
    Available,
    None,
}
