//! `$(cluster.name)`, `$(cluster.labels.KEY)` and `$(cluster.variables.KEY)`.
//!
//! They are replaced once, inside strings that have already been parsed. So a value stays text, whatever it holds.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::Target;

const OPENING: &str = "$(cluster.";

/// The most that placeholders may put into one manifest, rule or query. An API server takes no request above 3 MiB.
const MAX_FILLED: usize = 4 << 20;

/// How many bytes placeholders have put in so far.
#[derive(Default)]
pub struct Growth(usize);

impl Growth {
    /// Counts a piece's value, before it is copied.
    pub fn count<'a>(&mut self, piece: Piece, value: &'a str) -> Result<&'a str, SubstitutionError> {
        self.0 += if matches!(piece, Piece::Text(_)) { 0 } else { value.len() };
        if self.0 > MAX_FILLED { Err(SubstitutionError::TooLarge) } else { Ok(value) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    Name,
    Label(&'a str),
    Variable(&'a str),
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
}

/// The placeholder that this text, which follows an opening, completes; and what follows that.
fn placeholder(after: &str) -> Option<(Piece<'_>, &str)> {
    // Looking further for the `)` would read the whole text again for each opening.
    let (inside, rest) = after.split_at(after.find(|c: char| !c.is_alphanumeric() && !"-_./".contains(c))?);
    let rest = rest.strip_prefix(')')?;
    let key = |prefix| inside.strip_prefix(prefix).filter(|key| !key.is_empty());
    let piece = (inside == "name").then_some(Piece::Name);
    Some((piece.or(key("labels.").map(Piece::Label)).or(key("variables.").map(Piece::Variable))?, rest))
}

/// Text that reaches the members as `text`. Only a whole placeholder is escaped: before anything else, a second `$` stays.
pub fn escape(text: &str) -> String {
    let (mut escaped, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(OPENING) {
        escaped.extend([before, if placeholder(after).is_some() { "$" } else { "" }, OPENING]);
        rest = after;
    }
    escaped + rest
}

pub fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once(OPENING) {
        text = match (placeholder(after), before.strip_suffix('$')) {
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
            let keys =
                pieces(text).into_iter().filter_map(|it| if let Piece::Variable(key) = it { Some(key) } else { None });
            variables.extend(keys.map(str::to_owned));
        }
    });
    found
}

/// Fills the placeholders in every string. Returns a secret variable that was used, for the caller to allow or not.
pub fn substitute(value: &mut Value, target: Target, growth: &mut Growth) -> Result<Option<String>, SubstitutionError> {
    let mut secret = None;
    match value {
        Value::String(text) if is_template(text) => *text = fill(text, target, &mut secret, growth)?,
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|it| substitute(it, target, growth).map(|used| secret = used.or(secret.take())))?,
        Value::Object(fields) => {
            fields
                .values_mut()
                .try_for_each(|it| substitute(it, target, growth).map(|used| secret = used.or(secret.take())))?;
        }
        _ => {}
    }
    Ok(secret)
}

fn fill(
    text: &str,
    target: Target,
    secret: &mut Option<String>,
    growth: &mut Growth,
) -> Result<String, SubstitutionError> {
    pieces(text).into_iter().map(|piece| growth.count(piece, value_of(piece, target, secret)?)).collect()
}

/// What a piece stands for. If that is a secret variable, its key is put in `secret`.
pub fn value_of<'a>(
    piece: Piece<'a>,
    target: Target<'a>,
    secret: &mut Option<String>,
) -> Result<&'a str, SubstitutionError> {
    let Target { site: cluster_values, secrets } = target;
    Ok(match piece {
        Piece::Text(text) => text,
        Piece::Name => cluster_values.name,
        Piece::Label(key) => cluster_values.labels.get(key).ok_or_else(|| SubstitutionError::NoLabel(key.into()))?,
        Piece::Variable(key) => {
            match (cluster_values.variables.get(key), secrets.and_then(|secrets| secrets.0.get(key))) {
                (Some(value), _) => value,
                (None, Some(bytes)) => {
                    *secret = Some(key.to_owned());
                    str::from_utf8(bytes).map_err(|_| SubstitutionError::Binary(key.into()))?
                }
                (None, None) => return Err(SubstitutionError::NoVariable(key.into())),
            }
        }
    })
}

/// The fields of a Secret in which a secret variable may be used.
pub const SECRET_VALUES: [&str; 2] = ["data", "stringData"];

#[cfg(test)]
mod tests {
    use tranche_api::{ClusterValues, Labels};

    use super::*;

    fn filled(text: &str) -> Result<String, String> {
        let labels = Labels::from([("topology.kubernetes.io/region".into(), "eu".into())]);
        let variables = Labels::from([("odd".into(), "$(cluster.name)\"\n: {".into())]);
        let cluster_values =
            ClusterValues { name: "edge-1", labels: &labels, variables: &variables, secret_variables: None };
        let mut value = Value::from(text);
        substitute(&mut value, Target { site: cluster_values, secrets: None }, &mut Growth::default())
            .map_err(|error| error.to_string())?;
        Ok(value.as_str().unwrap().to_owned())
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
