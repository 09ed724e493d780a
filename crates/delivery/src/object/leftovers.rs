//! Finding the fields of a live object that cannot stand beside a manifest's.
//!
//! Server-side apply keeps what the server defaulted and what other managers set. Where Kubernetes allows one of several, or
//! a list's key changes, the merge of two valid objects is invalid. The server's refusal says where; this says what to drop.

use serde_json::Value;

use super::managers::Holds;
use crate::error::refusal::FieldFault;

/// How far above the field that is refused its rival may be: beside it, or in the list that its item is in.
const MAX_LEVELS: usize = 3;

/// The fields to drop, each as its keys in a field set.
#[derive(Debug, Default, PartialEq)]
pub struct Leftovers {
    pub fields: Vec<Vec<String>>,
    /// Whether any is a guess: the server names a field of the manifest's, which may simply be wrong.
    pub is_guess: bool,
}

enum PathStep<'a> {
    Field(&'a str),
    /// An index is one of the merged list, which only the server has seen. So it stands for any item.
    Item,
}

/// One place that the manifest and the live object both have.
#[derive(Clone)]
struct FieldNode<'a> {
    keys: Vec<String>,
    wanted: &'a Value,
    live: &'a Value,
    holds: Holds<'a>,
}

/// `None` unless every fault has an answer. Someone else's object, which is not `ours`, loses a field only in a clash.
pub fn find(manifest: &Value, live: &Value, faults: &[FieldFault], ours: bool) -> Option<Leftovers> {
    let root = FieldNode { keys: Vec::new(), wanted: manifest, live, holds: Holds::new(live) };
    let mut found = Leftovers::default();
    for fault in faults {
        let steps = steps(&fault.field);
        let mut levels = vec![vec![root.clone()]];
        for step in &steps {
            let below = levels.last()?.iter().flat_map(|place| place.below(step)).collect();
            levels.push(below);
        }
        let has_items = steps.iter().any(|step| matches!(step, PathStep::Item));
        let name = if let Some(PathStep::Field(name)) = steps.last() { *name } else { "" };
        let parents = levels.iter().rev().nth(1)?.iter().filter(|parent| !has_items || parent.is_changing());
        let mut fields: Vec<_> = parents.flat_map(|parent| parent.foreign_field(name)).collect();
        if fields.is_empty() && (ours || fault.is_clash) {
            let rivals =
                |places: &Vec<FieldNode>| places.iter().flat_map(|place| place.rivals(fault, name)).collect::<Vec<_>>();
            fields = levels.iter().skip(1).rev().take(MAX_LEVELS).map(rivals).find(|rivals| !rivals.is_empty())?;
            found.is_guess = true;
        }
        found.fields.extend(Some(fields).filter(|fields| !fields.is_empty())?);
    }
    Some(found).filter(|found| !found.fields.is_empty())
}

fn steps(field: &str) -> Vec<PathStep<'_>> {
    let mut steps = Vec::new();
    for part in field.split('[') {
        let (bracketed, rest) = part.split_once(']').map_or((None, part), |(inside, rest)| (Some(inside), rest));
        steps.extend(
            bracketed.map(|key| if key.parse::<usize>().is_ok() { PathStep::Item } else { PathStep::Field(key) }),
        );
        steps.extend(rest.split('.').filter(|name| !name.is_empty()).map(PathStep::Field));
    }
    steps
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Whether an item has this key of a field set. A manifest may leave a port's protocol to its default.
pub fn has_key(item: &Value, key: &str) -> bool {
    let fields: Option<Value> = key.strip_prefix("k:").and_then(|json| serde_json::from_str(json).ok());
    fields.as_ref().and_then(Value::as_object).is_some_and(|fields| {
        fields
            .iter()
            .all(|(name, value)| item[name] == *value || (item[name].is_null() && name == "protocol" && value == "TCP"))
    })
}

impl<'a> FieldNode<'a> {
    fn path(&self, key: &str) -> Vec<String> {
        [&self.keys[..], &[key.to_owned()]].concat()
    }

    /// The live items of a keyed list, each with its key and the manifest's item of that key.
    fn items(&self) -> Vec<(&'a str, &'a Value, Option<&'a Value>)> {
        let item = |key| {
            let find = |list: &'a Value| items(list).iter().find(|item| has_key(item, key));
            Some((key, find(self.live)?, find(self.wanted)))
        };
        self.holds.item_keys().into_iter().filter_map(item).collect()
    }

    fn below(&self, step: &PathStep) -> Vec<Self> {
        let place = |key: &str, wanted, live| Self { keys: self.path(key), wanted, live, holds: self.holds.below(key) };
        match step {
            PathStep::Field(name) => {
                let both = self.wanted.get(name).zip(self.live.get(name));
                both.map(|(wanted, live)| place(&format!("f:{name}"), wanted, live)).into_iter().collect()
            }
            PathStep::Item => {
                self.items().into_iter().filter_map(|(key, live, wanted)| Some(place(key, wanted?, live))).collect()
            }
        }
    }

    /// Whether the manifest brings something new here.
    fn is_changing(&self) -> bool {
        match self.wanted {
            Value::Object(fields) => fields.iter().any(|(name, wanted)| match wanted {
                Value::Object(_) | Value::Array(_) => self.live[name].is_null(),
                scalar => self.live[name] != *scalar,
            }),
            list => items(list).len() > self.items().iter().filter(|(.., wanted)| wanted.is_some()).count(),
        }
    }

    /// The field of this name, if the apply would leave it there though the manifest does not have it.
    fn foreign_field(&self, name: &str) -> Option<Vec<String>> {
        let key = format!("f:{name}");
        let stays = !self.live[name].is_null() && self.wanted[name].is_null() && !self.holds.below(&key).is_only_ours();
        // It is left out for an autoscaler's sake.
        (stays && name != "replicas").then(|| self.path(&key))
    }

    /// What stays here that may clash with what the manifest brings. `name` is that of the field which is refused.
    fn rivals(&self, fault: &FieldFault, name: &str) -> Vec<Vec<String>> {
        if !self.is_changing() {
            return Vec::new();
        }
        if let Value::Object(fields) = self.live {
            let foreign = |is_wanted: fn(&Value) -> bool| -> Vec<_> {
                let names = fields.iter().filter(|(_, field)| is_wanted(field) && !fault.is_duplicate);
                names.filter_map(|(name, _)| self.foreign_field(name)).collect()
            };
            // Where the choice is among maps, such as a probe's handlers, the scalars beside them are no part of it.
            return Some(foreign(Value::is_object))
                .filter(|maps| !maps.is_empty())
                .unwrap_or_else(|| foreign(|it| !it.is_array()));
        }
        let clashes =
            |live: &Value| !fault.is_duplicate || items(self.wanted).iter().any(|item| item[name] == live[name]);
        let foreign = self
            .items()
            .into_iter()
            .filter(|(key, live, wanted)| wanted.is_none() && clashes(live) && !self.holds.below(key).is_only_ours());
        foreign.map(|(key, ..)| self.path(key)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The fields that are dropped from `live`, all of which Helm holds as `set` says.
    fn dropped(field: &str, (wanted, live, set): (Value, Value, Value), is_clash: bool) -> Option<String> {
        let live =
            json!({"spec": live, "metadata": {"managedFields": [{"manager": "helm", "fieldsV1": {"f:spec": set}}]}});
        let fault = FieldFault { field: field.into(), is_clash, is_duplicate: field.ends_with(".name") };
        let found = find(&json!({"spec": wanted}), &live, &[fault], false)?;
        Some(found.fields.iter().map(|keys| keys[1..].join("/")).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn only_the_rival_of_what_the_manifest_brings_is_dropped() {
        let probes = |first: Value| json!({"pods": [{"id": "a", "probe": first}, {"id": "b", "probe": {"period": 1}}]});
        let mut live = probes(json!({"httpGet": {"port": 1}, "period": 9}));
        live["pods"][1]["probe"]["httpGet"] = json!({"port": 2});
        let objects =
            (probes(json!({"tcpSocket": {}})), live, json!({"f:pods": {r#"k:{"id":"a"}"#: {}, r#"k:{"id":"b"}"#: {}}}));
        let rival = r#"f:pods/k:{"id":"a"}/f:probe/f:httpGet"#;
        assert_eq!(dropped("spec.pods[0].probe.tcpSocket", objects.clone(), true).unwrap(), rival);
        assert_eq!(dropped("spec.pods[1].probe.httpGet", objects.clone(), false).unwrap(), rival);
        assert_eq!(dropped("spec.pods[0].probe.tcpSocket", objects, false), None);
    }

    #[test]
    fn of_a_list_only_the_item_with_the_same_name_is_dropped() {
        let port = |name: &str, port: u16| json!({"name": name, "port": port});
        let set = json!({"f:ports": {r#"k:{"port":80}"#: {}, r#"k:{"port":90}"#: {}}});
        let objects =
            (json!({"ports": [port("http", 81)]}), json!({"ports": [port("http", 80), port("admin", 90)]}), set);
        assert_eq!(dropped("spec.ports[2].name", objects, true).unwrap(), r#"f:ports/k:{"port":80}"#);
    }
}
