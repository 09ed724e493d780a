//! `$(cluster.name)`, `$(cluster.labels.KEY)` and `$(cluster.variables.KEY)`.
//!
//! They are replaced once, inside strings that have already been parsed. So a value stays text, whatever it holds,
//! unless a [filter](crate::filters) asks for another type.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;
use tranche_api::RulesVersion;

use crate::{
    Target,
    filters::{FilterError, Filters, ValueType},
};

const OPENING: &str = "$(cluster.";

/// The most that placeholders may put into one manifest, rule or query. An API server takes no request above 3 MiB.
const MAX_FILLED: usize = 4 << 20;

/// One manifest, rule or query that is being filled.
pub struct Filling {
    /// Under the first rules, a placeholder with a filter is plain text.
    rules: RulesVersion,
    /// How many bytes placeholders have put in so far.
    bytes: usize,
}

impl Filling {
    pub fn new(rules: RulesVersion) -> Self {
        Self { rules, bytes: 0 }
    }

    /// Counts a piece's value, before it is copied.
    pub fn count<'a>(&mut self, piece: Piece, value: &'a str) -> Result<&'a str, SubstitutionError> {
        self.bytes += if matches!(piece, Piece::Text(_)) { 0 } else { value.len() };
        if self.bytes > MAX_FILLED { Err(SubstitutionError::TooLarge) } else { Ok(value) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// With its filters, each after a `|`.
    Placeholder(ClusterKey<'a>, &'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterKey<'a> {
    Name,
    Label(&'a str),
    Variable(&'a str),
}

impl fmt::Display for ClusterKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name => write!(f, "the cluster's name"),
            Self::Label(key) => write!(f, "the label {key}"),
            Self::Variable(key) => write!(f, "the variable {key}"),
        }
    }
}

/// Why a placeholder cannot be filled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SubstitutionError {
    #[error("the cluster has no label {0}")]
    NoLabel(String),
    #[error("the cluster has no variable {0}, in its variables or in the Secrets of its variablesFrom")]
    NoVariable(String),
    #[error("the variable {0} is secret, and can be used only inside the values of a Secret's data or stringData")]
    Secret(String),
    #[error("the secret variable {0} is not UTF-8 text")]
    Binary(String),
    #[error("the values of its placeholders come to more than {} MiB: use fewer, or shorter ones", MAX_FILLED >> 20)]
    TooLarge,
    #[error("{0} {1}")]
    Filter(String, FilterError),
}

/// The placeholder that this text, which follows an opening, completes; and what follows that.
fn placeholder(after: &str, rules: RulesVersion) -> Option<(Piece<'_>, &str)> {
    // Looking further for the `)` would read the whole text again for each opening.
    let (inside, rest) = after.split_at(after.find(|c: char| !c.is_alphanumeric() && !"-_./".contains(c))?);
    let has_filters = !rules.is_first() && rest.trim_start_matches(' ').starts_with('|');
    let (filters, rest) = rest.split_at(if has_filters { rest.find(['(', ')'])? } else { 0 });
    let key = |prefix| inside.strip_prefix(prefix).filter(|key| !key.is_empty());
    let name = (inside == "name").then_some(ClusterKey::Name);
    let reference = name.or(key("labels.").map(ClusterKey::Label)).or(key("variables.").map(ClusterKey::Variable))?;
    Some((Piece::Placeholder(reference, filters), rest.strip_prefix(')')?))
}

/// Text that reaches the members as `text`. Only a whole placeholder is escaped: before anything else, a second `$` stays.
pub fn escape(text: &str) -> String {
    let (mut escaped, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(OPENING) {
        let is_whole = placeholder(after, RulesVersion::CURRENT).is_some();
        escaped.extend([before, if is_whole { "$" } else { "" }, OPENING]);
        rest = after;
    }
    escaped + rest
}

pub fn pieces(mut text: &str, rules: RulesVersion) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once(OPENING) {
        text = match (placeholder(after, rules), before.strip_suffix('$')) {
            (Some((piece, rest)), None) => {
                pieces.extend([Piece::Text(before), piece]);
                rest
            }
            (placeholder, escaped) => {
                pieces.extend([
                    Piece::Text(escaped.filter(|_| placeholder.is_some()).unwrap_or(before)),
                    Piece::Text(OPENING),
                ]);
                after
            }
        };
    }
    pieces.push(Piece::Text(text));
    pieces
}

fn strings<'a>(value: &'a Value, visit: &mut impl FnMut(&'a str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| strings(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| strings(field, visit)),
        _ => {}
    }
}

/// Whether substitution could change this text.
pub fn is_template(text: &str) -> bool {
    text.contains(OPENING)
}

/// Whether substitution could change any string in a value. The variables that it uses are added to `variables`.
pub fn scan(value: &Value, variables: &mut BTreeSet<String>) -> bool {
    let mut found = false;
    strings(value, &mut |text| {
        if is_template(text) {
            found = true;
            variables.extend(pieces(text, RulesVersion::CURRENT).into_iter().filter_map(|piece| match piece {
                Piece::Placeholder(ClusterKey::Variable(key), _) => Some(key.to_owned()),
                Piece::Placeholder(..) | Piece::Text(_) => None,
            }));
        }
    });
    found
}

/// The variables that a value's strings use with no filter.
pub fn bare_variables(value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    strings(value, &mut |text| {
        for piece in pieces(text, RulesVersion::CURRENT) {
            if let Piece::Placeholder(ClusterKey::Variable(key), "") = piece {
                found.push(key.to_owned());
            }
        }
    });
    found
}

/// The start of whatever opens like a placeholder in a value's strings, and is none.
pub fn unknown(value: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    strings(value, &mut |text| {
        for (at, _) in text.match_indices(OPENING) {
            let (before, reference) = text.split_at(at);
            if !before.ends_with('$') && placeholder(&reference[OPENING.len()..], RulesVersion::CURRENT).is_none() {
                let whole = reference.split_inclusive(')').next().unwrap_or(reference);
                found.insert(tranche_api::one_line(&whole.chars().take(80).collect::<String>(), 80));
            }
        }
    });
    found
}

/// Fills the placeholders in every string. Returns a secret variable that was used, for the caller to allow or not.
pub fn substitute(
    value: &mut Value,
    target: Target,
    filling: &mut Filling,
) -> Result<Option<String>, SubstitutionError> {
    let mut secret = None;
    match value {
        Value::String(text) if is_template(text) => *value = fill(text, target, &mut secret, filling)?,
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|it| substitute(it, target, filling).map(|used| secret = used.or(secret.take())))?,
        Value::Object(fields) => {
            fields
                .values_mut()
                .try_for_each(|it| substitute(it, target, filling).map(|used| secret = used.or(secret.take())))?;
        }
        _ => {}
    }
    Ok(secret)
}

fn fill(
    text: &str,
    target: Target,
    secret: &mut Option<String>,
    filling: &mut Filling,
) -> Result<Value, SubstitutionError> {
    let (pieces, mut filled) = (pieces(text, filling.rules), String::new());
    for &piece in &pieces {
        let (value, conversion) = value_of(piece, target, secret)?;
        filled += filling.count(piece, value)?;
        if let (Piece::Placeholder(reference, _), Some(conversion)) = (piece, conversion) {
            let converted = match pieces[..] {
                [Piece::Text(""), _, Piece::Text("")] => conversion.apply(value),
                _ => Err(FilterError::NotAlone),
            };
            return converted.map_err(|error| SubstitutionError::Filter(reference.to_string(), error));
        }
    }
    Ok(filled.into())
}

/// The text that a piece stands for, and what that is to be converted to. If it is a secret variable, its key is put in `secret`.
pub fn value_of<'a>(
    piece: Piece<'a>,
    Target { site: cluster_values, secrets }: Target<'a>,
    secret: &mut Option<String>,
) -> Result<(&'a str, Option<ValueType>), SubstitutionError> {
    let (reference, filters) = match piece {
        Piece::Text(text) => return Ok((text, None)),
        Piece::Placeholder(reference, filters) => (reference, filters),
    };
    let Filters { default, conversion } =
        Filters::parse(filters).map_err(|error| SubstitutionError::Filter(reference.to_string(), error))?;
    let text = match reference {
        ClusterKey::Name => cluster_values.name,
        ClusterKey::Label(key) => (cluster_values.labels.get(key).map(String::as_str).or(default))
            .ok_or_else(|| SubstitutionError::NoLabel(key.into()))?,
        ClusterKey::Variable(key) => {
            match (cluster_values.variables.get(key), secrets.and_then(|secrets| secrets.0.get(key))) {
                (Some(value), _) => value,
                (None, Some(bytes)) => {
                    *secret = Some(key.to_owned());
                    str::from_utf8(bytes).map_err(|_| SubstitutionError::Binary(key.into()))?
                }
                (None, None) => default.ok_or_else(|| SubstitutionError::NoVariable(key.into()))?,
            }
        }
    };
    Ok((text, conversion))
}

/// The fields of a Secret in which a secret variable may be used.
pub const SECRET_VALUES: [&str; 2] = ["data", "stringData"];

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranche_api::{ClusterValues, Labels};

    use super::*;

    fn filled_by(rules: RulesVersion, text: &str) -> Result<Value, String> {
        let labels = Labels::from([("topology.kubernetes.io/region".into(), "eu".into())]);
        let variables =
            [("odd", "$(cluster.name)\"\n: {"), ("size", "3\n"), ("on", "True"), ("zones", r#"["a", 1.0]"#)];
        let variables = variables.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let cluster_values =
            ClusterValues { name: "edge-1", labels: &labels, variables: &variables, secret_variables: None };
        let mut value = Value::from(text);
        substitute(&mut value, Target { site: cluster_values, secrets: None }, &mut Filling::new(rules))
            .map_err(|error| error.to_string())?;
        Ok(value)
    }

    fn filled(text: &str) -> Result<Value, String> {
        filled_by(RulesVersion::CURRENT, text)
    }

    #[test]
    fn filters_give_a_default_and_a_type() {
        for (text, wanted) in [
            ("$(cluster.variables.size|default:2|int)", json!(3)),
            ("$(cluster.variables.none | default:2 | int)", json!(2)),
            ("$(cluster.variables.on|bool)", json!(true)),
            ("$(cluster.variables.zones|json)", json!(["a", 1])),
            ("a$(cluster.labels.zone|default:)-$(cluster.labels.url|default:http://b:1)", json!("a-http://b:1")),
            ("$$(cluster.variables.size|int)", json!("$(cluster.variables.size|int)")),
        ] {
            assert_eq!(filled(text).unwrap(), wanted, "{text}");
        }
    }

    #[test]
    fn a_filter_that_fails_names_the_key_and_not_the_value() {
        for (text, wanted) in [
            ("$(cluster.variables.odd|int)", "the variable odd is not a whole number"),
            ("$(cluster.variables.odd|bool)", "the variable odd is neither true nor false"),
            ("$(cluster.name|json)", "the cluster's name is not JSON"),
            ("x$(cluster.variables.size|int)", "the variable size has a type, so it must be the whole string"),
            ("$(cluster.variables.size|itn)", "the variable size has the filter \"itn\""),
            ("$(cluster.variables.size|int|default:1)", "the variable size has a filter after its type"),
        ] {
            assert!(filled(text).unwrap_err().starts_with(wanted), "{text}: {:?}", filled(text));
        }
    }

    #[test]
    fn under_the_first_rules_a_filter_is_plain_text() {
        for text in ["$(cluster.variables.size|int)", "$$(cluster.name|int)"] {
            assert_eq!(filled_by(RulesVersion::FIRST, text).unwrap(), text);
        }
    }

    #[test]
    fn placeholders_are_replaced_once_and_all_else_is_left_alone() {
        for (text, wanted) in [
            ("$(cluster.name).$(cluster.labels.topology.kubernetes.io/region)", "edge-1.eu"),
            ("$(cluster.variables.odd)", "$(cluster.name)\"\n: {"),
            ("$$(cluster.name) $(cluster.name)", "$(cluster.name) edge-1"),
            ("$(HOSTNAME) $$(HOSTNAME) $(cluster.size) $$(cluster.size) $(cluster.name", ""),
            ("$(cluster.labels.$(cluster.name))", "$(cluster.labels.edge-1)"),
        ] {
            assert_eq!(filled(text).unwrap(), if wanted.is_empty() { text } else { wanted });
        }
    }

    #[test]
    fn a_missing_key_is_named() {
        assert_eq!(filled("$(cluster.labels.zone)").unwrap_err(), "the cluster has no label zone");
        assert!(filled("$(cluster.variables.domain)").unwrap_err().starts_with("the cluster has no variable domain"));
    }
}
