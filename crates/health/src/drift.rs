//! How a live object has drifted from its manifest, and by whom.
//!
//! Values alone cannot tell an edit from the work of a webhook, or from the server's way of spelling them. But the
//! server takes a field away from its manager whenever someone else changes or removes it. So a field has drifted only
//! if it differs and tranche no longer holds it.

use serde_json::Value;
use tranche_api::{Departure, marks, one_line};

use crate::{
    difference::{difference_at, is_ignored, is_same},
    fields::{items, pointer, text},
    managed::{FieldHold, Manager, has_key, keys, managers},
};

/// Annotations that tools keep for themselves, `rollout restart` among them, and those by which people talk to tranche
/// or guard an object against deletion.
const BOOKKEEPING: [&str; 8] = [
    "kubectl.kubernetes.io/",
    "kubernetes.io/change-cause",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.",
    "tranche.dev/",
    marks::HELM_POLICY,
    marks::ARGO_CD_OPTIONS,
    marks::FLUX_PRUNE,
];

/// The departures of `live` from `wanted`, those with a manager first. Fields added with kubectl count if `whole`.
pub fn drift(wanted: &Value, live: &Value, whole: bool) -> Vec<Departure> {
    let managers = managers(live);
    let holds: Vec<_> = managers.iter().map(|manager| FieldHold::At(manager.fields)).collect();
    let mut walk = DriftWalk::new(&managers, wanted, None);
    walk.changed(wanted, live, "", &holds);
    for (index, manager) in managers.iter().enumerate().filter(|(_, manager)| whole && manager.is_kubectl()) {
        walk.added(index, manager.fields, (wanted, live), ("", &[]), &holds);
    }
    walk.found.sort_by_key(|departure| departure.manager.is_none());
    walk.found
}

/// For an object that is only looked at: the first field that would be drift if tranche had applied it, in a sentence. It
/// quotes no value if `sensitive`.
pub fn noncompliance(wanted: &Value, live: &Value, sensitive: bool) -> Option<String> {
    let managers = managers(live);
    let holds: Vec<_> = managers.iter().map(|manager| FieldHold::At(manager.fields)).collect();
    let mut walk = DriftWalk::new(&managers, wanted, Some(Informing { sensitive, first: None }));
    walk.changed(wanted, live, "", &holds);
    walk.informing?.first
}

/// Fields that charts leave empty, and that the API server then allocates or defaults.
const SERVER_FILLED: [&str; 13] = [
    "clusterIP",
    "dnsPolicy",
    "externalTrafficPolicy",
    "healthCheckNodePort",
    "imagePullPolicy",
    "nodePort",
    "protocol",
    "restartPolicy",
    "schedulerName",
    "sessionAffinity",
    "targetPort",
    "type",
    "volumeName",
];

struct Informing {
    sensitive: bool,
    first: Option<String>,
}

struct DriftWalk<'a> {
    managers: &'a [Manager<'a>],
    /// Whether the object grants access, so that nothing added to one of its fields is harmless.
    guards: bool,
    found: Vec<Departure>,
    /// Present if this manifest was never applied, so that tranche's hold on a field says nothing of its value.
    informing: Option<Informing>,
}

fn below<'a>(holds: &[FieldHold<'a>], key: &str) -> Vec<FieldHold<'a>> {
    holds.iter().map(|hold| hold.below(key)).collect()
}

fn is_blank(value: &Value) -> bool {
    *value == "" || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|it| it.is_empty())
}

/// Whether `live` has a key or an item that `wanted` has not.
fn has_more(wanted: &Value, live: &Value) -> bool {
    match live {
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| !field.is_null() && (wanted[key].is_null() || has_more(&wanted[key], field))),
        Value::Array(found) => {
            found.len() > items(wanted).len() || items(wanted).iter().zip(found).any(|(own, item)| has_more(own, item))
        }
        _ => false,
    }
}

/// Whether a list in `live` has more items than in `wanted`. Its keys may be the server's defaults.
fn is_longer(wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(fields), _) => fields.iter().any(|(key, field)| is_longer(field, &live[key])),
        (Value::Array(own), Value::Array(found)) => {
            found.len() > own.len() || own.iter().zip(found).any(|(own, it)| is_longer(own, it))
        }
        _ => false,
    }
}

impl<'a> DriftWalk<'a> {
    fn new(managers: &'a [Manager<'a>], wanted: &Value, informing: Option<Informing>) -> Self {
        let guards =
            text(&wanted["apiVersion"]).starts_with("rbac.authorization.k8s.io/") || wanted["kind"] == "NetworkPolicy";
        Self { managers, guards, found: Vec::new(), informing }
    }

    fn blame(&mut self, manager: Option<&Manager>) -> &mut Departure {
        let name = manager.map(|manager| one_line(manager.name, 128));
        let index = self.found.iter().position(|known| known.manager == name).unwrap_or_else(|| {
            self.found.push(Departure { manager: name, at: manager.and_then(|it| it.at), ..Departure::default() });
            self.found.len() - 1
        });
        &mut self.found[index]
    }

    fn paths(&self) -> usize {
        self.found.iter().map(|departure| departure.changed.len()).sum()
    }

    fn is_ours(&self, holds: &[FieldHold], how: impl Fn(&FieldHold) -> bool) -> bool {
        self.informing.is_none()
            && self.managers.iter().zip(holds).any(|(manager, hold)| manager.name == marks::FIELD_MANAGER && how(hold))
    }

    /// `holds` has each manager's hold on this place.
    fn changed(&mut self, wanted: &Value, live: &Value, path: &str, holds: &[FieldHold]) {
        let is_gone = live.is_null() && !self.is_ours(holds, |hold| matches!(hold, FieldHold::At(_)));
        let item_keys: Vec<_> = holds.iter().filter(|_| wanted.is_array()).flat_map(keys).collect();
        match wanted {
            _ if wanted == live => {}
            Value::Object(fields) if live.is_object() || (live.is_null() && !is_gone) => {
                // An aggregated ClusterRole's rules are its controller's, whatever the manifest says.
                let is_aggregated =
                    |key: &str| path.is_empty() && key == "rules" && !wanted["aggregationRule"].is_null();
                let before = self.paths();
                for (key, field) in fields.iter().filter(|(key, _)| !is_ignored(path, key) && !is_aggregated(key)) {
                    self.changed(field, &live[key], &pointer(path, key), &below(holds, &format!("f:{key}")));
                }
                // A map that is held as one, such as a selector, has changed if it has grown.
                if self.paths() == before && !holds.iter().any(|hold| hold.is_divided() || *hold == FieldHold::Above) {
                    self.compare(wanted, live, path, holds);
                }
            }
            Value::Array(wanted) if !item_keys.is_empty() => {
                for (own, item) in wanted.iter().enumerate() {
                    // An item that nobody holds has no key, and is looked for by its content.
                    let key = item_keys.iter().copied().find(|key| has_key(item, key));
                    let is_it =
                        |found: &Value| key.map_or_else(|| is_same(item, found, path), |key| has_key(found, key));
                    let found = items(live).iter().enumerate().find(|(_, found)| is_it(found));
                    let (index, found) = found.unwrap_or((own, &Value::Null));
                    self.changed(item, found, &format!("{path}/{index}"), &below(holds, key.unwrap_or_default()));
                }
            }
            _ => self.compare(wanted, live, path, holds),
        }
    }

    fn compare(&mut self, wanted: &Value, live: &Value, path: &str, holds: &[FieldHold]) {
        if self.is_ours(holds, |hold| matches!(hold, FieldHold::At(_))) {
            return;
        }
        let managers = self.managers;
        let others = managers
            .iter()
            .zip(holds)
            .filter(|(it, hold)| it.name != marks::FIELD_MANAGER && **hold != FieldHold::None);
        let other = others.map(|(manager, _)| manager).max_by_key(|manager| manager.at);
        // What a controller adds within a field is no drift. What a person adds is.
        let is_strict = other.is_some_and(|other| other.is_kubectl() || self.guards);
        let has_more = if self.informing.is_some() { is_longer } else { has_more };
        if is_same(wanted, live, path) && !(is_strict && has_more(wanted, live)) {
            return;
        }
        let is_in_ours = self.is_ours(holds, |hold| *hold == FieldHold::Above) && other.is_none() && !live.is_null();
        let is_filled_in = other.is_some() && !is_strict && (is_blank(wanted) || path.ends_with("/caBundle"));
        let is_left_to_the_server = self.informing.is_some()
            && (*wanted == "" || *wanted == 0)
            && path
                .rsplit('/')
                .next()
                .is_some_and(|field| path.starts_with("/spec/") && SERVER_FILLED.contains(&field));
        if !is_in_ours && !is_filled_in && !is_left_to_the_server {
            if let Some(Informing { sensitive, first: first @ None }) = &mut self.informing {
                *first = difference_at(wanted, live, path, *sensitive)
                    .or_else(|| Some(format!("{path} has more than it should")));
            }
            self.blame(other.filter(|_| !live.is_null())).changed.push(path.to_owned());
        }
    }

    /// What the manager at `index` holds in `set`, and the manifest does not have.
    fn added(
        &mut self,
        index: usize,
        set: &Value,
        (wanted, live): (&Value, &Value),
        (path, keys): (&str, &[&str]),
        holds: &[FieldHold],
    ) {
        let manager = &self.managers[index];
        for (key, node) in set.as_object().into_iter().flatten().filter(|(key, _)| *key != ".") {
            let (wanted, live, path) = match key.strip_prefix("f:") {
                Some(name) if path.contains("/metadata/") && BOOKKEEPING.iter().any(|it| name.starts_with(it)) => {
                    continue;
                }
                Some("status") if path.is_empty() => continue,
                // Someone's guard against a deletion is not for a repair to take away.
                Some("finalizers") if path == "/metadata" => continue,
                // A manifest leaves it out for an autoscaler's sake, and removing it would leave one pod.
                Some("replicas") if path == "/spec" => continue,
                Some(name) => (&wanted[name], &live[name], pointer(path, name)),
                None => {
                    let Some(place) = items(live).iter().position(|item| has_key(item, key)) else { continue };
                    let own = items(wanted).iter().find(|item| has_key(item, key));
                    (own.unwrap_or(&Value::Null), &live[place], format!("{path}/{place}"))
                }
            };
            let (keys, holds) = ([keys, &[key]].concat(), below(holds, key));
            // Server-side apply makes kubectl a holder of every field that it sends, changed or not.
            let is_shared =
                self.managers.iter().zip(&holds).any(|(it, hold)| !it.is_kubectl() && matches!(hold, FieldHold::At(_)));
            let is_divided = holds.iter().any(FieldHold::is_divided);
            let is_whole = match key.starts_with("f:") {
                // What is left of a map whose entries others have taken is no field of its own.
                true => {
                    !is_divided
                        && !(live.is_object()
                            && (is_blank(live) || path.ends_with("/annotations") || path.ends_with("/labels")))
                }
                false => !FieldHold::At(node).is_divided() || node.get(".").is_some(),
            };
            match (wanted, live) {
                (_, Value::Null) => {}
                (Value::Null, _) if is_whole && is_shared => {}
                (Value::Null, _) if is_whole => {
                    self.blame(Some(manager)).added.push((path, keys.into_iter().map(str::to_owned).collect()))
                }
                _ => self.added(index, node, (wanted, live), (&path, &keys), &holds),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each departure as `manager: paths`.
    fn found(wanted: Value, mut live: Value, sets: &[(&str, Value)]) -> Vec<String> {
        live["metadata"]["managedFields"] =
            sets.iter().map(|(name, set)| json!({"manager": name, "fieldsV1": set})).collect();
        let said = |it: Departure| {
            let paths = it.changed.into_iter().chain(it.added.into_iter().map(|(path, _)| format!("+{path}")));
            format!("{}: {}", it.manager.unwrap_or("nobody".into()), paths.collect::<Vec<_>>().join(" "))
        };
        drift(&wanted, &live, true).into_iter().map(said).collect()
    }

    #[test]
    fn a_field_that_we_still_hold_has_not_drifted_whatever_a_webhook_made_of_it() {
        let ours =
            json!({"f:spec": {"f:image": {}, "f:dropped": {}, "f:ports": {"k:{\"id\":1}": {".": {}, "f:id": {}}}}});
        let wanted = json!({"spec": {"image": "web", "dropped": 1, "ports": [{"id": 1}]}});
        let live = json!({"spec": {"image": "mirror/web", "ports": [{"id": 9}, {"id": 1}]}});
        assert_eq!(found(wanted, live, &[("tranche", ours)]), [""; 0]);
    }

    #[test]
    fn each_manager_is_blamed_for_its_own_and_nobody_for_what_is_removed() {
        let (wanted, live) = (
            json!({"spec": {"a": 1, "b": 1, "c/d": 1, "same": 1}}),
            json!({"spec": {"a": 2, "b": 2, "e": 1, "f": 1, "same": 1}}),
        );
        let sets = [
            ("tranche", json!({"f:spec": {}})),
            ("kubectl-edit", json!({"f:spec": {"f:a": {}, "f:e": {}, "f:same": {}}})),
            ("scaler", json!({"f:spec": {"f:b": {}, "f:f": {}}})),
        ];
        assert_eq!(
            found(wanted, live, &sets),
            ["kubectl-edit: /spec/a +/spec/e", "scaler: /spec/b", "nobody: /spec/c~1d"]
        );
    }

    #[test]
    fn an_item_whose_key_is_edited_is_one_removed_and_one_added() {
        let theirs =
            json!({"f:ports": {"k:{\"port\":81,\"protocol\":\"TCP\"}": {".": {}, "f:port": {}, "f:protocol": {}}}});
        let (wanted, live) = (json!({"ports": [{"port": 80}]}), json!({"ports": [{"port": 81, "protocol": "TCP"}]}));
        assert_eq!(found(wanted, live, &[("kubectl-edit", theirs)]), ["kubectl-edit: +/ports/0", "nobody: /ports/0"]);
    }

    #[test]
    fn a_field_that_is_held_as_one_has_changed_if_a_person_has_added_to_it() {
        for (wanted, live) in [
            (json!([{"name": "ann"}]), json!([{"name": "ann"}, {"name": "bob"}])),
            (json!([]), json!([{}])),
            (json!([{"podSelector": {}}]), json!([{"namespaceSelector": {}}])),
            (json!({}), json!({"matchLabels": {"a": "b"}})),
            (json!([{"verbs": ["get"]}]), json!([{"verbs": ["get"], "resourceNames": ["a"]}])),
        ] {
            let by = |manager, kind| {
                found(
                    json!({"kind": kind, "a": wanted}),
                    json!({"kind": kind, "a": live}),
                    &[(manager, json!({"f:a": {}}))],
                )
            };
            assert_eq!(by("kubectl-patch", "Widget"), ["kubectl-patch: /a"], "{live}");
            assert_eq!(by("script", "NetworkPolicy"), ["script: /a"], "{live}");
            assert_eq!(by("controller", "Widget"), [""; 0], "{live}");
        }
    }

    #[test]
    fn replicas_and_fields_that_kubectl_merely_shares_are_never_taken_for_added() {
        let sets = [
            ("kubectl", json!({"f:spec": {"f:replicas": {}, "f:a": {}}})),
            ("controller", json!({"f:spec": {"f:a": {}}})),
        ];
        assert_eq!(found(json!({"spec": {}}), json!({"spec": {"replicas": 8, "a": 1}}), &sets), [""; 0]);
    }

    #[test]
    fn bookkeeping_and_what_a_controller_fills_in_are_no_drift() {
        let restart = json!({"f:metadata": {"f:annotations": {".": {}, "f:kubectl.kubernetes.io/restartedAt": {}}}});
        let live = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}, "caBundle": "abc", "rules": [1]});
        let sets = [("kubectl-rollout", restart), ("injector", json!({"f:caBundle": {}, "f:rules": {}}))];
        assert_eq!(found(json!({"caBundle": "Cg==", "rules": []}), live, &sets), [""; 0]);
    }
}
