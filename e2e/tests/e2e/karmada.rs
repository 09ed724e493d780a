//! Cases whose results came from Karmada's own code, put through `tranche render`.

use serde_json::{Value, json};
use tranche_e2e::{Ran, manifests::*, tranche};

use crate::outside;

fn render(case: &Value) -> Ran {
    let (name, labels) = (case["cluster"]["name"].as_str().unwrap(), case["cluster"]["labels"].clone());
    let mut objects = vec![
        cluster(name, labels, json!({"name": "x"})),
        resource("FleetPolicy", "p", json!({"manifests": [case["object"]]})),
    ];
    let overrides = case["overrides"].as_array().unwrap().iter();
    objects.extend(overrides.map(|it| resource("FleetOverride", it["name"].as_str().unwrap(), it["spec"].clone())));
    tranche(
        &["render", "-f", "-", "--cluster", name, "-o", "json"],
        json!({"kind": "List", "items": objects}).to_string(),
    )
}

/// With the strings that hold documents parsed, since their layout is not compared.
fn opened(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields.into_iter().map(|(key, field)| (key, opened(field))).collect(),
        Value::Array(items) => items.into_iter().map(opened).collect(),
        Value::String(text) if text.contains(['\n', '{']) => {
            serde_saphyr::from_str(&text).unwrap_or(Value::String(text))
        }
        other => other,
    }
}

/// What a case with an `instead` must give: a failure, or else an output, with these words.
fn instead(name: &str) -> (bool, &'static str) {
    match name {
        "image-repository-remove" => (false, "is not an image reference"),
        "image-registry-replace-uppercase-first-part" => (true, "\"mirror.example.net/web:1.4\""),
        "image-registry-replace-tag-and-digest" => (true, "mirror.example.net/shop/web:1.4@sha256:"),
        "image-tag-add-suffix-no-tag" => (false, "\"-debug\", it is not a valid tag"),
        "image-tag-replace-with-tag-and-digest" => (true, ":2.0@sha256:"),
        "image-tag-replace-invalid-value" => (false, "\", it is not a valid tag"),
        "image-tag-add-to-digest" => (false, "there is no tag to add"),
        "image-cronjob" | "image-unrelated-field-wrong-type" => (true, "mirror.example.net/"),
        "image-predicate-list-of-strings" | "image-predicate-escaped-key" => (true, "shop/web:2.0"),
        "image-predicate-index-out-of-range" => (false, "containers/1"),
        "command-missing-container" => (true, "it has no container named"),
        "command-init-container" | "args-cronjob" => (true, ""),
        "args-existing-number" => (false, "/args/1 is not a string"),
        "annotations-add-tilde-key" | "annotations-add-tilde-one-key" => (false, "is not a valid key"),
        "field-json-empty-document" => (true, r#"\"n\""#),
        "field-yaml-empty-document" => (true, "size: 1"),
        "field-yaml-replace-nested-loses-comments" => {
            (true, r#"# tuned by hand\nzone: a\nlog:\n    level: \"debug\"  # or debug"#)
        }
        "field-yaml-old-style-scalars" => {
            (true, r#"country: NO\non: push\nmode: 0644\nversion: 1.10\nlevel: \"debug\""#)
        }
        "field-yaml-several-documents" => (true, r#"level: \"debug\"\n---\nsecond: kept"#),
        "field-both-json-and-yaml" | "field-neither-json-nor-yaml" => (false, "give either json or yaml"),
        "plaintext-null-value" | "plaintext-add-without-value" => (false, "needs a value"),
        "plaintext-path-without-leading-slash-deep" => (false, "must start with a slash"),
        "plaintext-renames-and-moves-object" => (true, "\"conf-eu\""),
        "cluster-invalid-selector" => (false, "labelSelector is not valid"),
        _ => (false, "a case that this test does not know"),
    }
}

fn passes(case: &Value, ran: &Ran) -> bool {
    let object = serde_json::from_str::<Value>(&ran.stdout).map(|mut list| list["items"][0].take()).unwrap_or_default();
    if case["instead"].is_null() {
        return if case["error"].is_null() {
            opened(object) == opened(case["want"].clone())
        } else {
            ran.code == Some(1)
        };
    }
    let name = case["name"].as_str().unwrap();
    let (succeeds, words) = instead(name);
    let overriders = &case["overrides"][0]["spec"]["overrideRules"][0]["overriders"];
    let added = |overrider: &str| object.to_string().contains(&format!("{}]", overriders[overrider][0]["value"][0]));
    let as_told = match name {
        "command-missing-container" => object == case["object"],
        "command-init-container" => added("commandOverrider"),
        "args-cronjob" => added("argsOverrider"),
        "plaintext-renames-and-moves-object" => object == case["want"],
        _ => true,
    };
    as_told && ran.code == Some(i32::from(!succeeds)) && format!("{}{}", ran.stdout, ran.stderr).contains(words)
}

#[test]
#[ignore = "needs TRANCHE_OUTSIDE"]
fn every_case_gives_karmadas_result_or_the_better_one() {
    let cases = std::fs::read_to_string(outside("cases/overrides.jsonl")).unwrap();
    let cases: Vec<Value> = cases.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let wrong = cases.iter().map(|case| (case, render(case))).filter(|(case, ran)| !passes(case, ran));
    let wrong: Vec<_> = wrong
        .map(|(case, ran)| format!("{}: {}{}", case["name"], ran.stderr, ran.stdout.replace([' ', '\n'], "")))
        .collect();
    assert!(cases.len() >= 130 && wrong.is_empty(), "{}", wrong.join("\n"));
}
