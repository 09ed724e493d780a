//! Kubernetes label selectors, with a schema that refuses a malformed one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An object's labels.
pub type Labels = BTreeMap<String, String>;

/// A label selector. All its terms must hold, so `{}` selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    /// Labels that must be there, with these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: Labels,
    /// Further terms, all of which must hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub match_expressions: Vec<Requirement>,
}

/// One term of a selector.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
    "message": "In and NotIn need values; Exists and DoesNotExist take none",
}]))]
pub struct Requirement {
    /// The label's key.
    #[schemars(length(min = 1))]
    pub key: String,
    /// How the label is compared.
    pub operator: Operator,
    /// The values for `In` and `NotIn`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

/// How a label is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    /// It has one of the values.
    In,
    /// It is absent, or has none of the values.
    NotIn,
    /// It is there.
    Exists,
    /// It is absent.
    DoesNotExist,
}

impl Selector {
    /// Whether it selects an object with these labels.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|term| {
                let value = labels.get(&term.key);
                match term.operator {
                    Operator::In => value.is_some_and(|value| term.values.contains(value)),
                    Operator::NotIn => value.is_none_or(|value| !term.values.contains(value)),
                    Operator::Exists => value.is_some(),
                    Operator::DoesNotExist => value.is_none(),
                }
            })
    }

    /// Whether its terms are well formed. The hub's schema sees to that, but a file may hold anything.
    pub fn is_valid(&self) -> bool {
        self.match_expressions
            .iter()
            .all(|term| matches!(term.operator, Operator::In | Operator::NotIn) != term.values.is_empty())
    }

    /// The selector as the API server's `labelSelector` parameter takes it.
    pub fn to_query(&self) -> String {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let terms = self.match_expressions.iter().map(|Requirement { key, operator, values }| match operator {
            Operator::In => format!("{key} in ({})", values.join(",")),
            Operator::NotIn => format!("{key} notin ({})", values.join(",")),
            Operator::Exists => key.clone(),
            Operator::DoesNotExist => format!("!{key}"),
        });
        labels.chain(terms).collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn each_operator_means_what_it_does_in_kubernetes() {
        let labels = Labels::from([("region".into(), "eu".into())]);
        for (key, operator, values, selected, query) in [
            ("region", "In", vec!["eu", "us"], true, "region in (eu,us)"),
            ("size", "In", vec!["small"], false, "size in (small)"),
            ("region", "NotIn", vec!["eu"], false, "region notin (eu)"),
            ("size", "NotIn", vec!["small"], true, "size notin (small)"),
            ("region", "Exists", vec![], true, "region"),
            ("region", "DoesNotExist", vec![], false, "!region"),
        ] {
            let selector: Selector =
                from_value(json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]}))
                    .unwrap();
            assert_eq!((selector.matches(&labels), selector.to_query().as_str()), (selected, query));
        }
    }

    #[test]
    fn the_empty_selector_selects_all() {
        assert!(Selector::default().matches(&Labels::new()));
    }
}
