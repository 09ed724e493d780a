//! The filters of a placeholder, as in `$(cluster.variables.replicas|default:2|int)`.

use serde_json::Value;

use crate::{as_kubectl_applies, document::depth};

/// With a manifest's own nesting, it must stay within what a stored revision can be read back with.
const MAX_JSON_DEPTH: usize = 20;

#[derive(Default)]
pub struct Filters<'a> {
    pub default: Option<&'a str>,
    pub conversion: Option<ValueType>,
}

#[derive(Clone, Copy)]
pub enum ValueType {
    Int,
    Bool,
    Json,
}

/// Each message follows the name of the label or variable, and none quotes its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    #[error("has the filter {0:?}. The filters are default:TEXT, int, bool and json")]
    Unknown(String),
    #[error("has a filter after its type. Put int, bool or json last")]
    AfterType,
    #[error("has a type, so it must be the whole string, with no text around it")]
    NotAlone,
    #[error("is not a whole number")]
    NotInt,
    #[error("is neither true nor false")]
    NotBool,
    #[error("is not JSON, or is nested more than {MAX_JSON_DEPTH} levels deep")]
    NotJson,
}

impl<'a> Filters<'a> {
    /// Each filter of `text` follows a `|`.
    pub fn parse(text: &'a str) -> Result<Self, FilterError> {
        let mut filters = Self::default();
        for filter in text.split('|').skip(1).map(str::trim) {
            match (filter, filter.strip_prefix("default:")) {
                _ if filters.conversion.is_some() => return Err(FilterError::AfterType),
                (_, Some(default)) => filters.default = filters.default.or(Some(default.trim_start())),
                ("int", _) => filters.conversion = Some(ValueType::Int),
                ("bool", _) => filters.conversion = Some(ValueType::Bool),
                ("json", _) => filters.conversion = Some(ValueType::Json),
                _ => return Err(FilterError::Unknown(filter.to_owned())),
            }
        }
        Ok(filters)
    }
}

impl ValueType {
    /// Space around the text is passed over: a value that comes from a file ends in a line break.
    pub fn apply(self, text: &str) -> Result<Value, FilterError> {
        match self {
            Self::Int => text.trim().parse::<i64>().map(Value::from).map_err(|_| FilterError::NotInt),
            Self::Bool => text.trim().to_lowercase().parse::<bool>().map(Value::from).map_err(|_| FilterError::NotBool),
            Self::Json => {
                let value = serde_json::from_str(text).ok().filter(|value| depth(value) <= MAX_JSON_DEPTH);
                value.map(as_kubectl_applies).ok_or(FilterError::NotJson)
            }
        }
    }
}
