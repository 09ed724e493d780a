//! Rendering 50 objects under 10 overrides for a fleet, from cold, on one thread.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed benchmark")]

use std::{collections::HashSet, time::Instant};

use serde_json::{Value, from_value, json};
use tranche_api::{ClusterValues, FleetOverride, FleetPolicy, Labels};
use tranche_render::{Content, Sources, Target};

fn manifest(number: usize) -> Value {
    let name = format!("app-{number}");
    let env: Vec<_> = (0..4).map(|n| json!({"name": format!("SETTING_{n}"), "value": "on"})).collect();
    let container = json!({"name": "app", "image": format!("ghcr.io/acme/{name}:1.4"), "args": ["--port=80"], "env": env,
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}}});
    let pods = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    let (api_version, kind, field, body) = match number % 5 {
        0 | 1 => (
            "apps/v1",
            "Deployment",
            "spec",
            json!({"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": pods}),
        ),
        2 | 3 => (
            "v1",
            "ConfigMap",
            "data",
            json!({"site": "none", "config.yaml": "log:\n  level: info\n  file: app.log\nport: 80\n"}),
        ),
        _ => ("v1", "Service", "spec", json!({"selector": {"app": name}, "ports": [{"port": 80}]})),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, field: body})
}

/// Each overrider once or more. The first puts the cluster's name on the objects that `own` selects.
fn overrides(own: Value) -> Vec<FleetOverride> {
    let (deployments, config_maps) =
        (json!([{"apiVersion": "apps/v1", "kind": "Deployment"}]), json!([{"apiVersion": "v1", "kind": "ConfigMap"}]));
    let (all, label) = (json!({}), |key: &str, value: &str| json!({"labelSelector": {"matchLabels": {key: value}}}));
    let level = json!([{"subPath": "/log/level", "operator": "replace", "value": "warn"}]);
    let rules = [
        (&own, &all, json!({"annotationsOverrider": [{"operator": "add", "value": {"site": "$(cluster.name)"}}]})),
        (&json!([]), &all, json!({"labelsOverrider": [{"operator": "add", "value": {"fleet": "edge"}}]})),
        (&json!([]), &label("region", "0"), json!({"imageMirror": [{"from": "ghcr.io", "to": "eu.example.com"}]})),
        (
            &deployments,
            &label("region", "1"),
            json!({"imageOverrider": [{"component": "Registry", "operator": "replace", "value": "us.example.com"}]}),
        ),
        (
            &deployments,
            &label("size", "0"),
            json!({"plaintext": [{"path": "/spec/replicas", "operator": "replace", "value": 1}]}),
        ),
        (
            &deployments,
            &all,
            json!({"argsOverrider": [{"containerName": "app", "operator": "add", "value": ["--edge"]}]}),
        ),
        (
            &deployments,
            &label("size", "1"),
            json!({"commandOverrider": [{"containerName": "app", "operator": "add", "value": ["run"]}]}),
        ),
        (
            &deployments,
            &all,
            json!({"mergePatch": "spec: {template: {spec: {containers: [{name: app, env: [{name: TIER, value: edge}]}]}}}"}),
        ),
        (
            &config_maps,
            &label("region", "2"),
            json!({"fieldOverrider": [{"fieldPath": "/data/config.yaml", "yaml": level}]}),
        ),
        (&config_maps, &all, json!({"plaintext": [{"path": "/data/site", "operator": "replace", "value": "edge"}]})),
    ];
    let one = |(number, (selectors, target, overriders)): (usize, (&Value, &Value, Value))| {
        let spec = json!({"resourceSelectors": selectors, "targetCluster": target, "overriders": overriders});
        FleetOverride::new(&format!("override-{number}"), from_value(spec).unwrap())
    };
    rules.into_iter().enumerate().map(one).collect()
}

fn millis(overrides: &[FleetOverride], clusters: usize) -> f64 {
    let policy =
        FleetPolicy::new("apps", from_value(json!({"manifests": (0..50).map(manifest).collect::<Vec<_>>()})).unwrap());
    let began = Instant::now();
    let content = Content::new(&[policy], overrides, &Sources::new()).unwrap();
    let render = |number: usize| {
        let labels =
            Labels::from([("region".into(), (number % 4).to_string()), ("size".into(), (number % 3).to_string())]);
        let cluster_values = ClusterValues {
            name: &format!("edge-{number}"),
            labels: &labels,
            variables: &Labels::new(),
            secret_variables: None,
        };
        let rendered = content.render(Target { site: cluster_values, secrets: None });
        assert_eq!(rendered.policies[0].objects.len(), 50);
        rendered.holding.digest
    };
    assert_eq!((0..clusters).map(render).collect::<HashSet<_>>().len(), clusters);
    began.elapsed().as_secs_f64() * 1000.0
}

fn main() {
    let few = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "app-0"}, {"apiVersion": "v1", "kind": "ConfigMap", "name": "app-2"}]);
    for (case, overrides) in
        [("2 objects differ on every cluster", overrides(few)), ("all 50 do", overrides(json!([])))]
    {
        for clusters in [100, 1000, 10_000] {
            let mut runs = [(); 3].map(|()| millis(&overrides, clusters));
            runs.sort_by(f64::total_cmp);
            println!("{case}, {clusters} clusters: {:.0} ms", runs[1]);
        }
    }
}
