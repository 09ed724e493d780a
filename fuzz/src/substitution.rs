//! Placeholders, in manifests, overrides and queries.

use serde_json::{from_str, json};
use tranche_render::{escape, fill_query};

use crate::{
    fleet::{content, forges, leaks, on, pod, render},
    split,
};

/// Stands in for a value, to show where values land.
const MARK: &str = "Zq9Zq";

pub fn substitute(input: &str) {
    let [text, value] = split(input);
    let filled = |text: &str, value| render(pod(text.into()), json!({}), value).map(|object| object["spec"].clone());
    assert_eq!(filled(&escape(text), value), Ok(text.into()));
    if !text.contains('Z') {
        let wanted = filled(text, MARK).map(|marked| marked.as_str().unwrap().replace(MARK, value).into());
        assert_eq!(filled(text, value), wanted, "{input:?}");
    }
}

/// A query's strings, unquoted and each with whether it is a pattern; and its other characters, but for comments.
fn lex(query: &str) -> Option<(Vec<(String, bool)>, String)> {
    let (mut strings, mut code, mut chars) = (Vec::new(), String::new(), query.chars());
    while let Some(c) = chars.next() {
        if c == '#' {
            chars.find(|c| "\r\n".contains(*c));
            continue;
        }
        if "\"'`".contains(c) {
            let mut text = String::new();
            loop {
                text.push(match chars.next()? {
                    end if end == c => break,
                    any if c == '`' => any,
                    '\n' => return None,
                    '\\' => match chars.next()? {
                        'u' => char::from_u32((0..4).try_fold(0, |n, _| Some(n * 16 + chars.next()?.to_digit(16)?))?)?,
                        'n' => '\n',
                        same if same == c || same == '\\' => same,
                        _ => return None,
                    },
                    any => any,
                });
            }
            strings.push((text, code.trim_end().ends_with('~')));
        }
        code.push(c);
    }
    Some((strings, code))
}

pub fn query(input: &str) {
    let [query, value] = split(input);
    let filled = |value| on(value, |target| fill_query(query, target.cluster_values));
    let (Ok(marked), Ok(found)) = (filled(MARK), filled(value)) else { return };
    let Some((strings, code)) = lex(&marked).filter(|_| !query.contains('Z') && !query.contains("\\u005")) else {
        return;
    };
    let literal: String =
        value.chars().map(|c| if r"\.+*?()|[]{}^$".contains(c) { format!("\\{c}") } else { c.into() }).collect();
    let put = |(text, is_pattern): (String, bool)| {
        (text.replace(MARK, if is_pattern { &literal } else { value }), is_pattern)
    };
    assert!(!code.contains(MARK) || value.bytes().all(|c| c.is_ascii_alphanumeric() || b"_.:".contains(&c)));
    assert_eq!(lex(&found), Some((strings.into_iter().map(put).collect(), code.replace(MARK, value))), "{input:?}");
}

/// A secret variable ends up among a Secret's values or nowhere.
pub fn secret(input: &str) {
    let [kind, fields, overriders] = split(input);
    let (Ok(serde_json::Value::Object(fields)), Ok(overriders)) = (from_str(fields), from_str(overriders)) else {
        return;
    };
    let mut manifest = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}});
    manifest.as_object_mut().unwrap().extend(fields);
    let Some(content) = content(manifest, overriders).ok().filter(|_| !forges(input)) else { return };
    let (rendered, notes) = on("x", |target| (content.render(target), content.notes(target)));
    let said = format!("{:?} {notes:?}", rendered.holding.trouble);
    assert!(!leaks(&said), "{input:?} gives {said}");
    for (_, object) in rendered.policies.iter().flat_map(|policy| &policy.objects) {
        for (field, value) in object.manifest.as_object().unwrap() {
            let is_hidden = field == "data" && object.sensitive && object.id.is("", "Secret");
            assert!(is_hidden || !leaks(&value.to_string()), "{input:?} gives {}", object.manifest);
        }
    }
}
