//! Leaving fields to the member.

use serde_json::Value;
use tranche_api::pointer;

use crate::difference::list_key;

/// The manifest with the live object's values at these JSON Pointers. An index is one of the manifest's list, since a
/// webhook may have put other items into the live one. Fields that the manifest lacks are taken only with `all`.
pub fn retain(manifest: &Value, live: &Value, paths: &[String], all: bool) -> Value {
    let mut merged = manifest.clone();
    let is_set = |path: &str| live.pointer(path).is_some_and(|value| value != "");
    for path in paths.iter().filter(|path| path.strip_prefix(pointer::IF_SET).is_none_or(is_set)) {
        let steps: Vec<_> = path.split('/').skip(1).map(pointer::unescape).collect();
        copy(&mut merged, live, &steps, all);
    }
    merged
}

fn copy(wanted: &mut Value, live: &Value, steps: &[String], all: bool) {
    let Some((step, rest)) = steps.split_first() else { return wanted.clone_from(live) };
    let leads_on = |found: &Value| rest.is_empty() || found.is_object() || found.is_array();
    match wanted {
        Value::Array(items) => {
            let (key, Ok(index)) = (list_key(items), step.parse::<usize>()) else { return };
            let (Some(item), Some(found)) = (items.get_mut(index), live.as_array()) else { return };
            let found = key.map_or(found.get(index), |key| found.iter().find(|other| other[key] == item[key]));
            found.into_iter().for_each(|found| copy(item, found, rest, all));
        }
        Value::Object(fields) if rest.is_empty() && live[step].is_null() => drop(fields.remove(step)),
        Value::Object(fields) if fields.contains_key(step) || (all && leads_on(&live[step])) => {
            let shell = if live[step].is_array() { live[step].clone() } else { Value::Object(Default::default()) };
            copy(fields.entry(step).or_insert(shell), &live[step], rest, all);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn retained_fields_follow_the_member_even_where_its_list_has_grown() {
        let manifest = json!({"size": 1, "gone": 1, "pods": [{"name": "web", "cpu": 1, "image": "new"}]});
        let live = json!({"size": 5, "extra": {"a/b": 1, "c": 1}, "pods": [{"name": "proxy", "cpu": 9}, {"name": "web", "cpu": 2, "image": "old"}]});
        let paths = ["/size", "/gone", "/pods/0/cpu", "/pods/7/cpu", "/extra/a~1b"].map(str::to_owned);
        let mut kept = json!({"size": 5, "pods": [{"name": "web", "cpu": 2, "image": "new"}]});
        assert_eq!(retain(&manifest, &live, &paths, false), kept);
        kept["extra"] = json!({"a/b": 1});
        assert_eq!(retain(&manifest, &live, &paths, true), kept);
    }

    #[test]
    fn a_generated_value_is_kept_if_the_member_has_one_and_set_if_not() {
        let paths = ["?/data/old", "?/data/new"].map(str::to_owned);
        let kept = retain(&json!({"data": {"old": "b", "new": "b"}}), &json!({"data": {"old": "a"}}), &paths, true);
        assert_eq!(kept, json!({"data": {"old": "a", "new": "b"}}));
    }

    #[test]
    fn a_path_through_a_scalar_does_not_make_it_a_map() {
        let live = json!({"spec": {"size": 5}});
        assert_eq!(retain(&json!({"spec": {}}), &live, &["/spec/size/most".into()], true), json!({"spec": {}}));
    }
}
