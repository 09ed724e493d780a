//! The commands that take charts with no hub.

use std::fs;

use serde_json::{Value, json};
use tranche_e2e::{FileServer, charts, manifests::*, tranche};
use tranche_sandbox::Programs;

fn input(objects: &[Value]) -> String {
    Programs::find_or_install_renderers().unwrap();
    objects.iter().chain([&cluster("edge", json!({}), json!({"name": "edge"}))]).map(Value::to_string).collect()
}

fn rendered(arguments: &[&str], input: &str) -> Vec<Value> {
    let printed = tranche(&[&["render", "-f", "-", "--cluster", "edge", "-o", "json"], arguments].concat(), input).ok();
    serde_json::from_str::<Value>(&printed).unwrap()["items"].as_array().unwrap().clone()
}

#[test]
fn a_local_folder_stands_in_for_a_source_and_values_reach_the_chart_as_they_are() {
    let (folder, odd) = (tempfile::tempdir().unwrap(), "a\u{85}\u{2028}\"\n: {{ $$(cluster.name)");
    let apis = r#"{{ if not (and (.Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget") (.Capabilities.APIVersions.Has "example.com/v1")) }}{{ fail "no API" }}{{ end }}"#;
    for (path, text) in charts::web_files("web", "1.0.0", &[("apis.yaml", apis)]) {
        fs::create_dir_all(folder.path().join("web/templates")).and(fs::write(folder.path().join(path), text)).unwrap();
    }
    let settings = (
        "templates/settings.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {hex: {{ b64enc .Values.odd }}, text: {{ .Values.text | quote }} } }",
    );
    fs::write(folder.path().join("web").join(settings.0), settings.1).unwrap();
    let chart = json!({"sourceRef": {"kind": "GitRepository", "name": "platform"}});
    let helm =
        json!({"chart": chart, "apiVersions": ["example.com/v1"], "values": {"odd": odd, "text": "$$(cluster.name)"}});
    let files = input(&[charts::policy("web", "shop", helm)]);
    tranche(&["render", "-f", "-", "--cluster", "edge"], &files).fails(1, "give --chart POLICY=PATH");

    let local = format!("--chart=web={}", folder.path().join("web").display());
    let objects = rendered(&[&local], &files);
    assert_eq!(Vec::from_iter(objects.iter().map(|it| &it["kind"])), ["Namespace", "ConfigMap", "Deployment"]);
    let wanted = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, odd.replace("$$", "$"));
    assert_eq!(objects[1]["data"], json!({"hex": wanted, "text": "$(cluster.name)"}));

    fs::write(folder.path().join("fleet.json"), &files).unwrap();
    let (policy, live) = (
        format!("--policy={}", folder.path().join("fleet.json").display()),
        format!("{}{}", objects[1], config_map("other", "")),
    );
    let judged = tranche(&["health", "-f", "-", "--cluster=edge", &policy, &local], live);
    let missing = judged.stdout.lines().filter(|line| line.contains("not among the live objects")).count();
    assert_eq!((judged.code, missing, judged.stdout.contains("other")), (Some(1), 2, false), "{judged:?}");
}

#[test]
fn an_imported_helm_release_renders_what_flux_would() {
    let server = FileServer::start();
    server.publish(&[("1.0.0", charts::web("1.0.0")), ("2.0.0", charts::web("2.0.0"))]);
    let flux = format!(
        "apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {{name: charts, namespace: flux-system}}
spec: {{url: '{}', interval: 1h}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: defaults, namespace: apps}}, data: {{values.yaml: 'replicas: 5'}}}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: web, namespace: apps}}
spec:
  interval: 10m
  targetNamespace: shop
  chart: {{spec: {{chart: web, version: 1.x, sourceRef: {{kind: HelmRepository, name: charts, namespace: flux-system}}}}}}
  valuesFrom: [{{kind: ConfigMap, name: defaults}}]
  values: {{settings: {{size: null}}}}
  test: {{enable: true}}
",
        server.url
    );
    let imported = tranche(&["import", "-f", "-", "-o", "json"], flux);
    for words in ["no equivalent: spec.test", "suspend the HelmRelease", "Helm's record is in the namespace apps"] {
        assert!(imported.stderr.contains(words), "{imported:#?}");
    }
    let objects = rendered(&[], &(imported.ok() + &input(&[])));
    assert_eq!(objects[0]["data"]["settings"], r#"{"colour":"blue"}"#);
    assert_eq!(objects[1]["metadata"], json!({"name": "shop-web", "namespace": "shop"}));
    assert_eq!(objects[1]["spec"]["replicas"], 5);
    assert_eq!(objects[1]["spec"]["template"]["spec"]["containers"][0]["image"], "registry.example.com/web:1.0.0");
}

#[test]
fn more_distinct_renders_than_the_limit_are_refused_with_advice() {
    let policy = charts::policy(
        "web",
        "shop",
        json!({"chart": {"configMapRef": {"name": "chart"}}, "values": {"tag": "$(cluster.name)"}}),
    );
    let clusters = (0..2000).map(|number| cluster(&format!("edge-{number}"), json!({}), json!({"name": "edge"})));
    let rest = [
        charts::in_config_map("chart", &charts::web("1.0.0")),
        policy,
        rollout("web", json!({"clusterSelector": {"matchLabels": null}})),
    ];
    let planned = tranche(&["plan", "--offline", "-f", "-"], input(&Vec::from_iter(clusters.chain(rest))));
    assert!(
        planned.stdout.contains("needs 2001 distinct renders, and the limit is 2000. Take what differs"),
        "{planned:?}"
    );
}

#[test]
fn a_chart_that_the_hub_would_refuse_or_cannot_find_is_explained() {
    let files =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": {"Chart.yaml": ""}});
    for (chart, code, words) in [
        (json!({"repository": "https://charts.example"}), 2, "give the chart's name with its repository"),
        (
            json!({"configMapRef": {"name": "files"}, "version": "1"}),
            2,
            "version, secretRef and verify go with a repository",
        ),
        (json!({}), 2, "give exactly one of"),
        (json!({"configMapRef": {"name": "files"}}), 1, "the archive that helm package makes"),
        (json!({"repository": "charts.example", "name": "web"}), 1, "must begin with https:// or oci://"),
    ] {
        let policy = charts::policy("web", "shop", json!({"chart": chart}));
        tranche(&["render", "-f", "-", "--cluster", "edge"], input(&[policy, files.clone()])).fails(code, words);
    }
}

#[test]
fn a_null_that_kubectl_would_drop_is_warned_of() {
    let mut policy = charts::policy("web", "shop", json!({"chart": {"configMapRef": {"name": "chart"}}}));
    policy["spec"]["helm"]["values"] = json!({"settings": {"size": null}});
    let files = input(&[charts::in_config_map("chart", &charts::web("1.0.0")), policy]);
    let rendered = tranche(&["render", "-f", "-", "--cluster", "edge"], files);
    assert!(
        rendered.stderr.contains("drops the null at settings.size") && rendered.stdout.contains("small"),
        "{rendered:#?}"
    );
}
