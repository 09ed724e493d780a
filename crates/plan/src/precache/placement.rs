//! Which nodes could run a workload. The pulling pods are bound to theirs by name, so no scheduler works it out.

use serde_json::{Value, json};

use super::json::{items, text};

/// The parts of a pod spec that rule nodes out for good.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    name: Value,
    selector: Value,
    terms: Value,
    pub tolerations: Value,
}

/// The parts of a Node that they are about.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub is_ready: bool,
    labels: Value,
    taints: Vec<Value>,
}

impl Node {
    pub fn new(node: &Value) -> Self {
        // A cordon, or a shortage of memory, may be over by the cluster's turn.
        let bars = |taint: &&Value| match text(&taint["effect"]) {
            "NoSchedule" => !text(&taint["key"]).starts_with("node.kubernetes.io/"),
            effect => effect == "NoExecute",
        };
        Self {
            name: text(&node["metadata"]["name"]).to_owned(),
            is_ready: items(&node["status"]["conditions"])
                .iter()
                .any(|it| it["type"] == "Ready" && it["status"] == "True"),
            labels: node["metadata"]["labels"].clone(),
            taints: items(&node["spec"]["taints"]).iter().filter(bars).cloned().collect(),
        }
    }
}

impl Placement {
    pub fn new(spec: &Value) -> Self {
        let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        Self {
            name: spec["nodeName"].clone(),
            selector: spec["nodeSelector"].clone(),
            terms: required["nodeSelectorTerms"].clone(),
            tolerations: spec["tolerations"].clone(),
        }
    }

    /// For an image that no workload uses: every node but those that run Windows.
    pub fn everywhere() -> Self {
        let terms =
            json!([{"matchExpressions": [{"key": "kubernetes.io/os", "operator": "NotIn", "values": ["windows"]}]}]);
        Self { name: Value::Null, selector: Value::Null, terms, tolerations: json!([{"operator": "Exists"}]) }
    }

    pub fn admits(&self, node: &Node) -> bool {
        let is_met = |term: &Value| {
            let (labels, fields) = (items(&term["matchExpressions"]), items(&term["matchFields"]));
            labels.len() + fields.len() > 0
                && labels.iter().all(|it| meets(node.labels[text(&it["key"])].as_str(), it))
                && fields.iter().all(|it| meets(Some(&node.name), it))
        };
        let is_named = !text(&self.name).is_empty();
        let is_borne = |taint: &Value| {
            (is_named && taint["effect"] != "NoExecute")
                || items(&self.tolerations).iter().any(|it| tolerates(it, taint))
        };
        (!is_named || self.name == node.name)
            && self.selector.as_object().into_iter().flatten().all(|(key, value)| node.labels[key] == *value)
            && (self.terms.is_null() || items(&self.terms).iter().any(is_met))
            && node.taints.iter().all(is_borne)
    }
}

fn meets(value: Option<&str>, requirement: &Value) -> bool {
    let values = items(&requirement["values"]);
    let is_listed = value.is_some_and(|value| values.iter().any(|it| it == value));
    let numbers = || Some((value?.parse::<i64>().ok()?, text(values.first()?).parse::<i64>().ok()?));
    match text(&requirement["operator"]) {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let fits = |field| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
    fits("effect")
        && fits("key")
        && (toleration["operator"] == "Exists" || text(&toleration["value"]) == text(&taint["value"]))
}
