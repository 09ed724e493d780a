//! A number of clusters, given as a count or a share.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A count (`2`) or a share of the selected clusters (`"25%"`).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Amount {
    /// This many clusters.
    Count(i64),
    /// A whole percentage, with its sign.
    Share(String),
}

impl Amount {
    /// How many of `total` clusters this is, rounded down. `None` if it is negative or no percentage.
    pub fn of(&self, total: usize) -> Option<usize> {
        match self {
            Self::Count(count) => usize::try_from(*count).ok(),
            Self::Share(share) => {
                let percent = share.strip_suffix('%')?.parse::<usize>().ok().filter(|percent| *percent <= 100)?;
                Some(total * percent / 100)
            }
        }
    }

    /// The validation rule for an amount of at least `least`, which is 0 or 1.
    ///
    /// It uses only `in`. Before 1.34, Kubernetes ignores the `maxLength` of an int-or-string when it estimates a rule's
    /// cost, and refuses the CRD for what a pattern, or even `==`, might cost on 3 MiB of text.
    pub(crate) fn rules(least: u8) -> Value {
        let shares: Vec<_> = (least..=100).map(|percent| format!("'{percent}%'")).collect();
        json!([{
            "rule": format!("type(self) in [int] ? self >= {least} : self in [{}]", shares.join(", ")),
            "message": format!("must be a count of at least {least}, or a share from \"{least}%\" to \"100%\""),
        }])
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Share(share) => share.fmt(f),
        }
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 16})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_rounds_down() {
        assert_eq!(Amount::Share("25%".into()).of(7), Some(1));
        assert_eq!(Amount::Share("10%".into()).of(9), Some(0));
        assert_eq!(Amount::Share("100%".into()).of(7), Some(7));
        assert_eq!(Amount::Count(9).of(7), Some(9));
    }

    #[test]
    fn nonsense_is_no_amount() {
        for share in ["", "%", "25", "101%", "-1%", "2.5%"] {
            assert_eq!(Amount::Share(share.into()).of(10), None, "{share}");
        }
        assert_eq!(Amount::Count(-1).of(10), None);
    }
}
