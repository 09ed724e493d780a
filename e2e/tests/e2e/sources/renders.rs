//! Values, and renders that are made once and kept.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tranche_e2e::{Scenario, charts, eventually, manifests::*};

use super::{all_at_once, from_config_map, policy_says, with_server};
use crate::{each, message, says};

fn settings(fleet: &Scenario, number: usize) -> Value {
    serde_json::from_str(fleet.spoke(number).get("configmaps/web")["data"]["settings"].as_str().unwrap()).unwrap()
}

fn stored_renders(fleet: &Scenario) -> Vec<Value> {
    fleet.hub.get("secrets?labelSelector=tranche.dev/renders")["items"].as_array().unwrap().clone()
}

#[test]
fn a_range_follows_its_repository_and_repair_restart_and_rollback_need_neither_that_nor_helm() {
    let (mut fleet, server) = with_server("chart-range", 3);
    let mut published =
        vec![("1.0.0", charts::web("1.0.0")), ("1.1.0", charts::web("1.1.0")), ("2.0.0", charts::web("2.0.0"))];
    server.publish(&published);
    fleet.hub.patch("fcl/spoke2", json!({"spec": {"variables": {"replicas": "3"}}}));
    let helm = json!({
        "chart": {"repository": server.url, "name": "web", "version": "1.x", "interval": "1s"},
        "valuesFrom": [{"configMapRef": {"name": "defaults"}}],
        "values": "replicas: $(cluster.variables.replicas|default:2|int)\nsettings: {size: null, shape: round}",
    });
    fleet.hub.apply(&[
        config_map("defaults", "settings: {shape: square, colour: red}"),
        charts::policy("web", fleet.name, helm),
        charts::override_on(
            "old",
            &["spoke3"],
            json!({"version": "1.0.0", "values": {"settings": {"colour": "$(cluster.name)"}}}),
        ),
        override_of("labelled", "Deployment", &["spoke1"], set("/metadata/labels", json!({"team": "a"}))),
        rollout("web", json!({"strategy": {"canaries": ["spoke1"]}})),
    ]);
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(fleet.tags(), ["1.1.0", "1.1.0", "1.0.0"]);
    let deployments = [1, 2].map(|number| fleet.spoke(number).get("deployments/web"));
    assert_eq!((&deployments[0]["spec"]["replicas"], &deployments[1]["spec"]["replicas"]), (&json!(2), &json!(3)));
    assert_eq!(deployments[0]["metadata"]["labels"]["team"], "a");
    assert_eq!(
        [1, 3].map(|number| settings(&fleet, number)),
        ["red", "spoke3"].map(|colour| json!({"colour": colour, "shape": "round"}))
    );
    let source =
        json!({"name": "web", "version": "1.1.0", "digest": charts::sha256(&published[1].1), "verified": false});
    assert_eq!(policy_says(&fleet, "Ready", "Succeeded", "")["sources"], json!([source]));
    fleet.hub.wait_for("fleetoverrides/old", |it| it["status"]["matched"] == json!({"clusters": 1, "objects": 2}));

    published.push(("1.2.0", charts::web("1.2.0")));
    server.publish(&published);
    let status = fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(
        (&status["history"][0]["cause"], each(&status, "batch")),
        (&json!("web 1.1.0 to 1.2.0"), vec!["1".into(), "2".into(), "null".to_owned()])
    );
    assert!(fleet.tranche("history web").ok().contains("web 1.1.0 to 1.2.0"));
    assert!(fleet.tranche("describe rollout/web").ok().contains(&charts::sha256(&published[3].1)));

    server.set_down(true);
    let before = fleet.member_writes();
    // No run of helm ends in that time.
    fleet.restart_operator(&["--allow-source", &server.url, "--render-timeout", "1ms"]);
    let status = policy_says(&fleet, "SourcesReady", "SourceUnavailable", "What was fetched before stays in use");
    assert_eq!(status["conditions"][0]["status"], "True");
    assert!(fleet.tranche("describe policy/web").ok().contains("SourceUnavailable"));
    fleet.tranche("status web --watch").ok();
    assert_eq!(
        (fleet.writes_since(&before), &fleet.wait_for("web", 2, "Succeeded")["revision"]),
        (vec![0; 3], &json!(2))
    );
    fleet.spoke(1).kubectl("delete configmap web");
    fleet.spoke(1).wait_for("configmaps/web", |found| !found.is_null());
    assert!(fleet.tranche("rollback web --wait").ok().contains("web goes from 1.2.0 to 1.1.0."));
    assert_eq!(fleet.tags(), ["1.1.0", "1.1.0", "1.0.0"]);

    fleet.hub.kubectl("delete cgr web --timeout=60s");
    assert_eq!(stored_renders(&fleet), [] as [Value; 0]);
}

#[test]
fn a_members_upgrade_changes_nothing_until_its_values_do_and_unused_renders_are_deleted() {
    let fleet = Scenario::with_members("chart-versions", 2);
    let release = |revision: u64| {
        fleet.hub.apply(&from_config_map(
            &fleet,
            &charts::web("1.0.0"),
            json!({"values": {"settings": {"size": revision}}}),
        ));
        fleet.wait_for("web", revision, "Succeeded");
    };
    let versions = || [1, 2].map(|number| fleet.spoke(number).get("configmaps/web")["data"]["kubernetes"].clone());
    fleet.hub.apply(&[all_at_once("web")]);
    release(1);
    let [own, _] = versions();
    let upgraded = json!({"status": {"kubernetesVersion": "v1.99.2-eks-1"}});
    fleet.hub.try_call("MERGE", "fleetclusters/spoke2/status", &upgraded).unwrap();
    fleet.hub.patch("cgr/web", json!({"spec": {"revisionHistoryLimit": 5}}));
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(versions(), [own.clone(), own.clone()]);
    release(2);
    assert_eq!(versions(), [own, json!("99")]);

    let first = stored_renders(&fleet)[0]["metadata"]["name"].as_str().unwrap().to_owned();
    (3..=4).for_each(release);
    fleet.hub.wait_for(&format!("secrets/{first}"), Value::is_null);
    // The revision still has the chart.
    fleet.tranche("rollback web --to 1 --wait").ok();
    assert_eq!(settings(&fleet, 1)["size"], 1);
}

const PASSWORD: &str = r#"
{{- $password := .Values.password | default (randAlphaNum 16) }}
{{- $old := lookup "v1" "Secret" .Release.Namespace "web" }}
apiVersion: v1
kind: Secret
metadata:
  name: web
stringData:
  user: {{ .Chart.Version }}
  password: {{ $password | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: client
data:
  url: db://web:{{ $password }}@db
"#;

#[test]
fn a_generated_password_is_refused_or_else_made_once_for_each_cluster() {
    let fleet = Scenario::with_members("chart-generated", 2);
    let chart = |version| charts::web_with(version, &[("secret.yaml", PASSWORD)]);
    let passwords = || [1, 2].map(|number| fleet.spoke(number).get("secrets/web")["data"]["password"].clone());
    fleet.hub.apply(&[&from_config_map(&fleet, &chart("1.0.0"), json!({}))[..], &[all_at_once("web")]].concat());
    let refused = fleet.wait_for("web", 0, "InvalidSpec");
    says(
        message(&refused),
        "Secret web /data/password, ConfigMap client /data/url. Set these in its values, or set helm.generated to PerCluster",
    );
    assert_eq!(fleet.member_writes(), [0, 0]);

    fleet.hub.apply(&from_config_map(&fleet, &chart("1.0.0"), json!({"generated": "PerCluster"})));
    fleet.wait_for("web", 1, "Succeeded");
    let first = passwords();
    assert_ne!(first[0], first[1]);
    fleet.wait_for_event("ChartUsesLookup", "finds nothing");

    let next = from_config_map(&fleet, &chart("1.1.0"), json!({"generated": "PerCluster"}));
    let planned = fleet.tranche_with("plan -f -", &next).ok();
    assert!(
        planned.contains("the chart generates /data/password") && planned.contains("web 1.0.0 to 1.1.0"),
        "{planned}"
    );
    fleet.hub.apply(&next);
    fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(fleet.spoke(1).get("secrets/web")["data"]["user"], BASE64_STANDARD.encode("1.1.0"));
    assert_eq!(passwords(), first);
    let password = String::from_utf8(BASE64_STANDARD.decode(first[0].as_str().unwrap()).unwrap()).unwrap();
    assert_eq!(fleet.spoke(1).get("configmaps/client")["data"]["url"], format!("db://web:{password}@db"));
    fleet.spoke(1).kubectl("delete secret web");
    eventually(|| if passwords() == first { Ok(()) } else { Err("the password is not back".into()) });
}

#[test]
fn what_a_secret_value_reaches_is_kept_out_of_diffs_and_messages_and_the_rest_is_shown() {
    let fleet = Scenario::with_members("chart-secret-values", 1);
    let check = r#"{{ if .Values.strict }}{{ fail (printf "%s is too short" .Values.settings.token) }}{{ end }}"#;
    let chart = charts::web_with("1.0.0", &[("check.yaml", check)]);
    let inputs = |token: &str, values: Value| {
        let helm = json!({"valuesFrom": [{"secretRef": {"name": "keys"}}], "values": values});
        let keys = secret("keys", json!({"values.yaml": format!("settings: {{token: {token}}}")}));
        [&from_config_map(&fleet, &chart, helm)[..], &[keys, all_at_once("web")]].concat()
    };
    fleet.hub.apply(&inputs("hunter2", json!({})));
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(settings(&fleet, 1)["token"], "hunter2");

    for command in ["plan -f -", "plan --live -f -"] {
        let planned = fleet.tranche_with(command, &inputs("hunter3", json!({"replicas": 4}))).ok();
        assert!(
            planned.contains("+  replicas: 4") && planned.contains("*** (after)") && !planned.contains("hunter"),
            "{planned}"
        );
    }
    let planned = fleet.tranche_with("plan --live -f -", &from_config_map(&fleet, &chart, json!({}))).ok();
    assert!(planned.contains("*** (before)") && !planned.contains("hunter"), "{planned}");
    fleet.hub.apply(&inputs("hunter2", json!({"strict": true})));
    says(
        &fleet.wait_for("web", 2, "TooManyFailures")["clusters"][0]["message"],
        "it fails at web/templates/check.yaml:1:",
    );
    assert!(!(fleet.hub.kubectl("get tranche,events -o yaml") + &fleet.operator.log()).contains("hunter"));

    fleet.hub.patch("fpol/web", json!({"spec": {"helm": {"valuesFrom": [{"secretRef": {"name": "spoke1"}}]}}}));
    says(
        message(&fleet.wait_for("web", 2, "InvalidSpec")),
        "a kubeconfig, or what tranche stores, cannot be used as values",
    );
}

#[test]
fn an_object_that_moves_to_another_rollouts_chart_is_handed_over() {
    let fleet = Scenario::with_members("chart-handover", 1);
    let plain = |objects: &[Value]| fleet.policy("plain", &[&[config_map("other", "1")], objects].concat());
    fleet.spoke(1).apply(&[namespace(fleet.name)]);
    fleet.hub.apply(&[plain(&[config_map("web", "1")]), all_at_once("plain")]);
    fleet.wait_for("plain", 1, "Succeeded");
    let uid = fleet.spoke(1).get("configmaps/web")["metadata"]["uid"].take();

    let slow = [("slow.yaml", "{{ range until 1000 }}{{ range until 1000 }}{{ end }}{{ end }}")];
    let chart = from_config_map(&fleet, &charts::web_with("1.0.0", &slow), json!({}));
    fleet.hub.apply(&[&chart[..], &[all_at_once("web"), plain(&[])]].concat());
    fleet.wait_for("plain", 2, "Succeeded");
    fleet.wait_for("web", 1, "Succeeded");
    assert_eq!(fleet.spoke(1).get("configmaps/web")["metadata"]["uid"], uid);
}

#[test]
fn a_label_that_makes_the_current_chart_generate_a_value_halts_until_the_policy_allows_for_it() {
    let fleet = Scenario::with_members("chart-relabelled", 2);
    let chart = charts::web_with("1.0.0", &[("secret.yaml", PASSWORD)]);
    let values = json!({"values": {"password": "$(cluster.labels.password|default:)"}});
    fleet.hub.kubectl("label fcl --all password=fixed");
    fleet.hub.apply(&[&from_config_map(&fleet, &chart, values)[..], &[all_at_once("web")]].concat());
    fleet.wait_for("web", 1, "Succeeded");
    // The fix has to settle, and meanwhile the planner asks what the old revision gives the cluster.
    fleet.hub.patch("cgr/web", json!({"spec": {"strategy": {"settle": "1s"}}}));
    fleet.hub.kubectl("label fcl spoke2 password-");
    fleet.wait_for("web", 1, "InvalidSpec");
    fleet.hub.patch("fpol/web", json!({"spec": {"helm": {"generated": "PerCluster"}}}));
    fleet.wait_for("web", 2, "Succeeded");
}
