//! The shipped alert rules and dashboard, on a real Prometheus that scrapes the operator.

use std::time::Duration;

use serde_json::{Value, json};
use tranche_e2e::{Monitoring, Scenario, eventually, manifests::*, receivers, repository, webhook::*, within};

use crate::is_patient;

#[test]
fn alerts_fire_with_the_cluster_and_the_object_and_then_resolve() {
    let fleet = Scenario::begin("alerts");
    let monitoring = Monitoring::start(&fleet);
    let policy = |tag| fleet.policy("web", &[namespace("alerts"), config_map("settings", "1"), deployment("web", tag)]);
    fleet.hub.apply(&[policy("1"), rollout_to("web", &["spoke1", "spoke2", "spoke3"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let firing = |name: &str| monitoring.query(&format!("ALERTS{{alertname=\"Tranche{name}\",alertstate=\"firing\"}}"));
    let fires = |name: &str, labels: Value| {
        let has_them =
            |alert: &Value| labels.as_object().unwrap().iter().all(|(key, value)| alert["metric"][key] == *value);
        eventually(|| firing(name).into_iter().find(has_them).ok_or_else(|| format!("{name}: {:#?}", firing(name))));
    };
    let resolves =
        |name: &str| within(Duration::from_secs(330), || firing(name).pop().map_or(Ok(()), |it| Err(it.to_string())));
    assert_eq!(monitoring.query("ALERTS{alertstate=\"firing\"}"), [Value::Null; 0]);

    let webhook = Webhook::install(fleet.spoke(2), refuse_the_operator);
    fleet.spoke(2).patch("configmap/settings", json!({"data": {"value": "2"}}));
    fleet.spoke(1).kubectl("label deployment web team=night");
    fleet.stop(3);
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"maxConcurrency": 1, "batchTimeout": "5s"}}}));
    fleet.hub.apply(&[policy("broken")]);
    fires(
        "RolloutHalted",
        json!({"rollout": "web", "reason": "TooManyFailures", "cluster": "spoke1", "cause": "NotReady"}),
    );
    fires(
        "ObjectModified",
        json!({"cluster": "spoke1", "kind": "Deployment", "object_namespace": "alerts", "name": "web", "manager": "kubectl-label"}),
    );
    fires("RepairFailing", json!({"cluster": "spoke2", "kind": "ConfigMap", "name": "settings"}));

    // The dashboard's panels of freezes and budgets need something to show.
    let holds = [
        resource("FleetFreeze", "site", json!({"reason": "refit", "clusters": ["spoke4"]})),
        resource("FleetBudget", "all", json!({"maxDisrupted": 10})),
    ];
    fleet.hub.apply(
        &[&holds[..], &[fleet.policy("logs", &[namespace("alerts")]), rollout_to("logs", &["spoke4"])]].concat(),
    );
    let dashboard: Value =
        serde_json::from_slice(&std::fs::read(repository().join("monitoring/dashboard.json")).unwrap()).unwrap();
    let queries = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let manual = std::fs::read_to_string(repository().join("docs/monitoring.md")).unwrap();
    let examples = manual.split("```promql\n").skip(1).map(|block| block.split_once("```").unwrap().0);
    for query in queries.map(|target| target["expr"].as_str().unwrap()).chain(examples) {
        let query = query.replace("$namespace", ".*").replace("$rollout", ".*").replace("$__rate_interval", "1m");
        eventually(|| monitoring.query(&query).pop().ok_or(format!("no data for {query}")));
    }

    drop(webhook);
    fleet.heal_members();
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"batchTimeout": "5m"}}}));
    fleet.hub.apply(&[policy("1")]);
    resolves("RolloutHalted");
    resolves("RepairFailing");
    // It ends by itself, five minutes after the last change. So its rule is asked what it will say then, and just before.
    let rules: Value =
        serde_saphyr::from_slice(&std::fs::read(repository().join("monitoring/alerts.yaml")).unwrap()).unwrap();
    let mut rules = rules["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap());
    let rule = rules.find(|rule| rule["alert"] == "TrancheObjectModified").unwrap()["expr"].as_str().unwrap();
    let after = |seconds: u32| {
        let then = format!("(scalar(max(tranche_object_last_drift_timestamp_seconds)) + {seconds})");
        monitoring.query(&rule.replace("time()", &then))
    };
    eventually(|| after(300).pop().map_or(Ok(()), |it| Err(it.to_string())));
    assert!(!after(299).is_empty() && !firing("ObjectModified").is_empty());
    if is_patient() {
        resolves("ObjectModified");
    }
}

#[test]
fn a_thousand_healthy_clusters_have_as_many_series_and_messages_as_ten() {
    let (mut fleet, webhook) = (Scenario::begin("series"), receivers::webhook());
    fleet.restart_operator(&["--allow-notify", &webhook.url]);
    fleet.hub.apply(&receivers::notifier("Webhook", &webhook.url, json!({})));
    fleet.hub.wait_for("fleetnotifiers/webhook", |it| it["status"]["conditions"][0]["status"] == "True");
    let policy = |name| with_spec(fleet.policy("web", &[namespace(name)]), json!({"remediation": "Inform"}));
    let spec =
        json!({"clusterSelector": {"matchLabels": {"many": "true", "du": null}}, "strategy": {"maxConcurrency": 100}});
    let series = |numbers: std::ops::Range<usize>, revision, looked_for| {
        let total = numbers.end;
        if revision > 1 {
            fleet.tranche("pause web").ok();
        }
        fleet.hub.create_all(numbers.map(|n| {
            cluster(&format!("n{n}"), json!({"many": "true"}), json!({"name": format!("spoke{}", n % 6 + 1)}))
        }));
        fleet.hub.apply(&[policy(looked_for), rollout("web", with(spec.clone(), json!({"suspend": true})))]);
        fleet.wait_for("web", revision, "Suspended");
        fleet.tranche("resume web").ok();
        let done = format!(
            r#"tranche_rollout_clusters_readiness{{namespace="series",readiness="Ready",rollout="web"}} {total}"#
        );
        let page = within(Duration::from_secs(300), || {
            fleet
                .operator
                .get("/metrics")
                .ok()
                .filter(|page| page.lines().any(|line| line == done))
                .ok_or("not all are ready".to_owned())
        });
        assert_eq!(webhook.wait_for(revision as usize).pop().unwrap().body["data"]["summary"]["compliant"], total);
        page.lines().filter(|line| !line.starts_with('#')).count()
    };
    assert_eq!(series(0..10, 1, "default"), series(10..1000, 2, "kube-system"));
    assert_eq!(receivers::events(&webhook.accepted()), ["succeeded"; 2]);
}
