//! `crds/` and `docs/api.md` are made from the types, and `gitops/argocd/argocd-cm.yaml` from the scripts beside it.
//! The chart has copies of `crds/` and `monitoring/`, since Flux leaves links out of what it takes from Git.
//! `UPDATE_GENERATED=1 cargo test --workspace generated` writes them anew.

use std::fmt::Write;

use serde_json::Value;
use tranche_e2e::{repository, tranche};

const CRD_FOLDERS: [&str; 2] = ["crds", "charts/tranche/files/crds"];

fn check(path: &str, wanted: &str) {
    let file = repository().join(path);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&file, wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).unwrap() == wanted,
        "{path} is stale. Run: UPDATE_GENERATED=1 cargo test --workspace generated"
    );
}

#[test]
fn the_crds_are_what_the_binary_prints() {
    let (printed, crds) = (tranche(&["crds"], "").ok(), tranche_api::crds());
    for (crd, yaml) in crds.iter().zip(printed.split("---\n").skip(1)) {
        for folder in CRD_FOLDERS {
            check(&format!("{folder}/{}.yaml", text(&crd["metadata"]["name"])), &format!("---\n{yaml}"));
        }
    }
    for folder in CRD_FOLDERS {
        assert_eq!(std::fs::read_dir(repository().join(folder)).unwrap().count(), crds.len(), "{folder}");
    }
}

#[test]
fn the_chart_has_copies_of_the_alerts_and_the_dashboard() {
    for name in ["alerts.yaml", "dashboard.json"] {
        let original = std::fs::read_to_string(repository().join("monitoring").join(name)).unwrap();
        check(&format!("charts/tranche/files/{name}"), &original);
    }
}

#[test]
fn the_api_reference_is_current() {
    let mut page = "# API reference\n\n\
        Group `tranche.dev`, version `v1alpha1`. Every kind is namespaced, and a namespace is a fleet: a rollout sees only \
        the clusters, policies, overrides and Secrets beside it. `kubectl get tranche` lists them all, and `kubectl explain` gives \
        the same text as this page, which is generated from the types.\n"
        .to_owned();
    for crd in tranche_api::crds() {
        let (names, schema) = (&crd["spec"]["names"], &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
        let short = names["shortNames"][0].as_str().map(|name| format!(" Short name: `{name}`.")).unwrap_or_default();
        writeln!(page, "\n## {}\n\n{}{short}", text(&names["kind"]), text(&schema["description"])).unwrap();
        for part in ["spec", "status"] {
            let fields = &schema["properties"][part];
            if fields.is_object() && !is_internal(fields) {
                writeln!(page, "\n| `{part}` field | Type | Description |\n|---|---|---|").unwrap();
                rows(&mut page, "", fields, part == "spec");
            }
        }
    }
    check("docs/api.md", &page);
}

#[test]
fn the_argo_cd_patch_holds_the_scripts() {
    let script = |name: &str| std::fs::read_to_string(repository().join(format!("gitops/argocd/{name}.lua"))).unwrap();
    let under = |head: &str, text: &str| {
        let indent = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("  {line}\n") };
        format!("{head}\n{}", text.lines().map(indent).collect::<String>())
    };
    let block = |key: &str, text: &str| under(&format!("{key}: |"), text);
    let request = |action: &str| format!("local action = \"{action}\"\n{}", script("actions/request"));
    let mut actions = block("discovery.lua", &script("actions/discovery")) + "definitions:\n";
    for (name, script) in [
        ("pause", script("actions/pause")),
        ("resume", script("actions/resume")),
        ("retry", request("Retry")),
        ("rollback", request("Rollback")),
    ] {
        actions += &under(&format!("- name: {name}"), &block("action.lua", &script));
    }
    let mut data = block("resource.customizations.actions.tranche.dev_ClusterGroupRollout", &actions);
    // A record is in no Application.
    for crd in tranche_api::crds().iter().filter(|crd| crd["spec"]["names"]["kind"] != "RolloutRecord") {
        let kind = text(&crd["spec"]["names"]["kind"]);
        data += &block(&format!("resource.customizations.health.tranche.dev_{kind}"), &script("health"));
    }
    let head = "# Generated from the Lua files beside it by: UPDATE_GENERATED=1 cargo test --workspace generated\n\
        apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: argocd-cm\n";
    check("gitops/argocd/argocd-cm.yaml", &(head.to_owned() + &under("data:", &data)));
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_internal(field: &Value) -> bool {
    text(&field["description"]).starts_with("Internal")
}

fn rows(page: &mut String, prefix: &str, schema: &Value, is_spec: bool) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten().filter(|(_, field)| !is_internal(field))
    {
        let required = is_spec && schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let note = match &field["default"] {
            _ if required => " Required.".to_owned(),
            Value::Null | Value::Object(_) => String::new(),
            default => format!(" Default: `{}`.", default.to_string().trim_matches('"')),
        };
        writeln!(page, "| `{prefix}{name}` | {} | {}{note} |", kind(field), text(&field["description"])).unwrap();
        if !is_selector(field) {
            rows(page, &format!("{prefix}{name}."), field, is_spec);
            rows(page, &format!("{prefix}{name}[]."), &field["items"], is_spec);
        }
    }
}

fn is_selector(field: &Value) -> bool {
    field["properties"]["matchLabels"].is_object()
}

fn kind(field: &Value) -> String {
    if let Some(values) = field["enum"].as_array() {
        return values.iter().map(|value| format!("`{}`", text(value))).collect::<Vec<_>>().join(", ");
    }
    match text(&field["type"]) {
        _ if is_selector(field) => "label selector".into(),
        _ if field["x-kubernetes-int-or-string"] == true => "count or share".into(),
        "string" if field["format"] == "date-time" => "time".into(),
        "string" if field["x-kubernetes-validations"].to_string().contains("duration(") => "duration".into(),
        "array" => format!("list of {}", kind(&field["items"])),
        "" => "any".into(),
        other => other.into(),
    }
}
