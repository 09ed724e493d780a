//! Whether a live object has what a manifest says. What the server or anyone else has added does not count, and nor does
//! the server's way of spelling a value.

use serde_json::Value;

use crate::fields::pointer;

/// Lists whose items are told apart by a field, so that another item may be added among them.
const KEYS: [&str; 5] = ["mountPath", "containerPort", "name", "port", "ip"];

/// The first field of `wanted` that `live` lacks or has otherwise, in a sentence. It quotes no value if `sensitive`.
pub fn difference(wanted: &Value, live: &Value, sensitive: bool) -> Option<String> {
    difference_at(wanted, live, "", sensitive)
}

/// The same, for two values at this path.
pub fn difference_at(wanted: &Value, live: &Value, path: &str, sensitive: bool) -> Option<String> {
    let (path, wanted, found) = first(wanted, live, path)?;
    let is_short = |value: &Value| !value.is_object() && !value.is_array() && value.to_string().len() <= 80;
    Some(match found {
        Value::Null => format!("{path} is missing"),
        _ if !sensitive && is_short(wanted) && is_short(found) => format!("{path} is {found}, and should be {wanted}"),
        _ => format!("{path} differs"),
    })
}

/// Whether `live` has all of `wanted`, both being at this path.
pub fn is_same(wanted: &Value, live: &Value, path: &str) -> bool {
    first(wanted, live, path).is_none()
}

fn first<'a>(wanted: &'a Value, live: &'a Value, path: &str) -> Option<(String, &'a Value, &'a Value)> {
    let same = match (wanted, live) {
        (Value::Null, _) => true,
        (Value::Object(fields), Value::Object(_) | Value::Null) => {
            let mut compared = fields.iter().filter(|(key, _)| !is_ignored(path, key));
            return compared.find_map(|(key, field)| first(field, &live[key], &pointer(path, key)));
        }
        (Value::Array(wanted), Value::Array(items)) => match list_key(wanted) {
            Some(key) => {
                return wanted.iter().enumerate().find_map(|(own, item)| {
                    let index = items.iter().position(|found| found[key] == item[key]);
                    let path = format!("{path}/{}", index.unwrap_or(own));
                    index.map_or(Some((path.clone(), item, &Value::Null)), |index| first(item, &items[index], &path))
                });
            }
            None if wanted.len() == items.len() => {
                return (0..items.len())
                    .find_map(|index| first(&wanted[index], &items[index], &format!("{path}/{index}")));
            }
            // An aggregated ClusterRole's rules, say.
            None => wanted.is_empty(),
        },
        // The server leaves out an empty value. But a ConfigMap's key, or a label, is there or not.
        (_, Value::Null) => {
            let is_entry = ["/data/", "/binaryData/", "/metadata/labels/", "/metadata/annotations/"]
                .iter()
                .any(|map| path.starts_with(map));
            !is_entry
                && (*wanted == false || *wanted == "" || *wanted == 0 || wanted.as_array().is_some_and(Vec::is_empty))
        }
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        _ => {
            wanted == live || (holds_quantities(path) && quantity(wanted).is_some_and(|it| Some(it) == quantity(live)))
        }
    };
    (!same).then(|| (path.to_owned(), wanted, live))
}

pub fn is_ignored(path: &str, key: &str) -> bool {
    matches!((path, key), ("", "apiVersion" | "kind") | ("/metadata", "namespace"))
        || (path == "/metadata/annotations" && key.starts_with("tranche.dev/"))
}

pub fn list_key(items: &[Value]) -> Option<&'static str> {
    let tells_apart = |key: &&str| {
        let unique = |(index, item): (usize, &Value)| {
            !item[*key].is_null() && items[..index].iter().all(|it| it[*key] != item[*key])
        };
        !items.is_empty() && items.iter().enumerate().all(unique)
    };
    KEYS.into_iter().find(tells_apart)
}

/// Elsewhere, `1.10` and `1.1` are two versions and not one amount.
fn holds_quantities(path: &str) -> bool {
    let maps = ["requests", "limits", "hard", "capacity", "overhead", "target"];
    path.ends_with("/sizeLimit")
        || path.ends_with("/divisor")
        || path.split('/').skip(2).any(|step| maps.contains(&step))
}

/// A quantity in billionths, which is as fine as Kubernetes keeps one.
fn quantity(value: &Value) -> Option<i128> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (number, suffix) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && !"+-.".contains(c)).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position = |units: [&str; 6]| units.iter().position(|unit| *unit == suffix).map(|index| index as u32 + 1);
    let (kibi, tens) = match suffix {
        "" => (0, 0),
        "m" => (0, -3),
        "u" => (0, -6),
        "n" => (0, -9),
        _ => match (position(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]), position(["k", "M", "G", "T", "P", "E"])) {
            (Some(power), _) => (power, 0),
            (_, Some(power)) => (0, 3 * power as i32),
            _ => (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
        },
    };
    let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(1024_i128.pow(kibi))?;
    let shift = 9_i32.checked_add(tens)?.checked_sub(i32::try_from(fraction.len()).ok()?)?;
    let scale = 10_i128.checked_pow(shift.unsigned_abs())?;
    if shift >= 0 { digits.checked_mul(scale) } else { Some(digits / scale) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_servers_spelling_and_additions_are_no_difference() {
        let wanted = json!({"spec": {"paused": false, "containers": [
            {"name": "web", "args": [], "resources": {"requests": {"cpu": 0.5, "memory": "1024Mi", "storage": "1e3"}}},
        ]}});
        let live = json!({"spec": {"replicas": 1, "containers": [
            {"name": "injected"},
            {"name": "web", "resources": {"requests": {"cpu": "500m", "memory": "1Gi", "storage": "1k"}}},
        ]}});
        assert_eq!(difference(&wanted, &live, false), None);
    }

    #[test]
    fn a_difference_names_its_field() {
        let said = |wanted: Value, live: Value| difference(&wanted, &live, false).unwrap();
        assert_eq!(
            said(json!({"data": {"v": "1.10"}}), json!({"data": {"v": "1.1"}})),
            "/data/v is \"1.1\", and should be \"1.10\""
        );
        assert_eq!(said(json!({"data": {"a/b": ""}}), json!({})), "/data/a~1b is missing");
        assert_eq!(said(json!({"args": ["a"]}), json!({"args": ["a", "b"]})), "/args differs");
        assert_eq!(said(json!({"env": [{"name": "A"}]}), json!({"env": [{"name": "B"}]})), "/env/0 is missing");
        let secret = difference(&json!({"data": {"pin": "MQ=="}}), &json!({"data": {"pin": "Mg=="}}), true);
        assert_eq!(secret.as_deref(), Some("/data/pin differs"));
    }
}
