//! YAML as kubectl reads it, within limits.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options, Spanned};

use crate::{Document, ReadError, document::MAX_DEPTH};

/// What becomes of a key such as `on` or `0x10`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    /// It is read as a value would be, and then made text: `true`, `16`.
    AsKubectl,
    /// It is kept as it is spelled.
    AsWritten,
}

/// The reader recurses, with large frames: [`MAX_DEPTH`] levels do not fit in an ordinary thread's stack.
const STACK_BYTES: usize = 64 << 20;
/// Each level takes one of YAML's marks to write, so text with no more than this many is shallow enough for any stack.
const SHALLOW_MARKS: usize = 16;

pub fn read(text: &str, keys: Keys) -> Result<Vec<Document>, ReadError> {
    let read = || match keys {
        Keys::AsKubectl => documents(text, |AsKubectl(value)| value),
        Keys::AsWritten => documents(text, |value: Value| value),
    };
    if text.matches([':', '-', '?', '[', '{']).nth(SHALLOW_MARKS).is_none() {
        return read();
    }
    let outcome = std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, read).ok()?.join().ok()
    });
    outcome.unwrap_or(Err(ReadError::Syntax { line: 1, problem: "the YAML reader could not be run".into() }))
}

fn documents<T: for<'de> Deserialize<'de>>(text: &str, open: fn(T) -> Value) -> Result<Vec<Document>, ReadError> {
    let mut budget = Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_documents = 100_000;
    // A node takes two bytes to write at the least, so only aliases can make more than this. They may add a little.
    budget.max_nodes = text.len() / 2 + 100_000;
    budget.max_events = 2 * budget.max_nodes;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.emit_comments = false;
    options.with_snippet = false;
    options.legacy_octal_numbers = true;
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;

    let documents: Vec<Spanned<T>> = serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let content = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
        let indentation = &content[..content.len() - content.trim_start().len()];
        // The scanner's own limits come as plain errors. Their words are only looked at: they may quote the input.
        let past_a_limit = error.budget_breach().is_some()
            || ["limit exceeded", "recursion"].iter().any(|it| error.to_string().contains(it));
        let problem = match past_a_limit {
            true => "it is nested more than 100 levels deep, or its aliases make it too large",
            false if indentation.contains('\t') => "it is indented with a tab, and YAML takes only spaces",
            false => "it is not valid YAML or JSON",
        };
        ReadError::Syntax { line, problem: problem.into() }
    })?;
    Ok(documents
        .into_iter()
        .map(|found| Document { line: found.referenced.line(), value: open(found.value) })
        .collect())
}

/// Go writes 1.0 as 1, which a field that wants an integer then takes.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e18 { (value as i64).into() } else { value.into() }
}

/// A value as it comes out of kubectl's conversion to JSON.
struct AsKubectl(Value);

/// The reader leaves `089`, and a key such as `on`, as text, and kubectl does not unless they are in quotes.
fn unless_quoted(Spanned { value: AsKubectl(value), defined, .. }: Spanned<AsKubectl>, is_key: bool) -> Value {
    let Some(text) = value.as_str().filter(|text| defined.span().len() == text.len() as u64) else { return value };
    let digits = text.trim_start_matches(['+', '-']);
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if is_key => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if is_key => false.into(),
        _ if digits.starts_with('0')
            && digits.contains(['8', '9'])
            && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            text.parse().map(number).unwrap_or(value)
        }
        _ => value,
    }
}

impl<'de> Deserialize<'de> for AsKubectl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Converter).map(Self)
    }
}

struct Converter;

impl<'de> Visitor<'de> for Converter {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(unless_quoted(item, false));
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((key, value)) = access.next_entry()? {
            let (key, value) = (unless_quoted(key, true), unless_quoted(value, false));
            let key = match key {
                Value::String(key) => key,
                Value::Bool(_) | Value::Number(_) => key.to_string(),
                _ => return Err(serde::de::Error::custom("a key must be a scalar")),
            };
            fields.insert(key, value);
        }
        Ok(fields.into())
    }
}
