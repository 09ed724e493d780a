//! Files as people save them. kubectl itself is the judge of what they mean.

use serde_json::{Value, json};
use tranche_e2e::{Ran, Scenario, manifests::*, tranche};

fn render(input: impl AsRef<[u8]>) -> Ran {
    tranche(&["render", "-f", "-", "--cluster", "edge", "-o", "json"], input)
}

const CLUSTER: &str = "apiVersion: tranche.dev/v1alpha1\nkind: FleetCluster\nmetadata: {name: edge}\nspec: {kubeconfigSecretRef: {name: edge}}\n";
const POLICY: &str = "apiVersion: tranche.dev/v1alpha1\nkind: FleetPolicy\nmetadata: {name: web}\nspec:\n  manifests:\n  - apiVersion: example.com/v1\n    kind: Widget\n    metadata: {name: w}\n    spec:\n";

#[test]
fn yaml_means_what_it_means_to_kubectl() {
    let fleet = Scenario::begin("files");
    let scalars = "yes No ON off y n True 0644 0o17 089 '089' 0x1F 0b11 1_000 +1 -0 1.0 1.10 1e3 .5 1. 1:30 2026-01-01 1.2.3 'yes' !!str_1 ~x =";
    let mut fields: Vec<_> =
        scalars.split(' ').enumerate().map(|(n, text)| format!("v{n}: {}", text.replace("!!str_", "!!str "))).collect();
    fields.extend(
        [
            "on: a",
            "0x10: b",
            "1.50: c",
            "'no': d",
            "twice: 1",
            "twice: 2",
            "base: &base {a: 1, b: 2}",
            "merged: {<<: *base, b: 3}",
            "both: {<<: [*base, {a: 9, c: 4}]}",
            "alias: *base",
            "tabbed:\t1 # note",
            "text: |\n        one\n        \ttwo",
            "folded: >-\n        a\n        b",
        ]
        .map(String::from),
    );
    let policy = POLICY.to_owned() + &fields.iter().map(|field| format!("      {field}\n")).collect::<String>();
    let judged = fleet
        .hub
        .kubectl_with(&["create", "--dry-run=client", "--validate=false", "-o", "json", "-f", "-"], &policy)
        .ok();
    let wanted = serde_json::from_str::<Value>(&judged).unwrap()["spec"]["manifests"][0]["spec"].take();

    let clean = format!("{CLUSTER}---\n{policy}");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [cluster("edge", json!({}), json!({"name": "edge"})), serde_json::from_str::<Value>(&judged).unwrap()]});
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let untidy =
        format!("\u{feff}# note\n---\n---\n{CLUSTER}...\n--- # nothing\n---\n{policy}---\n").replace('\n', "\r\n");
    for input in [clean.into_bytes(), untidy.into_bytes(), utf16, format!("{list:#}").replace("  ", "\t").into_bytes()]
    {
        assert_eq!(serde_json::from_str::<Value>(&render(input).ok()).unwrap()["items"][0]["spec"], wanted);
    }
}

#[test]
fn a_fault_is_named_with_its_file_and_line() {
    let with_override = |spec: &str| {
        render(format!(
            "{CLUSTER}---\n{POLICY}      a: 1\n---\napiVersion: tranche.dev/v1alpha1\nkind: FleetOverride\nmetadata: {{name: o}}\nspec: {spec}\n"
        ))
    };
    with_override("{overideRules: []}")
        .fails(2, "standard input: line 17: FleetOverride o: it has no field spec.overideRules");
    with_override("{targetCluster: {fieldSelector: {}}}").fails(2, "it has no field spec.targetCluster.fieldSelector");
    with_override("{overriders: {labelsOverrider: [{operator: add, value: {a: yes}}]}}")
        .fails(2, "value.a must be a string");
    with_override("\n\toverriders: {}").fails(2, "standard input: line 21: it is indented with a tab");
    with_override("{overriders: {plaintext: [{path: /spec/b, operator: remove}]}}")
        .fails(1, "override o: Widget default/w: it has no /spec/b");
    render(format!("{POLICY}      a: 1")).fails(2, "the files have no FleetCluster");
}
